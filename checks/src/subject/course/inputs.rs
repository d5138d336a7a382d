//! Remembers what the drives wrote, so that even one with random numbers of its own repeats itself.

use std::collections::HashMap;

use super::drive::Turn;

/// All that an env's inputs depend on, apart from the step.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    seed: u64,
    recorded_env: usize,
    /// The bytes of all rows together, since a parameter may resize the inputs.
    len: usize,
}

impl Key {
    fn new(turn: Turn, len: usize) -> Self {
        Self { seed: turn.seed, recorded_env: turn.recorded_env, len }
    }
}

/// One env's inputs, step after step.
#[derive(Default)]
struct Steps {
    bytes: Vec<u8>,
    is_known: Vec<bool>,
}

/// The inputs so far, as the same number of bytes for each turn.
#[derive(Default)]
pub(super) struct KnownInputs(HashMap<Key, Steps>);

impl KnownInputs {
    /// The `len` bytes of a turn, if they are known.
    pub(super) fn get(&self, turn: Turn, len: usize) -> Option<&[u8]> {
        let steps = self.0.get(&Key::new(turn, len))?;
        let is_known = *steps.is_known.get(turn.step)?;
        is_known.then(|| &steps.bytes[turn.step * len..][..len])
    }

    pub(super) fn insert(&mut self, turn: Turn, rows: &[u8]) {
        let len = rows.len();
        let steps = self.0.entry(Key::new(turn, len)).or_default();
        if steps.is_known.len() <= turn.step {
            steps.is_known.resize(turn.step + 1, false);
            steps.bytes.resize((turn.step + 1) * len, 0);
        }
        steps.is_known[turn.step] = true;
        steps.bytes[turn.step * len..][..len].copy_from_slice(rows);
    }
}
