//! A plugin library, known by its path and declarations.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use scrutineer_checks::Finding;
use scrutineer_host::Unknown;
use scrutineer_sdk::Declaration;

use super::worker::{self, PluginSource};
use super::{JobError, binary};
use crate::builtins::BUILTINS;
use crate::error::Error;
use crate::options::Options;
use crate::report::Build;
use crate::target::Target;
use crate::{files, language};

/// A library whose plugins can be checked. Its code runs only in worker processes, never in this
/// one.
#[derive(Clone, Debug)]
pub struct Library {
    /// The path as the user gave it. A built-in has none.
    path: Option<PathBuf>,
    source: PluginSource,
    plugins: Arc<[Declaration]>,
    /// The files that were loaded when it was opened.
    build: Build,
}

/// A library, or why the file is none.
pub(crate) enum Loading {
    Loaded(Library),
    Failed { path: PathBuf, finding: Finding },
}

impl Library {
    /// Has a worker load the library at `path` and report what it holds.
    ///
    /// A library that crashes, or hangs for 60 seconds, is an [`Error::Load`].
    /// [`Kit::open`](crate::Kit::open) takes another timeout.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let target = Target::Library(path.as_ref().to_owned());
        Self::of(&target, Options::default().timeout()?)
    }

    /// The library's path. A built-in has none.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What each of its plugins declares.
    pub fn plugins(&self) -> &[Declaration] {
        &self.plugins
    }

    /// Opens a target that must load.
    pub(crate) fn of(target: &Target, timeout: Duration) -> Result<Self, Error> {
        match Self::load(target, timeout)? {
            Loading::Loaded(library) => Ok(library),
            Loading::Failed { path, finding } => Err(Error::Load { path, cause: finding.message }),
        }
    }

    /// Opens a target whose failure to load is a finding.
    pub(crate) fn load(target: &Target, timeout: Duration) -> Result<Loading, Error> {
        let path = match target {
            Target::Builtin(name) => return Self::builtin(name).map(Loading::Loaded),
            Target::Library(path) => path.clone(),
        };
        let source = Self::source_at(&path)?;
        Ok(match worker::list_plugins(&source, timeout) {
            Ok((plugins, build)) => {
                Loading::Loaded(Self { path: Some(path), source, plugins: plugins.into(), build })
            }
            Err(JobError::Plugin(finding)) if source.is_script() && !finding.kind.is_accident() => {
                return Err(Error::Load { path, cause: finding.message });
            }
            Err(error) => Loading::Failed { path, finding: error.into_finding()? },
        })
    }

    fn source_at(path: &Path) -> Result<PluginSource, Error> {
        if let Some((_, word)) = language::of_script(path) {
            return Ok(PluginSource::Script(word.to_owned()));
        }
        path.metadata().map_err(Error::path(path))?;
        let absolute = path::absolute(path).map_err(Error::path(path))?;
        // To open a pipe would wait for ever.
        let sanitizer_runtime =
            path.is_file().then(|| binary::sanitizer_runtime_of(path)).flatten();
        Ok(PluginSource::File { path: absolute.into(), stamp: None, sanitizer_runtime })
    }

    /// The library's path, unless that is only the name of a script.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.path().filter(|_| !self.source.is_script())
    }

    fn builtin(name: &str) -> Result<Self, Error> {
        let Some(plugin) = BUILTINS.plugin(name) else {
            return Err(Unknown::new("built-in", name, BUILTINS.plugin_names()).into());
        };
        Ok(Self {
            path: None,
            source: PluginSource::Builtins,
            plugins: [plugin.declare()].into(),
            build: Build::default(),
        })
    }

    /// Makes every later worker refuse the file if it is no longer the one that is there now.
    pub(crate) fn pinned(mut self) -> Result<Self, Error> {
        if let PluginSource::File { path, stamp, .. } = &mut self.source {
            *stamp = Some(files::stamp(path.as_ref())?);
        }
        Ok(self)
    }

    pub(super) fn build(&self) -> &Build {
        &self.build
    }

    pub(super) fn source(&self) -> &PluginSource {
        &self.source
    }

    /// The plugin that `subjects` names or, with no name, the only one.
    pub(super) fn only_plugin(&self, subjects: &[String]) -> Result<&Declaration, Error> {
        let names: Vec<_> = self.plugins.iter().map(|plugin| plugin.name.as_str()).collect();
        match (subjects, self.plugins()) {
            ([], [only]) => Ok(only),
            ([name], plugins) => {
                let found = plugins.iter().find(|plugin| plugin.name == *name);
                found.ok_or_else(|| Unknown::new("plugin", name, names).into())
            }
            _ => {
                let names = names.join("`, `");
                Err(Error::usage(format!("choose one subject from `{names}`, with --subject")))
            }
        }
    }
}
