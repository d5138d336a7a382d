//! CUDA code that was not written for the kit.

#![allow(unsafe_code, reason = "it calls the driver as such code would")]

use std::ffi::c_void;

use cudarc::driver::sys::*;
use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, Kit, Status, check_capture};
use scrutineer_examples::Dunes;

use crate::devices::{open, result_on};
use crate::support::*;

/// cudarc must find NVRTC by itself.
fn a_wrapped_cudarc_program_passes(device: DeviceKind) {
    let required = [
        "output.finite",
        "memory.uninitialized",
        "determinism",
        "diversity",
        "capture.caller",
        "instances.isolated",
    ];
    let mut kit = Kit::new().device(device);
    for check in required {
        kit = kit.require(check);
    }
    kit.generator(&Dunes::default()).unwrap().assert_ok();
}

fn adopted_memory_is_poisoned(device: DeviceKind) {
    let owner = open(device);
    let short = sketch(|b| {
        let memory = owner.alloc_of::<u32>("own", b.envs(), 4).unwrap();
        let words = 4 * b.envs() - 1;
        let address = memory.cuda_pointer().unwrap();
        // SAFETY: it has those rows, and the instance keeps it.
        unsafe { b.adopt_output::<u32>(Channel::new("ones").shape([4]), address) }?;
        Ok(Instance::new(move |ctx| {
            let _kept = &memory;
            // SAFETY: that is one word fewer than it has.
            unsafe { cuMemsetD32Async(address, 1, words, ctx.cuda_stream()?.cast()) }
                .result()
                .map_err(Error::fail)
        }))
    });
    let report = Kit::new().device(device).only("output.finite").generator(&short).unwrap();
    assert_contains(&report.failures().next().unwrap().message, "`ones[3]` is never written");
}

fn a_closure_is_checked_for_capture(kind: DeviceKind) {
    let device = open(kind);
    let cell = device.alloc_of::<u32>("cell", 1, 1).unwrap();
    let address = cell.cuda_pointer().unwrap();
    let other = device.stream().unwrap();
    let elsewhere = other.cuda_stream().unwrap();
    let mut copy = 0_u32;
    let copy = (&raw mut copy).cast::<c_void>();
    // SAFETY: the cell and its copy are one word each, and outlive every call.
    let cases: [(&dyn Fn(CUstream) -> CUresult, _, _); 4] = unsafe {
        [
            (&|stream| cuMemsetD32Async(address, 1, 1, stream), Status::Pass, "a graph of 1 node"),
            (&|stream| cuStreamSynchronize(stream), Status::Fail, "it could not be recorded"),
            (
                &|_| cuMemsetD32Async(address, 1, 1, elsewhere.cast()),
                Status::Fail,
                "the graph is empty",
            ),
            (&|stream| cuMemcpyDtoHAsync_v2(copy, address, 4, stream), Status::Fail, ""),
        ]
    };
    for (enqueue, status, message) in cases {
        let report = check_capture(|stream| enqueue(stream.cast()).result());
        let result = result_on(&report, "capture.caller", kind);
        assert_eq!(result.status, status, "{report}");
        assert_contains(&result.message, message);
    }
    other.synchronize().unwrap();
}

on_both_devices!(
    a_wrapped_cudarc_program_passes,
    adopted_memory_is_poisoned,
    a_closure_is_checked_for_capture,
);
