//! Turns a kernel's CUDA code into an image that the driver can load.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::cache::CacheEntry;
use super::locate::{self, SETTING};
use super::nvrtc::{Failure, Nvrtc, Output};
use super::ptx;
use crate::device::{CudaSource, Language};
use crate::scope::Progress;
use crate::{Error, Result};

const MAX_LOG_LINES: usize = 12;

pub(super) struct Compiled {
    /// A cubin, or terminated PTX.
    pub(super) image: Vec<u8>,
    /// The size of each parameter of the entry.
    pub(super) parameter_sizes: Vec<usize>,
}

/// One copy of NVRTC. It is loaded only when the cache cannot answer.
pub(super) struct Compiler {
    path: PathBuf,
}

fn not_found(which: &str) -> Error {
    match locate::path_variable(SETTING) {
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
    pub(super) fn for_any_driver() -> Result<Self> {
        let found = locate::candidates().next().ok_or_else(|| not_found(""))?;
        Ok(Self { path: found.path })
    }

    /// Finds a compiler whose code a driver of this `major` version can load. One of that version
    /// is preferred to an older one, since it knows newer GPUs.
    pub(super) fn for_driver(major: u32) -> Result<Self> {
        let found = locate::candidates()
            .find(|found| found.major.is_none_or(|version| version == major))
            .or_else(|| locate::candidates().find(|found| found.major < Some(major)))
            .ok_or_else(|| not_found(&format!(" for CUDA {major}")))?;
        Ok(Self { path: found.path })
    }

    pub(super) fn compile(
        &self,
        kernel: &str,
        source: &CudaSource,
        architecture: u32,
        is_emulated: bool,
    ) -> Result<Compiled> {
        let Output { ptx, cubin } = if source.language == Language::Ptx {
            Output { ptx: [source.text.as_bytes(), b"\0"].concat(), cubin: Vec::new() }
        } else {
            self.compile_or_reuse(kernel, source, architecture, is_emulated)
                .map_err(|failure| self.error(kernel, failure))?
        };
        let entry = &source.entry;
        let Some(parameter_sizes) = ptx::parameter_sizes(&String::from_utf8_lossy(&ptx), entry)
        else {
            let problem = format!(
                "has no entry `{entry}`: in CUDA C++, declare it `extern \"C\" __global__`"
            );
            return Err(Error::Compile { kernel: kernel.to_owned(), problem });
        };
        Ok(Compiled { image: if cubin.is_empty() { ptx } else { cubin }, parameter_sizes })
    }

    fn error(&self, kernel: &str, failure: Failure) -> Error {
        match failure {
            Failure::Rejected(log) => Error::Compile {
                kernel: kernel.to_owned(),
                problem: format!("does not compile:\n{}", excerpt(&log)),
            },
            Failure::Unusable(cause) => {
                let problem = format!("the NVRTC at {} does not work", self.path.display());
                match locate::path_variable(SETTING) {
                    Some(_) => {
                        Error::BadSetting(format!("{problem}, and {SETTING} names it: {cause}"))
                    }
                    None => Error::Absent(format!("{problem}: {cause}")),
                }
            }
        }
    }

    fn compile_or_reuse(
        &self,
        kernel: &str,
        source: &CudaSource,
        architecture: u32,
        is_emulated: bool,
    ) -> Result<Output, Failure> {
        let mut options = self.options(source.language);
        if is_emulated {
            options.push("-lineinfo".to_owned());
            options.push(format!("--gpu-architecture=compute_{architecture}"));
        }
        // The size and the time tell a copy of NVRTC from one that replaces it.
        let file = self.path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        let settings = format!("{:?} {file:?} {architecture} {options:?}", self.path);
        let entry = CacheEntry::new(&[&settings, &source.text]);
        if let Some(output) = entry.as_ref().and_then(CacheEntry::read) {
            return Ok(output);
        }

        let nvrtc = load(&self.path)?;
        if !is_emulated {
            options.push(target_option(&nvrtc.architectures()?, architecture)?);
        }
        let output = nvrtc.compile(&format!("{kernel}.cu"), &source.text, &options)?;
        Progress::note();
        if let Some(entry) = entry {
            // A folder that cannot be written costs only time.
            let _ = entry.write(&output);
        }
        Ok(output)
    }

    fn options(&self, language: Language) -> Vec<String> {
        let mut options = vec!["--std=c++17".to_owned(), "--disable-warnings".to_owned()];
        if language == Language::Exact {
            options.push("--fmad=false".to_owned());
        }
        // The toolkit and pip keep headers such as cuda_fp16.h beside the library's folder.
        if let Some(root) = self.path.ancestors().nth(2) {
            let headers = root.join("include");
            if headers.is_dir() {
                options.push(format!("--include-path={}", headers.display()));
            }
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
