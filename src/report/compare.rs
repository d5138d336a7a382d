//! A comparison from an ordinary test, which keeps its margin for reports.

use std::any::{type_name, type_name_of_val};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::panic::Location;

use scrutineer_checks::{Comparison, Finding, Pass};
use scrutineer_sdk::Tolerance;

use super::{CheckResult, Report, SweepPoint, test_name};

/// The tolerance of a comparison or an inline test that sets none.
pub(crate) const DEFAULT_TOLERANCE: Tolerance = Tolerance { absolute: 0.0, relative: 1e-6 };
/// The same for an integer.
pub(crate) const INTEGER_TOLERANCE: Tolerance = Tolerance { absolute: 0.0, relative: 0.0 };

/// Compares two numbers as an inline test would. Like any other result, it is kept for a report
/// when `SCRUTINEER_REPORTS` names a folder.
///
/// ```
/// use scrutineer::Compare;
///
/// let sum: f64 = (1..=1000).map(|n| 1.0 / f64::from(n * n)).sum();
/// Compare::new("basel", sum, std::f64::consts::PI.powi(2) / 6.0)
///     .rel(1e-3)
///     .evidence("oracle", "Euler's closed form")
///     .assert_ok();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a comparison fails no test by itself: call `assert_ok`"]
pub struct Compare {
    name: String,
    got: f64,
    want: f64,
    tolerance: Tolerance,
    evidence: BTreeMap<String, String>,
    sweep: Option<SweepPoint>,
    caller: &'static Location<'static>,
}

impl Compare {
    /// Starts a comparison with a relative tolerance of 1e-6 and no absolute one. If `got` is an
    /// integer, it starts with neither. NaN never passes.
    #[track_caller]
    pub fn new(name: impl Into<String>, got: impl Into<f64>, want: impl Into<f64>) -> Self {
        let tolerance = if is_integer(&got) { INTEGER_TOLERANCE } else { DEFAULT_TOLERANCE };
        Self {
            name: name.into(),
            got: got.into(),
            want: want.into(),
            tolerance,
            evidence: BTreeMap::new(),
            sweep: None,
            caller: Location::caller(),
        }
    }

    /// Allows this share of the larger magnitude.
    pub fn rel(mut self, share: f64) -> Self {
        self.tolerance.relative = share;
        self
    }

    /// Allows this distance, if that is more than the relative tolerance allows.
    pub fn abs(mut self, distance: f64) -> Self {
        self.tolerance.absolute = distance;
        self
    }

    /// Says something that the comparison rests on.
    pub fn evidence(mut self, what: impl Into<String>, value: impl Display) -> Self {
        self.evidence.insert(what.into(), value.to_string());
        self
    }

    /// Makes this one point of a convergence plot, with the test's other comparisons of its name.
    pub fn at(mut self, what: impl Into<String>, value: impl Into<f64>) -> Self {
        let series = self.name.clone();
        self.sweep = Some(SweepPoint { series, name: what.into(), value: value.into() });
        self
    }

    /// Returns a report with one result, whose subject is the running test.
    pub fn report(self) -> Report {
        let comparison = Comparison::new(self.got, self.want, self.tolerance);
        let has_valid_tolerance =
            is_valid_bound(self.tolerance.absolute) && is_valid_bound(self.tolerance.relative);
        let has_valid_point = self.sweep.as_ref().is_none_or(|point| point.value.is_finite());

        let mut result = if has_valid_tolerance && has_valid_point {
            let check = self.sweep.as_ref().map_or(self.name, SweepPoint::label);
            let message = format!("it is {comparison}");
            let judgement = if comparison.holds() {
                Ok(Pass::new(message))
            } else {
                Err(Finding::Fail(message))
            };
            CheckResult { sweep: self.sweep, ..CheckResult::of(&test_name(), check, judgement) }
        } else {
            let message =
                "a tolerance must be finite and not negative, and the value of `at` finite";
            CheckResult::of(&test_name(), self.name, Err(Finding::Error(message.to_owned())))
        };
        result.file = Some(self.caller.file().to_owned());
        result.line = Some(self.caller.line() as usize);
        result.comparison = has_valid_tolerance.then_some(comparison);
        result.evidence = self.evidence;
        Report::new(vec![result], Vec::new()).collected()
    }

    /// Panics, with the two numbers, unless they are within the tolerance.
    #[track_caller]
    pub fn assert_ok(self) {
        if let Some(failure) = self.report().failures().next() {
            panic!("`{}`: {}", failure.check, failure.message);
        }
    }
}

/// A `TypeId` would need a bound that callers' own generic functions may lack.
fn is_integer(number: &impl Into<f64>) -> bool {
    let integers = [
        type_name::<i8>(),
        type_name::<u8>(),
        type_name::<i16>(),
        type_name::<u16>(),
        type_name::<i32>(),
        type_name::<u32>(),
    ];
    integers.contains(&type_name_of_val(number))
}

fn is_valid_bound(bound: f64) -> bool {
    (0.0..f64::INFINITY).contains(&bound)
}
