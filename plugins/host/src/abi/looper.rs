//! Runs a bounded loop: unrolled, polled by the host, or skipped on the device.

use scrutineer_sdk::{Element, Loop, Whole, kernel};

use crate::device::{Arg, Call, Kernel, Launch, Lowering, Shape, Value};
use crate::error::require;
use crate::{Buffer, Device, Result, Stream};

const MAX_ITERATIONS: usize = 65_536;

#[kernel]
fn any_active(active: &bool, any: &Whole<bool>) {
    if *active {
        any.set(0, true);
    }
}

/// Runs an instance's bounded loops, and tells on the device whether any env is active.
#[derive(Clone)]
pub(crate) struct Looper {
    kernel: Kernel,
    /// One `bool`, which [`find_any`](Self::find_any) sets.
    any: Buffer,
}

impl Looper {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let any = device.alloc_of::<bool>("any env active", 1, 1)?;
        Ok(Self { kernel: Kernel::of::<any_active>(device)?, any })
    }

    /// Enqueues a search for a set flag among `flags`. Returns the buffer that gets the answer.
    pub(crate) fn find_any(&self, stream: &Stream, flags: &Buffer) -> Result<&Buffer> {
        stream.fill(&self.any, Value::of(false))?;
        let args = vec![Arg::Buffer(flags.clone()), Arg::Buffer(self.any.clone())];
        let shape = Shape::new(flags.rows(), 1, [0; 3], [0; 3])?;
        stream.launch(Launch::new(&self.kernel, shape, args)?)?;
        Ok(&self.any)
    }

    /// Enqueues the iterations of a loop, in windows that are skipped once no env is `active`.
    pub(crate) fn run(
        &self,
        stream: &Stream,
        Loop { iterations, first_check, check_every }: Loop,
        active: &Buffer,
        mut body: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        require!(iterations <= MAX_ITERATIONS, "a loop has at most {MAX_ITERATIONS} iterations");
        require!(check_every > 0, "`check_every` is 0: make it at least 1");
        active.require_element(bool::TYPE)?;
        require!(active.row_len() == 1, "a loop needs one flag for each env, not {active:?}");
        stream.device().announce(Some(stream.id()), || Call::Loop)?;
        let lowering = stream.lowering();
        let unconditional = if lowering == Lowering::Unrolled { iterations } else { first_check };
        for iteration in 0..unconditional.min(iterations) {
            body(iteration)?;
        }
        for first in (unconditional..iterations).step_by(check_every) {
            self.find_any(stream, active)?;
            let end = iterations.min(first.saturating_add(check_every));
            let mut window = || (first..end).try_for_each(&mut body);
            if lowering != Lowering::Poll {
                stream.skip_unless(&self.any, window)?;
            } else if stream.poll(&self.any, first)? {
                window()?;
            } else {
                break;
            }
        }
        Ok(())
    }
}
