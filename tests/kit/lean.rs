//! The lean way to depend on the kit builds little, and loses no check.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::support::*;

const MAX_CRATES: usize = 90;
const LEAN_FEATURES: &str = r#"default-features = false, features = ["cuda-12040"]"#;

/// A folder that holds the project `hills`, as `scrutineer new` writes it.
fn new_project() -> Workshop {
    let workshop = Workshop::new();
    assert_eq!(workshop.cli("new hills").status, 0);
    fs::copy(root().join("Cargo.lock"), workshop.path("hills/Cargo.lock")).unwrap();
    workshop
}

fn cargo(workshop: &Workshop, subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workshop.path("hills")).args([subcommand, "--offline"]);
    cargo
}

#[test]
fn a_new_project_builds_few_crates() {
    let workshop = new_project();
    let tree = succeed(cargo(&workshop, "tree").args(["--prefix", "none"])).stdout;
    let tree = String::from_utf8(tree).unwrap();
    let crates: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    assert!(crates.len() <= MAX_CRATES, "{} crates: {crates:#?}", crates.len());
}

#[test]
fn the_readme_and_a_new_project_give_the_same_features() {
    let manifest = fs::read_to_string(new_project().path("hills/Cargo.toml")).unwrap();
    assert_contains(&manifest, LEAN_FEATURES);
    assert_contains(&fs::read_to_string(root().join("README.md")).unwrap(), LEAN_FEATURES);
}

#[test]
#[ignore = "builds the kit again with other features, which is slow"]
fn at_length_a_lean_project_loses_no_check_in_silence() {
    let workshop = new_project();
    let path = workshop.path("hills/src/lib.rs");
    let tests = fs::read_to_string(root().join("tests/fixtures/lean.rs")).unwrap();
    fs::write(&path, fs::read_to_string(&path).unwrap() + &tests).unwrap();
    let mut test = cargo(&workshop, "test");
    test.arg("--target-dir").arg(Project::target()).env("SCRUTINEER_LIBRARY", workshop.scatter());
    assert_contains(&String::from_utf8_lossy(&succeed(&mut test).stdout), "5 passed");
}
