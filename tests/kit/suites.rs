//! Suite files and their inline tests.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use ndarray::array;
use scrutineer::sdk::prelude::*;
use scrutineer::{Kit, Options, Report, Status, Suites, from_fn, run_inline_tests};
use scrutineer_examples::{Soften, puck};

use crate::support::*;

/// `grid[i, j]` is `seed + gain * (10 i + j)`, of which `seed` rows are real, up to 3. Seed 7 has a
/// NaN.
pub(crate) fn ramp() -> impl Generator {
    let declaration = Declaration::new("ramp")
        .param(Param::float("gain", 1.0))
        .param(Param::int("columns", 2).range(1, 64));
    Sketch(declaration, |b: &mut Builder| {
        let (gain, columns): (f64, usize) = (b.param("gain")?, b.param("columns")?);
        let rows = b.output(Channel::new("rows"))?;
        let grid = b.output(
            Channel::new("grid").shape([3, columns]).counted_by(rows, ..).allow_non_finite(),
        )?;
        let fill = b.per_env("fill", move |seed: &u64, rows: &mut u32, grid: &mut [f64]| {
            *rows = (*seed).min(3) as u32;
            for (n, cell) in grid.iter_mut().enumerate() {
                *cell = if (*seed, n) == (7, 2) {
                    f64::NAN
                } else {
                    *seed as f64 + gain * (10 * (n / columns) + n % columns) as f64
                };
            }
        })?;
        let args = (b.seeds()?, rows, grid);
        Ok(Instance::new(move |ctx| ctx.launch(fill, Threads::per_env(1), args)))
    })
}

/// A suite with one test of `subject`. Its first assertion is on line 9 if `test` has one line.
pub(crate) fn suite(subject: &str, test: &str, assertions: &[&str]) -> String {
    let assertions: String = assertions.iter().map(|it| format!("{{ {it} }},\n")).collect();
    format!(
        "format = 1\n[[subject]]\nname = {subject:?}\nchecks = false\n[[subject.test]]\nid = 't'\n{test}\nassert = [\n{assertions}]\n"
    )
}

pub(crate) fn run(workshop: &Workshop, text: &str) -> Result<Report, scrutineer::Error> {
    let level = from_fn(
        |seed| serde_json::json!({"rooms": [{"x": seed}, {"x": 5}], "walls": [[1, 2], [3, 4]]}),
    )
    .named("level");
    let (ramp, puck) = (ramp(), puck());
    Suites::new(kit())
        .plugin(&ramp)
        .plugin(&Soften)
        .plugin(&puck)
        .plugin(&level)
        .run([workshop.write("s.toml", text)])
}

fn actual(report: &Report) -> Vec<f64> {
    report.iter().map(|it| it.comparison.unwrap_or_else(|| panic!("{report}")).got).collect()
}

#[test]
fn each_assertion_gives_a_row_with_its_actual_value_and_its_line() {
    let workshop = Workshop::new();
    workshop.write("near/grid.json", "\u{feff}[[3, 4],\r\n [13, 14], [23, 26]]");
    ndarray_npy::write_npy(
        workshop.path("near/grid.npy"),
        &array![[3_i16, 13, 23], [4, 14, 21]].t(),
    )
    .unwrap();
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
    let report = run(&workshop, &suite("ramp", "seeds = [3]", &cases.map(|it| it.0))).unwrap();
    report.assert_ok();
    for (index, (row, (_, want))) in report.iter().zip(cases).enumerate() {
        assert!((row.comparison.unwrap().got - want).abs() < 1e-12, "{row:?}");
        assert_eq!((&row.check, row.line), (&format!("test.t.{index}"), Some(9 + index)));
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
    assert_eq!(
        (actual(&report), with_status(&report, Status::Fail)),
        (vec![26.0, 2.0], vec!["test.t.0"])
    );
    assert_contains(
        &result(&report, "test.t.0").message,
        "the max of `grid` is 26.0, not 2.0 (abs 0.0, rel 1e-6), for seed 5, the worst of 3",
    );
}

#[test]
fn nan_never_passes_and_no_reduction_drops_it() {
    let plain =
        ["mean", "integral", "min", "max"].map(|it| format!("reduce = '{it}', expected = 1"));
    let norms = ["l2_error", "linf_error"].map(|it| format!("reduce = '{it}', reference = 1"));
    let all =
        Vec::from_iter(
            plain.into_iter().chain(norms).chain(["at = [1, 0], expected = nan".to_owned()]).map(
                |it| format!("channel = 'grid', tolerance = {{ abs = 1e300, rel = 9 }}, {it}"),
            ),
        );
    let report = run(
        &Workshop::new(),
        &suite("ramp", "seeds = [6, 7, 8]", &Vec::from_iter(all.iter().map(|it| &**it))),
    )
    .unwrap();
    assert_eq!(with_status(&report, Status::Fail).len(), 7, "{report}");
    assert!(actual(&report)[..6].iter().all(|it| it.is_nan()));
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
    let late =
        run(&workshop, &suite("puck", test, &["channel = 'reward', step = 3, expected = 0"]))
            .unwrap();
    assert_contains(
        &result(&late, "test.t.0").message,
        "`push` takes the shape [2], or that for each step up to 3, not [3, 2]",
    );
    let turned =
        run(&workshop, &suite("puck", "arrays.push.values = [[1, 1, 1], [0, 0, 0]]", &cases))
            .unwrap();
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
    let report =
        run(&Workshop::new(), &suite("ramp", "seeds = [1]\nsweep.columns = [2, 8]", &cases))
            .unwrap();
    assert_eq!(with_status(&report, Status::Pass), ["test.t.0[columns=2]", "test.t.0[columns=8]"]);
    assert_eq!(
        (actual(&report), with_status(&report, Status::Xfail).len()),
        (vec![2.0, 1.0, 8.0, 1.0], 2)
    );
    let skipped = run(&Workshop::new(), &suite("ramp", "skip = 'later'", &cases[..1])).unwrap();
    assert_eq!(
        (with_status(&skipped, Status::Skip), with_status(&skipped, Status::Error)),
        (vec!["test.t.0"], vec!["exercised"])
    );
}

#[test]
fn a_suite_names_a_library_and_what_is_expected_of_its_checks() {
    let workshop = Workshop::new();
    fs::create_dir(workshop.path("suites")).unwrap();
    fs::copy(rust_library("scrutineer_defects"), workshop.path("libacme.so")).unwrap();
    let text = "format = 1\nlibraries = ['../libacme.so']\noptions = { devices = ['cpu'], checks.only = ['diversity', 'determinism', 'statelessness'] }\n\
        [[subject]]\nname = 'ignores_seeds'\nlabel = 'flat'\nexpect_failure.diversity = 'ticket 7'\nskip.determinism = 'slow'\nrequire = ['output.padding']\n\
        [[subject.test]]\nid = 'low'\nassert = [{ channel = 'values', reduce = 'max', expected = 9 }]";
    workshop.write("suites/a.toml", text);
    let ran = workshop.cli("test suites --format json --only diversity,determinism,test");
    let rows = Vec::from_iter(
        ran.report()
            .into_iter()
            .map(|it| (it.subject, it.check, it.status.to_string()))
            .map(|(a, b, c)| format!("{a} {b} {c}")),
    );
    assert_eq!(
        rows,
        [
            "flat output.padding fail",
            "flat determinism skip",
            "flat diversity xfail",
            "flat test.low.0 fail"
        ]
    );
    for failure in ran.report().failures() {
        let again = workshop
            .cli(&format!(
                "{} --format json",
                failure.repeat.as_ref().unwrap().trim_start_matches("scrutineer ")
            ))
            .report();
        assert_eq!(result(&again, &failure.check).message, failure.message);
    }
    assert_eq!(ran.status, 1);
}

#[test]
fn options_come_from_the_callback_the_caller_the_subject_the_suite_and_the_default() {
    let (workshop, ramp, asked) = (Workshop::new(), ramp(), Mutex::new(Vec::new()));
    let envs = |document: &str, subject: &str, kit: Kit, callback| {
        let path = workshop.write(
            "s.toml",
            format!("format = 1\n[options]\n{document}\n[[subject]]\nname = 'ramp'\n{subject}"),
        );
        let ask = |path: &Path| {
            asked.lock().unwrap().push(path.to_owned());
            let mut options = Options::default();
            options.envs = callback;
            options
        };
        let report =
            Suites::new(kit.only("construct")).plugin(&ramp).options_for(ask).run([path]).unwrap();
        result(&report, "construct").message.clone()
    };
    let found = [
        envs("", "", kit(), None),
        envs("envs = 3", "", kit(), None),
        envs("envs = 3", "options.envs = 4", kit(), None),
        envs("envs = 3", "options.envs = 4", kit().envs(5), None),
        envs("envs = 3", "options.envs = 4", kit().envs(5), Some(6)),
    ];
    assert_eq!(found, [8, 3, 4, 5, 6].map(|envs| format!("2 channels for {envs} envs")));
    assert_eq!(asked.into_inner().unwrap(), vec![workshop.path("s.toml"); 5]);
}

#[test]
fn folders_are_walked_in_order_and_a_bad_file_costs_one_row() {
    let (workshop, good) =
        (Workshop::new(), suite("polar", "", &["channel = 'valid', expected = true"]));
    for name in ["all/b/z.toml", "all/c.TOML", "all/a.toml", "all/.hidden/d.toml", "all/notes.txt"]
    {
        workshop.write(name, &good);
    }
    workshop.write("all/b/broken.toml", "format = 1\nsubjects = 3");
    let ran = workshop.cli("test all absent.toml --device cpu --format json");
    let rows = Vec::from_iter(
        ran.report().into_iter().map(|it| format!("{} {}", it.file.unwrap(), it.status)),
    );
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

#[test]
fn each_input_file_gets_an_env_also_under_a_component() {
    let workshop = Workshop::new();
    for (name, radius) in [("small.csv", 2.0), ("large.csv", 4.0)] {
        let point = |i| (f64::from(i) * 0.1).sin_cos();
        workshop.write(
            name,
            String::from_iter(
                (0..62).map(point).map(|(y, x)| format!("{},{}\n", radius * x, radius * y)),
            ),
        );
    }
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
    let (workshop, plain) =
        (Workshop::new(), suite("ramp", "", &["channel = 'rows', expected = 0"]));
    for (line, wanted) in [
        ("checks = false\nrequire = ['output.count']", ["output.count", "test.t.0"]),
        ("options.checks.only = ['construct']", ["construct", "test.t.0"]),
    ] {
        assert_eq!(
            with_status(
                &run(&workshop, &plain.replace("checks = false", line)).unwrap(),
                Status::Pass
            ),
            wanted
        );
    }
    workshop.write("s.toml", suite("polar", "", &["channel = 'length', reduce = 'linf_error', reference.file = 'r.json', tolerance.abs = 9"]));
    workshop.write("r.json", "5");
    assert_eq!(workshop.cli("test s.toml --only test.t.0").status, 0);
    assert_eq!(workshop.cli("test s.toml --only test.t --require output.padding").status, 1);
    for words in ["test s.toml -o r.json", "test . -o s.toml"] {
        assert_contains(&workshop.cli(words).stderr, "which the run reads");
    }
}
