//! Chooses a copy of NVRTC and its options, and compiles what the cache does not have.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use scrutineer_emulator::control::ARCHITECTURE;

use super::cache::CacheEntry;
use super::headers;
use super::input::{Input, Summary, name_given_source};
use super::locate::{self, Found, SETTING};
use super::nvrtc::{Failure, Nvrtc, Output, Request};
use crate::device::Language;
use crate::folders::path_variable;
use crate::scope::Progress;
use crate::{Error, Result};

const MAX_LOG_LINES: usize = 12;
/// NVRTC 13 compiles for no GPU older than this.
const OLDEST_FOR_NVRTC_13: u32 = 75;

/// What code is compiled for.
#[derive(Clone, Copy, Hash)]
pub(super) enum Target {
    Emulator,
    /// A GPU of this architecture, such as 90.
    Gpu(u32),
}

/// One copy of NVRTC. It is loaded only when the cache cannot answer.
pub(in crate::device::cuda) struct Compiler {
    path: PathBuf,
    /// The toolkit's folders of headers.
    include_folders: Vec<PathBuf>,
    /// Tells this copy and its headers from any that replace them.
    identity: String,
}

fn not_found(which: &str) -> Error {
    match path_variable(SETTING) {
        Some(path) => Error::BadSetting(format!(
            "NVRTC{which} is not at {}, which {SETTING} names: correct or unset it",
            path.display()
        )),
        None => Error::Absent(format!(
            "NVRTC{which} was not found: install the CUDA toolkit or pip's nvidia-cuda-nvrtc, or set {SETTING}"
        )),
    }
}

impl Compiler {
    pub(super) fn any() -> Result<Self> {
        locate::candidates().next().map(Self::at).ok_or_else(|| not_found(""))
    }

    /// Finds a compiler for this `architecture`, whose code a driver of this `major` version can
    /// load. The newest such version is preferred, since it knows newer GPUs.
    pub(super) fn for_gpu(major: u32, architecture: u32) -> Result<Self> {
        let is_old_gpu = architecture < OLDEST_FOR_NVRTC_13;
        let newest = if is_old_gpu { 12 } else { major };
        let found = locate::candidates()
            .find(|found| found.major.is_none_or(|version| version == newest))
            .or_else(|| locate::candidates().find(|found| found.major < Some(newest)));
        match found {
            Some(found) => Ok(Self::at(found)),
            None if is_old_gpu => Err(Error::Absent(format!(
                "the GPU is an sm_{architecture}, which only NVRTC 12 compiles for: install pip's \
                 nvidia-cuda-nvrtc-cu12, or set {SETTING} to such a copy"
            ))),
            None => Err(not_found(&format!(" for CUDA {major}"))),
        }
    }

    fn at(found: Found) -> Self {
        let include_folders = found.include_folders();
        let mut identity = String::new();
        for path in include_folders.iter().chain([&found.path]) {
            let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
            identity += &format!("{path:?} {stamp:?} ");
        }
        Self { path: found.path, include_folders, identity }
    }

    /// Compiles `input`, and with it any entry that is `wanted` by its name in C++.
    pub(super) fn compile(
        &self,
        input: &Input<'_>,
        wanted: Option<&str>,
        target: Target,
    ) -> Result<Output, Failure> {
        let mut options = self.options(input);
        let Summary { fingerprint, has_computed_include, own_headers } = &input.summary;
        let headers = headers::apart_from(own_headers);
        let key = (&self.identity, target, &options, &headers, wanted, fingerprint);
        let entry = if *has_computed_include { None } else { CacheEntry::new(key) };
        if let Some(output) = entry.as_ref().and_then(CacheEntry::read) {
            return Ok(output);
        }

        let nvrtc = load(&self.path)?;
        options.push(match target {
            Target::Emulator => format!("--gpu-architecture=compute_{ARCHITECTURE}"),
            Target::Gpu(architecture) => target_option(&nvrtc.architectures()?, architecture)?,
        });
        let name = &input.path.to_string_lossy();
        let request =
            Request { name, source: &input.text, headers: &headers, options: &options, wanted };
        let output = nvrtc.compile(&request)?;
        Progress::note();
        if let Some(entry) = entry {
            // A folder that cannot be written costs only time.
            let _ = entry.write(&output);
        }
        Ok(output)
    }

    pub(super) fn error(&self, kernel: &str, failure: Failure) -> Error {
        match failure {
            Failure::Rejected(log) => {
                let log = name_given_source(&excerpt(&log), kernel);
                Error::compile(kernel, format!("does not compile:\n{log}"))
            }
            Failure::Unusable(cause) => {
                let problem = format!("the NVRTC at {} does not work", self.path.display());
                match path_variable(SETTING) {
                    Some(_) => {
                        Error::BadSetting(format!("{problem}, and {SETTING} names it: {cause}"))
                    }
                    None => Error::Absent(format!("{problem}: {cause}")),
                }
            }
        }
    }

    fn options(&self, input: &Input<'_>) -> Vec<String> {
        let mut options = vec!["--std=c++17", "--disable-warnings"];
        if input.source.language == Language::Exact {
            options.push("--fmad=false");
        } else {
            // Headers that are shared with host code leave their functions unmarked.
            options.push("--device-as-default-execution-space");
            options.push("--generate-line-info");
        }
        let mut options: Vec<_> = options.into_iter().map(str::to_owned).collect();
        for folder in input.include_folders.iter().chain(&self.include_folders) {
            options.push(format!("--include-path={}", folder.display()));
        }
        for define in &input.source.defines {
            options.push(format!("--define-macro={define}"));
        }
        options
    }
}

/// Loads the NVRTC at `path`, once for the process.
fn load(path: &Path) -> Result<&'static Nvrtc, Failure> {
    static LOADED: Mutex<BTreeMap<PathBuf, &'static Nvrtc>> = Mutex::new(BTreeMap::new());
    let mut loaded = LOADED.lock();
    if !loaded.contains_key(path) {
        loaded.insert(path.to_owned(), Box::leak(Box::new(Nvrtc::open(path)?)));
    }
    Ok(loaded[path])
}

/// Asks for machine code if NVRTC knows the GPU, and otherwise for PTX that the driver finishes.
fn target_option(known: &[u32], architecture: u32) -> Result<String, Failure> {
    match known.iter().filter(|&&known| known <= architecture).max() {
        Some(&exact) if exact == architecture => Ok(format!("--gpu-architecture=sm_{exact}")),
        Some(older) => Ok(format!("--gpu-architecture=compute_{older}")),
        None => Err(Failure::Unusable(format!(
            "it no longer compiles for sm_{architecture}, so use an older one"
        ))),
    }
}

fn excerpt(log: &str) -> String {
    log.lines()
        .filter(|line| !line.trim().is_empty())
        .take(MAX_LOG_LINES)
        .collect::<Vec<_>>()
        .join("\n")
}
