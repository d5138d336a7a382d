//! Wraps an existing `cudarc` program, unchanged: it adopts the program's buffers, and ties the
//! program's stream to that of each call.

mod program;

use std::sync::{Arc, OnceLock};

use cudarc::driver::result::{event, stream};
use cudarc::driver::sys::{CUevent_wait_flags, CUstream};
use cudarc::driver::{CudaContext, CudaEvent, CudaFunction, DevicePtr, DriverError};
use scrutineer_sdk::prelude::*;

use program::{Desert, POINTS};

/// Profiles of dunes, made on a GPU by code that has no twin for the CPU.
#[derive(Debug, Default)]
pub struct Dunes {
    /// The first `build` loads the kernel, and all instances share it.
    loaded: OnceLock<Result<LoadedKernel>>,
}

#[derive(Clone, Debug)]
struct LoadedKernel {
    context: Arc<CudaContext>,
    kernel: CudaFunction,
}

fn load_kernel() -> Result<LoadedKernel> {
    let context = CudaContext::new(0).map_err(Error::fail)?;
    // SAFETY: `order_streams` orders all work. cudarc's own events would tie a capture to work
    // outside it.
    unsafe { context.disable_event_tracking() };
    let kernel = program::compile(&context).map_err(Error::fail)?;
    Ok(LoadedKernel { context, kernel })
}

/// Makes `later` wait for the work that is on `earlier` so far. A capture follows such waits.
fn order_streams(earlier: CUstream, later: CUstream, link: &CudaEvent) -> Result<(), DriverError> {
    // SAFETY: both streams and the event are alive, and their context is current.
    unsafe {
        event::record(link.cu_event(), earlier)?;
        stream::wait_event(later, link.cu_event(), CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT)
    }
}

impl Generator for Dunes {
    fn declare(&self) -> Declaration {
        Declaration::new("dunes").summary("An existing CUDA program, wrapped").cuda_only()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let LoadedKernel { context, kernel } = self.loaded.get_or_init(load_kernel).clone()?;
        let mut desert = Desert::new(&context, kernel, b.envs()).map_err(Error::fail)?;
        // A buffer must have no work pending when it is adopted.
        desert.stream.synchronize().map_err(Error::fail)?;
        let link = context.new_event(None).map_err(Error::fail)?;
        let seeds = b.seeds()?;

        let heights_address = desert.heights.device_ptr(&desert.stream).0;
        let seeds_address = desert.seeds.device_ptr(&desert.stream).0;
        let heights = Channel::new("heights").shape([POINTS]);
        // SAFETY: the buffer has a row for each env and no work pending, and the instance owns it.
        unsafe { b.adopt_output::<f32>(heights, heights_address) }?;
        // SAFETY: the buffer has a seed for each env and no work pending, and the instance owns it.
        let own_seeds = unsafe { b.adopt_scratch::<u64>("own seeds", 1, seeds_address) }?;

        Ok(Instance::new(move |ctx| {
            ctx.copy(own_seeds, seeds)?;
            let call_stream = ctx.cuda_stream()?.cast();
            let own_stream = desert.stream.cu_stream();
            order_streams(call_stream, own_stream, &link).map_err(Error::fail)?;
            desert.generate().map_err(Error::fail)?;
            order_streams(own_stream, call_stream, &link).map_err(Error::fail)
        }))
    }
}
