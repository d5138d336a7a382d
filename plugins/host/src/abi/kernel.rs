//! Reads a kernel from the ABI, and calls its code for the CPU.

use std::borrow::Cow;
use std::ffi::{c_char, c_void};
use std::mem::offset_of;
use std::ops::Range;
use std::path::PathBuf;
use std::ptr;

use scrutineer_sdk::abi::*;
use scrutineer_sdk::kernel::{KernelFn, Registration};

use super::declaration::require_flags;
use super::exceptions::contained;
use super::table::HOST;
use super::{read, status};
use crate::device::{
    Access, CpuCode, CpuRun, CudaSource, Kernel, KernelInfo, Language, Launcher, LazyCudaSource,
    Slot, Touch, TouchKind, Tracker,
};
use crate::error::require;
use crate::scope::{self, EnvCalls, Phase};
use crate::{Device, Error, Result, Site};

const MAX_SLOTS: usize = 64;
const MAX_OPTIONS: usize = 64;
/// The sizes that an `ScrKernel` has had within ABI version 1.
const EARLIER_SIZES: [usize; 3] = [
    offset_of!(ScrKernel, make_cuda_source),
    offset_of!(ScrKernel, cuda_file),
    offset_of!(ScrKernel, function),
];

impl Kernel {
    /// Registers the `#[kernel]` function `K`.
    pub fn of<K: KernelFn>(device: &Device) -> Result<Self> {
        let registration =
            Registration::of::<K>().map_err(|error| status::blame(&K::NAME, error))?;
        // SAFETY: the SDK keeps the rules of the ABI.
        registration.hand_over(|raw| unsafe { register_kernel(device, raw, None) })
    }
}

/// Registers a kernel on `device`, on behalf of `unit` if there is one.
///
/// # Safety
/// `raw` must be null or a kernel that keeps the rules of the ABI until it is unloaded.
pub(super) unsafe fn register_kernel(
    device: &Device,
    raw: *const ScrKernel,
    unit: Option<&str>,
) -> Result<Kernel> {
    // SAFETY: passed on from the caller, and zero is a value of every field.
    let raw = unsafe { read::sized_since(raw, &EARLIER_SIZES, "ScrKernel") }?;
    // SAFETY: passed on from the caller.
    let info = unsafe {
        KernelInfo {
            slots: slots(&raw)?,
            name: read::name(raw.name, "kernel")?,
            cuda: cuda_source(&raw)?,
            unit: unit.map(str::to_owned),
            is_tracked: raw.flags & SCR_TRACKED != 0,
            is_plain: raw.flags & SCR_PLAIN != 0,
            function: function(&raw),
            definition: definition(&raw, device),
            launcher: launcher(&raw),
        }
    };
    require!(
        raw.run.is_some() || info.cuda.is_some(),
        "kernel `{}` has neither `run` nor CUDA code",
        info.name
    );
    require_flags(raw.flags, SCR_TRACKED | SCR_PLAIN)?;
    Kernel::register(device, info, || {
        Box::new(RawCode { data: raw.data, run: raw.run, drop: raw.drop })
    })
}

fn function(raw: &ScrKernel) -> Option<usize> {
    if !raw.function.is_null() {
        return Some(raw.function.addr());
    }
    // The `run` of a tracked kernel is the SDK's.
    let own_run = raw.run.filter(|_| raw.flags & SCR_TRACKED == 0);
    own_run.map(|run| run as usize)
}

/// # Safety
/// The definition of `raw` must be zeros or keep the rules of the ABI.
unsafe fn definition(raw: &ScrKernel, device: &Device) -> Option<Site> {
    if raw.definition.line > 0 {
        // SAFETY: passed on from the caller.
        return Some(unsafe { read::site(raw.definition) });
    }
    // A closure is written where it is registered.
    let is_closure = raw.flags & SCR_TRACKED != 0 && raw.function.is_null();
    device.caller().filter(|_| is_closure).cloned()
}

fn launcher(raw: &ScrKernel) -> Launcher {
    if raw.function.is_null() {
        return Launcher::Author;
    }
    Launcher::Adapter(Site::of_function(raw.function.addr()))
}

/// # Safety
/// The strings of `raw` must be null or terminated.
unsafe fn cuda_source(raw: &ScrKernel) -> Result<Option<LazyCudaSource>> {
    let language = match raw.cuda_language {
        0 => return Ok(None),
        SCR_CUDA_C => Language::C,
        SCR_CUDA_PTX => Language::Ptx,
        SCR_CUDA_EXACT => Language::Exact,
        other => return Err(Error::Invalid(format!("{other} is no `cuda_language`"))),
    };
    // SAFETY: passed on from the caller.
    let (given, mut source) = unsafe {
        let entry = read::name(raw.cuda_entry, "CUDA entry")?;
        let folders = read::texts(raw.cuda_include_folders, MAX_OPTIONS, "include folders")?;
        let source = CudaSource {
            file: read::text(raw.cuda_file).map(PathBuf::from),
            include_folders: folders.into_iter().map(PathBuf::from).collect(),
            defines: read::texts(raw.cuda_defines, MAX_OPTIONS, "defines")?,
            ..CudaSource::new(language, Cow::default(), entry.into())
        };
        (read::text(raw.cuda_source), source)
    };
    let make = raw.make_cuda_source;
    let has_text = given.is_some() || make.is_some();
    let entry = &source.entry;
    match source.file {
        Some(_) => require!(!has_text, "`{entry}` has a `cuda_source` and a `cuda_file`: give one"),
        None => require!(has_text, "the `cuda_source` of `{entry}` is null"),
    }
    let source = move || {
        // SAFETY: the ABI lets any thread call it, and has the code live as long as the process.
        let made = || unsafe { read::borrowed_text(make?()) };
        source.text = given.map(Cow::Owned).or_else(made).unwrap_or_default();
        source
    };
    Ok(Some(LazyCudaSource::new(Box::new(source))))
}

/// # Safety
/// The slots of `kernel` must keep the rules of the ABI.
unsafe fn slots(kernel: &ScrKernel) -> Result<Vec<Slot>> {
    // SAFETY: passed on from the caller.
    unsafe {
        let slots = read::array(kernel.slots, kernel.slot_count, MAX_SLOTS, "slots")?;
        slots.iter().enumerate().map(|(index, raw)| slot(index, raw)).collect()
    }
}

/// # Safety
/// The name of `raw` must be null or terminated.
unsafe fn slot(index: usize, raw: &ScrSlot) -> Result<Slot> {
    let position = index + 1;
    // SAFETY: passed on from the caller.
    let label = match unsafe { read::text(raw.name) } {
        Some(name) => format!("argument {position} (`{name}`)"),
        None => format!("argument {position}"),
    };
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

/// A kernel's data and functions, as its plugin gave them.
struct RawCode {
    data: *mut c_void,
    run: Option<unsafe extern "C" fn(*const c_void, *const ScrRun) -> ScrStatus>,
    drop: Option<unsafe extern "C" fn(*mut c_void, *const ScrHost) -> ScrStatus>,
}

// SAFETY: the ABI lets any thread use a kernel's data.
unsafe impl Send for RawCode {}
// SAFETY: the ABI makes a kernel's data immutable.
unsafe impl Sync for RawCode {}

impl CpuCode for RawCode {
    unsafe fn run(
        &self,
        kernel: &Kernel,
        run: CpuRun<'_>,
        threads: &mut dyn Iterator<Item = Range<usize>>,
    ) -> Result<()> {
        let Some(entry) = self.run else {
            let name = kernel.name();
            return Err(Error::Unsupported(format!("kernel `{name}` has no twin for the CPU")));
        };
        let mut relay = run.tracker.map(|tracker| TouchRelay { tracker, last_site: None });
        let tracker =
            relay.as_mut().map(|relay| ScrTracker { data: ptr::from_mut(relay).cast(), touch });
        let mut raw = ScrRun {
            size: size_of::<ScrRun>(),
            host: &HOST,
            args: run.views.as_ptr(),
            first: 0,
            count: 0,
            envs: run.shape.envs,
            threads_per_env: run.shape.threads_per_env,
            tracker: tracker.as_ref().map_or(ptr::null(), ptr::from_ref),
        };
        let phase = if kernel.is_plain() { Phase::PlainKernel } else { Phase::Kernel };
        let mut is_cancelled = false;
        let status = scope::enter(phase, run.work, || {
            let mut calls = EnvCalls::of_launch(run.shape.envs, run.shape.threads_per_env);
            for mut left in threads {
                is_cancelled = calls.is_cancelled();
                if is_cancelled {
                    break;
                }
                while left.start < left.end {
                    let range = calls.take_next(&mut left);
                    let count = range.end - range.start;
                    raw.first = range.start as u64;
                    raw.count = count as u64;
                    // SAFETY: passed on from the caller.
                    if calls.make(count, || contained(|| unsafe { entry(self.data, &raw) }))
                        != SCR_OK
                    {
                        // A kernel has no setting to refuse, so any other status is a failure.
                        return SCR_FAILED;
                    }
                }
            }
            SCR_OK
        });
        require!(!is_cancelled, "the run was given up");
        status::outcome(status).map_err(|error| status::blame(run.work, error))
    }

    fn release(&mut self) -> Result<()> {
        const NAME: &str = "a kernel's `drop`";
        let Some(drop) = self.drop.take() else { return Ok(()) };
        // SAFETY: `&mut self` shows that no run is left, and the kernel starts none after this.
        let status = scope::enter(Phase::Cold, &NAME, || unsafe { drop(self.data, &HOST) });
        status::outcome(status).map_err(|error| status::blame(&NAME, error))
    }
}

impl Drop for RawCode {
    fn drop(&mut self) {
        let _ = self.release();
    }
}

/// Passes the accesses that a kernel reports on to a [`Tracker`].
struct TouchRelay<'a> {
    tracker: &'a mut dyn Tracker,
    /// Accesses mostly come from the line of the one before, which need not be copied again.
    last_site: Option<KnownSite>,
}

struct KnownSite {
    /// The plugin's pointer to the name of the file.
    file: *const c_char,
    site: Site,
}

impl TouchRelay<'_> {
    /// # Safety
    /// `raw` must keep the rules of the ABI.
    unsafe fn site(&mut self, raw: ScrSite) -> Site {
        if let Some(known) = &self.last_site
            && known.file == raw.file
            && known.site.line == raw.line
        {
            return known.site.clone();
        }
        // SAFETY: passed on from the caller.
        let site = unsafe { read::site(raw) };
        self.last_site = Some(KnownSite { file: raw.file, site: site.clone() });
        site
    }
}

/// `ScrTracker.touch`
unsafe extern "C" fn touch(
    data: *mut c_void,
    site: ScrSite,
    thread: u64,
    slot: usize,
    index: usize,
    how: u32,
) {
    // SAFETY: `data` is the relay of a run, whose threads run one at a time.
    let relay = unsafe { &mut *data.cast::<TouchRelay<'_>>() };
    let kind = match how {
        SCR_TOUCH_READ => TouchKind::Read,
        SCR_TOUCH_WRITE => TouchKind::Write,
        _ => TouchKind::Atomic,
    };
    scope::suspend(|| {
        // SAFETY: the kernel vouches for the site.
        let site = unsafe { relay.site(site) };
        relay.tracker.note(Touch { thread, slot, index, kind, site });
    });
}
