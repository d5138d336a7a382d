//! What a stranger starts with: a new project, and completions.

use std::process::Command;

use scrutineer::Status;

use crate::support::*;

#[test]
fn a_new_rust_project_builds_and_passes_as_a_library() {
    let workshop = Workshop::new();
    assert_contains(&workshop.cli("new My-Hills").stdout, "the plugin `my_hills`");
    std::fs::copy(root().join("Cargo.lock"), workshop.path("My-Hills/Cargo.lock")).unwrap();
    let mut build = Command::new(env!("CARGO"));
    build
        .current_dir(workshop.path("My-Hills"))
        .args(["build", "--offline", "--target-dir"])
        .arg(Project::target());
    let built = succeed(&mut build);
    assert!(!String::from_utf8_lossy(&built.stderr).contains("warning"));
    let library = Project::target().join("debug").join(library_file("my_hills"));
    let report = Ran::of(command().args(["check", "--format=json"]).arg(library)).report();
    report.assert_ok();
    assert_eq!(result(&report, "params.per_env").status, Status::Pass);
    assert_eq!(workshop.cli("scan My-Hills").status, 0);
}

#[test]
fn a_new_c_project_builds_and_passes() {
    let workshop = Workshop::new();
    assert_eq!(workshop.cli("new hills --lang c").status, 0);
    workshop.compile(workshop.path("hills/plugin.c"), "hills", &[]);
    let report = workshop.cli(&format!("check {} --format json", library_file("hills"))).report();
    report.assert_ok();
    assert_eq!(result(&report, "params.sweep").status, Status::Pass);
}

#[test]
fn new_overwrites_nothing_and_keeps_a_url_as_text() {
    let workshop = Workshop::new();
    workshop.write("taken/Cargo.toml", "mine");
    let refusals = [
        ("taken", "is not empty"),
        ("2d", "cannot name"),
        ("core", "cannot name"),
        ("taken/Cargo.toml", "cannot use"),
        ("a --lang c --git file:///b", "--lang rust"),
        ("a --git /b", "is no URL"),
    ];
    for (words, cause) in refusals {
        assert_contains(&workshop.cli(&format!("new {words}")).stderr, cause);
    }
    assert_eq!(std::fs::read(workshop.path("taken/Cargo.toml")).unwrap(), b"mine");

    let url = r#"file:///a"b\KIT_SOURCE"#;
    assert_eq!(workshop.cli(&format!("new fresh --git {url}")).status, 0);
    let text = std::fs::read_to_string(workshop.path("fresh/Cargo.toml")).unwrap();
    let manifest: toml::Table = text.parse().unwrap();
    assert_eq!(manifest["dependencies"]["scrutineer-sdk"]["git"].as_str(), Some(url));
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = cli(["completions", shell]).stdout;
        for word in ["soak", "max-failures", "expect-failure"] {
            assert_contains(&script, word);
        }
    }
}
