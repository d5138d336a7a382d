//! Dependencies point one way: no package has a cycle of modules, and the core knows no tracks.

mod graph;
mod source;
mod tracks;

use std::fs;
use std::path::PathBuf;

use crate::support::*;
use graph::Graph;

/// The folder of each package of the workspace.
fn packages() -> Vec<PathBuf> {
    let manifest = fs::read_to_string(root().join("Cargo.toml")).unwrap();
    let manifest: toml::Table = toml::from_str(&manifest).unwrap();
    let mut packages = vec![root().to_owned()];
    for member in manifest["workspace"]["members"].as_array().unwrap() {
        packages.push(root().join(member.as_str().unwrap()));
    }
    packages
}

#[test]
fn no_package_has_a_cycle_of_modules() {
    let mut cycles = Vec::new();
    for package in packages() {
        cycles.extend(Graph::of_package(&package).cycles(root()));
    }
    assert!(cycles.is_empty(), "these modules depend on each other:\n\n{}", cycles.join("\n"));
}

#[test]
fn the_core_knows_no_tracks() {
    let mentions = tracks::mentions_in_the_core(root());
    assert!(mentions.is_empty(), "the core names tracks:\n{}", mentions.join("\n"));
}

/// The cycles of a package in which `upper` uses `lower`, and `lower` has this source.
fn cycles_with(lower: &str) -> Vec<String> {
    let library = "mod lower;\nmod upper;\n\
        pub use upper::{Named as Renamed, parts::*};\n\
        pub fn run() { upper::start(); }\n";
    let package = Workshop::new();
    package.write("src/lib.rs", library);
    package.write("src/upper/mod.rs", "pub mod parts;\npub struct Named;\npub fn start() {}\n");
    package.write("src/upper/parts.rs", "pub struct Part(crate::lower::Base);\n");
    package.write("src/lower.rs", format!("pub struct Base;\n{lower}\n"));
    Graph::of_package(&package.path("")).cycles(&package.path(""))
}

#[test]
fn a_planted_cycle_is_found_however_it_is_written() {
    let cycle = "lower -> upper at src/lower.rs:2\nupper -> lower at src/upper/parts.rs:1\n";
    for lower in [
        "use crate::upper::Named;",
        "use crate::{lower::Base as Same, upper::{self}};",
        "use super::upper;",
        "mod inner { fn call() { super::super::upper::start() } }",
        "fn take(_: Vec<crate::Renamed>) {}",
        "fn take(_: crate::Part) {}",
        "use super::*; fn take(_: Part) {}",
        "fn call() { assert!(matches!(crate::upper::start(), ())) }",
        "macro_rules! call { () => { $crate::upper::start() }; }",
        "macro_rules! import { () => { use $crate::{Part}; }; }",
        "#[cfg(not(test))] use crate::upper;",
    ] {
        assert_eq!(cycles_with(lower), [cycle], "{lower}");
    }
}

#[test]
fn the_items_of_lib_rs_can_be_part_of_a_cycle() {
    let cycle = "lib.rs -> upper at src/lib.rs:4\n\
        upper -> lower at src/upper/parts.rs:1\n\
        lower -> lib.rs at src/lower.rs:2\n";
    assert_eq!(cycles_with("fn call() { crate::run() }"), [cycle]);
}

#[test]
fn documentation_and_tests_make_no_cycle() {
    for lower in [
        "/// See [`crate::upper::Named`].\npub(crate) fn documented() {}",
        "#[cfg(doc)] use crate::upper::Named;",
        "#[cfg(test)] mod tests { use crate::upper::Named; }",
        "#[test] fn starts() { crate::upper::start() }",
        "impl Base { #[cfg(all(test, unix))] fn call() { crate::upper::start() } }",
        "mod upper { use super::Base; } fn call() { self::upper::start(); upper::start() }",
    ] {
        assert_eq!(cycles_with(lower), [""; 0], "{lower}");
    }
}

#[test]
fn planted_mentions_of_tracks_are_found() {
    let source = "/// Such as `scrutineer_track`.\n\
        struct Counts { valid: u32, track: u32 }\n\
        const OWN_WORD: &str = \"valid\";\n\
        use scrutineer_track::BUILTINS;\n\
        fn names() { vec![\"polar\", \"track\", r\"cl.xy\", \"a polar bear\"]; }\n";
    let repository = Workshop::new();
    for folder in tracks::CORE {
        repository.write(&format!("{folder}/lib.rs"), "");
    }
    for file in ["src/kit.rs", "src/builtins.rs", "checks/src/domains/drive.rs"] {
        repository.write(file, source);
    }
    assert_eq!(
        tracks::mentions_in_the_core(&repository.path("")),
        [
            "src/kit.rs:4: scrutineer_track",
            "src/kit.rs:5: \"polar\"",
            "src/kit.rs:5: \"track\"",
            "src/kit.rs:5: \"cl.xy\"",
        ]
    );
}
