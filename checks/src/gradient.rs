//! Compares a gradient with finite differences.

use ndarray::{Array, ArrayView, Dimension, IntoDimension, NdFloat};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Comparison;
use crate::exhibit::comparison;

/// A step is tried at these multiples of the best for a smooth function, until one settles the
/// matter. The small ones are for a point far from 0, as in world coordinates.
const STEPS: [f64; 6] = [1.0, 1.0 / 8.0, 8.0, 1.0 / 64.0, 1.0 / 512.0, 1.0 / 4096.0];
/// A difference that could be wrong by more than this share of the slope confirms nothing.
const VAGUE: f64 = 0.05;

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
    /// The probes that confirmed it. One at a kink or lost in rounding does not count.
    pub probes: usize,
    /// The one of them that used the most of its tolerance.
    pub closest: Option<Comparison>,
}

impl GradientAgreement {
    pub(crate) fn add(&mut self, other: Self) {
        self.probes += other.probes;
        self.closest = Comparison::closest(self.closest.into_iter().chain(other.closest));
    }
}

/// Why a gradient was not confirmed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GradientError {
    /// It is wrong.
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
        /// How far apart they might have been.
        tolerance: f64,
    },
    /// It is 0 everywhere, as it would be if the loss ignored its argument.
    #[error("the gradient is 0 everywhere: if that is right, allow it")]
    Zero,
    /// Every probe met a kink, a value that is not finite, or too much rounding.
    #[error("no finite difference was sharp enough to judge by: try another point, or `f64`")]
    Inconclusive,
    /// The two arrays differ in shape.
    #[error("the gradient has the shape {0:?}, but its argument {1:?}")]
    Shape(Vec<usize>, Vec<usize>),
}

fn place(index: &Option<Vec<usize>>) -> String {
    match index.as_deref() {
        None => " along a random direction".to_owned(),
        Some([]) => String::new(),
        Some(index) => format!(" at {index:?}"),
    }
}

impl Default for GradientCheck {
    fn default() -> Self {
        Self { elements: 256, allows_zero: false }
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
            let values = point.iter().map(|&it| T::from(it)).collect::<Option<_>>()?;
            Some(vec![widen(&loss(Array::from_shape_vec(at.raw_dim(), values).ok()?.view()))])
        };
        let [point, gradient] =
            [at.view(), gradient.view()].map(|it| Vec::from_iter(it.iter().map(widen)));
        self.compare_terms(&mut terms, at.shape(), &point, &gradient, widen(&T::epsilon()))
    }

    /// The loss is the sum of what `terms` gives. Those that a step leaves alone then add no
    /// rounding.
    pub(crate) fn compare_terms(
        self,
        terms: &mut Terms<'_>,
        shape: &[usize],
        at: &[f64],
        gradient: &[f64],
        epsilon: f64,
    ) -> Result<GradientAgreement, GradientError> {
        let live = Vec::from_iter((0..at.len()).filter(|&i| at[i].is_finite()));
        let typical = (live.iter().map(|&i| at[i] * at[i]).sum::<f64>() / live.len() as f64).sqrt();
        let scale =
            |i: usize| power_of_two(at[i].abs().max(if typical > 0.0 { typical } else { 1.0 }));
        let steepest = live.iter().map(|&i| (gradient[i] * scale(i)).abs()).fold(0.0, f64::max);
        let base = terms(at).ok_or(GradientError::Inconclusive)?;
        let mut problem = Problem { terms, at, gradient, base, epsilon, steepest };

        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let broken = live.iter().find(|&&i| !gradient[i].is_finite());
        let mut singles = Vec::from_iter(
            live.sample(&mut rng, self.elements)
                .chain(live.first())
                .chain(live.last())
                .chain(broken),
        );
        singles.sort_unstable();
        singles.dedup();
        let everywhere =
            live.iter().map(|&i| (i, if rng.random() { scale(i) } else { -scale(i) })).collect();
        let directions = singles
            .into_iter()
            .map(|&i| vec![(i, scale(i))])
            .chain((live.len() > 1).then_some(everywhere));
        let mut agreement = GradientAgreement::default();
        for direction in directions {
            let used = problem.judge(&direction).map_err(|[got, want, tolerance]| {
                let (index, unit) = match direction[..] {
                    [(i, scale)] => (
                        ndarray::indices(shape)
                            .into_iter()
                            .nth(i)
                            .map(|it| it.into_dimension().slice().to_vec()),
                        scale,
                    ),
                    _ => (None, 1.0),
                };
                GradientError::Differs {
                    index,
                    got: got / unit,
                    want: want / unit,
                    tolerance: tolerance / unit,
                }
            })?;
            let unit = if let [(_, scale)] = direction[..] { scale } else { 1.0 };
            agreement.add(GradientAgreement {
                probes: used.is_some().into(),
                closest: used.map(|it| comparison(it.map(|it| it / unit))),
            });
        }
        match agreement.probes {
            _ if steepest == 0.0 && !self.allows_zero => Err(GradientError::Zero),
            0 => Err(GradientError::Inconclusive),
            _ => Ok(agreement),
        }
    }
}

/// A step of such a length is not rounded when it is added to a larger number.
fn power_of_two(length: f64) -> f64 {
    length.log2().round().exp2()
}

/// `None` where the loss is not defined.
pub(crate) type Terms<'a> = dyn FnMut(&[f64]) -> Option<Vec<f64>> + 'a;

struct Problem<'a, 't> {
    terms: &'a mut Terms<'t>,
    at: &'a [f64],
    gradient: &'a [f64],
    base: Vec<f64>,
    epsilon: f64,
    /// The largest slope along one element, by the gradient's own account.
    steepest: f64,
}

impl Problem<'_, '_> {
    /// The two slopes and the tolerance, or `None` if no step settles it. It fails only if two
    /// steps disagree with the gradient and none confirms it.
    fn judge(&mut self, direction: &[(usize, f64)]) -> Result<Option<[f64; 3]>, [f64; 3]> {
        let parts = direction.iter().map(|&(i, length)| self.gradient[i] * length);
        let (got, size) = (parts.clone().sum::<f64>(), parts.map(|it| it * it).sum::<f64>().sqrt());
        let mut against: Vec<[f64; 3]> = Vec::new();
        for step in STEPS.map(|factor| factor * power_of_two(self.epsilon.cbrt())) {
            let Some((want, error)) = self.slope(direction, step) else { continue };
            let size = size.max(want.abs()).max(0.01 * self.steepest);
            let (gap, tolerance) =
                ((got - want).abs(), 3.0 * error + 4.0 * self.epsilon.sqrt() * size);
            if gap > tolerance || !got.is_finite() {
                against.push([got, want, tolerance]);
            } else if against.iter().any(|[_, other, _]| (other - want).abs() <= tolerance) {
                // It is too vague to tell the gradient from what another step has found.
            } else if tolerance < VAGUE * size || gap == 0.0 && size == 0.0 && against.is_empty() {
                return Ok(Some([got, want, tolerance]));
            }
        }
        if let [first, _, ..] = against[..] { Err(first) } else { Ok(None) }
    }

    /// Differences over `step` and parts of it, extrapolated, with a bound on their error. They are
    /// central unless the loss is defined on one side only.
    fn slope(&mut self, direction: &[(usize, f64)], step: f64) -> Option<(f64, f64)> {
        let mut noise = self.base.iter().fold(0.0_f64, |most, term| most.max(term.abs()));
        let mut rise = |distance: f64| {
            let mut point = self.at.to_vec();
            direction.iter().for_each(|&(i, length)| point[i] += distance * length);
            let terms = (self.terms)(&point).filter(|it| it.len() == self.base.len())?;
            let changed = terms.iter().zip(&self.base).filter(|(new, old)| new != old);
            noise = noise.max(changed.clone().map(|(new, _)| new.abs()).sum());
            Some(changed.map(|(new, old)| new - old).sum::<f64>())
        };
        let one_sided = |step: f64, whole: f64, rise: &mut dyn FnMut(f64) -> Option<f64>| {
            let (half, quarter) = (rise(0.5 * step)?, rise(0.25 * step)?);
            Some([(4.0 * half - whole) / step, (8.0 * quarter - 2.0 * half) / step, 0.0, 10.0])
        };
        let [wide, narrow, kink, roundings] = match (rise(step), rise(-step)) {
            (Some(up), Some(down)) => {
                let (half_up, half_down) = (rise(0.5 * step)?, rise(-0.5 * step)?);
                // The slopes on the two sides meet as the step shrinks, except at a kink.
                let kink = (4.0 * (half_up + half_down) - (up + down)).abs() / step;
                [(up - down) / (2.0 * step), (half_up - half_down) / step, kink, 2.0]
            }
            (Some(up), None) => one_sided(step, up, &mut rise)?,
            (None, down) => one_sided(-step, down?, &mut rise)?,
        };
        let error = (wide - narrow).abs() + kink + roundings * self.epsilon * noise / step;
        error.is_finite().then_some((narrow + (narrow - wide) / 3.0, error))
    }
}
