//! A registered kernel.

use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use scrutineer_sdk::abi::*;
use scrutineer_sdk::kernel::{KernelFn, Registration};

use super::table::HOST;
use super::{read, status};
use crate::device::{Access, Call, Shape, Slot, Work};
use crate::scope::{self, Phase};
use crate::{Device, Error, Result};

const MAX_SLOTS: usize = 64;

/// A kernel that a device can launch. Clones are equal.
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

struct Shared {
    name: String,
    slots: Vec<Slot>,
    /// `None` once unloaded. Runs hold the lock, so the data cannot go from under one.
    code: RwLock<Option<Code>>,
}

struct Code {
    data: *mut c_void,
    run: unsafe extern "C" fn(*const c_void, *const ScrRun) -> ScrStatus,
    drop: Option<unsafe extern "C" fn(*mut c_void)>,
}

// SAFETY: the ABI makes a kernel's data immutable and usable from any thread.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(drop) = self.drop {
            // SAFETY: no run is left, and none can start.
            scope::enter(Phase::Cold, &"a kernel's `drop`", || unsafe { drop(self.data) });
        }
    }
}

impl Kernel {
    /// Registers the `#[kernel]` function `K`.
    pub fn of<K: KernelFn>(device: &Device) -> Result<Self> {
        let registration =
            Registration::of::<K>().map_err(|error| status::blame(&K::NAME, error))?;
        // SAFETY: the SDK keeps the rules of the ABI.
        registration.hand_over(|raw| unsafe { Self::from_raw(device, raw) })
    }

    /// # Safety
    /// `raw` must be null or a kernel that keeps the rules of the ABI until it is unloaded.
    pub(super) unsafe fn from_raw(device: &Device, raw: *const ScrKernel) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let (raw, name, slots) = unsafe {
            let raw = read::sized(raw, "ScrKernel")?;
            let slots = read::array(raw.slots, raw.slot_count, MAX_SLOTS, "slots")?;
            let slots =
                slots.iter().enumerate().map(|(i, raw)| slot(i, raw)).collect::<Result<_>>()?;
            (raw, read::name(raw.name, "kernel")?, slots)
        };
        device.announce(None, || Call::LoadKernel(name.clone()));
        let run =
            raw.run.ok_or_else(|| Error::Invalid(format!("kernel `{name}` has a null `run`")))?;
        let code = RwLock::new(Some(Code { data: raw.data, run, drop: raw.drop }));
        Ok(Self(Arc::new(Shared { name, slots, code })))
    }

    /// Its name in messages.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The arguments that it takes.
    pub fn slots(&self) -> &[Slot] {
        &self.0.slots
    }

    /// Releases the kernel's data. A graph that still holds the kernel then fails.
    pub(super) fn unload(&self) {
        let code = self.0.code.write().take();
        drop(code);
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
        runs: &mut dyn Iterator<Item = Range<usize>>,
    ) -> Result<()> {
        let code = self.0.code.read_recursive();
        let code = code.as_ref().ok_or_else(|| work.use_after_free("its kernel".to_owned()))?;
        let mut call = |threads: Range<usize>| {
            let run = ScrRun {
                size: size_of::<ScrRun>(),
                host: &HOST,
                args: views.as_ptr(),
                first: threads.start as u64,
                count: threads.len() as u64,
                envs: shape.envs,
                threads_per_env: shape.threads_per_env,
                tracker: std::ptr::null(),
            };
            // SAFETY: passed on from the caller.
            unsafe { (code.run)(code.data, &run) }
        };
        let status =
            scope::enter(Phase::Kernel, work, || runs.map(&mut call).find(|&s| s != SCR_OK));
        // A kernel has no setting to refuse, so any status but success is a failure.
        status::outcome(status.map_or(SCR_OK, |_| SCR_FAILED))
            .map_err(|error| status::blame(work, error))
    }
}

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
