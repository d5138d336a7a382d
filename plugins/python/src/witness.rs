//! Tells the kit what the fields of a Python env do not show.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use scrutineer::Finding;
use scrutineer::checks::internal::{Complaint, WitnessedEnvs};

use crate::failure::{Fault, call, complaint_of, kept_for_ever};
use crate::loaded::{Instance, Loaded};

/// The players of the instance that is being built, in the order of their envs.
static NEW_PLAYERS: Mutex<Vec<Py<PyAny>>> = Mutex::new(Vec::new());

pub(crate) fn forget_new_envs() {
    take_new_envs();
}

pub(crate) fn add_new_env(player: &Instance) {
    let player = Python::attach(|py| player.0.clone_ref(py));
    NEW_PLAYERS.lock().push(player);
}

pub(crate) fn take_new_envs() -> Arc<dyn WitnessedEnvs> {
    Arc::new(Players(mem::take(&mut NEW_PLAYERS.lock())))
}

/// Takes the complaints that a player or a caller has.
pub(crate) fn complaints_of(instance: &Bound<'_, PyAny>) -> PyResult<Vec<Complaint>> {
    let noted = instance.getattr(intern!(instance.py(), "complaints"))?.cast_into::<PyDict>()?;
    if noted.is_empty() {
        return Ok(Vec::new());
    }
    let complaints = noted.iter().map(|(_, complaint)| complaint_of(&complaint)).collect();
    noted.clear();
    complaints
}

struct Players(Vec<Py<PyAny>>);

impl WitnessedEnvs for Players {
    /// The env's last step is also held to the invariants.
    fn take_complaints(&self, env: usize) -> Vec<Complaint> {
        let loaded = Loaded::get();
        let taken = call(|py| {
            let player = self.0[env].bind(py);
            let mut complaints = complaints_of(player)?;
            for name in loaded.invariants.keys() {
                if let Some(finding) = loaded.judge(name, &player.call_method0("last_step")?)? {
                    complaints.push(Complaint { check: kept_for_ever(name.clone()), finding });
                }
            }
            Ok(complaints)
        });
        taken.unwrap_or_else(|fault| vec![Complaint { check: "env.api", finding: fault.into() }])
    }

    fn ask_policy(&self, env: usize) -> Result<Vec<f64>, Finding> {
        let policy = &Loaded::get().policy;
        let asked = call(|py| self.0[env].call_method1(py, "ask", (policy,))?.extract(py));
        asked.map_err(|Fault(cause, _)| Finding::Error(format!("the policy failed: {cause}")))
    }
}
