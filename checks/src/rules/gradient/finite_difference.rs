use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::device::{Event, Value};
use scrutineer_host::{Buffer, ChannelLayout, Gradients};
use scrutineer_sdk::{ElementType, Kind, ScalarType};

use crate::gradient::{GradientAgreement, GradientCheck, GradientError};
use crate::probes::batches::usable_batches;
use crate::registry::{Check, Comparison, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::run::unit_for;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;
use crate::{fail, skip};

const ENVS: usize = 2;
const ELEMENTS: usize = 16;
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

fn run(subject: &Subject<'_>) -> Judgement {
    let Gradients { outputs, inputs, params, .. } =
        Trial::new(subject, &subject.devices.blocking()?, &subject.batches()[0])?.gradients()?;
    match (outputs.iter().next(), inputs.iter().chain(params.iter()).next()) {
        (None, None) => skip!("it has no backward pass"),
        (Some(_), Some(_)) => {}
        _ => {
            fail!("a backward pass needs the gradient of an output, and of an input or a parameter")
        }
    }
    let [batch, _] = usable_batches(subject)?;
    let (mut all, mut is_zero) = (GradientAgreement::default(), true);
    let (mut judged, mut unjudged) = (BTreeSet::new(), BTreeSet::new());
    for env in subject.baseline(batch)?.snapshot.valid_envs().take(ENVS) {
        let point = Point { subject, env: batch.pick([env]) };
        // The pass runs with another env before this one, so that it needs its offsets.
        let (mut trial, _) =
            Point { subject, env: batch.pick([(env + 1) % batch.envs(), env]) }.run(None)?;
        let loss = Loss::new(&trial, &point.run(None)?.1, batch.seeds()[env])?;
        // A second pass shows one that adds to what was there.
        trial.backward().and_then(|()| trial.backward())?;
        let (Gradients { inputs, params, .. }, read) = (trial.gradients()?, trial.inputs()?);
        for ((layout, gradient), is_param) in
            inputs.iter().map(|it| (it, false)).chain(params.iter().map(|it| (it, true)))
        {
            let name = &*layout.name;
            let at =
                if is_param { trial.param_in_effect(name)? } else { read.get(name)?.1.clone() };
            let (at, gradient) = (second_row(&trial, &at)?, second_row(&trial, gradient)?);
            is_zero &= gradient.iter().all(|&it| it == 0.0);
            let mut terms = |values: &[f64]| {
                loss.terms(&point.run(Some(Change { name, is_param, values })).ok()?.1)
            };
            let shape = [
                &layout.shape[..],
                &[layout.element.lanes()][..usize::from(layout.element.lanes() > 1)],
            ]
            .concat();
            let (check, epsilon) = (
                GradientCheck::new().elements(ELEMENTS).allow_zero(),
                loss.epsilon.max(epsilon(layout.element)),
            );
            match check.compare_terms(&mut terms, &shape, &at, &gradient, epsilon) {
                Ok(agreement) => {
                    all.add(agreement);
                    judged.insert(name.to_owned());
                }
                Err(GradientError::Inconclusive) => drop(unjudged.insert(name.to_owned())),
                Err(error) => {
                    let mut message =
                        format!("in {}, for `{name}`, {error}", subject.name_env(batch, env));
                    let mut at = subject.locate_env(batch, env).in_channel(name);
                    if let Some(writer) = last_writer(&mut trial, name) {
                        message += &format!(". It is the work of {writer}");
                        at = at.blaming(&writer);
                    }
                    let mut comparison = None;
                    if let GradientError::Differs { got, want, tolerance, .. } = error {
                        comparison = Some(Comparison::within(got, want, tolerance));
                    }
                    return Err(Finding::Fail(message).at(at).with_comparison(comparison));
                }
            }
        }
    }
    if is_zero && !subject.declaration().zero_gradient {
        fail!("every gradient is 0");
    }
    if let Some(name) = unjudged.difference(&judged).next() {
        skip!("for `{name}`, {}", GradientError::Inconclusive);
    }
    let used = (100.0 * all.closest.map_or(0.0, |it| it.margin)).ceil();
    Ok(Pass::new(format!("{}, within {used:.0}% of the tolerance", counted(all.probes, "probe")))
        .with_comparison(all.closest))
}

fn epsilon(element: ElementType) -> f64 {
    if element.scalar() == ScalarType::F64 { f64::EPSILON } else { f32::EPSILON.into() }
}

fn second_row(trial: &Trial<'_>, buffer: &Buffer) -> Result<Vec<f64>, Finding> {
    let (bytes, scalar) = (trial.stream().read_bytes(buffer)?, buffer.element().scalar());
    Ok(bytes[bytes.len() / 2..]
        .chunks(scalar.size())
        .map(|lane| Value::number(scalar, lane))
        .collect())
}

fn write_lanes(element: ElementType, values: &[f64], bytes: &mut [u8]) {
    for (to, lanes) in bytes.chunks_mut(element.size()).zip(values.chunks(element.lanes())) {
        to.copy_from_slice(Value::from_lanes(element, lanes.iter().copied()).bytes());
    }
}

fn last_writer(trial: &mut Trial<'_>, name: &str) -> Option<Event> {
    let (_, events) = trial.stream().device().clone().watch(|| trial.backward());
    let writes = |event: &Event| {
        event.call.buffers().iter().any(|it| it.label() == format!("gradient of {name}"))
    };
    events.into_iter().rfind(writes)
}

struct Change<'a> {
    name: &'a str,
    is_param: bool,
    values: &'a [f64],
}

/// Where the gradient is taken.
struct Point<'s> {
    subject: &'s Subject<'s>,
    env: Batch,
}

impl<'s> Point<'s> {
    /// For a component, the change applies only to the last of a few steps.
    fn run(&self, change: Option<Change<'_>>) -> Result<(Trial<'s>, Snapshot), Finding> {
        let subject = self.subject;
        let (param, input) = match change {
            Some(Change { name, is_param: true, values }) => {
                (Some((name.to_owned(), values[0])), None)
            }
            change => (None, change.map(|it| (it.name.to_owned(), it.values.to_vec()))),
        };
        let edit = move |layout: &ChannelLayout, row: &mut [u8]| {
            input
                .iter()
                .filter(|(name, _)| *name == layout.name)
                .for_each(|(_, values)| write_lanes(layout.element, values, row));
        };
        if subject.is_component() {
            let mut player = Player::blocking(subject, &self.env)?;
            player.play(
                &param
                    .into_iter()
                    .map(|(name, value)| Move::Set(name, value))
                    .fold(Script::start().unseen(0..STEP), Script::then),
            )?;
            player.tamper = Some(Box::new(edit));
            let result = player.play(&Script::default().steps(STEP..STEP + 1))?;
            return Ok((Trial::Course(Box::new(player)), result));
        }
        let mut unit = unit_for(subject, &RunConfig { param, ..(&self.env).into() })?;
        unit.edit_inputs(self.env.samples(), |_, layout, row| edit(layout, row))?;
        let program =
            subject.with_unit(unit).program(&self.env.with_samples(0..self.env.envs()))?;
        let mut trial = Trial::of_program(subject, program, &self.env);
        let result = trial.play()?;
        Ok((trial, result))
    }
}

/// A weight for each real and finite lane of each output that has a gradient, and 0 for the others.
struct Loss {
    weights: Vec<(String, Vec<f64>)>,
    epsilon: f64,
}

impl Loss {
    /// It also gives the weights to the backward pass, as the gradient in the second env's outputs.
    fn new(trial: &Trial<'_>, result: &Snapshot, seed: u64) -> Result<Self, Finding> {
        let (mut rng, mut loss) =
            (ChaCha8Rng::seed_from_u64(seed), Self { weights: Vec::new(), epsilon: 0.0 });
        for (layout, buffer) in trial.gradients()?.outputs.iter() {
            let mut weights = vec![0.0; layout.row_len() * layout.element.lanes()];
            for (weight, value) in weights.iter_mut().zip(real_lanes(result, &layout.name)) {
                let drawn = rng.random_range(0.5_f32..1.5) * if rng.random() { 1.0 } else { -1.0 };
                *weight = if value.is_finite() { drawn.into() } else { 0.0 };
            }
            let mut bytes = vec![0; buffer.byte_len()];
            write_lanes(layout.element, &weights, &mut bytes[buffer.byte_len() / 2..]);
            trial.stream().upload_bytes(buffer, &bytes)?;
            loss.weights.push((layout.name.clone(), weights));
            loss.epsilon = loss.epsilon.max(epsilon(layout.element));
        }
        Ok(loss)
    }

    fn terms(&self, result: &Snapshot) -> Option<Vec<f64>> {
        let of_output = |(name, weights): &(String, Vec<f64>)| {
            let terms = weights.iter().zip(real_lanes(result, name));
            Vec::from_iter(
                terms.map(|(&weight, value)| if weight == 0.0 { 0.0 } else { weight * value }),
            )
        };
        result.is_valid(0).then(|| self.weights.iter().flat_map(of_output).collect())
    }
}

fn real_lanes(result: &Snapshot, channel: &str) -> Vec<f64> {
    let rows = result.rows(0).filter(|row| row.layout.name == channel);
    let real = rows.map(|row| row.head(result.real_len(row.layout, 0).unwrap_or(0)));
    real.flat_map(|row| {
        row.lanes().map(move |lane| Value::number(row.layout.element.scalar(), lane))
    })
    .collect()
}
