//! Mistakes in hand-written CUDA code and on the raw stream. The CPU code of each is correct.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::{self, CUresult, CUstream};
use scrutineer_sdk::CudaCode;
use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    cuda_source_has_a_typo needs Nvrtc,
    cuda_entry_is_mangled needs Nvrtc,
    cuda_entry_takes_a_double needs Nvrtc,
    cuda_entry_lacks_a_parameter needs Nvrtc,
    twin_computes_something_else needs Gpu,
    faults_in_a_batch_of_one needs Gpu,
    allocates_on_the_raw_stream needs Gpu,
    logs_from_the_raw_stream needs Gpu,
    copies_to_the_host_on_the_raw_stream needs Gpu,
    copies_on_the_default_stream needs Gpu,
];

const LIFT: &str = r#"
extern "C" __global__ void lift(float floor, float* values, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = fmaxf(values[i], floor);
}"#;

/// A plugin that draws values and lifts them to a floor, with `from` in its CUDA code replaced.
fn lifting(b: &Builder, faulty: bool, from: &str, to: &str) -> Result<Instance> {
    let source = if faulty { LIFT.replace(from, to) } else { LIFT.to_owned() };
    // SAFETY: the mended code stays within `count`. The faulty code is meant to be caught.
    let code = unsafe { CudaCode::c(&source, "lift") };
    let twin = |_: Thread, floor: f32, value: &mut f32, _count: u32| *value = value.max(floor);
    let (basics, lift, count) =
        (Basics::new(b)?, b.cuda_with_twin(code, twin)?, (b.envs() * LEN) as u32);
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(lift, EACH_VALUE, (0.25, basics.values, count))
    }))
}

fn cuda_source_has_a_typo(b: &mut Builder, faulty: bool) -> Result<Instance> {
    lifting(b, faulty, "threadIdx", "threadIndex")
}

fn cuda_entry_is_mangled(b: &mut Builder, faulty: bool) -> Result<Instance> {
    lifting(b, faulty, r#"extern "C""#, "")
}

fn cuda_entry_takes_a_double(b: &mut Builder, faulty: bool) -> Result<Instance> {
    lifting(b, faulty, "float floor", "double floor")
}

fn cuda_entry_lacks_a_parameter(b: &mut Builder, faulty: bool) -> Result<Instance> {
    lifting(b, faulty, ", unsigned count) {", ") { unsigned count = 96;")
}

fn twin_computes_something_else(b: &mut Builder, faulty: bool) -> Result<Instance> {
    lifting(b, faulty, "fmaxf", "fminf")
}

fn faults_in_a_batch_of_one(b: &mut Builder, faulty: bool) -> Result<Instance> {
    // A wild pointer, which ends the process's use of the GPU.
    lifting(b, faulty, "if (i < count)", "if (count == 12) values += 1ull << 44;\n  if (i < count)")
}

/// A plugin that draws values into scratch and copies them out; on a GPU by calling `copy`.
fn copying(
    b: &Builder,
    copy: impl Fn(CUstream, u64, u64, usize) -> Vec<CUresult> + Send + 'static,
) -> Result<Instance> {
    let (basics, drawn, device) = (Basics::new(b)?, b.scratch("drawn", LEN)?, b.device());
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, drawn)?;
        if !device.is_cuda() {
            return ctx.copy(basics.values, drawn);
        }
        let (to, from) = (device.cuda_pointer(basics.values)?, device.cuda_pointer(drawn)?);
        let results =
            copy(ctx.cuda_stream()?.cast(), to, from, ctx.envs() * LEN * size_of::<f32>());
        results.into_iter().try_for_each(|result| result.result().map_err(Error::fail))
    }))
}

fn allocates_on_the_raw_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    // SAFETY: each buffer has `bytes` bytes, and the temporary is used in stream order.
    copying(b, move |stream, to, from, bytes| unsafe {
        let mut temporary = 0;
        match faulty {
            false => vec![sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream)],
            true => vec![
                sys::cuMemAllocAsync(&mut temporary, bytes, stream),
                sys::cuMemcpyDtoDAsync_v2(temporary, from, bytes, stream),
                sys::cuMemcpyDtoDAsync_v2(to, temporary, bytes, stream),
                sys::cuMemFreeAsync(temporary, stream),
            ],
        }
    })
}

fn logs_from_the_raw_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    unsafe extern "C" fn count_a_generation(_: *mut c_void) {
        static GENERATIONS: AtomicU32 = AtomicU32::new(0);
        GENERATIONS.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: each buffer has `bytes` bytes, and the function takes no data.
    copying(b, move |stream, to, from, bytes| unsafe {
        let logged = faulty
            .then(|| sys::cuLaunchHostFunc(stream, Some(count_a_generation), std::ptr::null_mut()));
        logged.into_iter().chain([sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream)]).collect()
    })
}

fn copies_to_the_host_on_the_raw_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static FIRST_VALUE: AtomicU32 = AtomicU32::new(0);
    // SAFETY: each buffer has `bytes` bytes, and nothing reads the static.
    copying(b, move |stream, to, from, bytes| unsafe {
        let peeked =
            faulty.then(|| sys::cuMemcpyDtoHAsync_v2(FIRST_VALUE.as_ptr().cast(), from, 4, stream));
        peeked.into_iter().chain([sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream)]).collect()
    })
}

fn copies_on_the_default_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    // SAFETY: each buffer has `bytes` bytes.
    copying(b, move |stream, to, from, bytes| unsafe {
        vec![sys::cuMemcpyDtoDAsync_v2(
            to,
            from,
            bytes,
            if faulty { std::ptr::null_mut() } else { stream },
        )]
    })
}
