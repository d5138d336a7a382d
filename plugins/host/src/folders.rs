//! The folders that the environment names.

use std::env;
use std::path::PathBuf;

/// The folder for files that can be made again, if there is one.
pub fn cache_folder() -> Option<PathBuf> {
    if let Some(chosen) = path_variable("SCRUTINEER_CACHE") {
        return Some(chosen);
    }
    let user_cache = match path_variable("XDG_CACHE_HOME") {
        Some(folder) => folder,
        None => path_variable("HOME")?.join(".cache"),
    };
    Some(user_cache.join("scrutineer"))
}

/// The path in an environment variable, unless that is unset or empty.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
