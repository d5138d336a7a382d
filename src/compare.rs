//! A comparison from an ordinary test, which keeps its margin for reports.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::panic::Location;

use scrutineer_checks::{Comparison, Status};
use scrutineer_sdk::Tolerance;

use crate::report::test_name;
use crate::suite::USUAL_TOLERANCE;
use crate::{CheckResult, Report, SweepPoint};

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
    numbers: [f64; 2],
    tolerance: Tolerance,
    evidence: BTreeMap<String, String>,
    sweep: Option<(String, f64)>,
    at: &'static Location<'static>,
}

impl Compare {
    /// With a relative tolerance of 1e-6, and no absolute one. NaN never passes.
    #[track_caller]
    pub fn new(name: impl Into<String>, got: impl Into<f64>, want: impl Into<f64>) -> Self {
        let (name, numbers, at) = (name.into(), [got.into(), want.into()], Location::caller());
        Self {
            name,
            numbers,
            tolerance: USUAL_TOLERANCE,
            evidence: BTreeMap::new(),
            sweep: None,
            at,
        }
    }

    /// Allows this share of the larger magnitude.
    pub fn rel(mut self, share: f64) -> Self {
        self.tolerance.relative = share;
        self
    }

    /// Allows this distance, if that is more.
    pub fn abs(mut self, distance: f64) -> Self {
        self.tolerance.absolute = distance;
        self
    }

    /// Says something that the comparison rests on.
    pub fn evidence(mut self, what: impl Into<String>, value: impl Display) -> Self {
        self.evidence.insert(what.into(), value.to_string());
        self
    }

    /// Makes it one point of a convergence plot, with the test's others of its name.
    pub fn at(mut self, what: impl Into<String>, value: impl Into<f64>) -> Self {
        self.sweep = Some((what.into(), value.into()));
        self
    }

    /// Its one result, whose subject is the running test.
    pub fn report(self) -> Report {
        let Self { name, numbers: [got, want], tolerance, evidence, sweep, at } = self;
        let comparison = Comparison::new(got, want, tolerance);
        let is_usable = [tolerance.absolute, tolerance.relative]
            .iter()
            .all(|it| (0.0..f64::INFINITY).contains(it));
        let (status, message) = match is_usable && sweep.iter().all(|it| it.1.is_finite()) {
            true => (
                if comparison.holds() { Status::Pass } else { Status::Fail },
                format!("it is {comparison}"),
            ),
            false => (
                Status::Error,
                "a tolerance must be finite and not negative, and the value of `at` finite"
                    .to_owned(),
            ),
        };
        let sweep = sweep.filter(|_| status != Status::Error).map(|(what, value)| SweepPoint {
            series: name.clone(),
            name: what,
            value,
        });
        let check = sweep.as_ref().map_or(name, SweepPoint::label);
        let (file, line, comparison) =
            (Some(at.file().to_owned()), Some(at.line() as usize), is_usable.then_some(comparison));
        let result = CheckResult {
            file,
            line,
            comparison,
            sweep,
            evidence,
            ..CheckResult::plain(&test_name(), check, status, message)
        };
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
