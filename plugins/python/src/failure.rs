//! Turns what goes wrong in Python into what the kit knows, and the other way round.

use std::fmt::Display;

use pyo3::prelude::*;
use scrutineer::checks::internal::Complaint;
use scrutineer::host::scope::Progress;
use scrutineer::sdk::abi::{Failure, SourceLine};
use scrutineer::{Finding, FindingKind, sdk};

pyo3::import_exception!(scrutineer._error, Error);

/// A file and a line in it, if they are known.
pub(crate) type Site = Option<(String, u32)>;

/// What went wrong in the user's code.
#[derive(Clone, FromPyObject)]
pub(crate) struct Fault(pub(crate) String, pub(crate) Site);

impl Fault {
    fn of(py: Python<'_>, error: PyErr) -> Self {
        let describe = || {
            let blame = py.import("scrutineer._reading.blame")?;
            blame.call_method1("describe", (error.clone_ref(py).into_value(py),))?.extract()
        };
        describe().unwrap_or_else(|_: PyErr| Self(error.to_string(), None))
    }

    /// The fault as a broken rule.
    pub(crate) fn into_broken_rule(self) -> Finding {
        let Self(message, site) = self;
        let place = site.as_ref().map(|(file, line)| format!("at {file}:{line}, "));
        let mut finding = Finding::Fail(place.unwrap_or_default() + &message);
        (finding.at.file, finding.at.line) = site.unzip();
        finding
    }
}

impl From<Fault> for sdk::Error {
    fn from(Fault(message, site): Fault) -> Self {
        let line = site.map(|(file, number)| SourceLine { file, number });
        Self::Located(Box::new(Failure { line, message, ..Failure::default() }))
    }
}

impl From<Fault> for Finding {
    fn from(fault: Fault) -> Self {
        let mut finding = fault.into_broken_rule();
        finding.kind = FindingKind::Failed;
        finding
    }
}

/// Runs Python code. To have started it counts as progress.
pub(crate) fn call<T>(body: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Fault> {
    Progress::note();
    Python::attach(|py| body(py).map_err(|error| Fault::of(py, error)))
}

/// Reads a complaint, which is a tuple in Python.
pub(crate) fn complaint_of(complaint: &Bound<'_, PyAny>) -> PyResult<Complaint> {
    let (check, message, site, channel, loses_seed): (String, _, _, _, bool) =
        complaint.extract()?;
    let mut finding = Fault(message, site).into_broken_rule();
    finding.at.channel = channel;
    finding.evidence.symptom = loses_seed.then_some(scrutineer::Symptom::LostSeed);
    Ok(Complaint { check: kept_for_ever(check), finding })
}

/// A name that lives as long as the process. Each is kept once.
pub(crate) fn kept_for_ever(name: String) -> &'static str {
    static KEPT: parking_lot::Mutex<Vec<&'static str>> = parking_lot::Mutex::new(Vec::new());
    let mut kept = KEPT.lock();
    kept.iter().copied().find(|known| *known == name).unwrap_or_else(|| {
        let name = &*name.leak();
        kept.push(name);
        name
    })
}

/// The exception that says that the kit could not run.
pub(crate) fn kit_error(cause: impl Display) -> PyErr {
    Error::new_err(cause.to_string())
}
