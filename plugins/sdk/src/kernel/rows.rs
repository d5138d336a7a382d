//! Runs a kernel whose arguments are known only at run time, as rows of bytes.

use std::cell::Cell;
use std::ffi::c_void;
use std::slice;

use crate::data::{Element, ElementType};
use crate::error::{Error, FailedThread, Failure, Result};
use crate::ffi::guard_kernel;
use crate::raw::{ScrRun, ScrStatus, ScrView};

/// The code of such a kernel, and the type of each of its arguments.
pub(super) struct OverBytes<F> {
    pub(super) elements: Vec<ElementType>,
    pub(super) body: F,
}

/// One env's row of each argument.
pub(crate) struct Rows<'a> {
    pub(crate) env: usize,
    views: &'a [ScrView],
    elements: &'a [ElementType],
}

impl Rows<'_> {
    /// The first byte of a row, and the number of its bytes.
    fn locate(&self, slot: usize) -> (*mut u8, usize) {
        let view = self.views[slot];
        let size = self.elements[slot].size();
        (view.data.cast::<u8>().wrapping_add(self.env * view.row_step * size), view.row_len * size)
    }

    pub(crate) fn read(&self, slot: usize) -> &[u8] {
        let (start, len) = self.locate(slot);
        // SAFETY: the host bound the argument to its slot, and gave this env to the caller alone.
        unsafe { slice::from_raw_parts(start, len) }
    }

    /// Lets `write` change a row. Any byte but 0 that it leaves in a `bool` is made 1.
    pub(crate) fn write(&mut self, slot: usize, write: impl FnOnce(&mut [u8])) {
        assert!(self.views[slot].writable, "only a writable argument is written");
        let (start, len) = self.locate(slot);
        // SAFETY: as in `read`, and no other row is borrowed.
        let row = unsafe { slice::from_raw_parts_mut(start, len) };
        write(row);
        if self.elements[slot] == bool::TYPE {
            row.iter_mut().for_each(|flag| *flag = u8::from(*flag != 0));
        }
    }
}

pub(super) unsafe extern "C" fn run<F>(data: *const c_void, run: *const ScrRun) -> ScrStatus
where
    F: Fn(&mut Rows<'_>) -> Result<()>,
{
    // SAFETY: `data` is the box from `Registration::over_bytes`.
    let OverBytes { elements, body } = unsafe { &*data.cast::<OverBytes<F>>() };
    // SAFETY: the host's run is valid for the call.
    let run = unsafe { &*run };
    // SAFETY: the host's functions live as long as the process.
    let host = unsafe { &*run.host };
    // SAFETY: the run has a view for each slot.
    let views = unsafe { slice::from_raw_parts(run.args, elements.len()) };
    let running_env = Cell::new(0);
    let thread = || Some(FailedThread { env: running_env.get(), index: 0, threads_per_env: 1 });
    guard_kernel(host, thread, || {
        for env in run.first as usize..(run.first + run.count) as usize {
            running_env.set(env);
            body(&mut Rows { env, views, elements }).map_err(|error| {
                let failure = match error {
                    Error::Located(failure) => *failure,
                    other => Failure { message: other.to_string(), ..Failure::default() },
                };
                Error::Located(Box::new(Failure { thread: thread(), ..failure }))
            })?;
        }
        Ok(())
    })
}
