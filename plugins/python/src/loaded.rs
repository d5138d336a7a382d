//! The one subject that a worker has loaded.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use pyo3::prelude::*;
use scrutineer::Finding;
use scrutineer::sdk::Declaration;

use crate::failure::{Fault, Site, call, kept_for_ever};

/// The most bytes in the name of a plugin.
const MAX_NAME_BYTES: usize = 200;

static LOADED: OnceLock<Loaded> = OnceLock::new();

/// The Python class of this name.
#[derive(FromPyObject)]
pub(crate) struct Loaded {
    pub(crate) settings: Settings,
    pub(crate) policy: Option<Py<PyAny>>,
    pub(crate) invariants: BTreeMap<String, Py<PyAny>>,
    /// It is Python's `None` if there is a failure.
    pub(crate) subject: Py<PyAny>,
    pub(crate) failure: Option<Fault>,
    /// The method that holds a value to an invariant.
    judge: Py<PyAny>,
}

/// What the user says of the subject.
#[derive(FromPyObject)]
pub(crate) struct Settings {
    pub(crate) kind: Option<String>,
    name: Option<String>,
    seed_bits: u32,
    unseeded: bool,
    distinct_outputs: u64,
    pub(crate) allow_non_finite: bool,
}

/// What every subject says of itself.
#[derive(Default, FromPyObject)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) is_environment: bool,
    pub(crate) waivers: BTreeMap<String, String>,
    site: Site,
    #[pyo3(default)]
    site_of_reset: Site,
}

impl Description {
    /// The line that findings name if they know no better one.
    pub(crate) fn file_and_line(&self) -> (&'static str, u32) {
        let (file, line) = self.site.clone().unwrap_or_else(|| (self.name.clone(), 0));
        (kept_for_ever(file), line)
    }

    /// The line that findings on a reset name.
    pub(crate) fn line_of_reset(&self) -> (&'static str, u32) {
        match self.site_of_reset.clone() {
            Some((file, line)) => (kept_for_ever(file), line),
            None => self.file_and_line(),
        }
    }
}

impl Loaded {
    pub(crate) fn load(word: &str) -> Result<&'static Self, Fault> {
        let loaded = call(|py| {
            py.import("scrutineer._reading.loading")?.call_method1("load", (word,))?.extract()
        })?;
        Ok(LOADED.get_or_init(|| loaded))
    }

    /// Only a worker may ask.
    pub(crate) fn get() -> &'static Self {
        LOADED.get().expect("checks run in a worker")
    }

    /// What the subject declares. It is called `name` unless the user has named it.
    pub(crate) fn declaration(&self, name: &str) -> Declaration {
        let Settings { seed_bits, unseeded, distinct_outputs, .. } = self.settings;
        let mut name =
            scrutineer::printable(self.settings.name.as_deref().unwrap_or(name)).to_string();
        while name.len() > MAX_NAME_BYTES {
            name.pop();
        }
        let declaration = Declaration::new(name).cpu_only().seed_bits(seed_bits);
        let mut declaration = declaration.distinct_outputs(distinct_outputs);
        declaration.seeded = !unseeded;
        declaration.interpreted = true;
        declaration
    }

    /// A fresh instance under the watch with this name.
    pub(crate) fn open(&self, watch: &str) -> Result<Instance, Fault> {
        call(|py| self.subject.call_method1(py, "open", (watch,))).map(Instance)
    }

    /// The failure of the invariant with this name, if it does not hold of `value`.
    pub(crate) fn judge(&self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Option<Finding>> {
        let fault: Option<Fault> = self.judge.bind(value.py()).call1((name, value))?.extract()?;
        Ok(fault.map(Fault::into_broken_rule))
    }
}

/// A player of an env, or a caller of a generator. To drop it closes it.
pub(crate) struct Instance(pub(crate) Py<PyAny>);

impl Drop for Instance {
    fn drop(&mut self) {
        // `env.api` reports a `close` that raises.
        let _ = call(|py| self.0.call_method0(py, "close"));
    }
}
