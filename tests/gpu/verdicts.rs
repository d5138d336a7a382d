//! The checks on a device that runs CUDA code.

use scrutineer::sdk::CudaCode;
use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, Kit, Library, Report, Status, Target};
use scrutineer_defects::Needs;
use scrutineer_examples::{Bits, Terrain};

use crate::devices::{cpu_and, result_on};
use crate::support::*;

fn every_built_in_agrees_with_the_cpu_bit_for_bit(device: DeviceKind) {
    let built_ins = Target::resolve(&[] as &[&str]).unwrap();
    let report = Kit::new().device(device).only("device.agreement").targets(&built_ins).unwrap();
    assert_eq!(report.iter().len(), scrutineer::track::BUILTINS.len(), "{report}");
    for result in &report {
        assert_eq!((result.device, result.status), (device, Status::Pass), "{report}");
        assert_contains(&result.message, "bit for bit");
    }
}

fn the_ptx_example_passes(device: DeviceKind) {
    cpu_and(device).require("device.agreement").generator(&Bits).unwrap().assert_ok();
}

/// The text of a message before and after it names an env and its seed.
fn around_the_env(message: &str) -> (&str, &str) {
    let (before, _) = message.split_once(" in env ").unwrap();
    let (_, after) = message.split_once("), ").unwrap();
    (before, after)
}

fn an_index_out_of_range_names_the_kernel_the_seed_and_the_line(device: DeviceKind) {
    let defect = scrutineer_defects::named("kernel_reads_past_its_row");
    let report = cpu_and(device).generator(&defect.faulty()).unwrap();
    let cpu_message = &result(&report, "construct").message;
    let gpu_message = &result_on(&report, "construct", device).message;
    // Any env may be the first to fail on a GPU.
    assert_eq!(around_the_env(gpu_message), around_the_env(cpu_message));
    assert_contains(gpu_message, " (seed 1");
}

fn defects_that_only_cuda_code_shows_are_caught(device: DeviceKind) {
    let library = Library::open(rust_library("scrutineer_defects")).unwrap();
    let stray_write = match device {
        DeviceKind::Emulated => "failed on the emulator: ",
        _ => "faulted on the GPU with CUDA_ERROR_",
    };
    let cases = [
        ("twin_computes_something_else", "device.agreement", " on the CPU"),
        ("faults_in_a_batch_of_one", "batch_independence", stray_write),
        (
            "allocates_on_the_raw_stream",
            "hot_path.allocation",
            "an allocation or free on the raw stream at ",
        ),
        ("logs_from_the_raw_stream", "hot_path.host_sync", "a host function on the raw stream at "),
        ("copies_to_the_host_on_the_raw_stream", "capture.caller", ""),
        ("copies_on_the_default_stream", "capture.caller", "a replay differs"),
    ];
    let defects: Vec<_> =
        scrutineer_defects::all().filter(|defect| defect.needs == Needs::Gpu).collect();
    let names: Vec<_> = defects.iter().map(|defect| defect.name).collect();
    assert_eq!(names, cases.map(|(name, ..)| name));
    for (defect, (name, check, message)) in defects.into_iter().zip(cases) {
        cpu_and(device).plugin(defect.mended().plugin()).unwrap().assert_ok();
        let report = cpu_and(device).subject(name).library(&library).unwrap();
        assert!(report.failures().all(|failure| failure.device == device), "{report}");
        assert_eq!(result_on(&report, check, device).status, Status::Fail, "{report}");
        assert_contains(&result_on(&report, check, device).message, message);
        if name == "faults_in_a_batch_of_one" {
            assert_eq!(
                result_on(&report, "statelessness", device).status,
                Status::Pass,
                "the next check can use the device"
            );
        }
    }
}

/// Checks a plugin whose CUDA code adds `error` to what its twin computes.
#[allow(unsafe_code, reason = "it brings its own CUDA code")]
fn off_by(device: DeviceKind, error: &str, declaration: Declaration) -> Report {
    let source = format!(
        r#"extern "C" __global__ void halve(const unsigned long long* seeds, double* out, unsigned long long envs) {{
            if (threadIdx.x < envs) out[threadIdx.x] = 0.5 * (seeds[threadIdx.x] % 1000) + {error};
        }}"#
    );
    let plugin = Sketch(declaration, |b: &mut Builder| {
        // SAFETY: with one block, each thread below `envs` touches its own elements.
        let code = unsafe { CudaCode::c(&source, "halve") };
        let halve = b.cuda_with_twin(code, |_: Thread, seed: &u64, out: &mut f64| {
            *out = 0.5 * (seed % 1000) as f64
        })?;
        let args = (b.seeds()?, b.output(Channel::new("half").allow_non_finite())?);
        Ok(Instance::new(move |ctx| ctx.launch(halve, Threads::per_env(1), args)))
    });
    cpu_and(device).only("device.agreement").generator(&plugin).unwrap()
}

fn hand_written_code_is_held_to_its_declared_tolerance(device: DeviceKind) {
    let within = |absolute, relative| Declaration::new("halves").tolerance(absolute, relative);
    for (error, declaration, status, message) in [
        ("0.0", within(0.0, 0.0), Status::Pass, "bit for bit"),
        ("0.25", within(0.0, 0.0), Status::Fail, "`half` is 5.75 on the "),
        ("0.25", within(0.5, 0.0), Status::Pass, "within 50% of the tolerance"),
        ("0.25", within(0.125, 0.0), Status::Fail, "2.00 times the tolerance"),
        ("0.25", within(0.0, 0.1), Status::Pass, "of the tolerance"),
        ("__longlong_as_double(-1)", within(1e300, 0.5), Status::Fail, "is NaN on the "),
    ] {
        let report = off_by(device, error, declaration);
        assert_eq!(result_on(&report, "device.agreement", device).status, status, "{report}");
        assert_contains(&result_on(&report, "device.agreement", device).message, message);
    }
}

fn linked_checks_on_parallel_threads_do_not_disturb_each_other(device: DeviceKind) {
    let check = || {
        let kit = Kit::new().device(device).require("capture");
        kit.generator(&Terrain).unwrap().assert_ok();
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(check);
        }
    });
}

on_both_devices!(
    every_built_in_agrees_with_the_cpu_bit_for_bit,
    the_ptx_example_passes,
    an_index_out_of_range_names_the_kernel_the_seed_and_the_line,
    defects_that_only_cuda_code_shows_are_caught,
    hand_written_code_is_held_to_its_declared_tolerance,
    linked_checks_on_parallel_threads_do_not_disturb_each_other,
);
