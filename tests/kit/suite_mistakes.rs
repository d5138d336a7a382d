//! A mistake in a suite is named with its place.

use proptest::prelude::*;
use scrutineer::Status;

use crate::suites::{run, suite};
use crate::support::*;

const PASSING: &str = "channel = 'rows', expected = 0";

/// The error that refuses the suite or, if it runs, the message of its one row that is an error.
fn complaint(workshop: &Workshop, text: &str) -> String {
    match run(workshop, text) {
        Err(error) => error.to_string(),
        Ok(report) => {
            assert_eq!(with_status(&report, Status::Error).len(), 1, "{report}");
            report.failures().next().unwrap().message.clone()
        }
    }
}

/// A suite whose line 2, at the top level, is `line`.
fn with_top_line(line: &str) -> String {
    with_test_line("").replace("format = 1", &format!("format = 1\n{line}"))
}

/// A suite whose line 4, in its subject, is `line`.
fn with_subject_line(line: &str) -> String {
    with_test_line("").replace("checks = false", line)
}

/// A suite whose line 7, in its test, is `line`.
fn with_test_line(line: &str) -> String {
    suite("ramp", line, &[PASSING])
}

/// A suite whose one assertion, on line 9, has these keys.
fn with_assertion(keys: &str) -> String {
    suite("ramp", "seeds = [3]", &[keys])
}

/// A suite whose one assertion compares `grid` with this reference.
fn with_reference(reference: &str) -> String {
    with_assertion(&format!("channel = 'grid', reduce = 'l2_error', reference = {reference}"))
}

#[test]
fn each_mistake_has_its_line_column_and_cause_however_the_file_is_saved() {
    let workshop = Workshop::new();
    workshop.write("ragged.json", "[[1, 2], [3]]");
    workshop.write("small.json", "[1]");
    for (text, wanted) in [
        ("[[subject]]\nname = 'polar'".to_owned(), ":1:1: a suite starts with `format = 1`"),
        ("format = 2\nnovelty = 1".to_owned(), ":1:10: it has format 2"),
        ("format = 1".to_owned(), ":1:1: the suite has no `[[subject]]`"),
        (with_top_line("libraries = ['é', 3]"), ":2:19: invalid type"),
        (with_top_line("libraries = ['libnone.so']"), ":2:14: cannot use"),
        (with_top_line("options.env = 3"), ":2:9: unknown field `env`"),
        (with_top_line("options = { params.nil = 3 }"), ":2:11: there is no parameter `nil`"),
        (with_top_line("options = { envs = 1 }"), ":2:11: the checks compare envs"),
        (suite("rump", "", &[PASSING]), ":3:8: there is no plugin `rump`"),
        (
            with_subject_line("require = ['diversty']"),
            ":4:12: there is no check or group `diversty`",
        ),
        (with_subject_line("skip.diversity = ''"), ":4:18: give the reason"),
        (
            with_subject_line("expect_failure.hot_path = 'all'"),
            ":4:16: there is no check with the exact name",
        ),
        (with_subject_line("skip.'test.u' = 'x'"), ":4:6: there is no inline test `test.u`"),
        (
            with_subject_line("options = { checks.only = ['test.u'] }"),
            ":4:11: there is no inline test `test.u`",
        ),
        (with_subject_line("params.columns = 99"), ":4:8: for `ramp`"),
        (with_subject_line("tolerance.abs = -1"), ":4:17: a tolerance must be finite"),
        (with_test_line("seed = 3"), ":7:1: unknown field `seed`"),
        (with_test_line("seeds = []"), ":7:9: give from 1 to 4096 seeds"),
        (with_test_line("sweep.gane = [1]"), ":7:7: there is no parameter `gane`"),
        (
            with_test_line("arrays.a = { values = [[1], [2, 3]] }"),
            ":7:23: item 1 of a list has the shape [2]",
        ),
        (with_test_line("arrays.a = { values = [1] }"), ":6:6: nothing reads the array `a`"),
        (
            with_assertion("channel = 'rows', expected = 0, tolerance.ab = 1"),
            ":9:45: unknown field `ab`",
        ),
        (with_assertion("channel = 'rows'"), ":9:1: the assertion needs an `expected`"),
        (
            with_assertion("channel = 'rows', step = 1, expected = 0"),
            ":9:1: a generator has no steps",
        ),
        (
            with_assertion("channel = 'rows', env = 1, expected = 0"),
            ":9:1: `env` counts the seeds from 0",
        ),
        (with_assertion("channel = 'gird', expected = 0"), ":9:13: there is no channel `gird`"),
        (
            with_assertion("channel = 'grid', expected = 0"),
            ":9:1: for seed 3, the channel has the shape [3, 2]",
        ),
        (
            with_assertion("channel = 'grid', at = [3, 0], expected = 0"),
            "lies outside the shape [3, 2]",
        ),
        (
            suite("ramp", "", &["channel = 'grid', reduce = 'min', expected = 0"]),
            "no elements to reduce",
        ),
        (with_reference("'2 * (i +'"), ":9:54: at letter 9 of the formula, expected a number"),
        (with_reference("'k'"), "there is no variable `k`"),
        (with_reference("0"), "the reference is 0 everywhere"),
        (with_reference("{ file = 'ragged.json' }"), ":9:54: cannot read"),
        (
            with_reference("{ file = 'small.json' }"),
            "the reference has the shape [1], but the channel [3, 2]",
        ),
        (with_reference("{ file = 'small.json', kind = 1 }"), "unknown field `kind`"),
    ] {
        let plain = complaint(&workshop, &text);
        assert_contains(&plain, "s.toml:");
        assert_contains(&plain, wanted);
        let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(complaint(&workshop, &as_on_windows), plain);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let workshop = Workshop::new();
    workshop.write("deep.json", "[".repeat(100_000));
    let header = format!(
        "{:<117}\n",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (0, 4611686018427387904, 8), }"
    );
    workshop.write("huge.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes()].concat());
    for (text, wanted) in [
        (format!("format = 1\n#{}", "-".repeat(1 << 20)), "past the limit of 1 MiB"),
        (format!("format = 1\nlibraries = {}", "[".repeat(100_000)), "s.toml:2:"),
        (with_reference(&format!("'{}1'", "(".repeat(65))), "nested past the limit of 64"),
        (with_reference(&format!("'{}1'", "1+".repeat(3000))), "past the limit of 4096 bytes"),
        (with_reference("{ file = 'deep.json' }"), "recursion limit"),
        (with_reference("{ file = 'huge.npy' }"), "too short for the shape"),
        (with_reference("{ file = '/dev/zero' }"), "past the limit of 64 MiB"),
    ] {
        assert_contains(&complaint(&workshop, &text), wanted);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_suite_is_run_or_refused_with_its_place(
        pick in any::<prop::sample::Index>(),
        cut in 0..6_usize,
        replacement in "[ -~\né]{0,3}",
    ) {
        let assertions = [PASSING, "channel = 'grid', reduce = 'l2_error', reference = 'i^2'"];
        let mut text = suite("ramp", "seeds = [3]\nsweep.gain = [1, 2]", &assertions);
        let start = pick.index(text.len() - cut);
        text.replace_range(start..start + cut, &replacement);

        if let Err(error) = run(&Workshop::new(), &text) {
            let max_line = text.lines().count() + 1;
            let has_place =
                matches!(error, scrutineer::Error::Suite { line, .. } if line <= max_line);
            prop_assert!(has_place, "{error}");
        }
    }
}
