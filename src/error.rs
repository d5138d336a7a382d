//! Why the kit could not run.

use std::io;
use std::path::PathBuf;

use scrutineer_host::{DeviceKind, Unknown};

/// Why the kit could not run. A plugin's defects are not errors: they are in the report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option has a value that cannot be used.
    #[error("{0}")]
    Usage(String),
    /// A name matches nothing.
    #[error(transparent)]
    Unknown(#[from] Unknown),
    /// A path cannot be used.
    #[error("cannot use {}: {cause}", path.display())]
    Path {
        /// The path as it was given.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// An output is a file that the run reads.
    #[error("the output would replace {}, which the run reads", path.display())]
    ReplacesInput {
        /// The output's path as it was given.
        path: PathBuf,
    },
    /// An output is a file that holds something else than what would be written to it.
    #[error(
        "the output would replace {}, which is not {kind}: name another file, or delete this one \
         first",
        path.display()
    )]
    ReplacesOtherKind {
        /// The output's path as it was given.
        path: PathBuf,
        /// What would be written, as in "a report".
        kind: &'static str,
    },
    /// A suite file has a mistake.
    #[error("{}:{line}:{column}: {cause}", path.display())]
    Suite {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// The letter in that line, from 1.
        column: usize,
        /// What is wrong.
        cause: String,
    },
    /// The work needs a cargo feature of the kit that this build does not have.
    #[error("{what} needs the feature `{feature}`: add it to the `scrutineer` dependency")]
    MissingFeature {
        /// What was asked for.
        what: String,
        /// The feature's name.
        feature: String,
    },
    /// A library exists but would not load.
    #[error("cannot load {}: {cause}", path.display())]
    Load {
        /// The path as it was given.
        path: PathBuf,
        /// Why not.
        cause: String,
    },
    /// A library was rebuilt while a soak was running it.
    #[error("the library has changed since the soak began: soak a copy of it")]
    LibraryChanged,
    /// A device was asked for and is absent.
    #[error("there is no {device} device: {reason}")]
    NoDevice {
        /// The device.
        device: DeviceKind,
        /// Why not.
        reason: String,
    },
    /// A check, plugin, domain, array or drive of the user's own was given for a library.
    #[error(
        "{0} cannot reach a worker process: open the library with \
         `scrutineer::host::load` and pass each plugin to `Kit::plugin`"
    )]
    NeedsLoader(String),
    /// A plugin failed while a batch was being generated.
    #[error("cannot generate with `{plugin}`: {cause}")]
    Generate {
        /// The plugin's name.
        plugin: String,
        /// What went wrong.
        cause: String,
    },
    /// A backend could not do what it was asked.
    #[error("the {backend} backend failed: {cause}")]
    Backend {
        /// The backend's name.
        backend: String,
        /// What went wrong.
        cause: String,
    },
    /// The system refused the kit a process, thread or file.
    #[error("the system refused a process, thread or file: {0}")]
    Worker(io::Error),
}

impl Error {
    pub(crate) fn usage(cause: impl ToString) -> Self {
        Self::Usage(cause.to_string())
    }

    pub(crate) fn generate(plugin: &str) -> impl FnOnce(String) -> Self {
        |cause| Self::Generate { plugin: plugin.to_owned(), cause }
    }

    pub(crate) fn path(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Path { path: path.into(), cause }
    }
}
