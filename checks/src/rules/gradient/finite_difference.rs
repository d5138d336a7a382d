//! Checks a backward pass against finite differences.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::device::{Event, Value};
use scrutineer_host::{Buffer, ChannelLayout, Gradients};
use scrutineer_sdk::{ElementType, Kind, ScalarType};

use crate::gradient::{GradientAgreement, GradientCheck, GradientError};
use crate::probes::batches::usable_batches;
use crate::registry::{
    Check, Comparison, ElementIndex, Finding, FindingKind, Judgement, Location, Pass, counted,
};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::row::shape_with_lanes;
use crate::subject::run::unit_for;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;
use crate::{fail, skip};

const MAX_ENVS: usize = 2;
const MAX_ELEMENTS: usize = 16;
/// The step of a component that is differentiated.
const STEP: usize = 2;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("gradient.finite_difference", run)
        .only_for(|plugin| plugin.kind != Kind::Generator)
        .rule(
            "A backward pass gives the gradient of its generation or step, in each input and \
             parameter that it has one for.",
        )
        .method(
            "Takes as the loss a random weighting of the outputs, for two envs. Probes up to 16 \
             elements of each input and one random direction, by central differences whose own \
             error sets the tolerance. They are as fine as the plugin's floats allow. A probe at \
             a kink does not count.",
        )
        .cure(
            "Look for a dropped term or a wrong sign, and write each gradient whole instead of \
             adding to it. Channels of `f64` are held to that precision, so compute them in it. \
             If 0 everywhere is right, declare `allow_zero_gradient`.",
        )
        .skipped(
            "When it asks for no gradient, no env is valid, or for one input no probe is sharp \
             enough to judge by.",
        )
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

/// An input or a parameter that has a gradient.
#[derive(Clone, Copy)]
struct Variable<'l> {
    layout: &'l ChannelLayout,
    is_param: bool,
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_backward_pass(subject)?;
    let [batch, _] = usable_batches(subject)?;
    let mut tally = Tally::default();
    for env in subject.baseline(batch)?.snapshot.valid_envs().take(MAX_ENVS) {
        let mut point = Point::new(subject, batch, env)?;
        let Gradients { inputs, params, .. } = point.trial.gradients()?;
        for (layout, gradient) in inputs.iter() {
            point.judge(Variable { layout, is_param: false }, gradient, &mut tally)?;
        }
        for (layout, gradient) in params.iter() {
            point.judge(Variable { layout, is_param: true }, gradient, &mut tally)?;
        }
    }

    if !tally.has_nonzero_gradient && !subject.declaration().zero_gradient {
        fail!("every gradient is 0");
    }
    if let Some(name) = tally.inconclusive.difference(&tally.confirmed).next() {
        if let Some(finding) = tally.broken_runs.remove(name) {
            return Err(finding);
        }
        let reason = format!("for `{name}`, {}", GradientError::Inconclusive);
        return Err(Finding::Skip(reason).at(Location::default().in_channel(name)));
    }
    let GradientAgreement { probes, closest } = tally.agreement;
    let percent = (100.0 * closest.map_or(0.0, |closest| closest.margin)).ceil();
    let note = format!("{}, within {percent:.0}% of the tolerance", counted(probes, "probe"));
    Ok(Pass::new(note).with_count("probes", probes).with_comparison(closest))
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

/// One env of a batch at which the gradient is taken, after its backward pass.
struct Point<'s> {
    subject: &'s Subject<'s>,
    batch: &'s Batch,
    env: usize,
    /// The env is the second of this instance's two, so that the pass needs its offsets.
    trial: Trial<'s>,
    loss: Loss,
}

impl<'s> Point<'s> {
    fn new(subject: &'s Subject<'s>, batch: &'s Batch, env: usize) -> Result<Self, Finding> {
        let neighbour = (env + 1) % batch.envs();
        let (mut trial, _) = run_forward(subject, &batch.pick([neighbour, env]), None)?;
        let (_, alone) = run_forward(subject, &batch.pick([env]), None)?;
        let loss = Loss::new(&trial.gradients()?, &alone, batch.seeds()[env]);
        loss.upload(&trial)?;
        trial.backward()?;
        // A second pass shows one that adds to what was there.
        trial.backward()?;
        Ok(Self { subject, batch, env, trial, loss })
    }

    /// Compares the gradient of one variable with finite differences.
    fn judge(
        &mut self,
        variable: Variable<'_>,
        gradient: &Buffer,
        tally: &mut Tally,
    ) -> Result<(), Finding> {
        let layout = variable.layout;
        let values = self.values_of(variable)?;
        let gradient = second_row(&self.trial, gradient)?;
        tally.has_nonzero_gradient |= gradient.iter().any(|&slope| slope != 0.0);

        let mut terms = |values: &[f64]| match self.terms_with(Change { variable, values }) {
            Ok(terms) => terms,
            Err(finding) => {
                // A probe may leave the variable's range, which the host or the plugin declines.
                let is_declined = finding.is_refusal() || finding.kind == FindingKind::BrokeRule;
                if !is_declined {
                    tally.broken_runs.entry(layout.name.clone()).or_insert(finding);
                }
                None
            }
        };
        let epsilon = self.loss.epsilon.max(epsilon_of(layout.element));
        let check = GradientCheck::new().elements(MAX_ELEMENTS).allow_zero();
        let shape = shape_with_lanes(layout);
        match check.compare_terms(&mut terms, &shape, &values, &gradient, epsilon) {
            Ok(agreement) => {
                tally.agreement.add(agreement);
                tally.confirmed.insert(layout.name.clone());
            }
            Err(GradientError::Inconclusive) => {
                tally.inconclusive.insert(layout.name.clone());
            }
            Err(error) => return Err(self.wrong_gradient(layout, &error)),
        }
        Ok(())
    }

    fn values_of(&self, variable: Variable<'_>) -> Result<Vec<f64>, Finding> {
        let name = &variable.layout.name;
        if variable.is_param {
            return second_row(&self.trial, &self.trial.param_in_effect(name)?);
        }
        let inputs = self.trial.inputs()?;
        let (_, buffer) = inputs.get(name)?;
        second_row(&self.trial, buffer)
    }

    /// The terms of the loss after `change`, or `None` if that makes the env invalid.
    fn terms_with(&self, change: Change<'_>) -> Result<Option<Vec<f64>>, Finding> {
        let name = &change.variable.layout.name;
        let (_, result) = run_forward(self.subject, &self.batch.pick([self.env]), Some(change))
            .map_err(|finding| finding.when(format_args!("with `{name}` moved by a probe")))?;
        Ok(result.is_valid(0).then(|| self.loss.terms(&result)))
    }

    /// The failure for a wrong gradient of the variable that `layout` describes.
    fn wrong_gradient(&mut self, layout: &ChannelLayout, error: &GradientError) -> Finding {
        let name = &layout.name;
        let env = self.subject.name_env(self.batch, self.env);
        let mut message = format!("in {env}, for `{name}`, {error}");
        let mut at = self.subject.locate_env(self.batch, self.env).in_channel(name);
        if self.subject.is_component() {
            at = at.at_step(Some(STEP));
        }
        if let Some(writer) = self.last_writer(name) {
            message += &format!(". It is the work of {writer}");
            at = at.blaming(&writer);
        }
        let GradientError::Differs { index, got, want, tolerance } = error else {
            return Finding::Fail(message).at(at);
        };
        if let Some(index) = index
            && !layout.shape.is_empty()
        {
            // Any further axis is that of the element's lanes.
            let axes = index[..layout.shape.len()].to_vec();
            at = at.at_element(Some(ElementIndex::Axes(axes)));
        }
        let comparison = Comparison::within(*got, *want, *tolerance);
        Finding::Fail(message).at(at).with_comparison(Some(comparison))
    }

    /// The last call of a backward pass that uses the gradient of the variable `name`.
    fn last_writer(&mut self, name: &str) -> Option<Event> {
        let device = self.trial.stream().device().clone();
        let (_, events) = device.watch(|| self.trial.backward());
        let label = format!("gradient of {name}");
        let uses_gradient =
            |event: &Event| event.call.buffers().iter().any(|buffer| buffer.label() == label);
        events.into_iter().rfind(uses_gradient)
    }
}

/// Other values for one variable.
#[derive(Clone, Copy)]
struct Change<'c> {
    variable: Variable<'c>,
    values: &'c [f64],
}

/// Runs a fresh instance up to where the gradient is taken, and gives it with its result.
fn run_forward<'s>(
    subject: &'s Subject<'s>,
    batch: &Batch,
    change: Option<Change<'_>>,
) -> Result<(Trial<'s>, Snapshot), Finding> {
    let mut param = None;
    let mut input = None;
    if let Some(Change { variable, values }) = change {
        let name = variable.layout.name.clone();
        if variable.is_param {
            param = Some((name, values[0]));
        } else {
            input = Some((name, values.to_vec()));
        }
    }
    let edit_input = move |layout: &ChannelLayout, row: &mut [u8]| {
        if let Some((name, values)) = &input
            && *name == layout.name
        {
            write_lanes(layout.element, values, row);
        }
    };

    if subject.is_component() {
        // The change applies only to the last of a few steps.
        let mut before = Script::start().unseen(0..STEP);
        if let Some((name, value)) = param {
            before = before.then(Move::Set(name, value));
        }
        let mut player = Player::blocking(subject, batch)?;
        player.play(&before)?;
        player.tamper = Some(Box::new(edit_input));
        let result = player.play(&Script::default().steps(STEP..STEP + 1))?;
        return Ok((Trial::Course(Box::new(player)), result));
    }

    let mut unit = unit_for(subject, &RunConfig { param, ..batch.into() })?;
    unit.edit_inputs(batch.samples(), |_, layout, row| edit_input(layout, row))?;
    // The edited unit has one sample for each env, in order.
    let program = subject.with_unit(unit).program(&batch.with_samples(0..batch.envs()))?;
    let mut trial = Trial::of_program(subject, program, batch);
    let result = trial.play()?;
    Ok((trial, result))
}

/// A random weighting of the outputs that have a gradient.
struct Loss {
    /// Each output's name, and a weight for each lane. One that is not real or not finite has 0.
    weights: Vec<(String, Vec<f64>)>,
    /// The precision of the coarsest output.
    epsilon: f64,
}

impl Loss {
    fn new(gradients: &Gradients, result: &Snapshot, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut loss = Self { weights: Vec::new(), epsilon: 0.0 };
        for (layout, _) in gradients.outputs.iter() {
            let mut weights = vec![0.0; layout.row_len() * layout.element.lanes()];
            for (weight, value) in weights.iter_mut().zip(real_lanes(result, &layout.name)) {
                let magnitude = rng.random_range(0.5_f32..1.5);
                let sign = if rng.random() { 1.0 } else { -1.0 };
                if value.is_finite() {
                    *weight = f64::from(magnitude * sign);
                }
            }
            loss.weights.push((layout.name.clone(), weights));
            loss.epsilon = loss.epsilon.max(epsilon_of(layout.element));
        }
        loss
    }

    /// Gives the weights to the backward pass, as the gradient in the second env's outputs.
    fn upload(&self, trial: &Trial<'_>) -> Result<(), Finding> {
        let outputs = trial.gradients()?.outputs;
        for ((layout, buffer), (_, weights)) in outputs.iter().zip(&self.weights) {
            let mut bytes = vec![0; buffer.byte_len()];
            write_lanes(layout.element, weights, &mut bytes[buffer.byte_len() / 2..]);
            trial.stream().upload_bytes(buffer, &bytes)?;
        }
        Ok(())
    }

    /// The terms whose sum is the loss of the first env of `result`.
    fn terms(&self, result: &Snapshot) -> Vec<f64> {
        let mut terms = Vec::new();
        for (name, weights) in &self.weights {
            for (&weight, value) in weights.iter().zip(real_lanes(result, name)) {
                // A lane with no weight may hold NaN.
                terms.push(if weight == 0.0 { 0.0 } else { weight * value });
            }
        }
        terms
    }
}

fn epsilon_of(element: ElementType) -> f64 {
    if element.scalar() == ScalarType::F64 { f64::EPSILON } else { f32::EPSILON.into() }
}

/// The lanes of the first env's real elements in a channel.
fn real_lanes(result: &Snapshot, channel: &str) -> Vec<f64> {
    let Some(row) = result.rows(0).find(|row| row.layout.name == channel) else {
        return Vec::new();
    };
    let len = result.real_len(row.layout, 0).unwrap_or(0);
    row.head(len).numbers().collect()
}

/// The lanes of the second env in a buffer of two.
fn second_row(trial: &Trial<'_>, buffer: &Buffer) -> Result<Vec<f64>, Finding> {
    let bytes = trial.stream().read_bytes(buffer)?;
    let scalar = buffer.element().scalar();
    let lanes = bytes[bytes.len() / 2..].chunks(scalar.size());
    Ok(lanes.map(|lane| Value::number(scalar, lane)).collect())
}

fn write_lanes(element: ElementType, values: &[f64], bytes: &mut [u8]) {
    for (to, lanes) in bytes.chunks_mut(element.size()).zip(values.chunks(element.lanes())) {
        to.copy_from_slice(Value::from_lanes(element, lanes.iter().copied()).bytes());
    }
}
