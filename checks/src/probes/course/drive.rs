//! What the kit writes to a component's inputs before each step.

use std::collections::HashMap;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::device::Value;
use scrutineer_host::{ChannelLayout, Course, Unknown};
use scrutineer_sdk::abi::panic_message;
use scrutineer_sdk::{Element, ScalarType, salt};

use super::Rig;
use crate::track::drive::along_the_course;
use crate::{Finding, Snapshot};

/// One in this many drawn values is an end of its range.
const ENDS: u32 = 16;

type Body = dyn Fn(&mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync;

/// Writes one env's inputs for one step. The kit drives those that it leaves alone.
#[derive(Clone)]
pub struct Drive(Arc<Body>);

impl Drive {
    /// `drive` is called once for each env and step, in no fixed order.
    pub fn new(
        drive: impl Fn(&mut DrivenEnv<'_>) -> Result<(), Finding> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(drive))
    }
}

impl fmt::Debug for Drive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drive").finish_non_exhaustive()
    }
}

/// One env before one step. It has no index, since its inputs must follow it through any batch.
#[derive(Debug)]
pub struct DrivenEnv<'a> {
    turn: Turn,
    recording: &'a Snapshot,
    /// Each input with its row, once that is written.
    inputs: Vec<(&'a ChannelLayout, Option<Vec<u8>>)>,
}

/// All that an env's inputs depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Turn {
    pub(super) step: usize,
    pub(super) seed: u64,
    /// Its env of the recording.
    pub(super) row: usize,
}

impl<'a> DrivenEnv<'a> {
    /// The step, from 0. A reset does not start the count again.
    pub fn step(&self) -> usize {
        self.turn.step
    }

    /// The env's seed, which a regeneration changes.
    pub fn seed(&self) -> u64 {
        self.turn.seed
    }

    /// The real elements of a field of the producer's result.
    pub fn source<T: Element>(&self, field: &str) -> Result<Vec<T>, Finding> {
        let found = self.recording.real(field, self.turn.row).map(|(_, values)| values);
        found.ok_or_else(|| match self.recording.layouts().find(|it| it.name == field) {
            Some(layout) => {
                misuse(format_args!("`{field}` holds {}, not {}", layout.element, T::TYPE))
            }
            None => {
                misuse(Unknown::new("field", field, self.recording.layouts().map(|it| &it.name)))
            }
        })
    }

    /// Writes the env's row of an input.
    pub fn set<T: Element>(&mut self, input: &str, values: &[T]) -> Result<(), Finding> {
        let (layout, row) = self.input(input)?;
        let (len, element) = (layout.row_len(), layout.element);
        if (len, element) != (values.len(), T::TYPE) {
            return Err(misuse(format_args!(
                "`{input}` takes {len} {element}, not {} {}",
                values.len(),
                T::TYPE
            )));
        }
        *row = Some(bytemuck::cast_slice(values).to_vec());
        Ok(())
    }

    /// The same from numbers: one row, which serves every step, or a row for each step. Lanes are a
    /// last axis.
    pub fn set_numbers(
        &mut self,
        input: &str,
        shape: &[usize],
        numbers: &[f64],
    ) -> Result<(), Finding> {
        let (step, (layout, row)) = (self.step(), self.input(input)?);
        let own = Vec::from_iter(
            layout.shape.iter().copied().chain(Some(layout.element.lanes()).filter(|&it| it > 1)),
        );
        let index =
            if shape == own { Some(0) } else { (shape.get(1..) == Some(&own)).then_some(step) };
        let numbers = index.and_then(|it| numbers.chunks_exact(own.iter().product()).nth(it)).ok_or_else(|| {
            misuse(format_args!("`{input}` takes the shape {own:?}, or that for each step up to {step}, not {shape:?}"))
        })?;
        *row = Some(
            Value::encode(layout.element, numbers)
                .map_err(|it| misuse(format_args!("for `{input}`, {it}")))?,
        );
        Ok(())
    }

    fn input(&mut self, name: &str) -> Result<&mut (&'a ChannelLayout, Option<Vec<u8>>), Finding> {
        let names = self.inputs.iter().map(|(it, _)| &it.name);
        let index = names
            .clone()
            .position(|it| it == name)
            .ok_or_else(|| misuse(Unknown::new("input", name, names)))?;
        Ok(&mut self.inputs[index])
    }

    /// Writes an input of this type, if there is one that is still unwritten, within what it
    /// declares. `slot` is told whether NaN is allowed.
    pub(crate) fn offer<T: Element>(&mut self, input: &str, slot: impl Fn(usize, bool) -> T) {
        let is_open = |it: &ChannelLayout| it.name == input && it.element == T::TYPE;
        let Some((layout, row @ None)) = self.inputs.iter_mut().find(|(it, _)| is_open(it)) else {
            return;
        };
        let within = |value: Value| {
            layout.range.map_or(value, |[least, greatest]| {
                let lanes = value.lanes().zip(least.lanes().zip(greatest.lanes()));
                Value::from_lanes(
                    T::TYPE,
                    lanes.map(|(lane, (low, high))| lane.clamp(low, high.max(low))),
                )
            })
        };
        let bytes = row.insert(Vec::new());
        for index in 0..layout.row_len() {
            bytes.extend(within(Value::of(slot(index, layout.allows_non_finite))).bytes());
        }
    }

    /// A stream of random numbers for this env and step alone.
    pub(crate) fn rng(&self, purpose: &str) -> ChaCha8Rng {
        let mut key = [0; 32];
        key.copy_from_slice(bytemuck::bytes_of(&[
            self.turn.seed,
            self.turn.step as u64,
            salt(purpose),
            0,
        ]));
        ChaCha8Rng::from_seed(key)
    }

    fn draw(&self, layout: &ChannelLayout) -> Option<Vec<u8>> {
        let (element, mut rng) = (layout.element, self.rng(&layout.name));
        let flags = (element.scalar() == ScalarType::Bool).then(|| [false, true].map(Value::of));
        let [least, greatest] = layout.range.or(flags)?;
        let mut lane = |(least, greatest): (f64, f64)| match rng.random_range(0..2 * ENDS) {
            0 => least,
            1 => greatest,
            _ if element.scalar().is_float() => least + (greatest - least) * rng.random::<f64>(),
            _ => (least + (greatest - least + 1.0) * rng.random::<f64>()).floor().min(greatest),
        };
        let mut bytes = Vec::new();
        for _ in 0..layout.row_len() {
            bytes.extend(
                Value::from_lanes(element, least.lanes().zip(greatest.lanes()).map(&mut lane))
                    .bytes(),
            );
        }
        Some(bytes)
    }
}

fn misuse(cause: impl fmt::Display) -> Finding {
    Finding::Error(format!("in the drive, {cause}"))
}

type Rows = Arc<[Vec<u8>]>;

/// The inputs of each turn so far, so that even a drive with random numbers of its own repeats
/// itself.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<(Turn, usize), Rows>>);

impl Turns {
    /// A row for each of the course's `inputs`.
    pub(super) fn rows(
        &self,
        turn: Turn,
        rig: &Rig<'_>,
        course: &Course,
        inputs: &[ChannelLayout],
    ) -> Result<Rows, Finding> {
        // A parameter may resize the inputs.
        let key = (turn, inputs.iter().map(ChannelLayout::row_len).sum());
        if let Some(known) = self.0.lock().get(&key) {
            return Ok(Arc::clone(known));
        }
        let unwritten = inputs.iter().map(|layout| (layout, None)).collect();
        let mut env = DrivenEnv { turn, recording: &rig.recording, inputs: unwritten };
        if let Some(Drive(drive)) = &rig.drive {
            panic::catch_unwind(AssertUnwindSafe(|| drive(&mut env))).unwrap_or_else(|panic| {
                Err(misuse(format_args!(
                    "a panic at step {}: {}",
                    turn.step,
                    panic_message(&*panic)
                )))
            })?;
        }
        along_the_course(&mut env);
        let complete = |(layout, row): &(&ChannelLayout, Option<Vec<u8>>)| {
            let fallback =
                course.fallback(&layout.name)?.map(|it| it.bytes().repeat(layout.row_len()));
            row.clone().or_else(|| env.draw(layout)).or(fallback).ok_or_else(|| {
                Finding::Error(format!(
                    "the kit cannot drive the input `{}`: declare its range with `within`, or give a drive",
                    layout.name
                ))
            })
        };
        let rows: Rows = env.inputs.iter().map(complete).collect::<Result<_, _>>()?;
        self.0.lock().insert(key, Arc::clone(&rows));
        Ok(rows)
    }
}
