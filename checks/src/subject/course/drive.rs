//! What the kit writes to a component's inputs before each step.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::device::Value;
use scrutineer_host::{ChannelLayout, Course, Unknown};
use scrutineer_sdk::abi::panic_message;
use scrutineer_sdk::{Element, salt};

use super::actions::drawable_ranges;
use crate::registry::Finding;
use crate::subject::row::shape_with_lanes;
use crate::subject::sample::Sample;
use crate::subject::snapshot::Snapshot;

/// One in this many drawn values is an end of its range.
const ODDS_OF_AN_END: u32 = 16;

type Body = dyn Fn(&mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync;

type PolicyBody = dyn Fn(&Sample<'_>, &mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync;

/// Writes one env's inputs for one step. The kit drives those that it leaves alone.
#[derive(Clone)]
pub struct Drive {
    body: Arc<Body>,
    /// Whether it writes nothing for a component that has no producer.
    pub(super) needs_source: bool,
}

impl Drive {
    /// `drive` is called once for each env and step, in no fixed order.
    pub fn new(
        drive: impl Fn(&mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync + 'static,
    ) -> Self {
        Self { body: Arc::new(drive), needs_source: false }
    }

    /// Says that it writes nothing for a component that has no producer, so it need not be called.
    pub fn only_with_source(self) -> Self {
        Self { needs_source: true, ..self }
    }

    pub(super) fn call(&self, env: &mut DrivenEnv<'_>) -> Result<(), Finding> {
        catching_panics(env, |env| (self.body)(env))
    }
}

/// Plays an environment well, so that the kit's search gets further.
#[derive(Clone)]
pub struct Policy(Arc<PolicyBody>);

impl Policy {
    /// `policy` is given what an env last showed, and writes its next actions.
    pub fn new(
        policy: impl Fn(&Sample<'_>, &mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(policy))
    }

    pub(super) fn call(&self, seen: &Sample<'_>, env: &mut DrivenEnv<'_>) -> Result<(), Finding> {
        catching_panics(env, |env| (self.0)(seen, env))
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy").finish_non_exhaustive()
    }
}

fn catching_panics(
    env: &mut DrivenEnv<'_>,
    write: impl FnOnce(&mut DrivenEnv<'_>) -> Result<(), Finding>,
) -> Result<(), Finding> {
    panic::catch_unwind(AssertUnwindSafe(|| write(env))).unwrap_or_else(|panic| {
        let message = panic_message(&*panic);
        let finding = misuse(format!("a panic at step {}: {message}", env.step()));
        Err(finding.relocate(|at| at.at_step(Some(env.step()))))
    })
}

impl fmt::Debug for Drive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drive").finish_non_exhaustive()
    }
}

/// One env at one step, by all that its inputs depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Turn {
    pub(super) step: usize,
    pub(super) seed: u64,
    /// The env of the producer's recording that is its source.
    pub(super) recorded_env: usize,
}

/// One env before one step. It has no index, since its inputs must follow it through any batch.
#[derive(Debug)]
pub struct DrivenEnv<'a> {
    turn: Turn,
    recording: &'a Snapshot,
    inputs: Vec<Input<'a>>,
}

#[derive(Debug)]
struct Input<'a> {
    layout: &'a ChannelLayout,
    /// The env's row, once a drive has written it.
    row: Option<Vec<u8>>,
}

impl<'a> DrivenEnv<'a> {
    pub(super) fn new(turn: Turn, recording: &'a Snapshot, inputs: &'a [ChannelLayout]) -> Self {
        let inputs = inputs.iter().map(|layout| Input { layout, row: None }).collect();
        Self { turn, recording, inputs }
    }

    /// The step, from 0. A reset does not start the count again.
    pub fn step(&self) -> usize {
        self.turn.step
    }

    /// The env's seed, which a regeneration changes.
    pub fn seed(&self) -> u64 {
        self.turn.seed
    }

    /// A stream of random numbers that depends only on the env's seed, the step and `purpose`.
    pub fn rng(&self, purpose: &str) -> ChaCha8Rng {
        self.turn.rng(purpose)
    }

    /// The real elements of a field of the producer's result.
    pub fn source<T: Element>(&self, field: &str) -> Result<Vec<T>, Finding> {
        if let Some((_, values)) = self.recording.real(field, self.turn.recorded_env) {
            return Ok(values);
        }
        let layouts = self.recording.layouts();
        Err(match layouts.clone().find(|layout| layout.name == field) {
            Some(layout) => misuse(format!("`{field}` holds {}, not {}", layout.element, T::TYPE)),
            None => misuse(Unknown::new("field", field, layouts.map(|layout| &layout.name))),
        })
    }

    /// Writes the env's row of an input.
    pub fn set<T: Element>(&mut self, input: &str, values: &[T]) -> Result<(), Finding> {
        let Input { layout, row } = self.input(input)?;
        if layout.row_len() != values.len() || layout.element != T::TYPE {
            let wanted = format!("{} {}", layout.row_len(), layout.element);
            let given = format!("{} {}", values.len(), T::TYPE);
            return Err(misuse(format!("`{input}` takes {wanted}, not {given}")));
        }
        *row = Some(bytemuck::cast_slice(values).to_vec());
        Ok(())
    }

    /// Writes the env's row of an input from an array of numbers. The array is one row, which
    /// serves every step, or has a row for each step. Lanes are a last axis.
    pub fn set_numbers(
        &mut self,
        input: &str,
        shape: &[usize],
        numbers: &[f64],
    ) -> Result<(), Finding> {
        let step = self.step();
        let Input { layout, row } = self.input(input)?;
        let row_shape = shape_with_lanes(layout);
        let Some(numbers) = row_for_step(&row_shape, step, shape, numbers) else {
            return Err(misuse(format!(
                "`{input}` takes the shape {row_shape:?}, or that for each step up to {step}, not \
                 {shape:?}"
            )));
        };
        let encoded = Value::encode(layout.element, numbers);
        *row = Some(encoded.map_err(|cause| misuse(format!("for `{input}`, {cause}")))?);
        Ok(())
    }

    /// Writes an input only if the component has one of this name and type, and no earlier drive
    /// has written it. So one drive can serve many components.
    ///
    /// `element` is called with the index of each element of the row, and with whether the input
    /// allows NaN. Its values are clamped to the input's declared range.
    pub fn offer<T: Element>(&mut self, input: &str, element: impl Fn(usize, bool) -> T) {
        let fits = |layout: &ChannelLayout| layout.name == input && layout.element == T::TYPE;
        let found = self.inputs.iter_mut().find(|input| fits(input.layout));
        let Some(Input { layout, row: row @ None }) = found else { return };
        let mut bytes = Vec::new();
        for index in 0..layout.row_len() {
            let value = Value::of(element(index, layout.allows_non_finite));
            bytes.extend(clamp_to_range(value, layout).bytes());
        }
        *row = Some(bytes);
    }

    fn input(&mut self, name: &str) -> Result<&mut Input<'a>, Finding> {
        let Some(index) = self.inputs.iter().position(|input| input.layout.name == name) else {
            let known = self.inputs.iter().map(|input| &input.layout.name);
            return Err(misuse(Unknown::new("input", name, known)));
        };
        Ok(&mut self.inputs[index])
    }

    /// The row of each input, if a drive has written it.
    pub(super) fn written_rows(&self) -> impl Iterator<Item = Option<&[u8]>> {
        self.inputs.iter().map(|input| input.row.as_deref())
    }

    /// The row of each input. One that no drive wrote is drawn from its range, or else is its
    /// default.
    pub(super) fn into_rows(self, course: &Course) -> Result<Vec<Vec<u8>>, Finding> {
        let mut rows = Vec::new();
        for Input { layout, row } in self.inputs {
            let default = course.fallback(&layout.name)?;
            let row = row
                .or_else(|| self.turn.draw_row(layout))
                .or_else(|| Some(default?.bytes().repeat(layout.row_len())));
            let Some(row) = row else {
                return Err(Finding::Error(format!(
                    "the kit cannot drive the input `{}`: declare its range with `within`, or give \
                     a drive",
                    layout.name
                )));
            };
            rows.push(row);
        }
        Ok(rows)
    }
}

impl Turn {
    fn rng(&self, purpose: &str) -> ChaCha8Rng {
        let words = [self.seed, self.step as u64, salt(purpose), 0];
        ChaCha8Rng::from_seed(bytemuck::cast(words))
    }

    /// A random row for an input that is of flags or has a range.
    fn draw_row(&self, layout: &ChannelLayout) -> Option<Vec<u8>> {
        let ranges = drawable_ranges(layout)?;
        let mut rng = self.rng(&layout.name);
        let mut bytes = Vec::new();
        for [least, greatest] in ranges {
            let number = draw(&mut rng, layout.is_whole(), least, greatest);
            bytes.extend(Value::of_number(layout.element.scalar(), number).bytes());
        }
        Some(bytes)
    }
}

/// A random number from `least` to `greatest`, which is now and then one of the two.
fn draw(rng: &mut ChaCha8Rng, is_whole: bool, least: f64, greatest: f64) -> f64 {
    match rng.random_range(0..2 * ODDS_OF_AN_END) {
        0 => least,
        1 => greatest,
        _ if !is_whole => least + (greatest - least) * rng.random::<f64>(),
        _ => (least + (greatest - least + 1.0) * rng.random::<f64>()).floor().min(greatest),
    }
}

/// The numbers for `step`, of an array that is one row or has a row for each step.
fn row_for_step<'n>(
    row_shape: &[usize],
    step: usize,
    shape: &[usize],
    numbers: &'n [f64],
) -> Option<&'n [f64]> {
    let index = if shape == row_shape {
        0
    } else if shape.get(1..) == Some(row_shape) {
        step
    } else {
        return None;
    };
    numbers.chunks_exact(row_shape.iter().product()).nth(index)
}

fn clamp_to_range(value: Value, layout: &ChannelLayout) -> Value {
    let Some([least, greatest]) = layout.range else { return value };
    let bounds = least.lanes().zip(greatest.lanes());
    let lanes = value.lanes().zip(bounds).map(|(lane, (low, high))| lane.clamp(low, high.max(low)));
    Value::from_lanes(layout.element, lanes)
}

fn misuse(cause: impl fmt::Display) -> Finding {
    Finding::Error(format!("in the drive, {cause}"))
}
