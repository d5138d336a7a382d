//! Formulas and tolerances, through suites and `Compare`.

use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;
use scrutineer::Compare;
use serde_json::Value;

use crate::suites::{run, suite};
use crate::support::*;

fn value_of(formula: &str) -> Result<f64, String> {
    let text = suite(
        "ramp",
        "seeds = [3]",
        &[&format!("channel = 'rows', expected = {}", Value::from(formula))],
    );
    let report = run(&Workshop::new(), &text).map_err(|it| it.to_string())?;
    let row = result(&report, "test.t.0");
    row.comparison.map(|it| it.want).ok_or(row.message.clone())
}

#[test]
fn signs_and_powers_bind_as_in_mathematics() {
    for (formula, want) in [
        ("-seed^2", -9.0),
        ("exp(-seed^2)", (-9.0_f64).exp()),
        ("(-seed)^2", 9.0),
        ("2^3^2", 512.0),
        ("2^-1", 0.5),
        ("8 / 4 / 2 - 1 - 1", -1.0),
        ("2 * -3 + 1e+1 - 2.5E-1", 3.75),
        ("-1 % 3", 2.0),
        ("atan2(1, 0) / pi * max(param.gain, columns)", 1.0),
    ] {
        assert_eq!(value_of(formula), Ok(want), "{formula}");
    }
    for formula in ["min(1, 0/0)", "max(0/0, 1)", "(0/0)^0"] {
        assert!(value_of(formula).unwrap().is_nan(), "{formula}");
    }
    for (formula, cause) in [
        ("2 seed", "letter 3"),
        ("2x", "`2x` is no number"),
        ("sine(1)", "`sin`"),
        ("min(1)", "expected `,`"),
        ("2**3", "letter 3"),
    ] {
        assert_contains(&value_of(formula).unwrap_err(), cause);
    }
}

/// Text with no more brackets than it needs, its value, and how tightly it binds.
fn formulas() -> impl Strategy<Value = (String, f64, u8)> {
    let leaf = (0..40_u8).prop_map(|it| f64::from(it) / 4.0).prop_map(|it| (it.to_string(), it, 4));
    leaf.prop_recursive(5, 24, 2, |part| {
        (part.clone(), part, 0..6).prop_map(|(a, b, sign)| {
            let at_least = |(text, _, binds): &(String, f64, u8), least| {
                if *binds < least { format!("({text})") } else { text.clone() }
            };
            let infix = |sign, left, right, value, binds| {
                (format!("{}{sign}{}", at_least(&a, left), at_least(&b, right)), value, binds)
            };
            match sign {
                0 => infix(" + ", 0, 1, a.1 + b.1, 0),
                1 => infix("-", 0, 1, a.1 - b.1, 0),
                2 => infix(" * ", 1, 2, a.1 * b.1, 1),
                3 => infix("/", 1, 2, a.1 / b.1, 1),
                4 => infix(
                    "^",
                    4,
                    2,
                    if a.1.is_nan() || b.1.is_nan() { f64::NAN } else { a.1.powf(b.1) },
                    3,
                ),
                _ => (format!("-{}", at_least(&a, 2)), -a.1, 2),
            }
        })
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_formula_has_the_value_of_its_tree((text, want, _) in formulas()) {
        let got = value_of(&text).unwrap();
        prop_assert!(got == want || got.is_nan() && want.is_nan(), "{text} is {got}, not {want}");
    }

    #[test]
    fn any_text_has_a_value_or_a_place(text in "[-+*/^%(), .0-9eéa-s_]{0,14}") {
        if let Err(cause) = value_of(&text) {
            prop_assert!(cause.contains("s.toml:9:"), "{cause}");
        }
    }
}

fn cases(file: &str) -> Vec<Value> {
    let path = PathBuf::from(std::env::var_os("SCRUTINEER_TEST_DATA").unwrap())
        .join("tolerance")
        .join(file);
    serde_json::from_value(
        serde_json::from_str::<Value>(&fs::read_to_string(path).unwrap()).unwrap()["cases"].take(),
    )
    .unwrap()
}

#[test]
#[ignore = "needs the tolerance cases: set SCRUTINEER_TEST_DATA"]
fn the_published_tolerance_cases_agree() {
    let number = |it: &Value| it.as_f64().unwrap_or_else(|| it.as_str().unwrap().parse().unwrap());
    let verdicts = cases("predicate_verdicts.values.json");
    for case in &verdicts {
        let compare = Compare::new("case", number(&case["actual"]), number(&case["expected"]));
        assert_eq!(
            compare.rel(number(&case["rel"])).abs(number(&case["abs"])).report().is_ok(),
            case["passed"],
            "{case}"
        );
    }
    let resolutions = cases("tolerance_resolution.values.json");
    for case in &resolutions {
        let [subject, test, assertion] = ["model", "test", "assertion"].map(|level| {
            let bounds = case["levels"][level]
                .as_object()
                .into_iter()
                .flatten()
                .filter(|it| !it.1.is_null());
            format!(
                "tolerance = {{ {} }}",
                Vec::from_iter(bounds.map(|(key, it)| format!("{key} = {it}"))).join(", ")
            )
        });
        let text = suite("ramp", &test, &[&format!("channel = 'rows', expected = 0, {assertion}")])
            .replace("checks = false", &format!("checks = false\n{subject}"));
        let used = result(&run(&Workshop::new(), &text).unwrap(), "test.t.0").comparison.unwrap();
        assert_eq!(
            [used.rel, used.abs],
            ["rel", "abs"].map(|it| number(&case["resolved"][it])),
            "{case}"
        );
    }
    assert_eq!(verdicts.len() + resolutions.len(), 61);
}
