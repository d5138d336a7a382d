//! Judges one assertion on what a plugin gave.

use std::collections::BTreeMap;
use std::f64::consts::{E, PI};

use scrutineer_checks::{Comparison, Picture};
use scrutineer_host::Unknown;
use scrutineer_sdk::Tolerance;

use super::formula::{Formula, greatest, least};
use super::numbers::Numbers;
use super::observe::{Field, Observation};
use super::schema::{Assertion, Reduction, Source};

/// For each axis: the index, the length, and the middle of the cell from 0 to 1.
const AXES: [[&str; 3]; 4] =
    [["i", "ni", "x"], ["j", "nj", "y"], ["k", "nk", "z"], ["l", "nl", "w"]];

/// An assertion, with all that it needs.
pub(super) struct Claim<'a> {
    pub(super) assertion: &'a Assertion,
    pub(super) tolerance: Tolerance,
    /// Its reference, if that is a file.
    pub(super) file: Option<&'a Numbers>,
}

/// The env that used the most of the tolerance.
pub(super) struct Judged {
    pub(super) message: String,
    pub(super) comparison: Comparison,
    pub(super) picture: Option<Picture>,
}

/// What one env gave.
struct Reading {
    env: usize,
    comparison: Comparison,
    values: Vec<f64>,
    reference: Vec<f64>,
}

impl Claim<'_> {
    /// Fails, saying why, if it cannot be judged.
    pub(super) fn judge(&self, seen: &Observation, fields: &[Field]) -> Result<Judged, String> {
        let Assertion { channel, env, step, at, reduce, .. } = self.assertion;
        let envs = env.map_or(0..fields.len(), |env| env..env.saturating_add(1));
        if envs.end > fields.len() {
            return Err(format!("`env` counts from 0, and the test has only {}", fields.len()));
        }
        let read = |env: usize| {
            self.read(seen, env, &fields[env].numbers)
                .map_err(|it| format!("for seed {}, {it}", seen.seeds[env]))
        };
        let readings = envs.map(read).collect::<Result<Vec<_>, _>>()?;
        let worst = readings
            .iter()
            .rev()
            .max_by(|a, b| a.comparison.margin.total_cmp(&b.comparison.margin))
            .expect("a test has an env");
        let what = match (reduce, at) {
            (Some(reduce), _) => format!("the {} of `{channel}`", reduce.name()),
            (None, Some(at)) => {
                format!("`{channel}[{}]`", Vec::from_iter(at.iter().map(f64::to_string)).join(", "))
            }
            (None, None) => format!("`{channel}`"),
        };
        let step = step.map(|step| format!(" at step {step}")).unwrap_or_default();
        let among = if readings.len() > 1 {
            format!(", the worst of {}", readings.len())
        } else {
            String::new()
        };
        let message = format!(
            "{what}{step} is {}, for seed {}{among}",
            worst.comparison, seen.seeds[worst.env]
        );
        let is_shown = !worst.comparison.holds() && !worst.reference.is_empty();
        Ok(Judged {
            message,
            comparison: worst.comparison,
            picture: is_shown.then(|| self.picture(&readings, worst, &fields[worst.env])),
        })
    }

    fn read(&self, seen: &Observation, env: usize, field: &Numbers) -> Result<Reading, String> {
        let Assertion { step, at, reduce, reference, expected, .. } = self.assertion;
        let mut known = BTreeMap::from([("pi", PI), ("e", E), ("seed", seen.seeds[env] as f64)]);
        known.extend(step.map(|step| ("step", step as f64)));
        let scope = Scope { known, params: &seen.params };
        let values = field.values();
        let reference = match (reference.as_ref().map(|it| it.get_ref()), self.file) {
            (Some(Source::Formula(formula)), _) => scope.tabulate(formula, &field.shape)?,
            (_, Some(file)) if file.shape == field.shape => file.values(),
            (_, Some(file)) => {
                return Err(format!(
                    "the reference has the shape {:?}, but the channel {:?}",
                    file.shape, field.shape
                ));
            }
            _ => Vec::new(),
        };
        let got = match reduce {
            Some(_) if values.is_empty() => {
                return Err("the channel has no elements to reduce".to_owned());
            }
            Some(reduce) => reduce.apply(&values, &reference)?,
            None => values[position(&field.shape, at.as_deref())?],
        };
        let want = match expected.as_ref().map(|it| it.get_ref()) {
            Some(Source::Formula(formula)) => scope.tabulate(formula, &[])?[0],
            _ => 0.0,
        };
        Ok(Reading {
            env,
            comparison: Comparison::new(got, want, self.tolerance),
            values,
            reference,
        })
    }

    fn picture(&self, readings: &[Reading], worst: &Reading, field: &Field) -> Picture {
        let channel = self.assertion.channel.get_ref();
        if field.is_points {
            return Picture::overlay(
                channel,
                field.numbers.shape[1],
                [&worst.values, &worst.reference],
            );
        }
        let flags = |it: &Reading| {
            // An L2 error is relative to the size of the whole reference.
            let size = if self.assertion.reduce == Some(Reduction::L2Error) {
                norm(it.reference.iter().copied()) / (it.values.len() as f64).sqrt()
            } else {
                1.0
            };
            let allowed = size * (it.comparison.want.abs() + self.tolerance.absolute);
            let is_within = |(got, want): (&f64, &f64)| (got - want).abs() <= allowed;
            (it.env, it.values.iter().zip(&it.reference).map(|pair| !is_within(pair)).collect())
        };
        Picture::map(channel, readings.iter().map(flags))
    }
}

fn norm(values: impl Iterator<Item = f64>) -> f64 {
    // `hypot` would make infinity of NaN beside an infinity.
    values.fold(0.0, |sum, it| if it.is_nan() || sum.is_nan() { f64::NAN } else { sum.hypot(it) })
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

    fn apply(self, values: &[f64], reference: &[f64]) -> Result<f64, String> {
        let (all, errors) = (
            values.iter().copied(),
            values.iter().zip(reference).map(|(got, want)| (got - want).abs()),
        );
        Ok(match self {
            Self::Mean | Self::Integral => all.sum::<f64>() / values.len() as f64,
            Self::Min => all.fold(f64::INFINITY, least),
            Self::Max => all.fold(f64::NEG_INFINITY, greatest),
            Self::LinfError => errors.fold(0.0, greatest),
            Self::L2Error => match norm(reference.iter().copied()) {
                0.0 => return Err(
                    "an L2 error is relative, and the reference is 0 everywhere: use `linf_error`"
                        .to_owned(),
                ),
                size => norm(errors) / size,
            },
        })
    }
}

/// The element nearest to `at`, the lower of two. Axes of one element may be left out.
fn position(shape: &[usize], at: Option<&[f64]>) -> Result<usize, String> {
    let at = at.unwrap_or_default();
    let axes =
        Vec::from_iter(shape.iter().copied().filter(|&len| len != 1 || at.len() == shape.len()));
    if axes.len() != at.len() {
        return Err(format!(
            "the channel has the shape {shape:?}: give `at` an index for each axis, or `reduce` it"
        ));
    }
    axes.iter().zip(at).try_fold(0, |position, (&len, &index)| match (index - 0.5).ceil() {
        index if (0.0..len as f64).contains(&index) => Ok(position * len + index as usize),
        _ => Err(format!("{at:?} lies outside the shape {shape:?}, where indices start at 0")),
    })
}

/// The names that a formula may use, besides those of the axes.
struct Scope<'a> {
    known: BTreeMap<&'static str, f64>,
    params: &'a BTreeMap<String, f64>,
}

enum Variable {
    Fixed(f64),
    /// An axis, and a column of [`AXES`].
    Along(usize, usize),
}

impl Scope<'_> {
    fn find(&self, name: &str, rank: usize) -> Result<Variable, String> {
        let axes = AXES.iter().take(rank);
        let along = axes.clone().enumerate().find_map(|(axis, it)| {
            Some(Variable::Along(axis, it.iter().position(|it| *it == name)?))
        });
        let param = self.params.get(name.strip_prefix("param.").unwrap_or(name));
        match (along.or(self.known.get(name).copied().map(Variable::Fixed)), param) {
            (Some(_), Some(_)) => Err(format!(
                "`{name}` is both a parameter and a name of formulas: write `param.{name}` for the first"
            )),
            (None, Some(&value)) => Ok(Variable::Fixed(value)),
            (Some(variable), None) => Ok(variable),
            (None, None) => {
                let names = axes
                    .flatten()
                    .chain(self.known.keys())
                    .copied()
                    .chain(self.params.keys().map(String::as_str));
                Err(Unknown::new("variable", name, names).to_string())
            }
        }
    }

    /// The formula's value at each element of `shape`.
    fn tabulate(&self, formula: &Formula, shape: &[usize]) -> Result<Vec<f64>, String> {
        let variables = formula
            .variables
            .iter()
            .map(|name| self.find(name, shape.len()))
            .collect::<Result<Vec<_>, _>>()?;
        let at = |index: ndarray::IxDyn| {
            let value = |variable: &Variable| match *variable {
                Variable::Fixed(value) => value,
                Variable::Along(axis, column) => {
                    let (index, len) = (index[axis] as f64, shape[axis] as f64);
                    [index, len, (index + 0.5) / len][column]
                }
            };
            formula.evaluate(&Vec::from_iter(variables.iter().map(value)))
        };
        Ok(ndarray::indices(shape).into_iter().map(at).collect())
    }
}
