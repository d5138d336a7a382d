//! What a run is asked to check.

use std::collections::HashSet;
use std::env::consts::DLL_EXTENSION;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use scrutineer_host::{Unknown, files_in};

use crate::builtins::BUILTINS;
use crate::error::Error;

/// A built-in plugin, or a library that may or may not load.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The built-in with this name.
    Builtin(String),
    /// The library at this path.
    Library(PathBuf),
}

impl Target {
    /// The targets that these words of a command line name: built-ins, libraries, and folders of
    /// libraries. No words name every built-in. A target that is named twice is kept once.
    pub fn resolve(words: &[impl AsRef<OsStr>]) -> Result<Vec<Self>, Error> {
        if words.is_empty() {
            return Ok(BUILTINS.plugin_names().map(Self::Builtin).collect());
        }
        let mut targets = Vec::new();
        for word in words {
            targets.extend(Self::named(word.as_ref())?);
        }
        let mut seen = HashSet::new();
        targets.retain(|target| seen.insert(target.canonical()));
        Ok(targets)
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

    fn named(word: &OsStr) -> Result<Vec<Self>, Error> {
        if let Some(name) = BUILTINS.plugin_names().find(|name| **name == *word) {
            return Ok(vec![Self::Builtin(name)]);
        }
        let path = Path::new(word);
        let has_library_extension = path.extension() == Some(DLL_EXTENSION.as_ref());
        let is_bare_name = path.file_name() == Some(word) && !has_library_extension;
        match path.metadata() {
            Ok(found) if found.is_dir() => Self::in_folder(path).map_err(Error::path(path)),
            Ok(_) => Ok(vec![Self::Library(path.to_owned())]),
            Err(_) if is_bare_name => {
                let word = word.to_string_lossy();
                Err(Unknown::new("file or built-in", &word, BUILTINS.plugin_names()).into())
            }
            Err(cause) => Err(Error::path(path)(cause)),
        }
    }

    fn in_folder(folder: &Path) -> io::Result<Vec<Self>> {
        let libraries = files_in(folder, DLL_EXTENSION)?;
        if libraries.is_empty() {
            return Err(io::Error::other(format!("the folder has no .{DLL_EXTENSION} files")));
        }
        Ok(libraries.into_iter().map(Self::Library).collect())
    }
}
