//! What the options of a kit do.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use scrutineer::checks::{Contract, Registry, Selection, Units};
use scrutineer::sdk::prelude::*;
use scrutineer::{Check, Finding, Kit, Library, Report, Status, Subject};
use scrutineer_examples::Maze;

use crate::support::*;

fn checks_of(report: &Report) -> Vec<&str> {
    report.iter().map(|result| result.check.as_str()).collect()
}

fn own_check(name: &str) -> Check<Units> {
    Check::new(name, |_: &Subject<'_>| Ok("ran".to_owned()))
}

#[test]
fn an_exact_name_selects_one_check_and_a_group_its_members() {
    let kit = kit().check(own_check("diversity.rooms")).check(own_check("diversity_of_doors"));
    let only = |pattern| kit.clone().only(pattern).generator(&Maze).unwrap();
    assert_eq!(checks_of(&only("diversity")), ["diversity"]);
    assert_eq!(checks_of(&only("diversity.*")), ["diversity", "diversity.rooms"]);
    assert_eq!(
        checks_of(&only("capture")),
        ["capture.caller", "capture.self_graph", "capture.live_values"]
    );
}

#[test]
fn a_skip_shows_its_reason_and_does_not_run() {
    let plugin = scrutineer_defects::named("remembers_first_stream").faulty();
    let report =
        kit().skip("hot_path.stream", "known").skip("capture", "").generator(&plugin).unwrap();
    report.assert_ok();
    assert_eq!(result(&report, "hot_path.stream").message, "skipped on request: known");
}

#[test]
fn a_required_check_cannot_be_waived() {
    let unseeded =
        Sketch(Declaration::new("waiver").unseeded(), |b: &mut Builder| mapping(b, |_| 1_u8));
    kit().generator(&unseeded).unwrap().assert_ok();
    let report = kit().require("diversity").generator(&unseeded).unwrap();
    assert_eq!(with_status(&report, Status::Fail), ["diversity"]);
    assert!(!kit().only("construct").require("diversity").generator(&unseeded).unwrap().is_ok());
    assert_eq!(
        result(&report, "diversity").message,
        "required, but not exercised: declared unseeded"
    );
}

#[test]
fn an_expected_failure_must_fail() {
    let defect = scrutineer_defects::named("ignores_seeds");
    let kit = kit().expect_failure("diversity", "one level so far");
    let report = kit.generator(&defect.faulty()).unwrap();
    report.assert_ok();
    assert_eq!(with_status(&report, Status::Xfail), ["diversity"]);
    let report = kit.generator(&defect.mended()).unwrap();
    assert_contains(&result(&report, "diversity").message, "expected to fail: one level so far");
    assert_eq!(with_status(&report, Status::Fail), ["diversity"]);
}

#[test]
fn a_subject_on_which_nothing_was_exercised_is_an_error() {
    let report = kit().only("params.per_env").generator(&Maze).unwrap();
    assert_eq!(with_status(&report, Status::Error), ["exercised"]);
    let broken = scrutineer_defects::named("build_unwraps_nothing").faulty();
    assert!(!kit().expect_failure("construct", "").generator(&broken).unwrap().is_ok());
}

#[test]
fn parameters_of_every_kind_reach_the_plugin() {
    let declaration = Declaration::new("settings")
        .param(Param::int("rooms", 1))
        .param(Param::float("gain", 1.0))
        .param(Param::flag("wraps", false))
        .param(Param::choice("style", &["caves", "halls"]));
    let plugin = Sketch(declaration, |b: &mut Builder| {
        let rooms: u8 = b.param("rooms")?;
        let gain: f32 = b.param("gain")?;
        let wraps: bool = b.param("wraps")?;
        let style: usize = b.param("style")?;
        Err(Error::refuse(format!("{:?}", (rooms, gain, wraps, style))))
    });
    let kit = kit().param("rooms", 3).param("gain", -2.5).param("wraps", true);
    let report = kit.clone().param("style", "halls").generator(&plugin).unwrap();
    assert_eq!(result(&report, "construct").status, Status::Error);
    assert_eq!(result(&report, "construct").message, "the plugin refused: (3, -2.5, true, 1)");
    let report = kit.clone().param("rooms", 300).generator(&plugin).unwrap();
    assert_contains(&result(&report, "construct").message, "`rooms` is 300, which is no u8");
    let error = kit.param("style", "hall").generator(&plugin).unwrap_err();
    assert_contains(&error.to_string(), "one of caves, halls");
}

#[test]
fn the_plugin_sees_the_seeds_as_given() {
    let seen = Check::new("seen", |subject: &Subject<'_>| {
        let mut batches: Vec<Vec<u64>> = Vec::new();
        for batch in subject.batches().iter() {
            let values = subject.generate(batch)?.array::<u64>("value")?;
            batches.push(values.into_iter().collect());
        }
        Ok(format!("{batches:?}"))
    });
    let kit = kit().check(seen).only("seen").envs(2).seeds(u64::MAX, 7);
    let report = kit.generator(&sketch(|b| mapping(b, |seed| seed))).unwrap();
    assert_eq!(result(&report, "seen").message, format!("[[{}, 0], [7, 8]]", u64::MAX));
}

#[test]
fn default_seed_ranges_make_room_for_a_large_batch() {
    let plugin = sketch(|b| mapping(b, |seed| seed));
    kit().envs(3000).only("diversity").generator(&plugin).unwrap().assert_ok();
}

#[test]
fn a_check_of_ones_own_fails_by_a_finding_or_a_panic() {
    let finding = Check::new("own.finding", |_: &Subject<'_>| Err(Finding::Fail("no exit".into())))
        .cure("Dig.");
    let panic = Check::new("own.panic", |subject: &Subject<'_>| {
        assert_eq!(subject.envs(), 0, "too many");
        Ok(String::new())
    });
    let report = kit().check(finding).check(panic).generator(&Maze).unwrap();
    assert_eq!(with_status(&report, Status::Fail), ["own.finding", "own.panic"]);
    assert_eq!(result(&report, "own.finding").cure.as_deref(), Some("Dig."));
    assert_contains(&result(&report, "own.panic").message, "too many");
    assert!(kit().check(own_check("diversity")).generator(&Maze).is_err());
}

#[test]
fn a_check_that_cannot_reach_a_worker_is_an_error() {
    let workshop = Workshop::new();
    let library = Library::open(workshop.scatter()).unwrap();
    let error = kit().check(own_check("own")).library(&library).unwrap_err();
    assert_contains(&error.to_string(), "scrutineer::host::load");
}

#[test]
fn a_contract_for_a_trait_of_ones_own_runs_on_the_same_registry() {
    struct Sorters;
    impl Contract for Sorters {
        type Subject<'a> = &'a dyn Fn(&mut [u8]);
    }
    let sorts = Check::<Sorters>::new("sorts", |sort| {
        let mut values = [2, 3, 1];
        sort(&mut values);
        if values.is_sorted() {
            Ok("3 values".to_owned())
        } else {
            Err(Finding::Fail(format!("{values:?}")))
        }
    });
    let status = |sort: &dyn Fn(&mut [u8])| {
        let registry: Registry<Sorters> = [sorts.clone()].into_iter().collect();
        registry.run(&sort, &Selection::default()).unwrap()[0].status
    };
    assert_eq!(status(&<[u8]>::sort), Status::Pass);
    assert_eq!(status(&<[u8]>::reverse), Status::Fail);
}

#[test]
fn results_are_emitted_as_they_finish() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let listener = Arc::clone(&heard);
    let reader = Arc::clone(&heard);
    let last =
        Check::new("last", move |_: &Subject<'_>| Ok(reader.lock().unwrap().len().to_string()));
    let kit =
        kit().check(last).on_result(move |result| listener.lock().unwrap().push(result.clone()));
    let report = kit.generator(&Maze).unwrap();
    assert_eq!(result(&report, "last").message, (report.iter().len() - 1).to_string());
    assert!(heard.lock().unwrap().iter().eq(&report));
}

#[test]
fn a_malformed_linked_declaration_fails_as_a_loaded_one_does() {
    let twice = Declaration::new("twice").param(Param::int("n", 1)).param(Param::int("n", 2));
    for (declaration, cause) in
        [(twice, "two parameters are named `n`"), (Declaration::new("a\0b"), "NUL")]
    {
        let plugin = Sketch(declaration, |b: &mut Builder| mapping(b, |seed| seed));
        let report = kit().generator(&plugin).unwrap();
        assert_eq!(with_status(&report, Status::Fail), ["load.abi"]);
        assert_contains(&result(&report, "load.abi").message, cause);
    }
}

#[test]
fn the_watchdog_names_a_stuck_linked_check() {
    const IS_CHILD: &str = "SCRUTINEER_TEST_HANGS";
    if std::env::var_os(IS_CHILD).is_some() {
        let stuck = sketch(|b| {
            mapping(b, |_| -> u8 {
                loop {
                    std::thread::park()
                }
            })
        });
        let _ = Kit::new().timeout(Duration::from_millis(500)).generator(&stuck);
    }
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    let ran = Ran::of(this_test.arg("the_watchdog_names_a_stuck_linked_check").env(IS_CHILD, "1"));
    assert_eq!(ran.status, 1);
    assert_contains(
        &ran.stderr,
        "check `construct` of `sketch` on cpu timed out after 0.5 s in the launch of `map`",
    );
}
