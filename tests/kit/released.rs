//! What release 0.1.0 made still opens: its libraries, reports, digests, suites and soaks.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use scrutineer::{Format, Kit, Library, Report, Soak, Status, Target};
use serde_json::Value;
use walkdir::WalkDir;

use crate::shared_runs::patient_kit;
use crate::support::*;

const RELEASED_COMMIT: &str = "6d23300";

const REPORTS: [&str; 5] = [
    "reports/failures.json",
    "reports/quick.json",
    "reports/shard-1.json",
    "reports/shard-2.json",
    "reports/suite.json",
];

fn fixture(name: &str) -> PathBuf {
    root().join("tests/fixtures/release-0.1.0").join(name)
}

fn released_report(name: &str) -> Report {
    Report::open(fixture(name)).unwrap()
}

/// A workshop that builds C against the released header.
fn released_workshop() -> Workshop {
    Workshop::with_header(&fs::read_to_string(fixture("scrutineer.h")).unwrap())
}

/// Copies the files of a fixture's folder into `workshop`, under the folder `destination`.
fn copy_fixtures(folder: &str, workshop: &Workshop, destination: &str) {
    let source = fixture(folder);
    for entry in WalkDir::new(&source) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let copy = Path::new(destination).join(path.strip_prefix(&source).unwrap());
            workshop.write(copy.to_str().unwrap(), fs::read(&path).unwrap());
        }
    }
}

/// Asserts that the one plugin of a library is ok, and passes each of `checks`.
#[track_caller]
fn assert_conforms(library: PathBuf, checks: &[&str]) {
    let report = patient_kit().library(&Library::open(library).unwrap()).unwrap();
    report.assert_ok();
    for check in checks {
        assert_eq!(result(&report, check).status, Status::Pass, "{check}:\n{report}");
    }
}

#[test]
fn a_c_generator_of_the_released_header_conforms() {
    let checks = ["determinism", "diversity", "batch_independence", "capture.caller"];
    assert_conforms(released_workshop().scatter(), &checks);
}

#[test]
fn a_c_component_of_the_released_header_conforms() {
    let checks = ["determinism", "reset.exact", "params.per_env", "capture.caller"];
    assert_conforms(released_workshop().battery(), &checks);
}

#[test]
fn a_c_environment_of_the_released_header_conforms() {
    let checks = ["determinism", "reset.exact", "env.bounds", "env.episodes"];
    assert_conforms(released_workshop().grid(), &checks);
}

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// Asserts that `new` has each key and value of `old`. Its objects may have more keys.
fn assert_keeps(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old_value) in old {
                let place = format!("{place}.{key}");
                let new_value = new.get(key).unwrap_or_else(|| panic!("{place} is lost"));
                assert_keeps(old_value, new_value, &place);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(old.len(), new.len(), "{place} has another length");
            for (index, old_value) in old.iter().enumerate() {
                assert_keeps(old_value, &new[index], &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{place} has changed"),
    }
}

#[test]
fn a_released_report_is_saved_with_every_field_intact() {
    let workshop = Workshop::new();
    let saved = workshop.path("saved.json");
    for name in REPORTS {
        released_report(name).save(&saved).unwrap();
        assert_keeps(&read_json(&fixture(name)), &read_json(&saved), name);
    }
}

#[test]
fn a_released_report_renders_in_each_format() {
    let formats =
        [Format::Table, Format::Json, Format::Junit, Format::Html, Format::Markdown, Format::Latex];
    for format in formats {
        for name in REPORTS {
            assert!(!released_report(name).render(format).is_empty(), "{name} as {format:?}");
        }
        let failures = released_report("reports/failures.json").render(format);
        for value_in_a_message in ["0.62631977", "0.38242275", "0.34421155"] {
            assert_contains(&failures, value_in_a_message);
        }
    }
    assert_contains(&released_report("reports/failures.json").render(Format::Html), "<svg");
}

#[test]
fn a_released_report_keeps_its_verdict() {
    let failed = released_report("reports/failures.json");
    assert!(!failed.is_ok());
    assert_eq!(failed.failures().count(), 4);
    released_report("reports/suite.json").assert_ok();
}

#[test]
fn a_released_quick_run_still_says_what_it_left_out() {
    let note = "this quick run left out `batch_independence.sizes`, `seeds.edges`, `seeds.overlap`";
    let opened = released_report("reports/quick.json");
    opened.assert_ok();
    assert_eq!(opened.notes(), [note]);
    assert_eq!(Report::merge([fixture("reports/quick.json")]).unwrap().notes(), [note]);
}

#[test]
fn released_shards_merge_as_complete() {
    let shards = ["reports/shard-2.json", "reports/shard-1.json"].map(fixture);
    let merged = Report::merge(&shards).unwrap();
    merged.assert_ok();
    assert_eq!(merged.iter().count(), 12);
    let mut subjects: Vec<_> = merged.iter().map(|result| result.subject.as_str()).collect();
    subjects.dedup();
    assert_eq!(subjects, ["polar", "hull", "scatter"]);

    let half = Report::merge(&shards[..1]).unwrap();
    assert_eq!(with_status(&half, Status::Error), ["completeness"]);
}

#[test]
fn released_digests_match_a_library_of_the_released_header() {
    let workshop = released_workshop();
    let grid = Library::open(workshop.grid()).unwrap();
    let report = kit().against(fixture("digests.json")).only("drift").library(&grid).unwrap();
    assert_eq!(with_status(&report, Status::Pass), ["drift"]);
}

/// The status of each result, under its subject and its check.
fn verdicts(report: &Report) -> BTreeMap<String, Status> {
    let results = report.iter();
    results.map(|result| (format!("{} {}", result.subject, result.check), result.status)).collect()
}

#[test]
fn a_released_suite_gives_the_released_verdicts() {
    let workshop = released_workshop();
    copy_fixtures("suite", &workshop, "");
    fs::copy(fixture("digests.json"), workshop.path("digests.json")).unwrap();
    workshop.battery();
    workshop.grid();
    for library in ["example_plugins", "scrutineer_defects"] {
        fs::copy(rust_library(library), workshop.path(&library_file(library))).unwrap();
    }
    let report = workshop.cli("test suite.toml --format json").report();
    assert_eq!(verdicts(&report), verdicts(&released_report("reports/suite.json")), "{report}");
}

#[test]
fn a_released_soak_resumes_where_it_was_stopped() {
    const SEEDS_TRIED: u64 = 650;
    let workshop = Workshop::new();
    copy_fixtures("soak", &workshop, "state");
    let state = workshop.path("state");
    let stored = fs::read_to_string(state.join("soak.json")).unwrap();
    workshop.write("state/soak.json", stored.replace("{state}", state.to_str().unwrap()));

    let fewest_tried = Arc::new(AtomicU64::new(u64::MAX));
    let observed = Arc::clone(&fewest_tried);
    let soak = Soak::new(1200).state(state).on_progress(move |progress| {
        observed.fetch_min(progress.tried, Ordering::Relaxed);
    });
    let bezier = Target::resolve(&["bezier"]).unwrap().remove(0);
    let report = Kit::new().soak_target(&bezier, &soak).unwrap();

    report.assert_ok();
    assert_eq!(fewest_tried.load(Ordering::Relaxed), SEEDS_TRIED);
    assert_eq!(result(&report, "completeness").status, Status::Pass);
    // These are the counts of the released command when it is not stopped.
    let counts = &result(&report, "yield").evidence;
    assert_eq!(counts["envs"], "1200");
    assert_eq!(counts["valid"], "1196");
    assert_eq!(counts["rejected.thickness"], "4");
}

#[test]
#[ignore = "needs the git history"]
fn the_released_example_library_conforms() {
    let checkout = Workshop::new();
    let archive = checkout.path("release.tar");
    let mut git = Command::new("git");
    succeed(git.current_dir(root()).args(["archive", RELEASED_COMMIT, "--output"]).arg(&archive));
    succeed(Command::new("tar").current_dir(checkout.path("")).arg("-xf").arg(&archive));

    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("release-0.1.0");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(checkout.path(""));
    cargo.args(["build", "--locked", "-p", "scrutineer-examples", "--examples"]);
    succeed(cargo.arg("--target-dir").arg(&target));

    let path = target.join("debug/examples").join(library_file("example_plugins"));
    let library = Library::open(path).unwrap();
    assert_eq!(library.plugins().len(), 11);
    patient_kit().library(&library).unwrap().assert_ok();
}
