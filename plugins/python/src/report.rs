//! A report, as the Python class of that name holds it.

use std::path::PathBuf;

use pyo3::prelude::*;
use scrutineer::Format;

use crate::failure::kit_error;

#[pyclass(frozen)]
pub(crate) struct Report(scrutineer::Report);

#[pymethods]
impl Report {
    #[new]
    fn open(path: PathBuf) -> PyResult<Self> {
        scrutineer::Report::open(path).map(Self).map_err(kit_error)
    }

    fn is_ok(&self) -> bool {
        self.0.is_ok()
    }

    fn json(&self) -> String {
        self.0.to_json()
    }

    fn table(&self, verbose: bool) -> String {
        self.0.table().verbose(verbose).to_string()
    }

    /// The place of each root cause among the results.
    fn causes(&self) -> Vec<usize> {
        let place = |cause: &scrutineer::CheckResult| {
            self.0.iter().position(|result| std::ptr::eq(result, cause))
        };
        self.0.causes().filter_map(place).collect()
    }

    fn html(&self) -> String {
        self.0.render(Format::Html)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(kit_error)
    }
}
