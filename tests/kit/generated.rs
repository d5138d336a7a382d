//! Files that are generated from the source. `SCRUTINEER_BLESS=1 cargo test generated` rewrites them.

use std::fs;

use scrutineer::checks::catalogue;

use crate::support::root;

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
    config.trailer = Some(fs::read_to_string(sdk.join("header/helpers.h")).unwrap());
    let mut header = Vec::new();
    let builder = cbindgen::Builder::new().with_config(config).with_src(sdk.join("src/abi/raw.rs"));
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
