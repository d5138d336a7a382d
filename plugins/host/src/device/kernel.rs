//! A registered kernel.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::RwLock;
use scrutineer_sdk::abi::ScrView;

use super::{Device, Handle, Shape, Slot, Work};
use crate::scope::ToCode;
use crate::{Error, Result, Site};

/// A kernel that a device can launch. Clones are equal.
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

struct Shared {
    info: KernelInfo,
    /// What the device's backend made of the kernel.
    loaded: OnceLock<Handle>,
    /// This is `None` once unloaded. Runs hold the lock, so the code cannot go from under one.
    code: RwLock<Option<Box<dyn CpuCode>>>,
}

/// All that is known of a kernel without running it.
pub(crate) struct KernelInfo {
    pub(crate) name: String,
    /// The unit that registered the kernel, unless the host or its user did.
    pub(crate) unit: Option<String>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) is_tracked: bool,
    pub(crate) is_plain: bool,
    pub(crate) cuda: Option<LazyCudaSource>,
    /// The address of the author's own function for the CPU, if it is known.
    pub(crate) function: Option<usize>,
    /// Where the code is written, if that is known without debug information.
    pub(crate) definition: Option<Site>,
    pub(crate) launcher: Launcher,
}

/// Who launches a kernel.
pub(crate) enum Launcher {
    /// The author does, at a line that findings name.
    Author,
    /// An adapter does. Findings name where the author's function is defined, if that is known.
    Adapter(Option<Site>),
}

/// Code for CUDA that is made when it is first needed.
pub(crate) type LazyCudaSource = LazyLock<CudaSource, Box<dyn FnOnce() -> CudaSource + Send>>;

/// A kernel's code for CUDA.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CudaSource {
    /// The language that the code is written in.
    pub language: Language,
    /// The code, unless it is in `file`.
    pub text: Cow<'static, str>,
    /// The name of the function to launch.
    pub entry: Cow<'static, str>,
    /// The file that holds the code.
    pub file: Option<PathBuf>,
    /// Where `#include` looks, before CUDA's own folders.
    pub include_folders: Vec<PathBuf>,
    /// Macros, each as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
}

impl CudaSource {
    pub(crate) fn new(
        language: Language,
        text: Cow<'static, str>,
        entry: Cow<'static, str>,
    ) -> Self {
        Self { language, text, entry, file: None, include_folders: Vec::new(), defines: Vec::new() }
    }
}

/// The kinds of code for CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// CUDA C++ that must give the bits of the CPU, such as the translation of a `#[kernel]`.
    Exact,
    /// Other CUDA C++.
    C,
    /// Hand-written PTX.
    Ptx,
}

/// A kernel's code for the CPU, with the data that it owns.
pub(crate) trait CpuCode: Send + Sync {
    /// Runs these `threads` of `kernel` on the calling thread.
    ///
    /// # Safety
    /// The views of `run` must be those of a checked launch of `kernel` in its shape, valid for the
    /// call. No thread may lie outside the shape, or be given to two runs.
    unsafe fn run(
        &self,
        kernel: &Kernel,
        run: CpuRun<'_>,
        threads: &mut dyn Iterator<Item = Range<usize>>,
    ) -> Result<()>;

    /// Releases the data. Nothing may run after this.
    fn release(&mut self) -> Result<()>;
}

/// A launch whose arguments are ready in the CPU's memory.
pub(crate) struct CpuRun<'a> {
    pub(crate) work: &'a Work,
    pub(crate) shape: &'a Shape,
    pub(crate) views: &'a [ScrView],
    pub(crate) tracker: Option<&'a mut dyn Tracker>,
}

/// Hears of each access that a kernel makes to a `Whole` argument.
pub(crate) trait Tracker {
    /// The thread has just made the access, and waits for this call to return.
    fn note(&mut self, touch: Touch);
}

/// One access to an element of a `Whole` argument.
pub(crate) struct Touch {
    /// The thread's index among all those of the launch.
    pub(crate) thread: u64,
    /// The index of the argument.
    pub(crate) slot: usize,
    /// The index of the element in the whole buffer.
    pub(crate) index: usize,
    pub(crate) kind: TouchKind,
    pub(crate) site: Site,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TouchKind {
    Read,
    Write,
    Atomic,
}

impl Kernel {
    /// Registers a kernel on `device`. `take_code` is called only once nothing can fail, so that a
    /// plugin still owns the kernel's data after a failure.
    pub(crate) fn register(
        device: &Device,
        info: KernelInfo,
        take_code: impl FnOnce() -> Box<dyn CpuCode>,
    ) -> Result<Self> {
        let shared = Shared { info, loaded: OnceLock::new(), code: RwLock::default() };
        let kernel = Self(Arc::new(shared));
        if let Some(loaded) = device.load(&kernel)? {
            kernel.0.loaded.get_or_init(|| loaded);
        }
        *kernel.0.code.write() = Some(take_code());
        Ok(kernel)
    }

    /// The kernel's code for CUDA, if it has any.
    pub fn cuda_source(&self) -> Option<&CudaSource> {
        self.0.info.cuda.as_deref()
    }

    /// For backends: what [`Backend::load`](super::Backend::load) gave.
    pub fn loaded(&self) -> Option<&Handle> {
        self.0.loaded.get()
    }

    /// The kernel's name in messages.
    pub fn name(&self) -> &str {
        &self.0.info.name
    }

    /// The name of the unit that registered the kernel, if one did.
    pub(super) fn unit(&self) -> Option<&str> {
        self.0.info.unit.as_deref()
    }

    /// The address of the author's own function for the CPU, if it is known.
    #[doc(hidden)]
    pub fn function(&self) -> Option<usize> {
        self.0.info.function
    }

    /// Where the kernel's code is written, if that is known.
    #[doc(hidden)]
    pub fn definition(&self) -> Option<Site> {
        self.0.info.definition.clone().or_else(|| Site::of_function(self.function()?))
    }

    /// The place to name for a launch that the plugin makes at `line`.
    pub(crate) fn site_of_launch(&self, line: &Site) -> Site {
        match &self.0.info.launcher {
            Launcher::Author => line.clone(),
            Launcher::Adapter(Some(definition)) => definition.clone(),
            // The adapter's line would mislead, but its file is the best that is known.
            Launcher::Adapter(None) => Site { line: 0, ..line.clone() },
        }
    }

    /// The arguments that the kernel takes.
    pub fn slots(&self) -> &[Slot] {
        &self.0.info.slots
    }

    /// Whether the kernel keeps to its slots and reports what it shares, as every Rust kernel does.
    pub fn is_tracked(&self) -> bool {
        self.0.info.is_tracked
    }

    /// Whether the kernel is plain code for the CPU, which may use the heap.
    pub fn is_plain(&self) -> bool {
        self.0.info.is_plain
    }

    /// Whether the slots let no thread reach the rows of another env.
    pub(super) fn keeps_to_its_env(&self) -> bool {
        self.slots().iter().all(|slot| slot.access != super::Access::Whole)
    }

    /// Releases the kernel's data. A graph that still holds the kernel then fails.
    pub(crate) fn unload(&self) -> Result<()> {
        let code = self.0.code.write().take();
        code.map_or(Ok(()), |mut code| code.release())
    }

    /// Runs these `threads` of a launch on the calling thread.
    ///
    /// # Safety
    /// The views of `run` must be those of a checked launch of this kernel in its shape, valid for
    /// the call. No thread may lie outside the shape, or be given to two runs.
    pub(super) unsafe fn run(
        &self,
        run: CpuRun<'_>,
        threads: &mut dyn Iterator<Item = Range<usize>>,
    ) -> Result<()> {
        match &*self.0.code.read_recursive() {
            // SAFETY: passed on from the caller.
            Some(code) => unsafe { code.run(self, run, threads) },
            None => Err(Error::UseAfterFree { work: Box::new(run.work.to_code()), buffer: None }),
        }
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
