//! Pins what the kit says of each defect.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proptest::prelude::*;
use scrutineer::checks::Units;
use scrutineer::{CheckResult, DeviceKind, FindingKind, Kit, Report, Status, Target, catalogue};
use scrutineer_defects::Needs;
use walkdir::WalkDir;

use crate::expectations::*;
pub(crate) use crate::shared_runs::check_with;
use crate::shared_runs::*;
use crate::support::*;

#[track_caller]
fn assert_as_expected(report: &Report, expectation: &Expectation) {
    let failed: BTreeSet<_> = with_status(report, Status::Fail).into_iter().collect();
    assert_eq!(failed, expectation.failed_checks(), "{}:\n{report}", expectation.defect);
    assert_contains(&result(report, expectation.cause).message, expectation.message);
}

/// The check that names the cause of a defect.
#[track_caller]
fn cause_of(defect: &str, expectations: &[Expectation]) -> &'static str {
    let expectation = expectations.iter().find(|expectation| expectation.defect == defect);
    expectation.unwrap_or_else(|| panic!("nothing is expected of `{defect}`")).cause
}

/// Whether a failure's message repeats. That of a plugin that does not repeat shows its values.
fn message_repeats(check: &str) -> bool {
    !["determinism", "determinism.process"].contains(&check)
}

#[test]
fn every_defect_has_an_expectation() {
    let listed = |expectations: &[Expectation]| -> Vec<&str> {
        let mut names: Vec<_> = expectations.iter().map(|expectation| expectation.defect).collect();
        names.sort_unstable();
        names
    };
    let existing = |needs, tested_apart| {
        let mut names = defects_that_need(needs);
        names.retain(|name| *name != tested_apart);
        names.sort_unstable();
        names
    };
    assert_eq!(listed(RUST), existing(Needs::Nothing, ALL_REJECTED));
    assert_eq!(listed(IN_A_WORKER), existing(Needs::Worker, SECOND_INSTANCE_ABORTS));
    for file in C_FILES {
        let mut names = listed(file.expectations);
        names.dedup();
        assert_eq!(names, faulty_c(file).keys().collect::<Vec<_>>());
    }
}

#[test]
fn each_defect_fails_exactly_its_checks() {
    for expectation in RUST {
        assert_as_expected(linked(expectation.defect), expectation);
    }
}

#[test]
fn each_defect_that_needs_a_worker_fails_exactly_its_checks() {
    for expectation in IN_A_WORKER {
        assert_as_expected(loaded(expectation.defect), expectation);
    }
}

#[test]
fn each_c_defect_fails_exactly_its_checks() {
    for file in C_FILES {
        for expectation in file.expectations {
            assert_as_expected(&faulty_c(file)[expectation.defect], expectation);
        }
    }
}

#[test]
fn a_plugin_that_aborts_in_most_checks_fails_the_first() {
    let report = loaded(SECOND_INSTANCE_ABORTS);
    assert_eq!(result(report, "construct").status, Status::Pass);
    let crash = crate::planted::only_cause(report);
    assert_contains(&crash.message, "(SIGABRT) in `build`. Its standard error ends:\nthe engine");
    for check in CHECKS_WITH_A_SECOND_INSTANCE {
        assert_eq!(result(report, check).caused_by.as_ref(), Some(&crash.check));
    }
}

#[test]
fn each_change_that_loading_makes_to_the_process_is_named() {
    let file = C_FILES.iter().find(|file| file.name == "loading.c").unwrap();
    let message = &result(&faulty_c(file)["scatter"], "process.state").message;
    let message = message.replace(&format!("{}/", root().display()), "");
    assert_contains(&message, "changed the locale and changed the working directory");
    assert_contains(&message, "`setlocale` at plugins/defects/c/loading.c:");
}

/// Whether a plugin can fail this check on a machine that has only a CPU.
fn judges_a_plugin_on_the_cpu(check: &str) -> bool {
    // The group `host` judges the host, so its defects are the faulty hosts of the checks' tests.
    if check.starts_with("host.") {
        return false;
    }
    // The defects of a check that belongs on a GPU are in the tests that need NVRTC or a GPU.
    match Units::registry().get(check) {
        Ok(check) => check.belongs_on(DeviceKind::Cpu, &[DeviceKind::Cpu, DeviceKind::Cuda]),
        Err(_) => true,
    }
}

#[test]
fn every_check_is_failed_by_some_defect() {
    let workshop = Workshop::new();
    let will_not_load = Target::Library(workshop.broken(&["DECLINES"]));
    let load_report = kit().targets(&[will_not_load]).unwrap();

    let mut failed: BTreeSet<_> = with_status(&load_report, Status::Fail).into_iter().collect();
    let in_c = C_FILES.iter().flat_map(|file| file.expectations);
    for expectation in RUST.iter().chain(IN_A_WORKER).chain(in_c) {
        failed.extend(expectation.failed_checks());
    }

    let catalogue = catalogue();
    let checks = catalogue.iter().map(|about| about.name.as_str());
    assert_eq!(failed, checks.filter(|check| judges_a_plugin_on_the_cpu(check)).collect());
}

/// A line of source that the finding of a defect must name.
struct Blame {
    defect: &'static str,
    /// The file's name and the line's number, as in `heap.rs:12`.
    place: String,
}

/// The Rust defect whose function starts on this line.
fn defined_defect(line: &str) -> Option<&'static str> {
    let name = line.strip_prefix("fn ")?.split('(').next()?;
    scrutineer_defects::all().map(|defect| defect.name).find(|defect| *defect == name)
}

/// The lines of a Rust file that end in `// Blamed`.
fn blames_in(path: &Path) -> Vec<Blame> {
    let source = fs::read_to_string(path).unwrap();
    let lines: Vec<_> = source.lines().collect();
    let mut blames = Vec::new();
    let mut enclosing_defect = None;
    for (index, line) in lines.iter().enumerate() {
        if let Some(defect) = defined_defect(line) {
            enclosing_defect = Some(defect);
        } else if line.starts_with('}') {
            enclosing_defect = None;
        }
        if line.ends_with("// Blamed") {
            // A line of a helper belongs to the defect that follows it.
            let next_defect = lines[index..].iter().find_map(|line| defined_defect(line));
            blames.push(Blame {
                defect: enclosing_defect.or(next_defect).unwrap(),
                place: format!("{}:{}", path.file_name().unwrap().display(), index + 1),
            });
        }
    }
    blames
}

#[test]
fn a_finding_names_the_line_to_blame() {
    let mut blames = Vec::new();
    for entry in WalkDir::new(root().join("plugins/defects/src")) {
        let path = entry.unwrap().into_path();
        if path.extension() == Some("rs".as_ref()) {
            blames.extend(blames_in(&path));
        }
    }
    assert!(blames.len() >= 20);
    for Blame { defect, place } in blames {
        assert_contains(&result(linked(defect), cause_of(defect, RUST)).message, &place);
    }
}

#[test]
fn a_finding_names_the_line_of_c_to_blame() {
    let mut blames = 0;
    // The line that `loading.c` marks is in no plugin's function, and has a test of its own.
    for file in C_FILES.iter().filter(|file| file.name != "loading.c") {
        let source = fs::read_to_string(root().join("plugins/defects/c").join(file.name)).unwrap();
        let mut function = "";
        for (index, line) in source.lines().enumerate() {
            if let Some(signature) = line.strip_prefix("static void ") {
                function = signature.split('(').next().unwrap();
            }
            if line.ends_with("/* Blamed */") {
                let cause = cause_of(function, file.expectations);
                let message = &result(&faulty_c(file)[function], cause).message;
                assert_contains(message, &format!("{}:{}", file.name, index + 1));
                blames += 1;
            }
        }
    }
    assert!(blames >= 7);
}

#[test]
fn comparisons_point_to_determinism_when_the_baseline_does_not_repeat() {
    let report = linked("global_generator");
    for check in
        ["diversity", "batch_independence", "statelessness", "regenerate.masked", "capture.caller"]
    {
        assert_eq!(result(report, check).status, Status::Error);
        assert_contains(&result(report, check).message, "see `determinism`");
    }
}

#[test]
fn instances_with_other_channels_are_not_compared() {
    let report = check_with(&kit().only("batch_independence"), "shape_follows_batch_size");
    assert_eq!(result(&report, "batch_independence").status, Status::Error);
    assert_contains(&result(&report, "batch_independence").message, "see `output.shape`");
}

#[test]
fn a_plugin_that_rejects_every_env_is_not_green() {
    let report = linked(ALL_REJECTED);
    assert_eq!(result(report, "output.finite").kind, Some(FindingKind::FellShort));
    let determinism = result(report, "determinism");
    assert_eq!(determinism.kind, Some(FindingKind::FellShort));
    assert_eq!(determinism.caused_by.as_deref(), Some("output.finite"));
    assert!(!report.is_ok());
}

#[test]
fn the_library_exports_every_defect() {
    let plugins = defect_library().plugins().iter().map(|plugin| plugin.name.as_str());
    let faulty: Vec<_> = plugins.filter(|name| !name.ends_with(".mended")).collect();
    let defects: Vec<_> = scrutineer_defects::all().map(|defect| defect.name).collect();
    assert_eq!(faulty, defects);
}

fn statuses(report: &Report) -> BTreeMap<&str, Status> {
    report.iter().map(|result| (result.check.as_str(), result.status)).collect()
}

/// Compares every `stride`th defect.
fn assert_the_same_linked_and_loaded(stride: usize) {
    for defect in defects_that_need(Needs::Nothing).into_iter().step_by(stride) {
        assert_eq!(statuses(linked(defect)), statuses(loaded(defect)), "{defect}");
        let expectation = RUST.iter().find(|expectation| expectation.defect == defect);
        if let Some(Expectation { cause, .. }) = expectation
            && message_repeats(cause)
        {
            assert_eq!(
                result(linked(defect), cause).message,
                result(loaded(defect), cause).message
            );
        }
    }
}

#[test]
fn verdicts_and_causes_are_the_same_linked_and_loaded() {
    assert_the_same_linked_and_loaded(6);
}

#[test]
#[ignore = "takes minutes"]
fn at_length_they_are_for_every_defect() {
    assert_the_same_linked_and_loaded(1);
}

/// Runs the command that a failure gives to repeat it, and returns that run's result of the check.
fn repeated(failure: &CheckResult) -> CheckResult {
    let words = shlex::split(failure.repeat.as_ref().unwrap()).unwrap();
    let library = rust_library("scrutineer_defects").display().to_string();
    assert_eq!(words[..3], ["scrutineer", "check", &library]);
    let report = with_a_still_calendar(&failure.subject, || {
        Ran::of(command().args(&words[1..]).args(["--format=json", "--device=cpu"])).report()
    });
    result(&report, &failure.check).clone()
}

#[test]
#[ignore = "takes about a minute"]
fn at_length_each_failure_is_shrunk_and_its_repeat_command_says_the_same() {
    let mut shrunk = 0;
    for Expectation { defect, cause, .. } in RUST.iter().chain(IN_A_WORKER) {
        let shrinking = Kit::new().device(DeviceKind::Cpu).only(*cause);
        let report = check_in_a_worker(&shrinking, defect_library(), defect);
        let first = result(&report, cause);
        assert_eq!(first.status, Status::Fail, "{defect}");

        let again = repeated(first);
        assert_eq!(again.status, Status::Fail, "{defect}");
        if message_repeats(cause) {
            assert_eq!(first.message, again.message);
            assert_eq!(first.repeat, again.repeat);
        }
        if first.repeat.as_ref().unwrap().contains("--envs 2") {
            shrunk += 1;
        }
    }
    assert!(shrunk * 10 > RUST.len() * 8, "only {shrunk} failures were shrunk to 2 envs");
}

#[test]
fn a_stream_kept_in_a_static_is_named_with_its_line() {
    use scrutineer::sdk::prelude::*;
    static KEPT: std::sync::OnceLock<scrutineer::sdk::Stream> = std::sync::OnceLock::new();
    let plugin = sketch(|b| {
        let seeds = b.seeds()?;
        let values = b.output(Channel::new("values"))?;
        Ok(Instance::new(move |ctx| KEPT.get_or_init(|| ctx.stream()).copy(values, seeds)))
    });
    let report = kit().generator(&plugin).unwrap();
    let message = &result(&report, "capture.caller").message;
    assert_contains(message, &format!("`copy` at {}:", file!()));
    assert_contains(message, "kept from an instance that has been dropped");
}

/// A kit for a batch of about this seed and size in which the defect shows, if there is one.
fn kit_that_shows(defect: &str, seed: u64, envs: usize) -> Option<Kit> {
    let seed = match defect {
        // With so many envs these have no room to vary: every batch is as long, or as short.
        "launch_size_from_data" | "shape_follows_batch_size" => return None,
        // A grid that fits by chance is no defect.
        "grid_too_small" if envs.is_multiple_of(7) => return None,
        "degenerates_on_small_seeds" => seed % 5000,
        _ => seed,
    };
    Some(kit().seed(seed).envs(envs))
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    #[ignore = "takes about a minute"]
    fn at_length_defects_are_caught_at_any_seed_and_size(seed: u64, envs in 24..40_usize) {
        for Expectation { defect, cause, .. } in RUST {
            if let Some(kit) = kit_that_shows(defect, seed, envs) {
                let report = check_with(&kit.only(*cause), defect);
                prop_assert_eq!(result(&report, cause).status, Status::Fail, "{}", defect);
            }
        }
    }
}
