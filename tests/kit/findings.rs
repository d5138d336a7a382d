//! A result says what happened and where as data, so that no program has to read its message.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use scrutineer::checks::ElementIndex;
use scrutineer::{Check, Finding, FindingKind, Kit, Library, Status, Subject, fail, from_fn};
use scrutineer_examples::Maze;
use serde_json::{Value, json};

use crate::expectations::RUST;
use crate::shared_runs::{linked, loaded};
use crate::support::*;

fn as_json(defect: &str, check: &str) -> Value {
    serde_json::to_value(result(linked(defect), check)).unwrap()
}

#[test]
fn a_broken_rule_has_its_env_seed_channel_element_and_line() {
    let found = as_json("normalises_a_zero_vector", "output.finite");
    assert_eq!(found["kind"], "broke_rule");
    let at = &found["at"];
    assert_eq!(at["env"], 0);
    assert_eq!(at["seed"], 11);
    assert_eq!(at["channel"], "headings");
    assert_eq!(at["element"], json!([4]));
    let line = format!("{}:{}", at["file"].as_str().unwrap(), at["line"]);
    assert_contains(found["message"].as_str().unwrap(), &line);
}

#[test]
fn a_panic_has_its_kernel_and_the_line_of_the_panic() {
    let found = result(linked("index_past_the_row"), "construct");
    assert_eq!(found.kind, Some(FindingKind::Panicked));
    assert_eq!(found.at.env, Some(1));
    assert_eq!(found.at.seed, Some(12));
    assert_eq!(found.at.kernel.as_deref(), Some("spike"));
    let line = format!("{}:{}", found.at.file.as_ref().unwrap(), found.at.line.unwrap());
    assert_contains(&found.message, &format!("(seed 12) at {line}"));
}

#[test]
fn a_check_that_cannot_judge_names_the_check_of_the_cause() {
    let blocked = result(linked("global_generator"), "batch_independence");
    assert_eq!(blocked.kind, Some(FindingKind::Blocked));
    assert_eq!(blocked.caused_by.as_deref(), Some("determinism"));

    let not_run = result(linked("index_past_the_row"), "determinism");
    assert_eq!(not_run.kind, Some(FindingKind::NotRun));
    assert_eq!(not_run.caused_by.as_deref(), Some("construct"));
}

#[test]
fn a_pass_has_its_numbers_and_no_kind() {
    let report = kit().only("determinism").generator(&Maze).unwrap();
    let passed = serde_json::to_value(result(&report, "determinism")).unwrap();
    assert_eq!(passed["details"], json!({"envs": 16, "instances": 4}));
    assert!(passed.get("kind").is_none() && passed.get("at").is_none());
}

#[test]
fn every_result_of_every_defect_has_a_kind_that_fits_its_status() {
    for expectation in RUST {
        for result in linked(expectation.defect) {
            let status = result.kind.map_or(Status::Pass, FindingKind::status);
            assert_eq!(status, result.status, "{}: {}", result.subject, result.check);
        }
    }
}

#[test]
fn a_worker_gives_the_kind_and_the_place_that_a_linked_plugin_gets() {
    for expectation in RUST {
        let here = result(linked(expectation.defect), expectation.cause);
        let there = result(loaded(expectation.defect), expectation.cause);
        assert_eq!(here.kind, there.kind, "{}", expectation.defect);
        assert_eq!(here.at.kernel, there.at.kernel, "{}", expectation.defect);
        assert_eq!(here.at.line, there.at.line, "{}", expectation.defect);
    }
}

#[test]
fn a_function_s_element_is_a_path() {
    let levels = from_fn(|seed| vec![1.0, if seed == 13 { f32::NAN } else { 2.0 }]);
    let report = kit().only("output.finite").generator(&levels).unwrap();
    let at = &result(&report, "output.finite").at;
    assert_eq!(at.seed, Some(13));
    assert!(matches!(&at.element, Some(ElementIndex::Path(path)) if path.ends_with("[1]")));
}

/// What the plugin prints is in the message, and must not pass for a fact.
#[test]
fn a_crash_that_prints_the_words_of_a_timeout_is_still_a_crash() {
    let workshop = Workshop::new();
    let words = "it hangs, or needs a longer timeout, for seed 5, on several threads";
    let accident = format!("ACCIDENT=(fputs(\"{words}\", stderr), abort())");
    let library = Library::open(workshop.broken(&["WHEN=KERNEL", &accident])).unwrap();
    let report = kit().only("construct").library(&library).unwrap();
    let found = result(&report, "construct");
    assert_contains(&found.message, words);
    assert_eq!(found.kind, Some(FindingKind::Crashed));
    assert_eq!(found.details["signal"], libc::SIGABRT as u64);
    assert_eq!(found.at.seed, Some(11));
    assert!(found.at.kernel.is_some() && found.at.line.is_some());
}

#[test]
fn a_hang_is_a_timeout_with_its_kernel() {
    let workshop = Workshop::new();
    let library = Library::open(workshop.broken(&["WHEN=KERNEL", "ACCIDENT=pause()"])).unwrap();
    let kit = kit().only("construct").timeout(Duration::from_secs(3));
    let report = kit.library(&library).unwrap();
    assert_eq!(result(&report, "construct").kind, Some(FindingKind::TimedOut));
    assert!(result(&report, "construct").at.kernel.is_some());
}

#[test]
fn a_check_of_ones_own_is_shrunk_to_the_seed_that_its_finding_has() {
    let small_seeds_only = Check::new("small_seeds_only", |subject: &Subject<'_>| {
        let batch = &subject.batches()[0];
        match batch.seeds().iter().position(|&seed| seed == 17) {
            Some(env) => {
                let finding = Finding::Fail("these words name nothing".to_owned());
                Err(finding.at(subject.locate_env(batch, env)))
            }
            None => Ok("no such seed".to_owned()),
        }
    });
    let kit = Kit::new().check(small_seeds_only).only("small_seeds_only");
    let report = kit.generator(&Maze).unwrap();
    let repeat = result(&report, "small_seeds_only").repeat.as_deref().unwrap();
    assert_contains(repeat, ".envs(2).seed(17)");
}

#[test]
fn two_failures_of_one_check_with_no_location_are_not_swapped() {
    let two_rules = Check::new("two_rules", |subject: &Subject<'_>| {
        let seeds = subject.batches()[0].seeds();
        if seeds.contains(&17) {
            fail!("seed 17 is unlucky");
        }
        if seeds.contains(&0) {
            fail!("seed 0 is reserved");
        }
        Ok("no such seed".to_owned())
    });
    let report = Kit::new().check(two_rules).only("two_rules").generator(&Maze).unwrap();
    assert_eq!(result(&report, "two_rules").message, "seed 17 is unlucky");
}

#[test]
fn two_panics_in_one_kernel_are_not_swapped() {
    let two_bugs = from_fn(|seed| {
        assert_ne!(seed, 15, "the bug that the run meets");
        assert_ne!(seed, 0, "a bug at a smaller seed");
        seed
    });
    let report = Kit::new().only("construct").generator(&two_bugs).unwrap();
    assert_eq!(result(&report, "construct").at.seed, Some(15));
    assert_contains(result(&report, "construct").repeat.as_ref().unwrap(), ".envs(2)");
}

#[test]
fn an_input_whose_name_is_not_text_is_still_reported() {
    let blames_a_file = Check::new("blames_a_file", |_: &Subject<'_>| {
        let mut finding = Finding::Fail("the file is to blame".to_owned());
        finding.at.input = Some(OsStr::from_bytes(b"caf\xe9.csv").into());
        Err(finding)
    });
    let report = Kit::new().check(blames_a_file).only("blames_a_file").generator(&Maze).unwrap();
    assert_contains(&report.to_json(), "caf\u{fffd}.csv");
}

#[test]
fn two_crashes_in_one_kernel_are_not_swapped() {
    let workshop = Workshop::new();
    for other_end in ["abort()", "exit(3)"] {
        let accident =
            format!("ON_SEED(seed)=if (seed == 15) segfault(); else if (seed == 0) {other_end}");
        let library = Library::open(workshop.broken(&[&accident])).unwrap();
        let report = Kit::new().only("construct").library(&library).unwrap();
        assert_eq!(result(&report, "construct").details["signal"], libc::SIGSEGV as u64);
    }
}
