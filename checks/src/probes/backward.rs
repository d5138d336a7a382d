//! Runs a backward pass at a chosen point, and compares it with finite differences.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::device::{Event, Value};
use scrutineer_host::{Buffer, ChannelLayout, Generation, Gradients};
use scrutineer_sdk::{ElementType, ScalarType};

use crate::gradient::{GradientAgreement, GradientCheck, GradientError};
use crate::registry::{Comparison, ElementIndex, Finding, FindingKind};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::row::shape_with_lanes;
use crate::subject::run::run_generation;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;

const MAX_ELEMENTS: usize = 16;
/// The judged env is the second of its instance's two, so that the pass needs its offsets.
const JUDGED: usize = 1;

/// An input or a dynamic parameter of floats, with one env's values.
#[derive(Clone)]
pub(crate) struct Variable {
    pub(crate) layout: ChannelLayout,
    pub(crate) is_param: bool,
    /// Each lane of the row, padding included.
    pub(crate) values: Vec<f64>,
    /// How many of the lanes are not padding.
    pub(crate) real_lanes: usize,
}

impl Variable {
    pub(crate) fn name(&self) -> &str {
        &self.layout.name
    }

    /// The lanes that are real and hold a number.
    pub(crate) fn finite_lanes(&self) -> impl Iterator<Item = usize> {
        (0..self.real_lanes).filter(|&lane| self.values[lane].is_finite())
    }

    /// A copy in which each finite lane is what `change` makes of its index and its value.
    pub(crate) fn map(&self, mut change: impl FnMut(usize, f64) -> f64) -> Self {
        let mut changed = self.clone();
        for lane in self.finite_lanes() {
            changed.values[lane] = change(lane, self.values[lane]);
        }
        changed
    }
}

/// Where a gradient is taken.
#[derive(Clone)]
pub(crate) struct Position<'s> {
    pub(crate) subject: &'s Subject<'s>,
    pub(crate) batch: &'s Batch,
    pub(crate) env: usize,
    /// The step of a component that is differentiated.
    pub(crate) step: usize,
    /// The variables that do not have their usual values. The last of a name holds.
    pub(crate) moved: Vec<Variable>,
}

impl<'s> Position<'s> {
    /// This position with other values for some variables.
    pub(crate) fn with(&self, variables: impl IntoIterator<Item = Variable>) -> Self {
        let mut position = self.clone();
        position.moved.extend(variables);
        position
    }

    /// Runs a fresh instance up to this position, with no backward pass yet.
    pub(crate) fn reach(self) -> Result<Point<'s>, Finding> {
        // Moved values go to both envs, and may not suit the count of another env.
        let neighbour =
            if self.moved.is_empty() { (self.env + 1) % self.batch.envs() } else { self.env };
        let (trial, result) = self.run_forward(&self.batch.pick([neighbour, self.env]))?;
        let loss = Loss::new(&trial.gradients()?, &result, self.batch.seeds()[self.env]);
        let is_defined = result.is_valid(JUDGED) && loss.is_finite;
        Ok(Point { position: self, trial, loss, is_defined })
    }

    fn run_forward(&self, batch: &Batch) -> Result<(Trial<'s>, Snapshot), Finding> {
        let (params, inputs): (Vec<_>, Vec<_>) =
            self.moved.iter().cloned().partition(|variable| variable.is_param);
        let edit_input = move |layout: &ChannelLayout, rows: &mut [u8]| {
            if let Some(input) = inputs.iter().rfind(|input| input.name() == layout.name) {
                write_lanes(layout.element, &input.values, rows);
            }
        };

        if self.subject.is_component() {
            // The moved values apply only to the last step.
            let mut before = Script::start().unseen(0..self.step);
            for param in params {
                before = before.then(Move::Set(param.layout.name, param.values[0]));
            }
            let mut player = Player::blocking(self.subject, batch)?;
            player.play(&before)?;
            player.tamper = Some(Box::new(edit_input));
            let result = player.play(&Script::default().steps(self.step..self.step + 1))?;
            return Ok((Trial::Course(Box::new(player)), result));
        }

        let mut unit = self.subject.unit().clone();
        for param in params {
            unit.set_param(param.name(), param.values[0])?;
        }
        unit.edit_inputs(batch.samples(), |_, layout, row| edit_input(layout, row))?;
        // The edited unit has one sample for each env, in order.
        let in_order = batch.with_samples(0..batch.envs());
        let mut program = self.subject.with_unit(unit).program(&in_order)?;
        let result = run_generation(self.subject, &mut program, batch, Generation::REPEAT)?;
        Ok((Trial::of_program(self.subject, program, batch), result))
    }
}

/// An instance that has reached a position.
pub(crate) struct Point<'s> {
    pub(crate) position: Position<'s>,
    trial: Trial<'s>,
    loss: Loss,
    /// Whether the env is valid here, and each output that has a gradient is finite.
    pub(crate) is_defined: bool,
}

/// What a backward pass gave for one variable.
pub(crate) struct Gradient {
    pub(crate) variable: Variable,
    /// A slope for each of the variable's lanes.
    pub(crate) slopes: Vec<f64>,
}

/// What finite differences say of one gradient.
pub(crate) struct Probed {
    pub(crate) agreement: Result<GradientAgreement, GradientError>,
    /// The first accident or error of a run in which the variable was moved.
    pub(crate) broken_run: Option<Finding>,
}

impl Point<'_> {
    /// Each input and dynamic parameter of floats, whether or not it has a gradient.
    pub(crate) fn variables(&self) -> Result<Vec<Variable>, Finding> {
        let Position { subject, batch, env, .. } = self.position;
        let mut variables = Vec::new();
        let both_envs = batch.pick([env, env]);
        let inputs = Snapshot::of(&self.trial.inputs()?, self.trial.stream(), &both_envs)?;
        for row in inputs.rows(JUDGED).filter(|row| row.layout.element.scalar().is_float()) {
            let real_len = inputs.real_len(row.layout, JUDGED).unwrap_or(0);
            variables.push(Variable {
                layout: row.layout.clone(),
                is_param: false,
                values: row.numbers().collect(),
                real_lanes: real_len * row.layout.element.lanes(),
            });
        }
        for param in subject.declaration().params.iter().filter(|param| param.dynamic) {
            let buffer = self.trial.param_in_effect(&param.name)?;
            if buffer.element().scalar().is_float() {
                variables.push(Variable {
                    layout: ChannelLayout::new(&param.name, buffer.element(), &[]),
                    is_param: true,
                    values: self.judged_row(&buffer)?,
                    real_lanes: 1,
                });
            }
        }
        Ok(variables)
    }

    /// Runs the backward pass, and gives the gradient of each variable that has one.
    pub(crate) fn gradients(&mut self) -> Result<Vec<Gradient>, Finding> {
        self.loss.upload(&self.trial)?;
        self.trial.backward()?;
        // A second pass shows one that adds to what was there.
        self.trial.backward()?;

        let Gradients { inputs, params, .. } = self.trial.gradients()?;
        let mut gradients = Vec::new();
        for variable in self.variables()? {
            let buffers = if variable.is_param { &params } else { &inputs };
            if let Ok((_, buffer)) = buffers.get(variable.name()) {
                gradients.push(Gradient { variable, slopes: self.judged_row(buffer)? });
            }
        }
        Ok(gradients)
    }

    /// Compares one gradient with finite differences.
    pub(crate) fn probe(&self, Gradient { variable, slopes }: &Gradient) -> Probed {
        let mut broken_run = None;
        let mut terms = |values: &[f64]| {
            let moved = Variable { values: values.to_vec(), ..variable.clone() };
            self.terms_with(moved).unwrap_or_else(|finding| {
                // A probe may leave the variable's range, which the host or the plugin declines.
                let is_declined = finding.is_refusal() || finding.kind == FindingKind::BrokeRule;
                if !is_declined {
                    broken_run.get_or_insert(finding);
                }
                None
            })
        };
        let epsilon = self.loss.epsilon.max(epsilon_of(variable.layout.element));
        let check = GradientCheck::new().elements(MAX_ELEMENTS).allow_zero();
        let shape = shape_with_lanes(&variable.layout);
        let agreement = check.compare_terms(&mut terms, &shape, &variable.values, slopes, epsilon);
        Probed { agreement, broken_run }
    }

    /// The terms of the loss with one variable moved, or `None` if that makes the env invalid.
    fn terms_with(&self, moved: Variable) -> Result<Option<Vec<f64>>, Finding> {
        let situation = format!("with `{}` moved by a probe", moved.name());
        let alone = self.position.batch.pick([self.position.env]);
        let ran = self.position.with([moved]).run_forward(&alone);
        let (_, result) = ran.map_err(|finding| finding.when(situation))?;
        Ok(result.is_valid(0).then(|| self.loss.terms(&result)))
    }

    /// The failure for a wrong gradient of `variable`.
    pub(crate) fn wrong_gradient(&mut self, variable: &Variable, error: &GradientError) -> Finding {
        let GradientError::Differs { index, got, want, tolerance } = error else {
            return self.failure(variable, None, error.to_string());
        };
        let comparison = Comparison::within(*got, *want, *tolerance);
        self.failure(variable, index.as_deref(), error.to_string())
            .with_comparison(Some(comparison))
    }

    /// The failure for a `fault` of the gradient of `variable`, at any `index`.
    pub(crate) fn failure(
        &mut self,
        variable: &Variable,
        index: Option<&[usize]>,
        fault: String,
    ) -> Finding {
        let Position { subject, batch, env, step, .. } = self.position;
        let name = variable.name();
        let mut message = format!("in {}, for `{name}`, {fault}", subject.name_env(batch, env));
        let mut at = subject.locate_env(batch, env).in_channel(name);
        if subject.is_component() {
            at = at.at_step(Some(step));
        }
        if let Some(writer) = self.last_writer(name) {
            message += &format!(". It is the work of {writer}");
            at = at.blaming(&writer);
        }
        let rank = variable.layout.shape.len();
        if let Some(index) = index
            && rank > 0
        {
            // Any further axis is that of the element's lanes.
            at = at.at_element(Some(ElementIndex::Axes(index[..rank].to_vec())));
        }
        Finding::Fail(message).at(at)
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

    /// The lanes of the judged env in a buffer.
    fn judged_row(&self, buffer: &Buffer) -> Result<Vec<f64>, Finding> {
        let bytes = self.trial.stream().read_bytes(buffer)?;
        let scalar = buffer.element().scalar();
        let lanes = bytes[bytes.len() / 2..].chunks(scalar.size());
        Ok(lanes.map(|lane| Value::number(scalar, lane)).collect())
    }
}

/// A random weighting of the outputs that have a gradient.
struct Loss {
    /// Each output's name, and a weight for each lane. One that is not real or not finite has 0.
    weights: Vec<(String, Vec<f64>)>,
    /// The precision of the coarsest output.
    epsilon: f64,
    /// Whether each real lane is finite.
    is_finite: bool,
}

impl Loss {
    fn new(gradients: &Gradients, result: &Snapshot, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut loss = Self { weights: Vec::new(), epsilon: 0.0, is_finite: true };
        for (layout, _) in gradients.outputs.iter() {
            let mut weights = vec![0.0; layout.row_len() * layout.element.lanes()];
            let values = real_lanes(result, &layout.name, JUDGED);
            for (weight, value) in weights.iter_mut().zip(values) {
                let magnitude = rng.random_range(0.5_f32..1.5);
                let sign = if rng.random() { 1.0 } else { -1.0 };
                if value.is_finite() {
                    *weight = f64::from(magnitude * sign);
                } else {
                    loss.is_finite = false;
                }
            }
            loss.weights.push((layout.name.clone(), weights));
            loss.epsilon = loss.epsilon.max(epsilon_of(layout.element));
        }
        loss
    }

    /// Gives the weights to the backward pass, as the gradient in the judged env's outputs.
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
            for (&weight, value) in weights.iter().zip(real_lanes(result, name, 0)) {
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

/// The lanes of one env's real elements in a channel.
fn real_lanes(result: &Snapshot, channel: &str, env: usize) -> Vec<f64> {
    let Some(row) = result.rows(env).find(|row| row.layout.name == channel) else {
        return Vec::new();
    };
    let len = result.real_len(row.layout, env).unwrap_or(0);
    row.head(len).numbers().collect()
}

/// Writes the lanes of one row to each of `rows`.
fn write_lanes(element: ElementType, values: &[f64], rows: &mut [u8]) {
    let elements = values.chunks(element.lanes()).cycle();
    for (to, lanes) in rows.chunks_mut(element.size()).zip(elements) {
        to.copy_from_slice(Value::from_lanes(element, lanes.iter().copied()).bytes());
    }
}
