//! Bounded loops, in their three lowerings.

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

/// What an instance's loops, or a course, need to tell whether any env is active.
#[derive(Clone)]
pub(crate) struct Looper {
    kernel: Kernel,
    any: Buffer,
}

impl Looper {
    pub(super) fn new(device: &Device) -> Result<Self> {
        let any = device.alloc_of::<bool>("any env active", 1, 1)?;
        Ok(Self { kernel: Kernel::of::<any_active>(device)?, any })
    }

    /// Enqueues setting the flag that it returns to whether any env's is set.
    pub(super) fn find_any(&self, stream: &Stream, flags: &Buffer) -> Result<&Buffer> {
        stream.fill(&self.any, Value::of(false))?;
        let args = [flags, &self.any].map(|it| Arg::Buffer(it.clone())).to_vec();
        let shape = Shape::new(flags.rows(), 1, [0; 3], [0; 3])?;
        stream.launch(Launch::new(&self.kernel, shape, args)?)?;
        Ok(&self.any)
    }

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
        let certain = if lowering == Lowering::Unrolled { iterations } else { first_check };
        (0..certain.min(iterations)).try_for_each(&mut body)?;
        for first in (certain..iterations).step_by(check_every) {
            self.find_any(stream, active)?;
            let end = iterations.min(first.saturating_add(check_every));
            let mut window = || (first..end).try_for_each(&mut body);
            match lowering {
                Lowering::Poll if stream.poll(&self.any, first)? => window()?,
                Lowering::Poll => break,
                _ => stream.skip_unless(&self.any, window)?,
            }
        }
        Ok(())
    }
}
