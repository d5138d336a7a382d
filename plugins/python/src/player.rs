//! One Python env, as the kit's adapter of environments takes it.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use scrutineer::sdk;
use scrutineer::sdk::abi::RawEnv;

use crate::failure::{Fault, call};
use crate::loaded::{Instance, Loaded};
use crate::witness;

/// The watch that new players are under.
static WATCH: Mutex<&str> = Mutex::new(NO_WATCH);
pub(crate) const NO_WATCH: &str = "nothing";

/// Puts the greatest finite float in place of each infinity of a row.
pub(crate) type Limiter = fn(&mut [u8]);

pub(crate) fn limit_f32(row: &mut [u8]) {
    for bytes in row.as_chunks_mut().0 {
        *bytes = f32::from_ne_bytes(*bytes).clamp(f32::MIN, f32::MAX).to_ne_bytes();
    }
}

pub(crate) fn limit_f64(row: &mut [u8]) {
    for bytes in row.as_chunks_mut().0 {
        *bytes = f64::from_ne_bytes(*bytes).clamp(f64::MIN, f64::MAX).to_ne_bytes();
    }
}

/// The buffers of an env.
pub(crate) struct Parts {
    /// So many of the first are actions.
    pub(crate) actions: usize,
    pub(crate) sizes: Vec<usize>,
    pub(crate) limiters: Vec<Option<Limiter>>,
}

pub(crate) struct Player {
    instance: Instance,
    parts: Arc<Parts>,
    rows: Vec<Vec<u8>>,
}

impl Player {
    pub(crate) fn new(parts: Arc<Parts>) -> Result<Self, Fault> {
        let watch = *WATCH.lock();
        let instance = Loaded::get().open(watch)?;
        witness::add_new_env(&instance);
        let rows = parts.sizes.iter().map(|&bytes| vec![0; bytes]).collect();
        Ok(Self { instance, parts, rows })
    }

    fn start(&mut self, seed: Option<u64>) -> sdk::Result<()> {
        Ok(call(|py| {
            let rows = self.instance.0.bind(py).call_method1(intern!(py, "reset"), (seed,))?;
            self.keep(&rows)
        })?)
    }

    /// Copies a list with a row for each field.
    fn keep(&mut self, given: &Bound<'_, PyAny>) -> PyResult<()> {
        for (part, row) in (self.parts.actions..).zip(given.cast::<PyList>()?) {
            let row = row.cast::<PyBytes>()?.as_bytes();
            if row.len() != self.parts.sizes[part] {
                return Err(PyValueError::new_err("its spaces differ from an earlier instance's"));
            }
            self.rows[part].copy_from_slice(row);
            if let Some(limit) = self.parts.limiters[part] {
                limit(&mut self.rows[part]);
            }
        }
        Ok(())
    }
}

impl RawEnv for Player {
    const KEEPS_TO_ITS_BUFFERS: bool = true;

    fn reset(&mut self, seed: u64) -> sdk::Result<()> {
        self.start(Some(seed))
    }

    /// A trainer seeds only the first reset.
    fn next_episode(&mut self, _: u64) -> sdk::Result<()> {
        self.start(None)
    }

    fn step(&mut self) -> sdk::Result<()> {
        Ok(call(|py| {
            let actions = self.rows[..self.parts.actions].iter();
            let actions = PyList::new(py, actions.map(|row| PyBytes::new(py, row)))?;
            let rows = self.instance.0.bind(py).call_method1(intern!(py, "step"), (actions,))?;
            self.keep(&rows)
        })?)
    }

    fn save(&mut self) -> sdk::Result<()> {
        unreachable!("it does not declare that it saves")
    }

    fn restore(&mut self) -> sdk::Result<()> {
        unreachable!("it does not declare that it saves")
    }

    fn bytes(&self, part: usize) -> &[u8] {
        &self.rows[part]
    }

    fn set_bytes(&mut self, part: usize, bytes: &[u8]) {
        self.rows[part].copy_from_slice(bytes);
    }

    fn clear(&mut self, part: usize) {
        self.rows[part].fill(0);
    }
}

/// Puts the players that `run` makes under the watch with this name.
pub(crate) fn under_watch(watch: &'static str, run: &mut dyn FnMut()) {
    *WATCH.lock() = watch;
    run();
    *WATCH.lock() = NO_WATCH;
}
