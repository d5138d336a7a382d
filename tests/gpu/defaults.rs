//! What a plugin gets by default on a machine that has NVRTC and no GPU.

#![allow(unsafe_code, reason = "it brings its own CUDA code, and calls the driver")]

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use cudarc::driver::CudaContext;
use scrutineer::checks::FindingKind;
use scrutineer::host::Device;
use scrutineer::sdk::CudaCode;
use scrutineer::sdk::prelude::*;
use scrutineer::testing::lacks_devices;
use scrutineer::{Check, DeviceKind, Kit, Library, Report, Status, Subject};
use scrutineer_examples::{Bits, Dunes, Ripples};

use crate::devices::result_on;
use crate::support::*;

const EMULATED: DeviceKind = DeviceKind::Emulated;

fn checks_on(report: &Report, device: DeviceKind) -> BTreeSet<&str> {
    let results = report.iter().filter(|result| result.device == device);
    results.map(|result| result.check.as_str()).collect()
}

/// A plugin whose twin copies each seed, and whose CUDA code has `statement` on its third line.
fn copying_with(statement: &str) -> impl Generator {
    let source = format!(
        "typedef unsigned long long u64;
         extern \"C\" __global__ void copy(const u64* seeds, u64* out, u64 envs) {{
            u64 env = blockIdx.x * blockDim.x + threadIdx.x; if (env < envs) {{ {statement} }}
         }}"
    );
    sketch(move |b| {
        // SAFETY: only the emulator runs it, where no kernel can reach the host's memory.
        let code = unsafe { CudaCode::c(&source, "copy") };
        let copy = b.cuda_with_twin(code, |_: Thread, seed: &u64, out: &mut u64| *out = *seed)?;
        let args = (b.seeds()?, b.output(Channel::new("seed"))?);
        Ok(Instance::new(move |ctx| ctx.launch(copy, Threads::per_env(1), args)))
    })
}

/// A kit with the default devices. These tests must not run their faulty kernels on a GPU.
fn by_default() -> Kit {
    assert!(Device::cuda(0).is_err(), "hide the GPU with CUDA_VISIBLE_DEVICES=");
    Kit::new().no_shrink()
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn translated_code_gets_only_the_comparison_there() {
    let report = cli(["check", "polar", "--format=json"]).report();
    report.assert_ok();
    assert_eq!(checks_on(&report, EMULATED), ["device.agreement"].into());
    assert_eq!(result_on(&report, "device.agreement", EMULATED).status, Status::Pass);
    assert!(report.get("device.agreement", DeviceKind::Cpu).is_none());
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn hand_written_code_gets_every_check_there_and_the_plan_counts_them() {
    let planned = Arc::new(AtomicUsize::new(0));
    let told = Arc::clone(&planned);
    let kit = by_default().quick().on_plan(move |results| told.store(results, Ordering::Relaxed));
    let report = kit.generator(&Ripples).unwrap();
    report.assert_ok();
    assert_eq!(planned.load(Ordering::Relaxed), report.iter().len());
    for check in ["construct", "kernel.races", "memory.bounds", "device.agreement"] {
        assert_eq!(result_on(&report, check, EMULATED).status, Status::Pass, "{report}");
    }
    assert_eq!(result(&report, "determinism.process").status, Status::Pass);
    assert!(report.get("determinism.process", EMULATED).is_none());
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn a_plugin_with_no_twin_gets_verdicts_and_no_table_of_skips() {
    let report = by_default().generator(&Dunes::default()).unwrap();
    report.assert_ok();
    assert_eq!(checks_on(&report, DeviceKind::Cpu), [].into());
    // The last two call it on threads of their own.
    for check in ["determinism", "process.state", "determinism.process", "instances.isolated"] {
        assert_eq!(result_on(&report, check, EMULATED).status, Status::Pass, "{report}");
    }
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn a_library_that_calls_the_driver_sees_the_emulator_in_its_workers() {
    let library = Library::open(rust_library("example_plugins")).unwrap();
    let report = by_default().subject("pebbles").library(&library).unwrap();
    report.assert_ok();
    for check in ["construct", "capture.caller", "batch_independence.sizes"] {
        assert_eq!(result_on(&report, check, EMULATED).status, Status::Pass, "{report}");
    }
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn a_null_write_behind_a_correct_twin_fails() {
    // The compiler drops a write to null that is not volatile.
    let null_write = copying_with("((volatile u64*)0)[env] = 1;");
    let report = by_default().quick().generator(&null_write).unwrap();
    assert_eq!(with_status(&report, Status::Fail), ["construct", "memory.bounds"], "{report}");
    let construct = result_on(&report, "construct", EMULATED);
    assert_eq!(construct.caused_by.as_deref(), Some("memory.bounds"));
    assert_contains(
        construct.repeat.as_ref().unwrap(),
        ".device(scrutineer::DeviceKind::Emulated)",
    );
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn a_finding_has_its_line_buffer_env_and_seed() {
    let overrun = copying_with("out[env + 1] = seeds[env];");
    let report = by_default().only("memory.bounds").generator(&overrun).unwrap();
    let bounds = result_on(&report, "memory.bounds", EMULATED);
    assert_eq!((bounds.kind, &bounds.caused_by), (Some(FindingKind::BrokeRule), &None));
    assert_eq!((bounds.at.file.as_deref(), bounds.at.line), (Some("copy.cu"), Some(3)));
    assert_eq!(bounds.at.kernel.as_deref(), Some("copy"));
    assert_contains(bounds.at.buffer.as_ref().unwrap(), "seed");
    assert_eq!((bounds.at.env, bounds.at.seed), (Some(7), Some(18)));
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn code_that_does_not_compile_fails_the_check_of_that() {
    let report = by_default().quick().generator(&copying_with("out[env] = typo;")).unwrap();
    assert_eq!(with_status(&report, Status::Fail), ["construct", "kernel.compiles"], "{report}");
    assert_contains(&result_on(&report, "kernel.compiles", EMULATED).message, "\"typo\"");
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn an_instruction_that_the_emulator_refuses_is_named_and_not_green() {
    let timed = copying_with("out[env] = seeds[env] + (clock64() == 1);");
    let report = by_default().quick().generator(&timed).unwrap();
    assert_eq!(with_status(&report, Status::Error), ["exercised"], "{report}");
    assert_eq!(with_status(&report, Status::Fail), [""; 0], "{report}");
    assert_eq!(result_on(&report, "construct", EMULATED).kind, Some(FindingKind::NotEmulated));
    for check in ["construct", "exercised"] {
        let result = result_on(&report, check, EMULATED);
        assert_contains(&result.message, "%clock64");
        assert_eq!(result.at.line, Some(3));
    }
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn other_threads_never_take_the_emulator_for_a_gpu() {
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    let sees_a_gpu = || {
        CudaContext::new(0).is_ok()
            || Device::cuda(0).is_ok()
            || !lacks_devices(DeviceKind::Cuda, 1)
    };
    let look = Check::new("look", move |_: &Subject<'_>| {
        assert!(CudaContext::new(0).is_ok(), "the check's own thread has no device");
        assert!(Device::cuda(0).is_err());
        assert!(!thread::spawn(sees_a_gpu).join().unwrap());
        HAS_LOOKED.store(true, Ordering::Relaxed);
        Ok("from another thread".to_owned())
    });
    by_default().device(EMULATED).check(look).only("look").generator(&Bits).unwrap().assert_ok();
    assert!(HAS_LOOKED.load(Ordering::Relaxed));
    assert!(!sees_a_gpu());
}

#[test]
#[ignore = "needs NVRTC, and no GPU"]
fn digests_of_the_emulator_are_compared_only_there() {
    let workshop = Workshop::new();
    assert_eq!(workshop.cli("record polar --device emulated --envs 4 -o digests.json").status, 0);
    let against = |more: &str| {
        workshop
            .cli(&format!("check polar --only drift --against digests.json --format=json{more}"))
    };
    let there = against(" --device emulated").report();
    assert_eq!(result_on(&there, "drift", EMULATED).status, Status::Pass);
    assert_contains(&result(&against("").report(), "drift").message, "pass `--device emulated`");
}
