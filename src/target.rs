//! What a run is asked to check.

use std::collections::HashSet;
use std::env::consts::DLL_EXTENSION;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use scrutineer_host::Unknown;

use crate::builtins::BUILTINS;
use crate::error::Error;
use crate::folder::Folder;
use crate::language;

/// A built-in plugin, or a library that may or may not load.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The built-in with this name.
    Builtin(String),
    /// The library at this path.
    Library(PathBuf),
}

/// The targets that a command line names.
#[derive(Default)]
pub(crate) struct Resolved {
    pub(crate) targets: Vec<Target>,
    pub(crate) folders: Vec<PathBuf>,
    /// The libraries in its folders that are no plugins.
    pub(crate) left_out: Vec<PathBuf>,
}

impl Resolved {
    pub(crate) fn of(words: &[impl AsRef<OsStr>]) -> Result<Self, Error> {
        let mut resolved = Self::default();
        if words.is_empty() {
            resolved.targets.extend(BUILTINS.plugin_names().map(Target::Builtin));
        }
        for word in words {
            resolved.add(word.as_ref())?;
        }
        let mut seen = HashSet::new();
        resolved.targets.retain(|target| seen.insert(target.canonical()));
        Ok(resolved)
    }

    /// A note that names the libraries that were left out, if any were.
    pub(crate) fn note(&self) -> Option<String> {
        if self.left_out.is_empty() {
            return None;
        }
        let paths: Vec<_> = self.left_out.iter().map(|path| path.display().to_string()).collect();
        Some(format!("these libraries hold no plugins, and were left out: {}", paths.join(", ")))
    }

    fn add(&mut self, word: &OsStr) -> Result<(), Error> {
        if let Some(name) = BUILTINS.plugin_names().find(|name| **name == *word) {
            self.targets.push(Target::Builtin(name));
            return Ok(());
        }
        let path = Path::new(word);
        if language::of_script(path).is_some() {
            self.targets.push(Target::Library(path.to_owned()));
            return Ok(());
        }
        let has_library_extension = path.extension() == Some(DLL_EXTENSION.as_ref());
        let is_bare_name = path.file_name() == Some(word) && !has_library_extension;
        match path.metadata() {
            Ok(found) if found.is_dir() => {
                let folder = Folder::read(path)?;
                self.targets.extend(folder.libraries.into_iter().map(Target::Library));
                self.folders.push(path.to_owned());
                self.left_out.extend(folder.left_out);
            }
            Ok(_) => self.targets.push(Target::Library(path.to_owned())),
            Err(_) if is_bare_name => {
                let word = word.to_string_lossy();
                return Err(Unknown::new("file or built-in", &word, BUILTINS.plugin_names()).into());
            }
            Err(cause) => return Err(Error::path(path)(cause)),
        }
        Ok(())
    }
}

impl Target {
    /// The targets that these words of a command line name: built-ins, libraries, and folders. No
    /// words name every built-in. A target that is named twice is kept once.
    ///
    /// A folder stands for the libraries at any depth in it, without those that its plugins only
    /// depend on.
    pub fn resolve(words: &[impl AsRef<OsStr>]) -> Result<Vec<Self>, Error> {
        Ok(Resolved::of(words)?.targets)
    }

    /// The library's path. A built-in has none.
    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Builtin(_) => None,
            Self::Library(path) => Some(path),
        }
    }

    /// Gives two paths to one file the same spelling.
    fn canonical(&self) -> Self {
        match self.path().map(Path::canonicalize) {
            Some(Ok(path)) => Self::Library(path),
            _ => self.clone(),
        }
    }
}
