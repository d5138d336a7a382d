//! A mistake in a suite is named with its place.

use proptest::prelude::*;
use scrutineer::Status;

use crate::suites::{run, suite};
use crate::support::*;

const GOOD: &str = "channel = 'rows', expected = 0";

/// The error, or the message of the one row.
fn said(workshop: &Workshop, text: &str) -> String {
    run(workshop, text).map_or_else(
        |it| it.to_string(),
        |report| {
            assert_eq!(with_status(&report, Status::Error).len(), 1, "{report}");
            report.failures().next().unwrap().message.clone()
        },
    )
}

#[test]
fn each_mistake_has_its_line_column_and_cause_however_the_file_is_saved() {
    let workshop = Workshop::new();
    workshop.write("ragged.json", "[[1, 2], [3]]");
    workshop.write("small.json", "[1]");
    let test = |line: &str| suite("ramp", line, &[GOOD]);
    let assertion = |keys: &str| suite("ramp", "seeds = [3]", &[keys]);
    let norm = |reference: &str| {
        assertion(&format!("channel = 'grid', reduce = 'l2_error', reference = {reference}"))
    };
    let subject = |line: &str| test("").replace("checks = false", line);
    for (text, wanted) in [
        ("[[subject]]\nname = 'polar'".to_owned(), ":1:1: a suite starts with `format = 1`"),
        ("format = 2\nnovelty = 1".to_owned(), ":1:10: it has format 2"),
        ("format = 1".to_owned(), ":1:1: the suite has no `[[subject]]`"),
        (test("").replace("format = 1", "format = 1\nlibraries = ['é', 3]"), ":2:19: invalid type"),
        (
            test("").replace("format = 1", "format = 1\nlibraries = ['libnone.so']"),
            ":2:14: cannot use",
        ),
        (
            test("").replace("format = 1", "format = 1\noptions.env = 3"),
            ":2:9: unknown field `env`",
        ),
        (
            test("").replace("format = 1", "format = 1\noptions = { params.nil = 3 }"),
            ":2:11: there is no parameter `nil`",
        ),
        (
            test("").replace("format = 1", "format = 1\noptions = { envs = 1 }"),
            ":2:11: the checks compare envs",
        ),
        (suite("rump", "", &[GOOD]), ":3:8: there is no plugin `rump`"),
        (subject("require = ['diversty']"), ":4:12: there is no check or group `diversty`"),
        (subject("skip.diversity = ''"), ":4:18: give the reason"),
        (
            subject("expect_failure.hot_path = 'all'"),
            ":4:16: there is no check with the exact name",
        ),
        (subject("skip.'test.u' = 'x'"), ":4:6: there is no inline test `test.u`"),
        (
            subject("options = { checks.only = ['test.u'] }"),
            ":4:11: there is no inline test `test.u`",
        ),
        (subject("params.columns = 99"), ":4:8: for `ramp`"),
        (subject("tolerance.abs = -1"), ":4:17: a tolerance must be finite"),
        (test("seed = 3"), ":7:1: unknown field `seed`"),
        (test("seeds = []"), ":7:9: give from 1 to 4096 seeds"),
        (test("sweep.gane = [1]"), ":7:7: there is no parameter `gane`"),
        (
            test("arrays.a = { values = [[1], [2, 3]] }"),
            ":7:23: item 1 of a list has the shape [2]",
        ),
        (test("arrays.a = { values = [1] }"), ":6:6: nothing reads the array `a`"),
        (
            assertion("channel = 'rows', expected = 0, tolerance.ab = 1"),
            ":9:45: unknown field `ab`",
        ),
        (assertion("channel = 'rows'"), ":9:1: the assertion needs an `expected`"),
        (assertion("channel = 'rows', step = 1, expected = 0"), ":9:1: a generator has no steps"),
        (
            assertion("channel = 'rows', env = 1, expected = 0"),
            ":9:1: `env` counts the seeds from 0",
        ),
        (assertion("channel = 'gird', expected = 0"), ":9:13: there is no channel `gird`"),
        (
            assertion("channel = 'grid', expected = 0"),
            ":9:1: for seed 3, the channel has the shape [3, 2]",
        ),
        (assertion("channel = 'grid', at = [3, 0], expected = 0"), "lies outside the shape [3, 2]"),
        (
            suite("ramp", "", &["channel = 'grid', reduce = 'min', expected = 0"]),
            "no elements to reduce",
        ),
        (norm("'2 * (i +'"), ":9:54: at letter 9 of the formula, expected a number"),
        (norm("'k'"), "there is no variable `k`"),
        (norm("0"), "the reference is 0 everywhere"),
        (norm("{ file = 'ragged.json' }"), ":9:54: cannot read"),
        (
            norm("{ file = 'small.json' }"),
            "the reference has the shape [1], but the channel [3, 2]",
        ),
        (norm("{ file = 'small.json', kind = 1 }"), "unknown field `kind`"),
    ] {
        let plain = said(&workshop, &text);
        assert_contains(&plain, "s.toml:");
        assert_contains(&plain, wanted);
        assert_eq!(said(&workshop, &format!("\u{feff}{}", text.replace('\n', "\r\n"))), plain);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let workshop = Workshop::new();
    let norm = |reference: &str| {
        suite(
            "ramp",
            "seeds = [3]",
            &[&format!("channel = 'grid', reduce = 'l2_error', reference = {reference}")],
        )
    };
    workshop.write("deep.json", "[".repeat(100_000));
    let header = format!(
        "{:<117}\n",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (0, 4611686018427387904, 8), }"
    );
    workshop.write("huge.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes()].concat());
    for (text, wanted) in [
        (format!("format = 1\n#{}", "-".repeat(1 << 20)), "past the limit of 1 MiB"),
        (format!("format = 1\nlibraries = {}", "[".repeat(100_000)), "s.toml:2:"),
        (norm(&format!("'{}1'", "(".repeat(65))), "nested past the limit of 64"),
        (norm(&format!("'{}1'", "1+".repeat(3000))), "past the limit of 4096 bytes"),
        (norm("{ file = 'deep.json' }"), "recursion limit"),
        (norm("{ file = 'huge.npy' }"), "too short for the shape"),
        (norm("{ file = '/dev/zero' }"), "past the limit of 64 MiB"),
    ] {
        assert_contains(&said(&workshop, &text), wanted);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_suite_is_run_or_refused_with_its_place(at in any::<prop::sample::Index>(), cut in 0..6_usize, put in "[ -~\né]{0,3}") {
        let mut text = suite("ramp", "seeds = [3]\nsweep.gain = [1, 2]", &[GOOD, "channel = 'grid', reduce = 'l2_error', reference = 'i^2'"]);
        let at = at.index(text.len() - cut);
        text.replace_range(at..at + cut, &put);
        if let Err(error) = run(&Workshop::new(), &text) {
            prop_assert!(matches!(error, scrutineer::Error::Suite { line, .. } if line <= text.lines().count() + 1), "{error}");
        }
    }
}
