//! Suite files and their inline tests.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use ndarray::array;
use scrutineer::sdk::prelude::*;
use scrutineer::{Kit, Options, Report, Status, Suites, from_fn, run_inline_tests};
use scrutineer_examples::{Soften, puck};

use crate::support::*;

/// A generator whose `grid[i, j]` is `seed + gain * (10 i + j)`. The first `seed` rows are real, up
/// to 3. For seed 7, one cell is NaN.
pub(crate) fn ramp() -> impl Generator {
    let declaration = Declaration::new("ramp")
        .param(Param::float("gain", 1.0))
        .param(Param::int("columns", 2).range(1, 64));
    Sketch(declaration, |b: &mut Builder| {
        let gain: f64 = b.param("gain")?;
        let columns: usize = b.param("columns")?;
        let rows = b.output(Channel::new("rows"))?;
        let grid = b.output(
            Channel::new("grid").shape([3, columns]).counted_by(rows, ..).allow_non_finite(),
        )?;
        let fill = b.per_env("fill", move |seed: &u64, rows: &mut u32, grid: &mut [f64]| {
            *rows = (*seed).min(3) as u32;
            for (index, cell) in grid.iter_mut().enumerate() {
                let row = index / columns;
                let column = index % columns;
                *cell = if *seed == 7 && index == 2 {
                    f64::NAN
                } else {
                    *seed as f64 + gain * (10 * row + column) as f64
                };
            }
        })?;
        let args = (b.seeds()?, rows, grid);
        Ok(Instance::new(move |ctx| ctx.launch(fill, Threads::per_env(1), args)))
    })
}

/// A suite with one test of `subject`. Its first assertion is on line 9 if `test` has one line.
pub(crate) fn suite(subject: &str, test: &str, assertions: &[&str]) -> String {
    let assertions: String = assertions.iter().map(|keys| format!("{{ {keys} }},\n")).collect();
    format!(
        "format = 1\n[[subject]]\nname = {subject:?}\nchecks = false\n[[subject.test]]\nid = 't'\n{test}\nassert = [\n{assertions}]\n"
    )
}

/// Runs `text` as the suite `s.toml`, with `ramp`, `soften`, `puck` and `level` linked in.
pub(crate) fn run(workshop: &Workshop, text: &str) -> Result<Report, scrutineer::Error> {
    let level_of =
        |seed| serde_json::json!({"rooms": [{"x": seed}, {"x": 5}], "walls": [[1, 2], [3, 4]]});
    let level = from_fn(level_of).named("level");
    let ramp = ramp();
    let puck = puck();
    let path = workshop.write("s.toml", text);
    Suites::new(kit()).plugin(&ramp).plugin(&Soften).plugin(&puck).plugin(&level).run([path])
}

/// The value that each assertion measured.
fn actual_values(report: &Report) -> Vec<f64> {
    report.iter().map(|row| row.comparison.unwrap_or_else(|| panic!("{report}")).got).collect()
}

#[test]
fn each_assertion_gives_a_row_with_its_actual_value_and_its_line() {
    let workshop = Workshop::new();
    workshop.write("near/grid.json", "\u{feff}[[3, 4],\r\n [13, 14], [23, 26]]");
    let transposed = array![[3_i16, 13, 23], [4, 14, 21]];
    ndarray_npy::write_npy(workshop.path("near/grid.npy"), &transposed.t()).unwrap();
    let cases = [
        ("channel = 'rows', expected = 3", 3.0),
        ("channel = 'grid', at = [2, 1], expected = 24", 24.0),
        ("channel = 'grid', at = [0.5, 0.6], expected = 4", 4.0),
        ("channel = 'grid', reduce = 'mean', expected = 'seed + 10.5 * gain'", 13.5),
        ("channel = 'grid', reduce = 'integral', expected = 13.5", 13.5),
        ("channel = 'grid', reduce = 'min', expected = 3", 3.0),
        ("channel = 'grid', reduce = 'max', expected = 24", 24.0),
        (
            "channel = 'grid', reduce = 'Linf_error', reference = 'seed + 10 * (x * ni - 0.5) + j'",
            0.0,
        ),
        (
            "channel = 'grid', reduce = 'l2_error', reference = '2 + 10*i + j', tolerance = { abs = 0.1 }",
            (6.0_f64 / 1339.0).sqrt(),
        ),
        (
            "channel = 'grid', reduce = 'linf_error', reference = { file = 'near/grid.json' }, expected = 2",
            2.0,
        ),
        (
            "channel = 'grid', reduce = 'linf_error', reference = { file = 'near/grid.npy' }, expected = 3",
            3.0,
        ),
    ];
    let assertions = cases.map(|(assertion, _)| assertion);
    let report = run(&workshop, &suite("ramp", "seeds = [3]", &assertions)).unwrap();
    report.assert_ok();
    for (index, (row, (_, want))) in report.iter().zip(cases).enumerate() {
        assert!((row.comparison.unwrap().got - want).abs() < 1e-12, "{row:?}");
        assert_eq!(row.check, format!("test.t.{index}"));
        assert_eq!(row.line, Some(9 + index));
        assert!(row.file.as_ref().unwrap().ends_with("s.toml"));
    }
    assert_eq!(report.iter().len(), cases.len());
}

#[test]
fn the_worst_seed_is_reported_and_only_real_elements_count() {
    let cases = [
        "channel = 'grid', reduce = 'max', expected = 2",
        "channel = 'grid', env = 0, reduce = 'max', expected = 2",
    ];
    let report = run(&Workshop::new(), &suite("ramp", "seeds = [1, 5, 2]", &cases)).unwrap();
    assert_eq!(actual_values(&report), [26.0, 2.0]);
    assert_eq!(with_status(&report, Status::Fail), ["test.t.0"]);
    assert_contains(
        &result(&report, "test.t.0").message,
        "the max of `grid` is 26.0, not 2.0 (abs 0.0, rel 1e-6), for seed 5, the worst of 3",
    );
}

#[test]
fn nan_never_passes_and_no_reduction_drops_it() {
    let assertions = [
        "reduce = 'mean', expected = 1",
        "reduce = 'integral', expected = 1",
        "reduce = 'min', expected = 1",
        "reduce = 'max', expected = 1",
        "reduce = 'l2_error', reference = 1",
        "reduce = 'linf_error', reference = 1",
        "at = [1, 0], expected = nan",
    ]
    .map(|keys| format!("channel = 'grid', tolerance = {{ abs = 1e300, rel = 9 }}, {keys}"));
    let text = suite("ramp", "seeds = [6, 7, 8]", &assertions.each_ref().map(String::as_str));
    let report = run(&Workshop::new(), &text).unwrap();
    assert_eq!(with_status(&report, Status::Fail).len(), 7, "{report}");
    assert!(actual_values(&report)[..6].iter().all(|value| value.is_nan()));
    assert_eq!(serde_json::from_str::<Report>(&report.to_json()).unwrap(), report);
}

#[test]
fn a_test_gives_inputs_to_a_stage_or_a_component_and_reads_a_functions_paths() {
    let workshop = Workshop::new();
    let test = "params.blend = 0\narrays.signal.values = [[0, 0.75], [2.4, 0]]";
    let cases = [
        "channel = 'soft', env = 0, at = [1], expected = 0.6",
        "channel = 'soft', env = 1, at = [0], expected = '12 / 13'",
    ];
    run(&workshop, &suite("soften", test, &cases)).unwrap().assert_ok();

    let test = "seeds = [4, 5]\narrays.push.values = [[1, 0], [0, 2], [0, 0]]";
    let cases = [
        "channel = 'state', step = 2, at = [1, 1], expected = 0.018",
        "channel = 'state', step = 0, at = [1, 0], expected = 0.02",
    ];
    run(&workshop, &suite("puck", test, &cases)).unwrap().assert_ok();
    let text = suite("puck", test, &["channel = 'reward', step = 3, expected = 0"]);
    let late = run(&workshop, &text).unwrap();
    assert_contains(
        &result(&late, "test.t.0").message,
        "`push` takes the shape [2], or that for each step up to 3, not [3, 2]",
    );
    let text = suite("puck", "arrays.push.values = [[1, 1, 1], [0, 0, 0]]", &cases);
    let turned = run(&workshop, &text).unwrap();
    assert_contains(&result(&turned, "test.t.0").message, "not [2, 3]");

    let cases = [
        "channel = 'rooms[0].x', expected = 'seed'",
        "channel = 'walls', reduce = 'mean', expected = 2.5",
    ];
    run(&workshop, &suite("level", "seeds = [8, 9]", &cases)).unwrap().assert_ok();
}

#[test]
fn a_sweep_gives_a_row_for_each_value_and_failures_can_be_expected() {
    let cases = [
        "channel = 'grid', reduce = 'max', expected = 'columns'",
        "channel = 'rows', expected = 9, expect_failure = 'known'",
    ];
    let text = suite("ramp", "seeds = [1]\nsweep.columns = [2, 8]", &cases);
    let report = run(&Workshop::new(), &text).unwrap();
    assert_eq!(with_status(&report, Status::Pass), ["test.t.0[columns=2]", "test.t.0[columns=8]"]);
    assert_eq!(actual_values(&report), [2.0, 1.0, 8.0, 1.0]);
    assert_eq!(with_status(&report, Status::Xfail).len(), 2);

    let skipped = run(&Workshop::new(), &suite("ramp", "skip = 'later'", &cases[..1])).unwrap();
    assert_eq!(with_status(&skipped, Status::Skip), ["test.t.0"]);
    assert_eq!(with_status(&skipped, Status::Error), ["exercised"]);
}

#[test]
fn a_suite_names_a_library_and_what_is_expected_of_its_checks() {
    let workshop = Workshop::new();
    fs::create_dir(workshop.path("suites")).unwrap();
    fs::copy(rust_library("scrutineer_defects"), workshop.path("libacme.so")).unwrap();
    let text = "format = 1\n\
        libraries = ['../libacme.so']\n\
        options = { devices = ['cpu'], checks.only = ['diversity', 'determinism', 'statelessness'] }\n\
        [[subject]]\n\
        name = 'ignores_seeds'\n\
        label = 'flat'\n\
        expect_failure.diversity = 'ticket 7'\n\
        skip.determinism = 'slow'\n\
        require = ['output.padding']\n\
        [[subject.test]]\n\
        id = 'low'\n\
        assert = [{ channel = 'values', reduce = 'max', expected = 9 }]";
    workshop.write("suites/a.toml", text);
    let ran = workshop.cli("test suites --format json --only diversity,determinism,test");
    let report = ran.report();
    let rows: Vec<String> =
        report.iter().map(|row| format!("{} {} {}", row.subject, row.check, row.status)).collect();
    assert_eq!(
        rows,
        [
            "flat output.padding fail",
            "flat determinism skip",
            "flat diversity xfail",
            "flat test.low.0 fail"
        ]
    );
    for failure in report.failures() {
        let words = failure.repeat.as_ref().unwrap().trim_start_matches("scrutineer ");
        let again = workshop.cli(&format!("{words} --format json")).report();
        assert_eq!(result(&again, &failure.check).message, failure.message);
    }
    assert_eq!(ran.status, 1);
}

#[test]
fn options_come_from_the_callback_the_caller_the_subject_the_suite_and_the_default() {
    let workshop = Workshop::new();
    let ramp = ramp();
    let asked = Mutex::new(Vec::new());
    let construct_message = |in_suite: &str, in_subject: &str, kit: Kit, from_callback| {
        let text =
            format!("format = 1\n[options]\n{in_suite}\n[[subject]]\nname = 'ramp'\n{in_subject}");
        let path = workshop.write("s.toml", text);
        let ask = |path: &Path| {
            asked.lock().unwrap().push(path.to_owned());
            let mut options = Options::default();
            options.envs = from_callback;
            options
        };
        let report =
            Suites::new(kit.only("construct")).plugin(&ramp).options_for(ask).run([path]).unwrap();
        result(&report, "construct").message.clone()
    };
    let found = [
        construct_message("", "", kit(), None),
        construct_message("envs = 3", "", kit(), None),
        construct_message("envs = 3", "options.envs = 4", kit(), None),
        construct_message("envs = 3", "options.envs = 4", kit().envs(5), None),
        construct_message("envs = 3", "options.envs = 4", kit().envs(5), Some(6)),
    ];
    assert_eq!(found, [8, 3, 4, 5, 6].map(|envs| format!("2 channels for {envs} envs")));
    assert_eq!(asked.into_inner().unwrap(), vec![workshop.path("s.toml"); 5]);
}

#[test]
fn folders_are_walked_in_order_and_a_bad_file_costs_one_row() {
    let workshop = Workshop::new();
    let good = suite("polar", "", &["channel = 'valid', expected = true"]);
    for name in ["all/b/z.toml", "all/c.TOML", "all/a.toml", "all/.hidden/d.toml", "all/notes.txt"]
    {
        workshop.write(name, &good);
    }
    workshop.write("all/b/broken.toml", "format = 1\nsubjects = 3");
    let ran = workshop.cli("test all absent.toml --device cpu --format json");
    let rows: Vec<String> = ran
        .report()
        .into_iter()
        .map(|row| format!("{} {}", row.file.unwrap(), row.status))
        .collect();
    assert_eq!(
        rows,
        [
            "all/a.toml pass",
            "all/b/broken.toml error",
            "all/b/z.toml pass",
            "all/c.TOML pass",
            "absent.toml error"
        ]
    );
    for (words, status) in [
        ("test all/b", 1),
        ("test all/b/broken.toml", 2),
        ("test absent.toml", 2),
        ("test all/a.toml --only test.u", 2),
        ("test all/a.toml --subject p", 2),
        ("test all/a.toml --param nil=1", 2),
    ] {
        assert_eq!(workshop.cli(words).status, status, "{words}");
    }
}

#[test]
fn the_example_suite_passes() {
    run_inline_tests([root().join("plugins/examples/suites")]).unwrap().assert_ok();
}

/// The points of a circle around the origin, as CSV.
fn circle_csv(radius: f64) -> String {
    let mut csv = String::new();
    for index in 0..62 {
        let (sin, cos) = (f64::from(index) * 0.1).sin_cos();
        csv += &format!("{},{}\n", radius * cos, radius * sin);
    }
    csv
}

#[test]
fn each_input_file_gets_an_env_also_under_a_component() {
    let workshop = Workshop::new();
    workshop.write("small.csv", circle_csv(2.0));
    workshop.write("large.csv", circle_csv(4.0));
    let cases = [
        "channel = 'position', step = 0, reduce = 'max', expected = '2 + 2 * seed', tolerance.abs = 0.5",
    ];
    let text = |seeds| {
        suite("checkpoints", &format!("inputs = ['small.csv', 'large.csv']\n{seeds}"), &cases)
            .replace("checks = false", "checks = false\noptions.upstream = ['external']")
    };
    let report = run(&workshop, &text("")).unwrap();
    report.assert_ok();
    assert_contains(&result(&report, "test.t.0").message, "the worst of 2");
    assert_contains(&run(&workshop, &text("seeds = [0]")).unwrap().to_string(), "need a seed each");
}

#[test]
fn no_selection_in_a_file_drops_a_required_check_or_a_test_unasked() {
    let workshop = Workshop::new();
    let plain = suite("ramp", "", &["channel = 'rows', expected = 0"]);
    for (line, wanted) in [
        ("checks = false\nrequire = ['output.count']", ["output.count", "test.t.0"]),
        ("options.checks.only = ['construct']", ["construct", "test.t.0"]),
    ] {
        let report = run(&workshop, &plain.replace("checks = false", line)).unwrap();
        assert_eq!(with_status(&report, Status::Pass), wanted);
    }

    let assertion =
        "channel = 'length', reduce = 'linf_error', reference.file = 'r.json', tolerance.abs = 9";
    workshop.write("s.toml", suite("polar", "", &[assertion]));
    workshop.write("r.json", "5");
    assert_eq!(workshop.cli("test s.toml --only test.t.0").status, 0);
    assert_eq!(workshop.cli("test s.toml --only test.t --require output.padding").status, 1);
    for words in ["test s.toml -o r.json", "test . -o s.toml"] {
        assert_contains(&workshop.cli(words).stderr, "which the run reads");
    }
}

#[test]
fn integers_are_compared_exactly_unless_a_tolerance_is_set() {
    let workshop = Workshop::new();
    let narrow = Sketch(Declaration::new("narrow"), |b: &mut Builder| mapping(b, |_| 123_456_789));
    let wide = Sketch(Declaration::new("wide"), |b: &mut Builder| mapping(b, |seed| !seed));
    let real = Sketch(Declaration::new("real"), |b: &mut Builder| mapping(b, |_| 123_456_789.0));
    let listed = from_fn(|seed| [i64::MIN + 1, seed as i64, 3]).named("listed");
    workshop.write("same.json", "[-9223372036854775807, 0, 3.0]");
    workshop.write("other.json", "[-9223372036854775806, 0, 3]");
    for (subject, keys, status) in [
        ("narrow", "expected = 123456789", Status::Pass),
        ("narrow", "expected = '0.1 * 1234567890'", Status::Pass),
        ("narrow", "expected = 123456700", Status::Fail),
        ("narrow", "expected = 123456789.5", Status::Fail),
        ("narrow", "reduce = 'max', expected = 123456788.0", Status::Fail),
        ("narrow", "expected = 123456700, tolerance.rel = 1e-6", Status::Pass),
        ("narrow", "expected = 123456787, tolerance.abs = 2", Status::Pass),
        ("narrow", "expected = 123456786, tolerance.abs = 2", Status::Fail),
        ("real", "expected = 123456700", Status::Pass),
        ("wide", "expected = '18446744073709551615'", Status::Pass),
        ("wide", "expected = '2^64 - 1 - seed'", Status::Pass),
        ("wide", "expected = '18446744073709551614'", Status::Fail),
        ("listed", "reduce = 'min', expected = -9223372036854775807", Status::Pass),
        ("listed", "at = [0], expected = -9223372036854775806", Status::Fail),
        ("listed", "reduce = 'linf_error', reference.file = 'same.json'", Status::Pass),
        ("listed", "reduce = 'linf_error', reference.file = 'other.json'", Status::Fail),
        ("listed", "reduce = 'l2_error', reference.file = 'other.json'", Status::Fail),
    ] {
        let assertion = format!("channel = 'value', {keys}");
        let path = workshop.write("s.toml", suite(subject, "", &[&assertion]));
        let suites = Suites::new(kit()).plugin(&narrow).plugin(&wide).plugin(&real).plugin(&listed);
        let report = suites.run([path]).unwrap();
        let found = result(&report, "test.t.0");
        assert_eq!(found.status, status, "{keys}: {}", found.message);
        if subject == "wide" {
            assert_contains(&found.message, "is 18446744073709551615, ");
        }
    }
}
