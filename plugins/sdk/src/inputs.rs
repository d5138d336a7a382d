//! Per-env input rows that a plugin reads from files.

use crate::abi::InputSink;
use crate::{Element, Result};

/// Collects a plugin's inputs in [`Generator::read_inputs`](crate::Generator::read_inputs).
#[derive(Debug)]
pub struct InputRows(pub(crate) InputSink);

impl InputRows {
    /// Adds an input from row-major `values`. The first axis of `shape` counts the samples, and is
    /// the same for all of a plugin's inputs. The host gives each env one sample.
    pub fn add<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) -> Result<()> {
        self.0.add(name, shape, values)
    }
}
