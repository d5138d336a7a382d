//! Margins, pictures and overviews, and results that are collected from ordinary tests.

use std::process::Command;

use scrutineer::checks::Picture;
use scrutineer::{Compare, Library, Report, Status, check_generator};
use scrutineer_examples::{Maze, Soften};

use crate::suites::{run, suite};
use crate::support::*;

#[test]
fn a_comparison_keeps_its_margin_and_its_line() {
    let line = line!();
    let report = Compare::new("energy", 1.0, 1.0098)
        .rel(0.01)
        .evidence("oracle", "closed form")
        .at("n", 8)
        .report();
    let row = result(&report, "energy[n=8]");
    assert!((row.comparison.unwrap().margin - 0.98 / 1.0098).abs() < 1e-12);
    assert_eq!(row.file.as_deref(), Some(file!()));
    assert_eq!(row.evidence["oracle"], "closed form");
    assert!(row.line.unwrap().abs_diff(line as usize) < 9);
    for (got, want, holds) in [
        (f64::NAN, f64::NAN, false),
        (f64::INFINITY, 1e308, false),
        (f64::INFINITY, f64::INFINITY, true),
        (-0.0, 0.0, true),
    ] {
        assert_eq!(Compare::new("edge", got, want).rel(2.0).report().is_ok(), holds);
    }
    assert!(!Compare::new("loose", 1, 2).abs(f64::INFINITY).report().is_ok());
    assert!(std::panic::catch_unwind(|| Compare::new("zero", 1e-30, 0).assert_ok()).is_err());
}

#[test]
fn a_check_keeps_its_margin_or_a_picture_linked_and_loaded() {
    let gradient = kit().only("gradient").stage(&Soften).unwrap();
    assert!(result(&gradient, "gradient.finite_difference").comparison.unwrap().holds());
    let library = Library::open(rust_library("scrutineer_defects")).unwrap();
    let kit = kit().only("batch_independence").only("gradient").only("construct");
    let report = kit
        .clone()
        .subject("reads_into_the_next_row")
        .subject("backward_drops_a_term")
        .library(&library)
        .unwrap();
    let wrong = report.of("backward_drops_a_term");
    let comparison = result(&wrong, "gradient.finite_difference").comparison.unwrap();
    assert!(comparison.margin > 1.0);

    let overreading = scrutineer_defects::named("reads_into_the_next_row").faulty();
    let linked = kit.plugin(overreading.plugin()).unwrap();
    for report in [report.of("reads_into_the_next_row"), linked] {
        let Some(Picture::Map { envs, .. }) = &result(&report, "batch_independence").picture else {
            panic!("{report}")
        };
        assert_eq!(envs, &[(0, "...........x".to_owned())]);
        assert_eq!(result(&report, "construct").picture, None);
    }
}

#[test]
fn a_failed_norm_is_drawn() {
    let norm = "channel = 'grid', reduce = 'linf_error', \
        reference = 'seed + 10*i + j', tolerance.abs = 0.1";
    let text = suite("ramp", "seeds = [3, 7]", &[norm]);
    let report = run(&Workshop::new(), &text).unwrap();
    let Some(Picture::Map { envs, .. }) = &result(&report, "test.t.0").picture else {
        panic!("{report}")
    };
    assert_eq!(envs, &[(0, "......".to_owned()), (1, "..x...".to_owned())]);
}

#[test]
fn an_overview_that_fails_is_a_note_and_changes_no_verdict() {
    type NoRows = [(u8, u8); 0];
    for got in [1, 2] {
        let plain = Compare::new("one", got, 1).report();
        let report = plain
            .clone()
            .with_overview("Build", || Ok([("commit", "abc")]))
            .with_overview("Disk", || Err::<NoRows, _>("it is full".into()))
            .with_overview("Clock", || -> Result<NoRows, _> { panic!("it has stopped") });
        assert_eq!(
            report.notes(),
            [
                "the overview `Disk` failed: it is full",
                "the overview `Clock` failed: it has stopped"
            ]
        );
        assert_eq!(report.is_ok(), plain.is_ok());
        assert_contains(&report.to_string(), "Build\n  commit: abc");
    }
}

// The last test of this file runs the two `collected_` tests again, and gathers their results.
#[test]
fn collected_checks() {
    check_generator(&Maze).assert_ok();
}

#[test]
fn collected_comparison() {
    Compare::new("third", 0.333, 1.0 / 3.0).abs(1e-3).assert_ok();
}

#[test]
fn results_are_collected_from_threads_and_processes_only_when_asked_for() {
    let workshop = Workshop::new();
    let run = |tests: &[&str], folder: &str| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.current_dir(workshop.path("")).args(tests).env("SCRUTINEER_REPORTS", folder);
        succeed(&mut command)
    };
    run(&["margins::collected_"], "");
    assert_eq!(std::fs::read_dir(workshop.path("")).unwrap().count(), 1, "only the header");
    run(&["margins::collected_"], "threads");
    // `cargo nextest` runs each test in a process of its own, like this.
    for test in ["margins::collected_checks", "margins::collected_comparison"] {
        run(&["--exact", test, "--nocapture"], "processes");
    }
    for folder in ["threads", "processes"] {
        let report = Report::merge([workshop.path(folder)]).unwrap();
        report.assert_ok();
        assert_eq!(result(&report.of("maze"), "determinism").status, Status::Pass);
        assert_eq!(result(&report, "third").subject, "margins::collected_comparison");
    }
    workshop.write("file", "");
    let unwritable = run(&["margins::collected_comparison"], "file/below");
    assert_contains(&String::from_utf8_lossy(&unwritable.stderr), "for SCRUTINEER_REPORTS");
}

#[test]
fn a_comparison_of_integers_is_exact_unless_it_is_given_a_tolerance() {
    assert!(!Compare::new("count", 123_456_789_u32, 123_456_700).report().is_ok());
    Compare::new("count", 123_456_789, 123_456_700).rel(1e-6).assert_ok();
    Compare::new("mass", 123_456_789.0, 123_456_700).assert_ok();
}
