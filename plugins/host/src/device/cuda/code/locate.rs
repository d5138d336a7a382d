//! Finds NVRTC among the places where the toolkit, conda and pip put it.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{env, iter};

use crate::folders::path_variable;

/// Names the library, or its folder. If it is set, nowhere else is searched.
pub(super) const SETTING: &str = "SCRUTINEER_NVRTC";

const MAJOR_VERSIONS: RangeInclusive<u32> = 12..=15;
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
/// The folders of headers, from the one above NVRTC's. CUDA 13 keeps CUB and `cuda/std` in `cccl`,
/// and pip gives each part of CUDA 12 a folder of its own.
const BESIDE_THE_LIBRARY: [&str; 6] = [
    "include",
    "include/cccl",
    "../cuda_runtime/include",
    "../cuda_cccl/include",
    "../cuda_nvcc/include",
    "../curand/include",
];

/// A copy of NVRTC, which has not been loaded.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub(super) path: PathBuf,
    /// The CUDA version in the file name, such as 12, if there is one.
    pub(super) major: Option<u32>,
}

/// Every copy of NVRTC, the most deliberately chosen first. Folders are searched only as far as the
/// caller iterates.
pub(super) fn candidates() -> Box<dyn Iterator<Item = Found>> {
    match path_variable(SETTING) {
        Some(path) if path.is_file() => Box::new(iter::once(Found::at(path))),
        Some(folder) => Box::new(in_folders(literal_pattern(&folder)).into_iter()),
        None => Box::new(folder_patterns().into_iter().flat_map(in_folders)),
    }
}

impl Found {
    fn at(path: PathBuf) -> Self {
        let path = path.canonicalize().unwrap_or(path);
        Self { major: major_version(&path), path }
    }

    /// The folders that hold CUDA's headers, such as cuda_fp16.h and those of CUB.
    pub(super) fn include_folders(&self) -> Vec<PathBuf> {
        let Some(root) = self.path.ancestors().nth(2) else { return Vec::new() };
        BESIDE_THE_LIBRARY
            .iter()
            .map(|folder| root.join(folder))
            .filter(|path| path.is_dir())
            .collect()
    }
}

/// The 12 of `libnvrtc.so.12.4.127`.
fn major_version(path: &Path) -> Option<u32> {
    let name = path.file_name()?.to_string_lossy();
    let (_, version) = name.split_once(".so.")?;
    version.split('.').next()?.parse().ok()
}

/// A glob pattern that matches only `path`.
fn literal_pattern(path: &Path) -> String {
    glob::Pattern::escape(&path.to_string_lossy())
}

/// The absolute folders in a variable such as `PATH`.
fn search_path(name: &str) -> Vec<PathBuf> {
    let Some(paths) = env::var_os(name) else { return Vec::new() };
    env::split_paths(&paths).filter(|folder| folder.is_absolute()).collect()
}

/// Glob patterns for the folders that may hold NVRTC.
fn folder_patterns() -> Vec<String> {
    let mut patterns: Vec<_> =
        search_path("LD_LIBRARY_PATH").iter().map(|folder| literal_pattern(folder)).collect();
    for prefix in prefix_patterns() {
        patterns.extend(UNDER_A_PREFIX.map(|folder| format!("{prefix}/{folder}")));
    }
    patterns
}

/// Glob patterns for the prefixes under which NVRTC may be installed, each given once.
fn prefix_patterns() -> Vec<String> {
    let mut chosen: Vec<_> = PREFIX_VARIABLES.into_iter().filter_map(path_variable).collect();
    // A Python or a toolkit on the path may have NVRTC beside its `bin`.
    for bin in search_path("PATH") {
        if let Some(prefix) = bin.parent() {
            chosen.push(prefix.to_owned());
        }
    }
    if let Some(home) = path_variable("HOME") {
        chosen.push(home.join(".local"));
    }

    let chosen = chosen.iter().map(|prefix| literal_pattern(prefix));
    let mut patterns = Vec::new();
    for pattern in chosen.chain(SYSTEM_PREFIXES.map(str::to_owned)) {
        if !patterns.contains(&pattern) && pattern != "/" {
            patterns.push(pattern);
        }
    }
    patterns
}

/// The copies in the folders that match `pattern`, the newest of each folder first.
fn in_folders(pattern: String) -> Vec<Found> {
    let Ok(folders) = glob::glob(&pattern) else { return Vec::new() };
    let mut found = Vec::new();
    for folder in folders.filter_map(Result::ok) {
        // Trying names is much faster than listing a system's library folder.
        for major in MAJOR_VERSIONS.rev() {
            let path = folder.join(format!("libnvrtc.so.{major}"));
            if path.is_file() {
                found.push(Found::at(path));
            }
        }
    }
    found
}
