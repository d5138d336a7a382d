//! A plain `cudarc` program, with its own stream and buffers. It knows nothing of Scrutineer.

use std::error::Error;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DriverError, LaunchConfig, PushKernelArg,
};

pub(super) const POINTS: usize = 48;

pub(super) fn compile(context: &Arc<CudaContext>) -> Result<CudaFunction, Box<dyn Error>> {
    let ptx = cudarc::nvrtc::compile_ptx(include_str!("dunes.cu"))?;
    let module = context.load_module(ptx)?;
    Ok(module.load_function("dunes")?)
}

/// Generates one profile of `POINTS` heights for each seed.
pub(super) struct Desert {
    kernel: CudaFunction,
    pub(super) stream: Arc<CudaStream>,
    pub(super) seeds: CudaSlice<u64>,
    pub(super) heights: CudaSlice<f32>,
}

impl Desert {
    pub(super) fn new(
        context: &Arc<CudaContext>,
        kernel: CudaFunction,
        envs: usize,
    ) -> Result<Self, DriverError> {
        let stream = context.new_stream()?;
        let seeds = stream.alloc_zeros(envs)?;
        let heights = stream.alloc_zeros(envs * POINTS)?;
        Ok(Self { kernel, stream, seeds, heights })
    }

    pub(super) fn generate(&mut self) -> Result<(), DriverError> {
        let points = POINTS as u32;
        let count = self.heights.len() as u32;
        let mut launch = self.stream.launch_builder(&self.kernel);
        launch.arg(&self.seeds).arg(&mut self.heights).arg(&points).arg(&count);
        // SAFETY: those are the kernel's arguments, and it stays within `count` heights.
        unsafe { launch.launch(LaunchConfig::for_num_elems(count)) }?;
        Ok(())
    }
}
