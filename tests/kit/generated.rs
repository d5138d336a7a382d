//! Files that are generated from the source. `SCRUTINEER_BLESS=1 cargo test generated` rewrites
//! them.

use std::collections::BTreeSet;
use std::fs;

use scrutineer::catalogue;

use crate::support::*;

/// Reads a generated file of the repository. Under `SCRUTINEER_BLESS`, writes `generated` there first.
pub(crate) fn stored_or_blessed(path: &str, generated: &str) -> String {
    let path = root().join(path);
    if std::env::var_os("SCRUTINEER_BLESS").is_some() {
        fs::write(&path, generated).unwrap();
    }
    fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
}

/// The lines that only `old` has, each after a `-`, and those that only `new` has, after a `+`.
fn differing_lines(old: &str, new: &str) -> String {
    let mut differences = String::new();
    for (sign, text, other) in [('-', old, new), ('+', new, old)] {
        let other_lines: BTreeSet<_> = other.lines().collect();
        for line in text.lines().filter(|line| !other_lines.contains(line)) {
            differences += &format!("{sign} {line}\n");
        }
    }
    differences
}

#[track_caller]
fn assert_current(path: &str, generated: &str) {
    let stored = stored_or_blessed(path, generated);
    assert!(
        stored == generated,
        "{path} is stale: run this test with SCRUTINEER_BLESS=1\n{}",
        differing_lines(&stored, generated)
    );
}

#[test]
fn c_header_is_current() {
    let sdk = root().join("plugins/sdk");
    let mut config = cbindgen::Config::from_file(sdk.join("header/cbindgen.toml")).unwrap();
    let read_part = |name| fs::read_to_string(sdk.join("header").join(name)).unwrap();
    config.trailer = Some(["helpers.h", "environment.h"].map(read_part).join("\n"));
    let mut header = Vec::new();
    let builder = cbindgen::Builder::new().with_config(config).with_src(sdk.join("src/raw/mod.rs"));
    builder.generate().unwrap().write(&mut header);
    assert_current("plugins/sdk/include/scrutineer.h", &String::from_utf8(header).unwrap());
}

#[test]
fn check_reference_is_current() {
    let mut page = "# The checks\n\n<!-- Generated from the registry: do not edit. -->\n\n\
        Checks run in this order. `scrutineer explain CHECK` prints the same entries, and \
        [Running checks](running.md) explains statuses and selection.\n"
        .to_owned();
    for about in catalogue() {
        page += &format!("\n## `{}`\n\n", about.name);
        for (heading, text) in about.sections() {
            let options = textwrap::Options::new(100).subsequent_indent("  ");
            page += &format!("{}\n", textwrap::fill(&format!("- **{heading}.** {text}"), options));
        }
    }
    assert_current("docs/checks.md", &page);
}

/// Returns `page` with `text` in the first fenced block that follows `lead`.
fn with_block(page: &str, lead: &str, text: &str) -> String {
    let find_from = |start: usize, wanted: &str| start + page[start..].find(wanted).unwrap();
    let opening_fence = find_from(find_from(0, lead), "```");
    let block_start = find_from(opening_fence, "\n") + 1;
    let closing_fence = find_from(block_start, "```");
    format!("{}{text}{}", &page[..block_start], &page[closing_fence..])
}

#[test]
fn the_readme_shows_the_tested_plugin_and_a_real_report() {
    let workshop = Workshop::new();
    fs::copy(rust_library("scrutineer_defects"), workshop.path("libacme.so")).unwrap();
    let words =
        "check libacme.so --subject remembers_first_stream --device cpu --only determinism,capture";
    let report = workshop.cli(words).stdout;
    let function = include_str!("first_function.rs")
        .replace("use crate::functions::{Config, generate};\n\n", "");

    let mut readme = fs::read_to_string(root().join("README.md")).unwrap();
    readme = with_block(&readme, "## A first plugin", include_str!("first_plugin.rs"));
    readme = with_block(&readme, "### A seeded function", &function);
    readme = with_block(&readme, "## A failing report", &report);
    assert_current("README.md", &readme);
}

#[test]
fn the_domain_guide_shows_the_tested_domain() {
    let stored = fs::read_to_string(root().join("docs/domains.md")).unwrap();
    let page = with_block(&stored, "a whole one", include_str!("own_domain.rs"));
    assert_current("docs/domains.md", &page);
}

#[test]
fn the_readmes_sheet_is_what_its_command_gives() {
    let workshop = Workshop::new();
    assert_eq!(workshop.cli("generate bezier --envs 12 --output sheet.svg").status, 0);
    let sheet = fs::read_to_string(workshop.path("sheet.svg")).unwrap();
    assert_current("docs/sheet.svg", &sheet);
}
