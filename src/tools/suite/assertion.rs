//! Judges one assertion on what a plugin gave.

use std::collections::BTreeMap;
use std::f64::consts::{E, PI};
use std::fmt;
use std::ops::Range;

use scrutineer_checks::{Comparison, Picture};
use scrutineer_host::Unknown;
use scrutineer_sdk::Tolerance;
use toml::Spanned;

use super::formula::{Formula, max_or_nan, min_or_nan};
use super::number::{Number, integers, reals};
use super::numbers::Numbers;
use super::observe::{Field, Observation};
use super::schema::{Assertion, Reduction, Source, Tolerances};
use crate::report::{DEFAULT_TOLERANCE, INTEGER_TOLERANCE};

/// An assertion, with all that it needs.
pub(super) struct Claim<'a> {
    pub(super) assertion: &'a Assertion,
    pub(super) tolerances: Tolerances,
    /// The assertion's reference, if that is a file.
    pub(super) file: Option<&'a Numbers>,
}

/// The outcome of an assertion, taken from the env that used the most of the tolerance.
pub(super) struct Judged {
    pub(super) env: usize,
    pub(super) message: String,
    pub(super) comparison: Comparison,
    pub(super) picture: Option<Picture>,
}

/// What one env gave.
struct Reading {
    env: usize,
    comparison: Comparison,
    /// The two sides of the comparison with every digit, if they are integers.
    integers: Option<(i128, i128)>,
    values: Vec<Number>,
    reference: Vec<Number>,
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Comparison { abs, rel, .. } = self.comparison;
        // An `f64` would show two large integers that differ as the same.
        let is_large = |integer: i128| integer.unsigned_abs() >> f64::MANTISSA_DIGITS != 0;
        match self.integers.filter(|&(got, want)| is_large(got) || is_large(want)) {
            Some((got, want)) if !self.comparison.holds() => {
                write!(f, "{got}, not {want} (abs {abs:?}, rel {rel:?})")
            }
            Some((got, want)) if got == want => write!(f, "{got}, expected {want}"),
            _ => self.comparison.fmt(f),
        }
    }
}

impl Claim<'_> {
    /// Judges `fields`, which has one for each env. An error says why they cannot be judged.
    pub(super) fn judge(&self, seen: &Observation, fields: &[Field]) -> Result<Judged, String> {
        let mut readings = Vec::new();
        for env in self.envs(fields.len())? {
            let reading = self
                .read(seen, env, &fields[env].numbers)
                .map_err(|cause| format!("for seed {}, {cause}", seen.seeds[env]))?;
            readings.push(reading);
        }
        // `max_by` takes the last of equals, and the first env is wanted.
        let worst = readings
            .iter()
            .rev()
            .max_by(|a, b| a.comparison.margin.total_cmp(&b.comparison.margin))
            .expect("a test has an env");

        let seed = seen.seeds[worst.env];
        let mut message = format!("{} is {worst}, for seed {seed}", self.quantity());
        if readings.len() > 1 {
            message += &format!(", the worst of {}", readings.len());
        }
        let has_picture = !worst.comparison.holds() && !worst.reference.is_empty();
        let picture = has_picture.then(|| self.picture(&readings, worst, &fields[worst.env]));
        Ok(Judged { env: worst.env, message, comparison: worst.comparison, picture })
    }

    /// Returns the envs that the assertion is about, in a test that has `count` of them.
    fn envs(&self, count: usize) -> Result<Range<usize>, String> {
        match self.assertion.env {
            None => Ok(0..count),
            Some(env) if env < count => Ok(env..env + 1),
            Some(_) => Err(format!("`env` counts from 0, and the test has only {count}")),
        }
    }

    /// Names the number that is compared, as in "the mean of `height` at step 3".
    fn quantity(&self) -> String {
        let Assertion { channel, step, at, reduce, .. } = self.assertion;
        let mut quantity = if let Some(reduce) = reduce {
            format!("the {} of `{channel}`", reduce.name())
        } else if let Some(at) = at {
            let indices: Vec<String> = at.iter().map(f64::to_string).collect();
            format!("`{channel}[{}]`", indices.join(", "))
        } else {
            format!("`{channel}`")
        };
        if let Some(step) = step {
            quantity += &format!(" at step {step}");
        }
        quantity
    }

    fn read(&self, seen: &Observation, env: usize, field: &Numbers) -> Result<Reading, String> {
        let Assertion { step, at, reduce, expected, .. } = self.assertion;
        let scope = Scope::new(seen.seeds[env], *step, &seen.params);
        let values = field.elements();
        let reference = self.reference(&scope, &field.shape)?;
        let got = match reduce {
            Some(reduce) => reduce.apply(&values, &reference)?,
            None => values[position(&field.shape, at.as_deref().unwrap_or_default())?],
        };
        let want = match formula_of(expected.as_ref()) {
            Some(formula) => scope.tabulate(formula, &[])?[0],
            None => Number::integer(0),
        };
        let default = if got.integer.is_some() { INTEGER_TOLERANCE } else { DEFAULT_TOLERANCE };
        let tolerance = self.tolerances.or(default);
        let integers = got.integer.zip(want.meant_integer());
        let comparison = match integers {
            Some((got, want)) => compare_integers(got, want, tolerance),
            None => Comparison::new(got.real, want.real, tolerance),
        };
        Ok(Reading { env, comparison, integers, values, reference })
    }

    /// Returns the reference at each element of `shape`, or nothing if the assertion has none.
    fn reference(&self, scope: &Scope<'_>, shape: &[usize]) -> Result<Vec<Number>, String> {
        if let Some(formula) = formula_of(self.assertion.reference.as_ref()) {
            return scope.tabulate(formula, shape);
        }
        let Some(file) = self.file else { return Ok(Vec::new()) };
        if file.shape != shape {
            return Err(format!(
                "the reference has the shape {:?}, but the channel {shape:?}",
                file.shape
            ));
        }
        Ok(file.elements())
    }

    fn picture(&self, readings: &[Reading], worst: &Reading, field: &Field) -> Picture {
        let channel = self.assertion.channel.get_ref();
        if field.is_points {
            let lanes = field.numbers.shape[1];
            return Picture::overlay(
                channel,
                lanes,
                [&reals(&worst.values), &reals(&worst.reference)],
            );
        }
        let rows = readings.iter().map(|reading| (reading.env, self.differences(reading)));
        Picture::map(channel, rows)
    }

    /// Tells for each element whether it is too far from the reference.
    fn differences(&self, reading: &Reading) -> Vec<bool> {
        // An L2 error is relative to the size of the whole reference.
        let size = if self.assertion.reduce == Some(Reduction::L2Error) {
            norm(&reading.reference) / (reading.values.len() as f64).sqrt()
        } else {
            1.0
        };
        let allowed = size * (reading.comparison.want.abs() + reading.comparison.abs);
        let is_within = |error: &Number| error.real <= allowed;
        errors(&reading.values, &reading.reference).iter().map(|error| !is_within(error)).collect()
    }
}

/// The margin comes from the exact distance, which rounding both sides to `f64` could hide.
fn compare_integers(got: i128, want: i128, tolerance: Tolerance) -> Comparison {
    let mut comparison = Comparison::new(got as f64, want as f64, tolerance);
    if got != want {
        comparison.margin = got.abs_diff(want) as f64 / comparison.allowed();
    }
    comparison
}

fn formula_of(source: Option<&Spanned<Source>>) -> Option<&Formula> {
    match source?.get_ref() {
        Source::Formula(formula) => Some(formula),
        Source::File(_) => None,
    }
}

/// Returns the distance of each value from its reference.
fn errors(values: &[Number], reference: &[Number]) -> Vec<Number> {
    values.iter().zip(reference).map(|(got, &want)| got.distance_from(want)).collect()
}

/// Returns the Euclidean norm, or NaN if any value is NaN.
fn norm(values: &[Number]) -> f64 {
    let mut norm = 0.0_f64;
    for value in reals(values) {
        // `hypot` would make infinity of NaN beside an infinity.
        if value.is_nan() {
            return f64::NAN;
        }
        norm = norm.hypot(value);
    }
    norm
}

impl Reduction {
    fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Integral => "integral",
            Self::Min => "min",
            Self::Max => "max",
            Self::L2Error => "L2 error",
            Self::LinfError => "Linf error",
        }
    }

    fn apply(self, values: &[Number], reference: &[Number]) -> Result<Number, String> {
        if values.is_empty() {
            return Err("the channel has no elements to reduce".to_owned());
        }
        match self {
            Self::Mean | Self::Integral => Ok(mean(values)),
            Self::Min => Ok(least(values)),
            Self::Max => Ok(greatest(values)),
            Self::LinfError => Ok(greatest(&errors(values, reference))),
            Self::L2Error => l2_error(values, reference).map(Number::real),
        }
    }
}

/// The mean of several integers is a fraction as a rule, so it is compared as one.
fn mean(values: &[Number]) -> Number {
    match values {
        [only] => *only,
        _ => Number::real(reals(values).iter().sum::<f64>() / values.len() as f64),
    }
}

fn least(values: &[Number]) -> Number {
    match integers(values).and_then(|integers| integers.into_iter().min()) {
        Some(least) => Number::integer(least),
        None => Number::real(reals(values).into_iter().fold(f64::INFINITY, min_or_nan)),
    }
}

fn greatest(values: &[Number]) -> Number {
    match integers(values).and_then(|integers| integers.into_iter().max()) {
        Some(greatest) => Number::integer(greatest),
        None => Number::real(reals(values).into_iter().fold(f64::NEG_INFINITY, max_or_nan)),
    }
}

fn l2_error(values: &[Number], reference: &[Number]) -> Result<f64, String> {
    let size = norm(reference);
    if size == 0.0 {
        let cause = "an L2 error is relative, and the reference is 0 everywhere: use `linf_error`";
        return Err(cause.to_owned());
    }
    Ok(norm(&errors(values, reference)) / size)
}

/// Returns the row-major position of the element nearest to `at`, taking the lower in a tie. `at`
/// may leave out the axes that have one element.
fn position(shape: &[usize], at: &[f64]) -> Result<usize, String> {
    let mut axes = shape.to_vec();
    if at.len() != shape.len() {
        axes.retain(|&len| len != 1);
    }
    if axes.len() != at.len() {
        return Err(format!(
            "the channel has the shape {shape:?}: give `at` an index for each axis, or `reduce` it"
        ));
    }
    let mut position = 0;
    for (&len, &index) in axes.iter().zip(at) {
        let nearest = (index - 0.5).ceil();
        if !(0.0..len as f64).contains(&nearest) {
            return Err(format!(
                "{at:?} lies outside the shape {shape:?}, where indices start at 0"
            ));
        }
        position = position * len + nearest as usize;
    }
    Ok(position)
}

/// The names that a formula has for one axis.
struct AxisNames {
    index: &'static str,
    length: &'static str,
    middle: &'static str,
}

const AXES: [AxisNames; 4] = [
    AxisNames { index: "i", length: "ni", middle: "x" },
    AxisNames { index: "j", length: "nj", middle: "y" },
    AxisNames { index: "k", length: "nk", middle: "z" },
    AxisNames { index: "l", length: "nl", middle: "w" },
];

/// What a name in a formula stands for.
#[derive(Clone, Copy)]
enum Variable {
    Fixed(Number),
    /// The element's index along an axis.
    Index {
        axis: usize,
    },
    /// The number of elements along an axis.
    Length {
        axis: usize,
    },
    /// The middle of the element's cell along an axis, from 0 to 1.
    Middle {
        axis: usize,
    },
}

impl Variable {
    fn value(self, index: &ndarray::IxDyn, shape: &[usize]) -> Number {
        match self {
            Self::Fixed(value) => value,
            Self::Index { axis } => Number::integer(index[axis] as i128),
            Self::Length { axis } => Number::integer(shape[axis] as i128),
            Self::Middle { axis } => Number::real((index[axis] as f64 + 0.5) / shape[axis] as f64),
        }
    }
}

/// The values that a formula may use in one env.
struct Scope<'a> {
    constants: BTreeMap<&'static str, Number>,
    params: &'a BTreeMap<String, f64>,
}

impl<'a> Scope<'a> {
    fn new(seed: u64, step: Option<usize>, params: &'a BTreeMap<String, f64>) -> Self {
        let mut constants = BTreeMap::from([
            ("pi", Number::real(PI)),
            ("e", Number::real(E)),
            ("seed", Number::integer(seed.into())),
        ]);
        if let Some(step) = step {
            constants.insert("step", Number::integer(step as i128));
        }
        Self { constants, params }
    }

    /// Lists the names other than parameters, for an array with `rank` axes.
    fn built_ins(&self, rank: usize) -> Vec<(&'static str, Variable)> {
        let mut built_ins = Vec::new();
        for (axis, names) in AXES.iter().enumerate().take(rank) {
            built_ins.push((names.index, Variable::Index { axis }));
            built_ins.push((names.length, Variable::Length { axis }));
            built_ins.push((names.middle, Variable::Middle { axis }));
        }
        for (&name, &value) in &self.constants {
            built_ins.push((name, Variable::Fixed(value)));
        }
        built_ins
    }

    fn find(&self, name: &str, rank: usize) -> Result<Variable, String> {
        let built_ins = self.built_ins(rank);
        let built_in = built_ins.iter().find(|(known, _)| *known == name);
        let param = self.params.get(name.strip_prefix("param.").unwrap_or(name));
        match (built_in, param) {
            (Some(_), Some(_)) => Err(format!(
                "`{name}` is both a parameter and a name of formulas: write `param.{name}` for the first"
            )),
            (None, Some(&value)) => Ok(Variable::Fixed(Number::whole_if_possible(value))),
            (Some(&(_, variable)), None) => Ok(variable),
            (None, None) => {
                let built_ins = built_ins.iter().map(|&(known, _)| known);
                let params = self.params.keys().map(String::as_str);
                Err(Unknown::new("variable", name, built_ins.chain(params)).to_string())
            }
        }
    }

    /// Returns the formula's value at each element of `shape`.
    fn tabulate(&self, formula: &Formula, shape: &[usize]) -> Result<Vec<Number>, String> {
        let mut variables = Vec::new();
        for name in &formula.variables {
            variables.push(self.find(name, shape.len())?);
        }
        let mut table = Vec::new();
        for index in ndarray::indices(shape) {
            let values: Vec<Number> =
                variables.iter().map(|variable| variable.value(&index, shape)).collect();
            table.push(formula.evaluate(&values));
        }
        Ok(table)
    }
}
