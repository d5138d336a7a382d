//! Makes the run that the caller's process has asked for.

use std::path::PathBuf;

use pyo3::prelude::*;
use scrutineer::{Error, Kit, Options, Soak, Target};
use serde::Deserialize;

use crate::failure::kit_error;

#[derive(Deserialize)]
struct Request {
    target: PathBuf,
    options: Options,
    work: Work,
    /// The file for the report, or for the digests.
    output: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Work {
    Check,
    Record,
    Soak(SoakRequest),
}

#[derive(Deserialize)]
struct SoakRequest {
    seeds: u64,
    tasks: Option<usize>,
    max_failures: Option<usize>,
    state: Option<PathBuf>,
}

/// Does a request that is given as JSON.
#[pyfunction]
pub(crate) fn run(py: Python<'_>, request: &str) -> PyResult<()> {
    let mut json = serde_json::Deserializer::from_str(request);
    let request: Request = serde_path_to_error::deserialize(&mut json).map_err(kit_error)?;
    py.detach(|| request.run()).map_err(kit_error)
}

impl Request {
    fn run(self) -> Result<(), Error> {
        let kit = Kit::from(self.options);
        let target = Target::Library(self.target);
        match self.work {
            Work::Check => kit.targets(&[target])?.save(self.output),
            Work::Record => kit.record_targets(&[target])?.save(self.output),
            Work::Soak(soak) => kit.soak_target(&target, &soak.into())?.save(self.output),
        }
    }
}

impl From<SoakRequest> for Soak {
    fn from(request: SoakRequest) -> Self {
        let mut soak = Self::new(request.seeds);
        if let Some(tasks) = request.tasks {
            soak = soak.tasks(tasks);
        }
        if let Some(count) = request.max_failures {
            soak = soak.max_failures(count);
        }
        if let Some(folder) = request.state {
            soak = soak.state(folder);
        }
        soak
    }
}
