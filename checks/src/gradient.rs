//! Compares a gradient with finite differences.

use ndarray::{Array, ArrayView, Dimension, IntoDimension, NdFloat};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::registry::Comparison;

/// A step is tried at these multiples of the best for a smooth function, until one settles the
/// matter. The small ones are for a point far from 0, as in world coordinates.
const STEP_FACTORS: [f64; 6] = [1.0, 1.0 / 8.0, 8.0, 1.0 / 64.0, 1.0 / 512.0, 1.0 / 4096.0];
/// A difference that could be wrong by more than this share of the slope confirms nothing.
const MAX_RELATIVE_TOLERANCE: f64 = 0.05;
const DEFAULT_ELEMENTS: usize = 256;

/// Compares the gradient of any function of an array with finite differences.
///
/// It probes single elements and one random direction, each with a step that suits the type and
/// with a tolerance from that step's own error. Use `f64` where you can: it shows far smaller
/// mistakes.
///
/// ```
/// use ndarray::array;
/// use scrutineer_checks::GradientCheck;
///
/// let at = array![0.5_f64, -2.0, 3.0];
/// let loss = |x: ndarray::ArrayView1<f64>| x.pow2().sum();
/// assert!(GradientCheck::new().compare(loss, at.view(), (&at * 2.0).view()).is_ok());
/// assert!(GradientCheck::new().compare(loss, at.view(), (&at * 2.001).view()).is_err());
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GradientCheck {
    elements: usize,
    allows_zero: bool,
}

/// How well a gradient held.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct GradientAgreement {
    /// The probes that confirmed the gradient. One at a kink or lost in rounding does not count.
    pub probes: usize,
    /// The confirming probe that used the most of its tolerance.
    pub closest: Option<Comparison>,
}

impl GradientAgreement {
    pub(crate) fn add(&mut self, other: Self) {
        self.probes += other.probes;
        let candidates = [self.closest, other.closest];
        self.closest = Comparison::closest(candidates.into_iter().flatten());
    }
}

/// Why a gradient was not confirmed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GradientError {
    /// The gradient is wrong.
    #[error(
        "the gradient{} is {:?}, but finite differences give {:?}, give or take {tolerance:.1e}",
        place(.index), *.got as f32, *.want as f32
    )]
    Differs {
        /// The element, or `None` for the random direction.
        index: Option<Vec<usize>>,
        /// What the gradient says.
        got: f64,
        /// What finite differences say.
        want: f64,
        /// How far apart the two slopes might have been.
        tolerance: f64,
    },
    /// The gradient is 0 everywhere, as it would be if the loss ignored its argument.
    #[error("the gradient is 0 everywhere: if that is right, allow it")]
    Zero,
    /// Every probe met a kink, a value that is not finite, or too much rounding.
    #[error("no finite difference was sharp enough to judge by: try another point, or `f64`")]
    Inconclusive,
    /// The two arrays differ in shape.
    #[error("the gradient has the shape {0:?}, but its argument {1:?}")]
    Shape(Vec<usize>, Vec<usize>),
}

pub(crate) fn place(index: &Option<Vec<usize>>) -> String {
    match index.as_deref() {
        None => " along a random direction".to_owned(),
        Some([]) => String::new(),
        Some(index) => format!(" at {index:?}"),
    }
}

impl Default for GradientCheck {
    fn default() -> Self {
        Self { elements: DEFAULT_ELEMENTS, allows_zero: false }
    }
}

impl GradientCheck {
    /// Probes up to 256 elements, and refuses a gradient that is 0 everywhere.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the most elements that are probed singly. The first and the last always are.
    pub fn elements(self, elements: usize) -> Self {
        Self { elements, ..self }
    }

    /// Accepts a gradient that is 0 everywhere, if finite differences agree.
    pub fn allow_zero(self) -> Self {
        Self { allows_zero: true, ..self }
    }

    /// Judges `gradient` as that of `loss` at the point `at`.
    pub fn compare<T: NdFloat, D: Dimension>(
        self,
        mut loss: impl FnMut(ArrayView<'_, T, D>) -> T,
        at: ArrayView<'_, T, D>,
        gradient: ArrayView<'_, T, D>,
    ) -> Result<GradientAgreement, GradientError> {
        if at.shape() != gradient.shape() {
            return Err(GradientError::Shape(gradient.shape().to_vec(), at.shape().to_vec()));
        }
        let widen = |value: &T| value.to_f64().unwrap_or(f64::NAN);
        let mut terms = |point: &[f64]| {
            let values = point.iter().map(|&value| T::from(value)).collect::<Option<_>>()?;
            let argument = Array::from_shape_vec(at.raw_dim(), values).ok()?;
            Some(vec![widen(&loss(argument.view()))])
        };
        let point: Vec<f64> = at.iter().map(widen).collect();
        let gradient: Vec<f64> = gradient.iter().map(widen).collect();
        self.compare_terms(&mut terms, at.shape(), &point, &gradient, widen(&T::epsilon()))
    }

    /// Judges `gradient` as that of a loss that is the sum of what `terms` gives. Terms that a step
    /// leaves alone then add no rounding.
    pub(crate) fn compare_terms(
        self,
        terms: &mut Terms<'_>,
        shape: &[usize],
        at: &[f64],
        gradient: &[f64],
        epsilon: f64,
    ) -> Result<GradientAgreement, GradientError> {
        let moves = moves_of_finite_elements(at);
        let steepest = moves.iter().map(|one| one.slope(gradient).abs()).fold(0.0, f64::max);
        let base = terms(at).ok_or(GradientError::Inconclusive)?;
        let mut problem = Problem { terms, at, gradient, base, epsilon, steepest };

        let mut agreement = GradientAgreement::default();
        for direction in self.directions(&moves, gradient) {
            let (element, unit) = match direction[..] {
                [only] => (Some(only.element), only.length),
                _ => (None, 1.0),
            };
            match problem.judge(&direction) {
                Judgement::Confirmed(slopes) => {
                    let Slopes { got, want, tolerance } = slopes.divided_by(unit);
                    let closest = Some(Comparison::within(got, want, tolerance));
                    agreement.add(GradientAgreement { probes: 1, closest });
                }
                Judgement::Refuted(slopes) => {
                    let Slopes { got, want, tolerance } = slopes.divided_by(unit);
                    let index = element.and_then(|element| index_in(shape, element));
                    return Err(GradientError::Differs { index, got, want, tolerance });
                }
                Judgement::Unsettled => {}
            }
        }
        if steepest == 0.0 && !self.allows_zero {
            return Err(GradientError::Zero);
        }
        if agreement.probes == 0 {
            return Err(GradientError::Inconclusive);
        }
        Ok(agreement)
    }

    /// The directions to probe: some single elements, and then all of them with random signs.
    fn directions(self, moves: &[Move], gradient: &[f64]) -> Vec<Vec<Move>> {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut singles: Vec<&Move> = moves.sample(&mut rng, self.elements).collect();
        if let Some(first) = moves.first() {
            singles.push(first);
        }
        if let Some(last) = moves.last() {
            singles.push(last);
        }
        if let Some(broken) = moves.iter().find(|one| !gradient[one.element].is_finite()) {
            singles.push(broken);
        }
        singles.sort_unstable_by_key(|one| one.element);
        singles.dedup_by_key(|one| one.element);

        let mut directions: Vec<Vec<Move>> = singles.into_iter().map(|&one| vec![one]).collect();
        if moves.len() > 1 {
            let mut random_direction = moves.to_vec();
            for one in &mut random_direction {
                let is_forwards: bool = rng.random();
                if !is_forwards {
                    one.length = -one.length;
                }
            }
            directions.push(random_direction);
        }
        directions
    }
}

/// How far a direction moves one element of the argument.
#[derive(Clone, Copy)]
struct Move {
    /// The element's position in row-major order.
    element: usize,
    length: f64,
}

impl Move {
    /// The slope of the loss along this move, according to `gradient`.
    fn slope(self, gradient: &[f64]) -> f64 {
        gradient[self.element] * self.length
    }
}

/// A move for each finite element of `at`, about as long as that element or a typical one.
fn moves_of_finite_elements(at: &[f64]) -> Vec<Move> {
    let finite: Vec<usize> = (0..at.len()).filter(|&element| at[element].is_finite()).collect();
    let sum_of_squares: f64 = finite.iter().map(|&element| at[element] * at[element]).sum();
    let typical = (sum_of_squares / finite.len() as f64).sqrt();
    let min_length = if typical > 0.0 { typical } else { 1.0 };
    finite
        .into_iter()
        .map(|element| Move { element, length: power_of_two(at[element].abs().max(min_length)) })
        .collect()
}

/// The index, in an array of `shape`, of the element at a row-major `position`.
pub(crate) fn index_in(shape: &[usize], position: usize) -> Option<Vec<usize>> {
    let index = ndarray::indices(shape).into_iter().nth(position)?;
    Some(index.into_dimension().slice().to_vec())
}

/// The power of two nearest to `length`. Such a step is not rounded when it is added to a larger
/// number.
fn power_of_two(length: f64) -> f64 {
    length.log2().round().exp2()
}

/// Gives the terms of a loss at a point, or `None` where the loss is not defined.
pub(crate) type Terms<'a> = dyn FnMut(&[f64]) -> Option<Vec<f64>> + 'a;

/// The slope along one direction, by the gradient and by finite differences.
#[derive(Clone, Copy)]
struct Slopes {
    got: f64,
    want: f64,
    tolerance: f64,
}

impl Slopes {
    fn divided_by(self, unit: f64) -> Self {
        Self { got: self.got / unit, want: self.want / unit, tolerance: self.tolerance / unit }
    }
}

/// What finite differences say of the gradient along one direction.
enum Judgement {
    Confirmed(Slopes),
    /// At least two steps disagree with the gradient, and none confirms it.
    Refuted(Slopes),
    Unsettled,
}

/// A slope from finite differences, with a bound on its error.
struct Estimate {
    slope: f64,
    error: f64,
}

/// A loss and its gradient at one point.
struct Problem<'a, 't> {
    terms: &'a mut Terms<'t>,
    at: &'a [f64],
    gradient: &'a [f64],
    /// The terms of the loss at `at`.
    base: Vec<f64>,
    epsilon: f64,
    /// The largest slope along one element, by the gradient's own account.
    steepest: f64,
}

impl Problem<'_, '_> {
    /// Tries steps along `direction` until one confirms the gradient.
    fn judge(&mut self, direction: &[Move]) -> Judgement {
        let parts: Vec<f64> = direction.iter().map(|one| one.slope(self.gradient)).collect();
        let got: f64 = parts.iter().sum();
        let norm = parts.iter().map(|part| part * part).sum::<f64>().sqrt();
        let best_step = power_of_two(self.epsilon.cbrt());
        let mut against: Vec<Slopes> = Vec::new();
        for factor in STEP_FACTORS {
            let Some(estimate) = self.estimate(direction, factor * best_step) else { continue };
            let want = estimate.slope;
            let size = norm.max(want.abs()).max(0.01 * self.steepest);
            let tolerance = 3.0 * estimate.error + 4.0 * self.epsilon.sqrt() * size;
            let slopes = Slopes { got, want, tolerance };
            let gap = (got - want).abs();
            if gap > tolerance || !got.is_finite() {
                against.push(slopes);
                continue;
            }
            // This step may be too vague to tell the gradient from what another step has found.
            let is_ambiguous = against.iter().any(|other| (other.want - want).abs() <= tolerance);
            let is_sharp = tolerance < MAX_RELATIVE_TOLERANCE * size;
            let is_flat = gap == 0.0 && size == 0.0 && against.is_empty();
            if !is_ambiguous && (is_sharp || is_flat) {
                return Judgement::Confirmed(slopes);
            }
        }
        if against.len() >= 2 { Judgement::Refuted(against[0]) } else { Judgement::Unsettled }
    }

    /// Extrapolates the slope along `direction` from differences over `step` and parts of it. They
    /// are central unless the loss is defined on one side only.
    fn estimate(&mut self, direction: &[Move], step: f64) -> Option<Estimate> {
        let epsilon = self.epsilon;
        let magnitude = self.base.iter().fold(0.0_f64, |max, term| max.max(term.abs()));
        let mut line = Line { problem: self, direction, magnitude };
        let up = line.rise(step);
        let down = line.rise(-step);
        let Differences { wide, narrow, kink, roundings } = match (up, down) {
            (Some(up), Some(down)) => line.central(step, up, down)?,
            (Some(up), None) => line.one_sided(step, up)?,
            (None, Some(down)) => line.one_sided(-step, down)?,
            (None, None) => return None,
        };
        let error = (wide - narrow).abs() + kink + roundings * epsilon * line.magnitude / step;
        let slope = narrow + (narrow - wide) / 3.0;
        error.is_finite().then_some(Estimate { slope, error })
    }
}

/// Two finite differences, and what limits their accuracy.
struct Differences {
    /// The slope over the whole step.
    wide: f64,
    /// The slope over half of the step.
    narrow: f64,
    /// How far the slopes on the two sides are from meeting.
    kink: f64,
    /// How many roundings of the loss the slopes may hold.
    roundings: f64,
}

/// The loss along one direction from the point of a problem.
struct Line<'l, 'a, 't> {
    problem: &'l mut Problem<'a, 't>,
    direction: &'l [Move],
    /// The largest size of the loss seen so far, which bounds its rounding.
    magnitude: f64,
}

impl Line<'_, '_, '_> {
    /// How much the loss grows over `distance`, or `None` if it is not defined there.
    fn rise(&mut self, distance: f64) -> Option<f64> {
        let mut point = self.problem.at.to_vec();
        for one in self.direction {
            point[one.element] += distance * one.length;
        }
        let terms = (self.problem.terms)(&point)?;
        if terms.len() != self.problem.base.len() {
            return None;
        }
        let changed = terms.iter().zip(&self.problem.base).filter(|(new, old)| new != old);
        let changed_size: f64 = changed.clone().map(|(new, _)| new.abs()).sum();
        self.magnitude = self.magnitude.max(changed_size);
        Some(changed.map(|(new, old)| new - old).sum())
    }

    /// Central differences, given the rises `up` over `step` and `down` over `-step`.
    fn central(&mut self, step: f64, up: f64, down: f64) -> Option<Differences> {
        let half_up = self.rise(0.5 * step)?;
        let half_down = self.rise(-0.5 * step)?;
        Some(Differences {
            wide: (up - down) / (2.0 * step),
            narrow: (half_up - half_down) / step,
            // The slopes on the two sides meet as the step shrinks, except at a kink.
            kink: (4.0 * (half_up + half_down) - (up + down)).abs() / step,
            roundings: 2.0,
        })
    }

    /// Differences on one side, given the rise over the `whole` of `step`.
    fn one_sided(&mut self, step: f64, whole: f64) -> Option<Differences> {
        let half = self.rise(0.5 * step)?;
        let quarter = self.rise(0.25 * step)?;
        Some(Differences {
            wide: (4.0 * half - whole) / step,
            narrow: (8.0 * quarter - 2.0 * half) / step,
            kink: 0.0,
            roundings: 10.0,
        })
    }
}
