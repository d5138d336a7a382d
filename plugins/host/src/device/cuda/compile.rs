//! Turns a kernel's CUDA code into an image that the driver can load.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::cache::Entry;
use super::locate::{self, Found, SETTING};
use super::nvrtc::{Failure, Nvrtc, Output};
use super::ptx;
use crate::device::{CudaSource, Language};
use crate::{Error, Result};

const MOST_LOG_LINES: usize = 12;

pub(super) struct Compiled {
    /// A cubin, or terminated PTX.
    pub(super) image: Vec<u8>,
    /// The size of each parameter of the entry.
    pub(super) parameters: Vec<usize>,
}

/// One copy of NVRTC. It is loaded only when the cache cannot answer.
pub(super) struct Compiler(PathBuf);

fn not_found(which: &str) -> Error {
    let place = std::env::var(SETTING).ok().filter(|path| !path.is_empty());
    Error::Absent(match place {
        Some(path) => format!("NVRTC{which} is not at {path}, which {SETTING} names"),
        None => format!(
            "NVRTC{which} was not found: install the CUDA toolkit or pip's nvidia-cuda-nvrtc, or set {SETTING}"
        ),
    })
}

impl Compiler {
    pub(super) fn for_any_driver() -> Result<Self> {
        locate::candidates().next().map(|found| Self(found.path)).ok_or_else(|| not_found(""))
    }

    /// A driver loads the code of its own major version and of older ones. Its own knows newer GPUs.
    pub(super) fn for_driver(major: u32) -> Result<Self> {
        let same =
            locate::candidates().find(|found| found.major.is_none_or(|found| found == major));
        let older = || locate::candidates().find(|found| found.major < Some(major));
        same.or_else(older)
            .map(|Found { path, .. }| Self(path))
            .ok_or_else(|| not_found(&format!(" for CUDA {major}")))
    }

    pub(super) fn compile(
        &self,
        kernel: &str,
        source: &CudaSource,
        architecture: u32,
    ) -> Result<Compiled> {
        let problem = |problem: String| Error::Compile { kernel: kernel.to_owned(), problem };
        let Output { ptx, cubin } = match source.language {
            Language::Ptx => {
                Output { ptx: [source.text.as_bytes(), b"\0"].concat(), cubin: Vec::new() }
            }
            _ => self.cached(kernel, source, architecture).map_err(|failure| match failure {
                Failure::Rejected(log) => problem(format!("does not compile:\n{}", excerpt(&log))),
                Failure::Unusable(cause) => Error::Absent(format!(
                    "the NVRTC at {} does not work: {cause}",
                    self.0.display()
                )),
            })?,
        };
        let parameters = ptx::parameters(&String::from_utf8_lossy(&ptx), &source.entry)
            .ok_or_else(|| {
                problem(format!(
                    "has no entry `{}`: in CUDA C++, declare it `extern \"C\" __global__`",
                    source.entry
                ))
            })?;
        Ok(Compiled { image: if cubin.is_empty() { ptx } else { cubin }, parameters })
    }

    fn cached(
        &self,
        kernel: &str,
        source: &CudaSource,
        architecture: u32,
    ) -> Result<Output, Failure> {
        let mut options = vec!["--std=c++17".to_owned(), "--disable-warnings".to_owned()];
        options.extend((source.language == Language::Exact).then(|| "--fmad=false".to_owned()));
        // The toolkit's and pip's headers, for code that includes such as cuda_fp16.h.
        let headers =
            self.0.ancestors().nth(2).map(|root| root.join("include")).filter(|it| it.is_dir());
        options.extend(headers.map(|headers| format!("--include-path={}", headers.display())));

        let file = self.0.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        let entry = Entry::new(&[
            &format!("{:?} {file:?} {architecture} {options:?}", self.0),
            &source.text,
        ]);
        if let Some(output) = entry.read() {
            return Ok(output);
        }
        let nvrtc = self.load()?;
        options.push(target(&nvrtc.architectures()?, architecture)?);
        let output = nvrtc.compile(&format!("{kernel}.cu"), &source.text, &options)?;
        // A folder that cannot be written costs only time.
        let _ = entry.write(&output);
        Ok(output)
    }

    fn load(&self) -> Result<&'static Nvrtc, Failure> {
        static LOADED: Mutex<BTreeMap<PathBuf, &'static Nvrtc>> = Mutex::new(BTreeMap::new());
        let mut loaded = LOADED.lock();
        if !loaded.contains_key(&self.0) {
            loaded.insert(self.0.clone(), Box::leak(Box::new(Nvrtc::open(&self.0)?)));
        }
        Ok(loaded[&self.0])
    }
}

/// Machine code if NVRTC knows the GPU, and else PTX for the driver to finish.
fn target(known: &[u32], architecture: u32) -> Result<String, Failure> {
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
        .take(MOST_LOG_LINES)
        .collect::<Vec<_>>()
        .join("\n")
}
