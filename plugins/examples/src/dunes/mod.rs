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
pub struct Dunes(OnceLock<Result<(Arc<CudaContext>, CudaFunction)>>);

fn load() -> Result<(Arc<CudaContext>, CudaFunction)> {
    let context = CudaContext::new(0).map_err(Error::fail)?;
    // SAFETY: `after` orders all work. cudarc's own events would tie a capture to work outside it.
    unsafe { context.disable_event_tracking() };
    let kernel = program::compile(&context).map_err(Error::fail)?;
    Ok((context, kernel))
}

/// Has `later` wait for the work that `earlier` has so far. A capture follows such waits.
fn after(earlier: CUstream, later: CUstream, link: &CudaEvent) -> Result<(), DriverError> {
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
        let (context, kernel) = self.0.get_or_init(load).clone()?;
        let mut desert = Desert::new(&context, kernel, b.envs()).map_err(Error::fail)?;
        let link = desert.stream.synchronize().and(context.new_event(None)).map_err(Error::fail)?;
        let (own, seeds) = (Arc::clone(&desert.stream), b.seeds()?);
        // SAFETY: each has a row for each env and no work pending, and the instance owns them.
        let own_seeds = unsafe {
            b.adopt_output::<f32>(
                Channel::new("heights").shape([POINTS]),
                desert.heights.device_ptr(&own).0,
            )?;
            b.adopt_scratch::<u64>("own seeds", 1, desert.seeds.device_ptr(&own).0)?
        };
        Ok(Instance::new(move |ctx| {
            ctx.copy(own_seeds, seeds)?;
            let given = ctx.cuda_stream()?.cast();
            after(given, own.cu_stream(), &link).map_err(Error::fail)?;
            desert.generate().map_err(Error::fail)?;
            after(own.cu_stream(), given, &link).map_err(Error::fail)
        }))
    }
}
