//! Formulas and tolerances, through suites and `Compare`.

use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;
use scrutineer::Compare;
use serde_json::Value;

use crate::suites::{run, suite};
use crate::support::*;

/// The value that a suite gives `formula` for seed 3, or the message of its error.
fn value_of(formula: &str) -> Result<f64, String> {
    let assertion = format!("channel = 'rows', expected = {}", Value::from(formula));
    let text = suite("ramp", "seeds = [3]", &[&assertion]);
    let report = run(&Workshop::new(), &text).map_err(|error| error.to_string())?;
    let row = result(&report, "test.t.0");
    row.comparison.map(|comparison| comparison.want).ok_or(row.message.clone())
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

/// How tightly a formula's outermost operation binds, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Precedence {
    Sum,
    Product,
    Sign,
    Power,
    Number,
}

/// A formula whose text has no more brackets than it needs.
#[derive(Clone, Debug)]
struct Formula {
    text: String,
    value: f64,
    precedence: Precedence,
}

impl Formula {
    fn number(value: f64) -> Self {
        Self { text: value.to_string(), value, precedence: Precedence::Number }
    }

    /// The text, in brackets if it binds less tightly than `needed`.
    fn operand(&self, needed: Precedence) -> String {
        if self.precedence < needed { format!("({})", self.text) } else { self.text.clone() }
    }

    /// Applies the operation with this number, from 0 to 5. The last negates `left`.
    fn combine(left: &Self, right: &Self, operation: i32) -> Self {
        use Precedence::{Number, Power, Product, Sign, Sum};
        let infix = |left_needs, sign, right_needs| {
            format!("{}{sign}{}", left.operand(left_needs), right.operand(right_needs))
        };
        let a = left.value;
        let b = right.value;
        match operation {
            0 => Self { text: infix(Sum, " + ", Product), value: a + b, precedence: Sum },
            1 => Self { text: infix(Sum, "-", Product), value: a - b, precedence: Sum },
            2 => Self { text: infix(Product, " * ", Sign), value: a * b, precedence: Product },
            3 => Self { text: infix(Product, "/", Sign), value: a / b, precedence: Product },
            4 => {
                let value = if a.is_nan() || b.is_nan() { f64::NAN } else { a.powf(b) };
                Self { text: infix(Number, "^", Sign), value, precedence: Power }
            }
            _ => Self { text: format!("-{}", left.operand(Sign)), value: -a, precedence: Sign },
        }
    }
}

fn formulas() -> impl Strategy<Value = Formula> {
    let leaf = (0..40_u8).prop_map(|quarters| Formula::number(f64::from(quarters) / 4.0));
    leaf.prop_recursive(5, 24, 2, |part| {
        (part.clone(), part, 0..6)
            .prop_map(|(left, right, operation)| Formula::combine(&left, &right, operation))
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_formula_has_the_value_of_its_tree(formula in formulas()) {
        let Formula { text, value: want, .. } = formula;
        let got = value_of(&text).unwrap();
        let both_nan = got.is_nan() && want.is_nan();
        prop_assert!(got == want || both_nan, "{text} is {got}, not {want}");
    }

    #[test]
    fn any_text_has_a_value_or_a_place(text in "[-+*/^%(), .0-9eéa-s_]{0,14}") {
        if let Err(cause) = value_of(&text) {
            prop_assert!(cause.contains("s.toml:9:"), "{cause}");
        }
    }
}

/// The published tolerance cases in `file`.
fn cases(file: &str) -> Vec<Value> {
    let data = PathBuf::from(std::env::var_os("SCRUTINEER_TEST_DATA").unwrap());
    let text = fs::read_to_string(data.join("tolerance").join(file)).unwrap();
    let mut document: Value = serde_json::from_str(&text).unwrap();
    serde_json::from_value(document["cases"].take()).unwrap()
}

/// Reads a number, which is a string if JSON cannot hold it.
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap())
}

/// The TOML of the tolerance that a case sets at one level.
fn tolerance_at(case: &Value, level: &str) -> String {
    let mut bounds = Vec::new();
    if let Some(given) = case["levels"][level].as_object() {
        for (key, bound) in given.iter().filter(|(_, bound)| !bound.is_null()) {
            bounds.push(format!("{key} = {bound}"));
        }
    }
    format!("tolerance = {{ {} }}", bounds.join(", "))
}

#[test]
#[ignore = "needs the tolerance cases: set SCRUTINEER_TEST_DATA"]
fn the_published_tolerance_cases_agree() {
    let verdicts = cases("predicate_verdicts.values.json");
    for case in &verdicts {
        let compare = Compare::new("case", number(&case["actual"]), number(&case["expected"]));
        let report = compare.rel(number(&case["rel"])).abs(number(&case["abs"])).report();
        assert_eq!(report.is_ok(), case["passed"], "{case}");
    }
    let resolutions = cases("tolerance_resolution.values.json");
    for case in &resolutions {
        let of_subject = format!("checks = false\n{}", tolerance_at(case, "model"));
        let of_test = format!("seeds = [3]\n{}", tolerance_at(case, "test"));
        let assertion = format!(
            "channel = 'grid', at = [0, 0], expected = 0, {}",
            tolerance_at(case, "assertion")
        );
        let text = suite("ramp", &of_test, &[&assertion]).replace("checks = false", &of_subject);
        let report = run(&Workshop::new(), &text).unwrap();
        let used = result(&report, "test.t.0").comparison.unwrap();
        assert_eq!(used.rel, number(&case["resolved"]["rel"]), "{case}");
        assert_eq!(used.abs, number(&case["resolved"]["abs"]), "{case}");
    }
    assert_eq!(verdicts.len() + resolutions.len(), 61);
}
