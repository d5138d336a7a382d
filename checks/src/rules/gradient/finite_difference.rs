//! Checks a backward pass against finite differences, and at special points.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::Gradients;
use scrutineer_sdk::Kind;

use crate::gradient::{GradientAgreement, GradientError, index_in, place};
use crate::probes::backward::{Gradient, Point, Position, Variable};
use crate::probes::batches::usable_batches;
use crate::probes::compare::in_situation;
use crate::probes::special_points::{SpecialPoint, special_points};
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::row::shape_with_lanes;
use crate::subject::trial::Trial;
use crate::{fail, skip};

/// So many envs are probed, and more only while a gradient is not confirmed.
const MIN_ENVS: usize = 2;
const MAX_ENVS: usize = 8;
/// The step of a component that is differentiated.
const STEP: usize = 2;
/// How far a point beside a special one lies from it, as a share of a variable's usual size.
const NEARBY: f64 = 0.01;
/// So many pairs of opposite points must agree before a special point is taken to be smooth.
const NEARBY_PAIRS: u64 = 16;
/// A slope stands out if it differs from those nearby by this share of the steepest of them.
const MIN_GAP_IN_SLOPES: f64 = 0.05;
/// It must also differ by so many times as much as those differ from each other.
const MIN_GAP_IN_SPREADS: f64 = 4.0;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("gradient.finite_difference", run)
        .only_for(|plugin| plugin.kind != Kind::Generator)
        .rule(
            "A backward pass gives the gradient of its generation or step, in each input and \
             parameter that it has one for. The gradient is finite wherever the outputs are.",
        )
        .method(
            "Takes as the loss a random weighting of the outputs, for two envs. Probes up to 16 \
             elements of each input and one random direction, by central differences whose own \
             error sets the tolerance. They are as fine as the plugin's floats allow. A probe at \
             a kink does not count. Then tries special points: 0, 1, bounds, midpoints, equal \
             inputs and a component's first step. At a kink, any finite gradient passes.",
        )
        .reach("A confirmed gradient for each input and parameter, and every special point.")
        .cure(
            "Look for a dropped term or a wrong sign, and write each gradient whole instead of \
             adding to it. Guard each division by a length. Channels of `f64` are held to that \
             precision, so compute them in it. If 0 everywhere is right, declare \
             `allow_zero_gradient`.",
        )
        .skipped("When it asks for no gradient.")
}

/// What the probes have shown so far.
#[derive(Default)]
struct Tally {
    agreement: GradientAgreement,
    has_nonzero_gradient: bool,
    /// The variables whose gradient was confirmed in some env.
    confirmed: BTreeSet<String>,
    /// The variables that could not be judged in some env.
    inconclusive: BTreeSet<String>,
    /// For each variable, the first accident or error of a run in which it was moved.
    broken_runs: BTreeMap<String, Finding>,
}

impl Tally {
    /// A variable that no env has confirmed.
    fn unconfirmed(&self) -> Option<&String> {
        self.inconclusive.difference(&self.confirmed).next()
    }

    /// Compares each gradient at `point` with finite differences.
    fn add(&mut self, point: &mut Point<'_>) -> Result<(), Finding> {
        for gradient in point.gradients()? {
            let name = gradient.variable.name().to_owned();
            self.has_nonzero_gradient |= gradient.slopes.iter().any(|&slope| slope != 0.0);
            let probed = point.probe(&gradient);
            if let Some(finding) = probed.broken_run {
                self.broken_runs.entry(name.clone()).or_insert(finding);
            }
            match probed.agreement {
                Ok(agreement) => {
                    self.agreement.add(agreement);
                    self.confirmed.insert(name);
                }
                Err(GradientError::Inconclusive) => {
                    self.inconclusive.insert(name);
                }
                Err(error) => return Err(point.wrong_gradient(&gradient.variable, &error)),
            }
        }
        Ok(())
    }

    /// Gives a finding unless each gradient was confirmed.
    fn require_confirmed(&self) -> Result<(), Finding> {
        let Some(name) = self.unconfirmed() else { return Ok(()) };
        if let Some(finding) = self.broken_runs.get(name) {
            return Err(finding.clone());
        }
        let message = format!(
            "for `{name}`, no finite difference was sharp enough to judge by: give inputs at \
             which it is smooth, or compute in `f64`"
        );
        Err(Finding::fell_short(message).at(Location::default().in_channel(name)))
    }
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_backward_pass(subject)?;
    let [batch, _] = usable_batches(subject)?;
    let valid_envs: Vec<_> = subject.baseline(batch)?.snapshot.valid_envs().collect();
    let usual_position = |env| Position { subject, batch, env, step: STEP, moved: Vec::new() };

    let mut tally = Tally::default();
    for (probed_envs, &env) in valid_envs.iter().enumerate().take(MAX_ENVS) {
        if probed_envs >= MIN_ENVS && tally.unconfirmed().is_none() {
            break;
        }
        tally.add(&mut usual_position(env).reach()?)?;
    }
    if !tally.has_nonzero_gradient && !subject.declaration().zero_gradient {
        fail!("every gradient is 0");
    }
    let special = judge_special_points(usual_position(valid_envs[0]))?;
    tally.require_confirmed()?;

    let GradientAgreement { probes, closest } = tally.agreement;
    let percent = (100.0 * closest.map_or(0.0, |closest| closest.margin)).ceil();
    let note = format!(
        "{}, within {percent:.0}% of the tolerance, and {}",
        counted(probes, "probe"),
        counted(special, "special point")
    );
    Ok(Pass::new(note)
        .with_count("probes", probes)
        .with_count("special_points", special)
        .with_comparison(closest))
}

/// Skips the check if the subject asks for no gradient, and fails if it asks for only one side's.
fn require_backward_pass(subject: &Subject<'_>) -> Result<(), Finding> {
    let trial = Trial::new(subject, &subject.devices.blocking()?, &subject.batches()[0])?;
    let Gradients { outputs, inputs, params, .. } = trial.gradients()?;
    let has_output = outputs.iter().next().is_some();
    let has_variable = inputs.iter().chain(params.iter()).next().is_some();
    if !has_output && !has_variable {
        skip!("it has no backward pass");
    }
    if !has_output || !has_variable {
        fail!("a backward pass needs the gradient of an output, and of an input or a parameter");
    }
    Ok(())
}

/// Judges the special points that are made from `usual`, and counts those with finite outputs.
fn judge_special_points(usual: Position<'_>) -> Result<usize, Finding> {
    let variables = usual.clone().reach()?.variables()?;
    let mut judged = 0;
    for special in special_points(&usual, &variables) {
        let surroundings = Surroundings { center: &special.position, usual: &variables };
        let is_judged = in_situation(&special.situation, || judge(&special, &surroundings))?;
        judged += usize::from(is_judged);
    }
    Ok(judged)
}

/// Judges the gradients at one special point, and says whether the plugin has a result there.
fn judge(special: &SpecialPoint<'_>, surroundings: &Surroundings<'_, '_>) -> Result<bool, Finding> {
    let Some(mut point) = reach_if_defined(special.position.clone()) else { return Ok(false) };
    for gradient in point.gradients()? {
        let Gradient { variable, slopes } = &gradient;
        if let Some(lane) = variable.finite_lanes().find(|&lane| !slopes[lane].is_finite()) {
            // An input with no range may never get to the edge of a function such as a root.
            if !special.is_declared_legal && surroundings.pair(0).is_none() {
                return Ok(false);
            }
            let index = index_in(&shape_with_lanes(&variable.layout), lane);
            let fault = format!(
                "the gradient{} is {}, though the outputs are finite",
                place(&index),
                slopes[lane]
            );
            return Err(point.failure(variable, index.as_deref(), fault));
        }
        // Finite differences take many runs, and miss a kink at which several elements tie.
        if surroundings.stands_out(&gradient)?
            && let Err(error @ GradientError::Differs { .. }) = point.probe(&gradient).agreement
        {
            return Err(point.wrong_gradient(variable, &error));
        }
    }
    Ok(true)
}

/// The point at `position`, unless the plugin gives no finite result there.
fn reach_if_defined(position: Position<'_>) -> Option<Point<'_>> {
    position.reach().ok().filter(|point| point.is_defined)
}

/// The points beside a special one.
struct Surroundings<'p, 's> {
    center: &'p Position<'s>,
    /// The variables at their usual values, which give the scale.
    usual: &'p [Variable],
}

impl<'s> Surroundings<'_, 's> {
    /// Two points on opposite sides of the center, if the plugin has a result at both.
    fn pair(&self, number: u64) -> Option<[Point<'s>; 2]> {
        Some([self.beside(number, 1.0)?, self.beside(number, -1.0)?])
    }

    fn beside(&self, number: u64, side: f64) -> Option<Point<'s>> {
        let mut rng = ChaCha8Rng::seed_from_u64(number);
        let mut position = self.center.clone();
        for variable in &mut position.moved {
            let reach = side * NEARBY * self.usual_size(variable);
            *variable = variable.map(|_, value| value + reach * rng.random_range(-1.0..1.0));
        }
        reach_if_defined(position)
    }

    fn usual_size(&self, moved: &Variable) -> f64 {
        let usual = self.usual.iter().find(|usual| usual.name() == moved.name()).unwrap_or(moved);
        let size = usual.finite_lanes().map(|lane| usual.values[lane].abs()).fold(0.0, f64::max);
        if size > 0.0 { size } else { 1.0 }
    }

    /// Whether the gradients all around the center agree with each other, but not with `gradient`.
    /// Around a kink they do not agree.
    fn stands_out(&self, gradient: &Gradient) -> Result<bool, Finding> {
        let name = gradient.variable.name();
        if self.center.moved.iter().all(|moved| moved.name() != name) {
            return Ok(false);
        }
        let mut nearby = Vec::new();
        for number in 0..NEARBY_PAIRS {
            let Some(pair) = self.pair(number) else { return Ok(false) };
            for mut point in pair {
                let gradients = point.gradients()?.into_iter();
                nearby.extend(gradients.filter(|other| other.variable.name() == name));
            }
            if !is_outlier(gradient, &nearby) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether a slope of `gradient` is far from those of `others`, compared with how much they vary.
fn is_outlier(gradient: &Gradient, others: &[Gradient]) -> bool {
    let mut gap = 0.0_f64;
    let mut spread = 0.0_f64;
    let mut steepest = 0.0_f64;
    for lane in gradient.variable.finite_lanes() {
        let slopes = others.iter().map(|other| other.slopes[lane]);
        let least = slopes.clone().fold(f64::INFINITY, f64::min);
        let greatest = slopes.fold(f64::NEG_INFINITY, f64::max);
        gap = gap.max(least - gradient.slopes[lane]).max(gradient.slopes[lane] - greatest);
        spread = spread.max(greatest - least);
        steepest = steepest.max(least.abs()).max(greatest.abs());
    }
    gap > MIN_GAP_IN_SPREADS * spread + MIN_GAP_IN_SLOPES * steepest
}
