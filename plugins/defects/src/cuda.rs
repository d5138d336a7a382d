//! Mistakes in hand-written CUDA code and on the raw stream. The CPU code of each is correct.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::{self, CUdeviceptr, CUresult, CUstream};
use scrutineer_sdk::CudaCode;
use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, Needs, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, cuda_source_has_a_typo).needing(Needs::Nvrtc),
    defect!(Generator, cuda_entry_is_misnamed).needing(Needs::Nvrtc),
    defect!(Generator, cuda_entry_takes_a_double).needing(Needs::Nvrtc),
    defect!(Generator, cuda_entry_lacks_a_parameter).needing(Needs::Nvrtc),
    defect!(Generator, twin_computes_something_else).needing(Needs::Gpu),
    defect!(Generator, faults_in_a_batch_of_one).needing(Needs::Gpu),
    defect!(Generator, allocates_on_the_raw_stream).needing(Needs::Gpu),
    defect!(Generator, logs_from_the_raw_stream).needing(Needs::Gpu),
    defect!(Generator, copies_to_the_host_on_the_raw_stream).needing(Needs::Gpu),
    defect!(Generator, copies_on_the_default_stream).needing(Needs::Gpu),
];

const LIFT: &str = r#"
extern "C" __global__ void lift(float floor, float* values, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = fmaxf(values[i], floor);
}"#;

/// Builds an instance that draws values and lifts them to a floor. In the faulty twin's CUDA code,
/// the text `right` is replaced by `wrong`.
fn draw_and_lift(b: &Builder, faulty: bool, right: &str, wrong: &str) -> Result<Instance> {
    let source = if faulty { LIFT.replace(right, wrong) } else { LIFT.to_owned() };
    // SAFETY: the mended code stays within `count`. The faulty code is meant to be caught.
    let code = unsafe { CudaCode::c(&source, "lift") };
    let on_cpu = |_: Thread, floor: f32, value: &mut f32, _count: u32| *value = value.max(floor);
    let basics = Basics::new(b)?;
    let lift = b.cuda_with_twin(code, on_cpu)?;
    let count = (b.envs() * LEN) as u32;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(lift, EACH_VALUE, (0.25, basics.values, count))
    }))
}

fn cuda_source_has_a_typo(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_lift(b, faulty, "threadIdx", "threadIndex")
}

fn cuda_entry_is_misnamed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_lift(b, faulty, "void lift", "void raise_to")
}

fn cuda_entry_takes_a_double(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_lift(b, faulty, "float floor", "double floor")
}

fn cuda_entry_lacks_a_parameter(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_lift(b, faulty, ", unsigned count) {", ") { unsigned count = 96;")
}

fn twin_computes_something_else(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_lift(b, faulty, "fmaxf", "fminf")
}

/// Writes through a wild pointer, after which the process cannot use the GPU.
fn faults_in_a_batch_of_one(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let with_wild_pointer = "if (count == 12) values += 1ull << 44;\n  if (i < count)";
    draw_and_lift(b, faulty, "if (i < count)", with_wild_pointer)
}

/// A copy between two device buffers that each have `bytes` bytes, and the stream to make it on.
#[derive(Clone, Copy)]
struct RawCopy {
    stream: CUstream,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
}

impl RawCopy {
    fn enqueue(self) -> CUresult {
        // SAFETY: each buffer has `bytes` bytes.
        unsafe { sys::cuMemcpyDtoDAsync_v2(self.to, self.from, self.bytes, self.stream) }
    }
}

/// Builds an instance that draws values into scratch and copies them to its output. On a GPU,
/// `copy_on_gpu` makes the copy, and returns the result of each call that it made to the driver.
fn draw_and_copy(
    b: &Builder,
    copy_on_gpu: impl Fn(RawCopy) -> Vec<CUresult> + Send + 'static,
) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let drawn = b.scratch("drawn", LEN)?;
    let device = b.device();
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, drawn)?;
        if !device.is_cuda() {
            return ctx.copy(basics.values, drawn);
        }
        let copy = RawCopy {
            to: device.cuda_pointer(basics.values)?,
            from: device.cuda_pointer(drawn)?,
            stream: ctx.cuda_stream()?.cast(),
            bytes: ctx.envs() * LEN * size_of::<f32>(),
        };
        for status in copy_on_gpu(copy) {
            status.result().map_err(Error::fail)?;
        }
        Ok(())
    }))
}

fn allocates_on_the_raw_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_copy(b, move |copy| {
        if !faulty {
            return vec![copy.enqueue()];
        }
        let mut temporary = 0;
        // SAFETY: the driver writes one address to `temporary`.
        let allocated = unsafe { sys::cuMemAllocAsync(&mut temporary, copy.bytes, copy.stream) };
        let copied_in = RawCopy { to: temporary, ..copy }.enqueue();
        let copied_out = RawCopy { from: temporary, ..copy }.enqueue();
        // SAFETY: both uses of the temporary come earlier on this stream.
        let freed = unsafe { sys::cuMemFreeAsync(temporary, copy.stream) };
        vec![allocated, copied_in, copied_out, freed]
    })
}

fn logs_from_the_raw_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    unsafe extern "C" fn count_call(_: *mut c_void) {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        CALLS.fetch_add(1, Ordering::Relaxed);
    }
    draw_and_copy(b, move |copy| {
        if !faulty {
            return vec![copy.enqueue()];
        }
        let no_data = ptr::null_mut();
        // SAFETY: the function ignores its data.
        let logged = unsafe { sys::cuLaunchHostFunc(copy.stream, Some(count_call), no_data) };
        vec![logged, copy.enqueue()]
    })
}

fn copies_to_the_host_on_the_raw_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static FIRST_VALUE: AtomicU32 = AtomicU32::new(0);
    draw_and_copy(b, move |copy| {
        if !faulty {
            return vec![copy.enqueue()];
        }
        let host = FIRST_VALUE.as_ptr().cast();
        let bytes = size_of::<f32>();
        // SAFETY: the static and the buffer each hold at least one value, and nothing reads the
        // static.
        let read_back = unsafe { sys::cuMemcpyDtoHAsync_v2(host, copy.from, bytes, copy.stream) };
        vec![read_back, copy.enqueue()]
    })
}

fn copies_on_the_default_stream(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_copy(b, move |copy| {
        let default_stream = ptr::null_mut();
        let stream = if faulty { default_stream } else { copy.stream };
        vec![RawCopy { stream, ..copy }.enqueue()]
    })
}
