//! Pins what the command prints. `SCRUTINEER_BLESS=1 cargo test tables` rewrites the files.

use crate::generated::stored_or_blessed;
use crate::planted::*;
use crate::support::*;

const MAX_LINES: usize = 60;

#[track_caller]
fn assert_pinned(name: &str, text: &str) {
    assert!(text.lines().count() <= MAX_LINES, "{text}");
    let stored = stored_or_blessed(&format!("tests/snapshots/{name}.txt"), text);
    assert_eq!(text, stored, "see the top of {}", file!());
}

#[test]
fn one_bug_in_an_environment_fits_a_screen() {
    for (fault, name) in [("NULL_WRITE", "printed-crash"), ("STALE_SCORE", "printed-reset")] {
        // Without optimisation, no compiler moves a line.
        let ran = CORRIDOR.built(&format!("-O0 -D{fault}")).cli("check case.so --device cpu");
        assert_pinned(name, &ran.stdout);
    }
}

#[test]
fn one_rand_fits_a_screen_and_leads_with_its_line() {
    let report = CORRIDOR.check("-DRAND", "--no-shrink");
    let text = report.to_string();
    assert!(text.lines().count() <= MAX_LINES, "{text}");
    assert_eq!(text.matches("\nFAIL ").count(), 1, "{text}");
    assert_eq!(only_cause(&report).at.line, CORRIDOR.line_of("RAND"));
}

#[test]
fn many_plugins_get_a_line_each_and_then_their_failures() {
    let workshop = HISTOGRAM.built("-O0 -DNO_FILL -DLEAK");
    let words =
        "check bezier hull polar case.so --device cpu --only memory --skip memory.bounds=later";
    assert_pinned("printed-plugins", &workshop.cli(words).stdout);
}

#[test]
fn checks_that_do_not_apply_share_a_row_unless_all_are_asked_for() {
    let workshop = HISTOGRAM.built("");
    let report = workshop.cli("check case.so --device cpu --format json").report();
    let rows = |text: &str| {
        report.iter().filter(|result| text.contains(&format!("│ {} ", result.check))).count()
    };
    let verbose = workshop.cli("check case.so --device cpu --verbose").stdout;
    assert_eq!(rows(&verbose), report.iter().count());

    let usual = report.to_string();
    assert!(rows(&usual) + 5 < rows(&verbose), "{usual}");
    assert_contains(&usual, "these do not apply to this plugin");
    let races = usual.lines().find(|line| line.starts_with("│ kernel.races")).unwrap();
    assert_contains(races, " SKIP ");
}
