//! Why a file gives no circuit.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why a file gives no circuit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {cause}", self.location())]
#[non_exhaustive]
pub struct CircuitError {
    /// The file.
    pub path: PathBuf,
    /// The line, from 1, unless the whole file is at fault.
    pub line: Option<usize>,
    /// What is wrong, and what to do.
    pub cause: String,
}

impl CircuitError {
    fn location(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.path.display()),
            None => self.path.display().to_string(),
        }
    }
}

/// A [`CircuitError`] without the path of its file.
pub(super) struct Fault {
    line: Option<usize>,
    cause: String,
}

impl Fault {
    pub(super) fn at(line: usize, cause: impl Display) -> Self {
        Self { line: Some(line), cause: cause.to_string() }
    }

    pub(super) fn whole_file(cause: impl Display) -> Self {
        Self { line: None, cause: cause.to_string() }
    }

    pub(super) fn in_file(self, path: &Path) -> CircuitError {
        CircuitError { path: path.to_owned(), line: self.line, cause: self.cause }
    }
}
