//! What a run is asked to check.

use std::collections::HashSet;
use std::env::consts::DLL_EXTENSION;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use scrutineer_host::{Unknown, files_in};
use scrutineer_track::BUILTINS;
use scrutineer_track::channels::HALF_WIDTH;

use crate::{Error, Options};

/// A built-in plugin, or a library that may or may not load.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The built-in with this name.
    Builtin(String),
    /// The library at this path.
    Library(PathBuf),
}

pub(crate) fn builtin_names() -> impl Iterator<Item = String> + Clone {
    BUILTINS.iter().map(|plugin| plugin.declare().name)
}

/// One built-in has a port that must be wired. Unless the user has, it gets widths that vary.
pub(crate) fn with_trial_settings(plugin: &str, mut options: Options) -> Options {
    if plugin == "width.from_channel" && options.ports.is_empty() {
        options.ports.insert("src".to_owned(), HALF_WIDTH.to_owned());
        options.upstream.insert(0, "external".to_owned());
    }
    options
}

impl Target {
    /// The targets that these words of a command line name: built-ins, libraries, and folders of
    /// libraries. No words name every built-in. A target that is named twice is kept once.
    pub fn resolve(words: &[impl AsRef<OsStr>]) -> Result<Vec<Self>, Error> {
        if words.is_empty() {
            return Ok(builtin_names().map(Self::Builtin).collect());
        }
        let named = words.iter().map(|word| Self::named(word.as_ref()));
        let mut targets = named.collect::<Result<Vec<_>, _>>()?.concat();
        let mut seen = HashSet::new();
        targets.retain(|target| {
            seen.insert(match target {
                Self::Library(path) => {
                    Self::Library(path.canonicalize().unwrap_or_else(|_| path.clone()))
                }
                builtin => builtin.clone(),
            })
        });
        Ok(targets)
    }

    fn named(word: &OsStr) -> Result<Vec<Self>, Error> {
        if let Some(name) = builtin_names().find(|name| **name == *word) {
            return Ok(vec![Self::Builtin(name)]);
        }
        let path = Path::new(word);
        let is_bare_name =
            path.file_name() == Some(word) && path.extension() != Some(DLL_EXTENSION.as_ref());
        match path.metadata() {
            Ok(found) if found.is_dir() => Self::in_folder(path).map_err(Error::path(path)),
            Ok(_) => Ok(vec![Self::Library(path.to_owned())]),
            Err(_) if is_bare_name => {
                Err(Unknown::new("file or built-in", &word.to_string_lossy(), builtin_names())
                    .into())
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
