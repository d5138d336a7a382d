//! A plugin library, known by its path and declarations.

use std::path::{self, Path, PathBuf};
use std::time::Duration;

use scrutineer_host::Unknown;
use scrutineer_sdk::Declaration;

use crate::target::builtin_names;
use crate::worker::{Source, Worker};
use crate::{Error, Kit, Target};

/// A library whose plugins can be checked. Its code runs only in worker processes, never in this
/// one.
#[derive(Clone, Debug)]
pub struct Library {
    /// As the user gave it; `None` for a built-in.
    path: Option<PathBuf>,
    pub(crate) source: Source,
    plugins: Vec<Declaration>,
}

impl Library {
    /// Has a worker load the library at `path` and report what it holds.
    ///
    /// A library that crashes, or hangs for 60 seconds, is an [`Error::Load`]. [`Kit::open`] takes
    /// another timeout.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Kit::new().open(&Target::Library(path.as_ref().to_owned()))
    }

    pub(crate) fn of(target: &Target, timeout: Duration) -> Result<Self, Error> {
        match target {
            Target::Builtin(name) => {
                let found = scrutineer_track::builtin(name).map(|plugin| plugin.declare());
                let plugin =
                    found.ok_or_else(|| Unknown::new("built-in", name, builtin_names()))?;
                Ok(Self { path: None, source: Source::Builtins, plugins: vec![plugin] })
            }
            Target::Library(path) => {
                let absolute = path
                    .metadata()
                    .and_then(|_| path::absolute(path))
                    .map_err(Error::path(path))?;
                let source = Source::File(absolute.into());
                let plugins = Worker::spawn(timeout)?.open(&source);
                let plugins = plugins.map_err(|cause| Error::Load { path: path.clone(), cause })?;
                Ok(Self { path: Some(path.clone()), source, plugins })
            }
        }
    }

    /// Its path, unless it is a built-in.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The plugin that `subjects` names or, with no name, the only one.
    pub(crate) fn only_plugin(&self, subjects: &[String]) -> Result<&Declaration, Error> {
        let names = Vec::from_iter(self.plugins.iter().map(|plugin| &*plugin.name));
        match (subjects, &self.plugins[..]) {
            ([], [only]) => Ok(only),
            ([name], plugins) => (plugins.iter().find(|plugin| plugin.name == *name))
                .ok_or_else(|| Unknown::new("plugin", name, names).into()),
            _ => Err(Error::Usage(format!(
                "choose one subject from `{}`, with --subject",
                names.join("`, `")
            ))),
        }
    }

    /// What each of its plugins declares.
    pub fn plugins(&self) -> &[Declaration] {
        &self.plugins
    }
}
