//! The host beside other CUDA code, and the driver's own word on the rules that the devices follow.

#![allow(unsafe_code, reason = "it calls the driver as foreign code would")]

use std::ptr::null_mut;

use cudarc::driver::sys::*;
use scrutineer::DeviceKind;
use scrutineer::host::{Device, Error, Generation, Program, Unit};
use scrutineer_track::Polar;

use crate::devices::{calling_the_driver, open};

#[track_caller]
fn ok(result: CUresult) {
    result.result().unwrap();
}

/// A device, and a stream that foreign code made on the same primary context.
fn foreign_stream(kind: DeviceKind) -> (Device, CUstream) {
    let device = open(kind);
    let mut context = null_mut();
    let mut stream = null_mut();
    // SAFETY: the device exists, and each call writes one handle.
    unsafe {
        ok(cuDevicePrimaryCtxRetain(&mut context, 0));
        ok(cuCtxSetCurrent(context));
        ok(cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32));
    }
    (device, stream)
}

/// The graph of what `body` enqueues on `stream`, or how ending the capture failed.
fn record(stream: CUstream, body: impl FnOnce()) -> Result<CUgraphExec, CUresult> {
    let mut graph = null_mut();
    let mut executable = null_mut();
    // SAFETY: the stream is idle, and this thread ends the capture that it begins.
    unsafe {
        ok(cuStreamBeginCapture_v2(
            stream,
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
        ));
        body();
        cuStreamEndCapture(stream, &mut graph).result().map_err(|error| error.0)?;
        ok(cuGraphInstantiateWithFlags(&mut executable, graph, 0));
    }
    Ok(executable)
}

fn a_program_is_recorded_into_a_capture_that_foreign_code_began(kind: DeviceKind) {
    calling_the_driver(kind, || {
        let (device, raw) = foreign_stream(kind);
        let build = |device| {
            Program::builder(device, &[1, 2, 3]).unit(Unit::new(&Polar).unwrap()).build().unwrap()
        };
        let cpu = Device::cpu();
        let mut program = build(&device);
        let mut twin = build(&cpu);
        let flag = device.alloc_of::<bool>("flag", 1, 1).unwrap();
        // SAFETY: the stream is of the primary context, and is never destroyed.
        let stream = unsafe { device.wrap_cuda_stream(raw.cast()) }.unwrap();
        let graph = record(raw, || {
            assert!(matches!(stream.read::<bool>(&flag), Err(Error::DuringCapture(_))));
            drop(device.alloc_of::<u8>("beside the capture", 1, 1).unwrap());
            stream.skip_unless(&flag, || program.enqueue(&stream, Generation::ADVANCE)).unwrap();
        });
        for regenerate in [true, false, true] {
            stream.upload(&flag, &[regenerate]).unwrap();
            // SAFETY: the program that the graph points to is alive.
            unsafe { ok(cuGraphLaunch(graph.unwrap(), raw)) };
            stream.synchronize().unwrap();
            if regenerate {
                twin.generate(Generation::ADVANCE).unwrap();
            }
            assert_eq!(program.read::<f32>("raw.xy").unwrap(), twin.read::<f32>("raw.xy").unwrap());
        }
    });
}

fn the_driver_refuses_in_a_capture_what_the_devices_refuse(kind: DeviceKind) {
    calling_the_driver(kind, || {
        let (device, raw) = foreign_stream(kind);
        let cell = device.alloc_of::<u32>("cell", 1, 1).unwrap();
        let address = cell.cuda_pointer().unwrap();
        // SAFETY: the cell is one word, and each call is valid outside a capture.
        unsafe {
            let graph = record(raw, || ok(cuMemsetD32Async(address, 1, 1, raw))).unwrap();
            let mut spare = 0;
            ok(cuMemAlloc_v2(&mut spare, 4));
            let forbidden: [(&str, &dyn Fn() -> CUresult); 4] = [
                ("wait", &|| cuStreamSynchronize(raw)),
                ("allocation", &|| cuMemAlloc_v2(&mut 0, 4)),
                ("free", &|| cuMemFree_v2(spare)),
                ("graph launch", &|| cuGraphLaunch(graph, raw)),
            ];
            for (name, call) in forbidden {
                let ended = record(raw, || {
                    assert_eq!(call(), CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "{name}")
                });
                // NVIDIA does not say that a refused graph launch also ends the capture.
                if name != "graph launch" {
                    assert_eq!(
                        ended,
                        Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
                        "{name}"
                    );
                }
            }
        }
    });
}

on_both_devices!(
    a_program_is_recorded_into_a_capture_that_foreign_code_began,
    the_driver_refuses_in_a_capture_what_the_devices_refuse,
);
