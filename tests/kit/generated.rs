//! Files that are generated from the source. `SCRUTINEER_BLESS=1 cargo test generated` rewrites
//! them.

use std::fs;

use scrutineer::checks::catalogue;

use crate::support::*;

fn assert_current(path: &str, generated: &str) {
    let path = root().join(path);
    if std::env::var_os("SCRUTINEER_BLESS").is_some() {
        fs::write(&path, generated).unwrap();
    }
    let stored = fs::read_to_string(&path).unwrap();
    assert!(
        stored == generated,
        "{} is stale: run this test with SCRUTINEER_BLESS=1",
        path.display()
    );
}

#[test]
fn c_header_is_current() {
    let sdk = root().join("plugins/sdk");
    let mut config = cbindgen::Config::from_file(sdk.join("header/cbindgen.toml")).unwrap();
    let part = |name| fs::read_to_string(sdk.join("header").join(name)).unwrap();
    config.trailer = Some(["helpers.h", "environment.h"].map(part).join("\n"));
    let mut header = Vec::new();
    let builder =
        cbindgen::Builder::new().with_config(config).with_src(sdk.join("src/raw/mod.rs"));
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

/// `page` with the fenced block that follows `lead` holding `text`.
fn with_block(page: &str, lead: &str, text: &str) -> String {
    let fence = page.find(lead).and_then(|at| Some(at + page[at..].find("```")?)).unwrap();
    let start = fence + page[fence..].find('\n').unwrap() + 1;
    format!("{}{text}{}", &page[..start], &page[start + page[start..].find("```").unwrap()..])
}

#[test]
fn the_readme_shows_the_tested_plugin_and_a_real_report() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(rust_library("scrutineer_defects"), folder.path().join("libacme.so")).unwrap();
    let options =
        "check libacme.so --subject remembers_first_stream --device cpu --only determinism,capture";
    let report = Ran::of(command().current_dir(folder.path()).args(options.split(' '))).stdout;
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let readme = with_block(&readme, "## A first plugin", include_str!("first_plugin.rs"));
    let function = include_str!("first_function.rs")
        .replace("use crate::functions::{Config, generate};\n\n", "");
    let readme = with_block(&readme, "## Code that you already have", &function);
    assert_current("README.md", &with_block(&readme, "## A failing report", &report));
}

#[test]
fn the_domain_guide_shows_the_tested_domain() {
    let page = fs::read_to_string(root().join("docs/domains.md")).unwrap();
    assert_current(
        "docs/domains.md",
        &with_block(&page, "a whole one", include_str!("own_domain.rs")),
    );
}

#[test]
fn the_readmes_sheet_is_what_its_command_gives() {
    let folder = tempfile::tempdir().unwrap();
    let words = "generate bezier --envs 12 --output sheet.svg";
    assert_eq!(Ran::of(command().current_dir(folder.path()).args(words.split(' '))).status, 0);
    assert_current("docs/sheet.svg", &fs::read_to_string(folder.path().join("sheet.svg")).unwrap());
}
