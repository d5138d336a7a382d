//! Finds NVRTC among the places where the toolkit, conda and pip put it.

use std::env;
use std::path::{Path, PathBuf};

/// Names the library, or its folder. If it is set, nowhere else is searched.
pub(super) const SETTING: &str = "SCRUTINEER_NVRTC";

const PREFIX_VARIABLES: [&str; 5] =
    ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];
const SYSTEM_PREFIXES: [&str; 5] =
    ["/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr/local", "/usr"];
const UNDER_A_PREFIX: [&str; 5] = [
    "lib64",
    "lib",
    "lib/*-linux-gnu",
    "lib/python3*/*-packages/nvidia/cu1?/lib",
    "lib/python3*/*-packages/nvidia/cuda_nvrtc/lib",
];

/// A copy of NVRTC, which has not been loaded.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub(super) path: PathBuf,
    /// The CUDA version in its file name, as in 12, if there is one.
    pub(super) major: Option<u32>,
}

/// Every copy, the most deliberately chosen first. Folders are searched only as far as is asked.
pub(super) fn candidates() -> Box<dyn Iterator<Item = Found>> {
    match variable(SETTING) {
        Some(path) if path.is_file() => Box::new([found(path)].into_iter()),
        Some(folder) => Box::new(in_folders(literal(&folder))),
        None => Box::new(folders().flat_map(in_folders)),
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn literal(path: &Path) -> String {
    glob::Pattern::escape(&path.to_string_lossy())
}

fn search_path(name: &str) -> Vec<PathBuf> {
    let folders = env::var_os(name).map(|paths| env::split_paths(&paths).collect::<Vec<_>>());
    folders.into_iter().flatten().filter(|folder| folder.is_absolute()).collect()
}

/// Patterns for folders.
fn folders() -> impl Iterator<Item = String> {
    // A Python or toolkit on the path may have it beside its `bin`.
    let beside_programs =
        search_path("PATH").into_iter().filter_map(|bin| Some(bin.parent()?.to_owned()));
    let user_site = variable("HOME").map(|home| home.join(".local"));
    let chosen =
        PREFIX_VARIABLES.into_iter().filter_map(variable).chain(beside_programs).chain(user_site);
    let mut prefixes: Vec<_> = Vec::new();
    for prefix in chosen.map(|prefix| literal(&prefix)).chain(SYSTEM_PREFIXES.map(str::to_owned)) {
        if !prefixes.contains(&prefix) && prefix != "/" {
            prefixes.push(prefix);
        }
    }
    let under = |prefix: String| UNDER_A_PREFIX.map(|folder| format!("{prefix}/{folder}"));
    search_path("LD_LIBRARY_PATH")
        .into_iter()
        .map(|folder| literal(&folder))
        .chain(prefixes.into_iter().flat_map(under))
}

fn in_folders(pattern: String) -> impl Iterator<Item = Found> {
    // Trying names is much faster than listing a system's library folder.
    let names = |folder: PathBuf| {
        (12..16).rev().map(move |major| folder.join(format!("libnvrtc.so.{major}")))
    };
    glob::glob(&pattern)
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(names)
        .filter(|path| path.is_file())
        .map(found)
}

fn found(path: PathBuf) -> Found {
    let path = path.canonicalize().unwrap_or(path);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let major =
        name.split_once(".so.").and_then(|(_, version)| version.split('.').next()?.parse().ok());
    Found { path, major }
}
