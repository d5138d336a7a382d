//! A registered kernel.

use std::borrow::Cow;
use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use scrutineer_sdk::abi::*;
use scrutineer_sdk::kernel::{KernelFn, Registration};

use super::declaration::require_flags;
use super::table::HOST;
use super::{read, status};
use crate::device::{Access, Handle, Shape, Slot, Work};
use crate::error::require;
use crate::scope::{self, Phase, ToCode};
use crate::{Device, Error, Result};

const MAX_SLOTS: usize = 64;

/// A kernel that a device can launch. Clones are equal.
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

struct Shared {
    name: String,
    /// The unit that registered it, unless the host or its user did.
    unit: Option<String>,
    slots: Vec<Slot>,
    flags: u32,
    cuda: Option<CudaSource>,
    /// What the device that it was registered on made of it.
    loaded: OnceLock<Handle>,
    /// `None` once unloaded. Runs hold the lock, so the data cannot go from under one.
    code: RwLock<Option<Code>>,
}

/// A kernel's code for CUDA.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CudaSource {
    /// What it is written in.
    pub language: Language,
    /// The code.
    pub text: Cow<'static, str>,
    /// The name of its entry.
    pub entry: Cow<'static, str>,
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

struct Code {
    data: *mut c_void,
    run: Option<unsafe extern "C" fn(*const c_void, *const ScrRun) -> ScrStatus>,
    drop: Option<unsafe extern "C" fn(*mut c_void, *const ScrHost) -> ScrStatus>,
}

// SAFETY: the ABI makes a kernel's data immutable and usable from any thread.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Code {
    fn release(&mut self) -> Result<()> {
        const NAME: &str = "a kernel's `drop`";
        let Some(drop) = self.drop.take() else { return Ok(()) };
        // SAFETY: no run is left, and none can start.
        let status = scope::enter(Phase::Cold, &NAME, || unsafe { drop(self.data, &HOST) });
        status::outcome(status).map_err(|error| status::blame(&NAME, error))
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let _ = self.release();
    }
}

impl Kernel {
    /// Registers the `#[kernel]` function `K`.
    pub fn of<K: KernelFn>(device: &Device) -> Result<Self> {
        let registration =
            Registration::of::<K>().map_err(|error| status::blame(&K::NAME, error))?;
        // SAFETY: the SDK keeps the rules of the ABI.
        registration.hand_over(|raw| unsafe { Self::from_raw(device, raw, None) })
    }

    /// # Safety
    /// `raw` must be null or a kernel that keeps the rules of the ABI until it is unloaded.
    pub(super) unsafe fn from_raw(
        device: &Device,
        raw: *const ScrKernel,
        unit: Option<&str>,
    ) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let (raw, name, slots) = unsafe {
            let raw = read::sized(raw, "ScrKernel")?;
            let slots = read::array(raw.slots, raw.slot_count, MAX_SLOTS, "slots")?;
            let slots =
                slots.iter().enumerate().map(|(i, raw)| slot(i, raw)).collect::<Result<_>>()?;
            (raw, read::name(raw.name, "kernel")?, slots)
        };
        // SAFETY: passed on from the caller.
        let cuda = unsafe { cuda_source(&raw) }?;
        require!(
            raw.run.is_some() || cuda.is_some(),
            "kernel `{name}` has neither `run` nor CUDA code"
        );
        require_flags(raw.flags, SCR_TRACKED | SCR_PLAIN)?;
        let kernel = Self(Arc::new(Shared {
            name,
            unit: unit.map(str::to_owned),
            flags: raw.flags,
            slots,
            cuda,
            loaded: OnceLock::new(),
            code: RwLock::default(),
        }));
        if let Some(loaded) = device.load(&kernel)? {
            kernel.0.loaded.get_or_init(|| loaded);
        }
        // The data becomes the host's only now that nothing can fail.
        *kernel.0.code.write() = Some(Code { data: raw.data, run: raw.run, drop: raw.drop });
        Ok(kernel)
    }

    /// Its code for CUDA, if it has any.
    pub fn cuda_source(&self) -> Option<&CudaSource> {
        self.0.cuda.as_ref()
    }

    /// For backends: what [`Backend::load`](crate::device::Backend::load) gave.
    pub fn loaded(&self) -> Option<&Handle> {
        self.0.loaded.get()
    }

    /// Its name in messages.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The name of the unit that registered it, if one did.
    pub(crate) fn unit(&self) -> Option<&str> {
        self.0.unit.as_deref()
    }

    /// The arguments that it takes.
    pub fn slots(&self) -> &[Slot] {
        &self.0.slots
    }

    /// Whether it keeps to its slots and reports what it shares, as every Rust kernel does.
    pub fn is_tracked(&self) -> bool {
        self.0.flags & SCR_TRACKED != 0
    }

    /// Whether it is plain code for the CPU, which may use the heap.
    pub fn is_plain(&self) -> bool {
        self.0.flags & SCR_PLAIN != 0
    }

    /// Releases the kernel's data. A graph that still holds the kernel then fails.
    pub(super) fn unload(&self) -> Result<()> {
        let code = self.0.code.write().take();
        code.map_or(Ok(()), |mut code| code.release())
    }

    /// Runs these threads of `work` on the calling thread.
    ///
    /// # Safety
    /// `views` must be those of a checked launch of this kernel in this shape, valid for the call.
    /// No thread may lie outside the shape, or be given to two runs.
    pub(crate) unsafe fn run(
        &self,
        work: &Work,
        shape: &Shape,
        views: &[ScrView],
        tracker: Option<&ScrTracker>,
        runs: &mut dyn Iterator<Item = Range<usize>>,
    ) -> Result<()> {
        let code = self.0.code.read_recursive();
        let unloaded = || Error::UseAfterFree { work: Box::new(work.to_code()), buffer: None };
        let code = code.as_ref().ok_or_else(unloaded)?;
        let no_twin =
            || Error::Unsupported(format!("kernel `{}` has no twin for the CPU", self.name()));
        let entry = code.run.ok_or_else(no_twin)?;
        let mut call = |threads: Range<usize>| {
            let run = ScrRun {
                size: size_of::<ScrRun>(),
                host: &HOST,
                args: views.as_ptr(),
                first: threads.start as u64,
                count: threads.len() as u64,
                envs: shape.envs,
                threads_per_env: shape.threads_per_env,
                tracker: tracker.map_or(std::ptr::null(), std::ptr::from_ref),
            };
            // SAFETY: passed on from the caller.
            unsafe { entry(code.data, &run) }
        };
        let phase = if self.is_plain() { Phase::PlainKernel } else { Phase::Kernel };
        let status = scope::enter(phase, work, || runs.map(&mut call).find(|&s| s != SCR_OK));
        // A kernel has no setting to refuse, so any status but success is a failure.
        status::outcome(status.map_or(SCR_OK, |_| SCR_FAILED))
            .map_err(|error| status::blame(work, error))
    }
}

/// # Safety
/// Its strings must be null or end in a zero.
unsafe fn cuda_source(raw: &ScrKernel) -> Result<Option<CudaSource>> {
    let language = match raw.cuda_language {
        0 => return Ok(None),
        SCR_CUDA_C => Language::C,
        SCR_CUDA_PTX => Language::Ptx,
        SCR_CUDA_EXACT => Language::Exact,
        other => return Err(Error::Invalid(format!("{other} is no `cuda_language`"))),
    };
    // SAFETY: passed on from the caller.
    let (text, entry) =
        unsafe { (read::text(raw.cuda_source), read::name(raw.cuda_entry, "CUDA entry")?) };
    let text =
        text.ok_or_else(|| Error::Invalid(format!("the `cuda_source` of `{entry}` is null")))?;
    Ok(Some(CudaSource { language, text: text.into(), entry: entry.into() }))
}

/// # Safety
/// Its name must be null or end in a zero.
unsafe fn slot(index: usize, raw: &ScrSlot) -> Result<Slot> {
    // SAFETY: passed on from the caller.
    let name = unsafe { read::text(raw.name) }.map(|name| format!(" (`{name}`)"));
    let label = format!("argument {}{}", index + 1, name.unwrap_or_default());
    let access = match raw.access {
        SCR_VALUE => Access::Value,
        SCR_READ_ONE => Access::ReadOne,
        SCR_READ_ROW => Access::ReadRow,
        SCR_WRITE_ONE => Access::WriteOne,
        SCR_WRITE_ROW => Access::WriteRow,
        SCR_WHOLE => Access::Whole,
        other => return Err(Error::Invalid(format!("{label} has the unknown access {other}"))),
    };
    Ok(Slot { label, element: read::element(raw.element)?, access })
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
