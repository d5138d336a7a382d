//! The checks on a GPU.

use scrutineer::checks::Units;
use scrutineer::sdk::CudaCode;
use scrutineer::sdk::prelude::*;
use scrutineer::track::{
    BandCollision, Checkpoints, DiscCollision, Localizer, PostCollision, Progress,
};
use scrutineer::{CheckResult, DeviceKind, Kit, Library, Report, Status};
use scrutineer_defects::Needs;
use scrutineer_examples::{Bits, HeightSensor, Terrain};

use crate::support::*;

/// A kit that checks on the CPU and on the GPU.
fn both() -> Kit {
    kit().device(DeviceKind::Cuda)
}

#[track_caller]
fn on_gpu<'a>(report: &'a Report, check: &str) -> &'a CheckResult {
    report
        .get(check, DeviceKind::Cuda)
        .unwrap_or_else(|| panic!("no result for {check} in\n{report}"))
}

/// Defects, each with a check that sees it only on the CPU. A driver starts threads of its own, and
/// a GPU cannot run only a few envs of a huge batch.
const SEEN_ONLY_ON_THE_CPU: [(&str, &str); 3] = [
    ("waits_between_launches", "hot_path.blocking"),
    ("envs_along_the_second_axis", "batch_independence.sizes"),
    ("fixed_grid", "batch_independence.sizes"),
];

#[track_caller]
fn assert_alike_on_both(report: &Report) {
    let registry = Units::registry();
    let devices = [DeviceKind::Cpu, DeviceKind::Cuda];
    for on_cpu in report.iter().filter(|result| result.device == DeviceKind::Cpu) {
        let name = &on_cpu.check;
        let runs_on_gpu =
            registry.get(name).is_ok_and(|check| check.belongs_on(DeviceKind::Cuda, &devices));
        let is_for_the_cpu = SEEN_ONLY_ON_THE_CPU.contains(&(&on_cpu.subject, name));
        if runs_on_gpu && !is_for_the_cpu {
            assert_eq!(on_gpu(report, name).status, on_cpu.status, "{name}:\n{report}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn built_ins_and_examples_pass_and_agree_by_default() {
    let workshop = Workshop::new();
    let subjects = [
        "external",
        "polar",
        "relax.converge",
        "terrain",
        "erosion",
        "discs",
        "spawns",
        "ripples",
        "pebbles",
        "scatter",
    ];
    let targets = [
        "external".into(),
        "polar".into(),
        "relax.converge".into(),
        rust_library("example_plugins"),
        workshop.scatter(),
    ];
    let selection = subjects.iter().chain(&["maze"]).flat_map(|subject| ["--subject", subject]);
    let report =
        Ran::of(command().arg("check").args(targets).args(selection).arg("--format=json")).report();
    report.assert_ok();
    for report in subjects.map(|subject| report.of(subject)) {
        assert_alike_on_both(&report);
        assert_eq!(on_gpu(&report, "kernel.compiles").status, Status::Pass);
        assert_eq!(on_gpu(&report, "device.agreement").status, Status::Pass);
    }
    assert_contains(&on_gpu(&report.of("polar"), "device.agreement").message, "bit for bit");
    assert_contains(&on_gpu(&report.of("maze"), "construct").message, "`dig` runs only on the CPU");
}

#[test]
#[ignore = "needs a GPU"]
fn components_pass_and_agree() {
    let components: [&dyn Component; 7] = [
        &HeightSensor,
        &Checkpoints,
        &Progress,
        &Localizer,
        &BandCollision,
        &DiscCollision,
        &PostCollision,
    ];
    for component in components {
        let report = both().require("device.agreement").component(component).unwrap();
        report.assert_ok();
        assert_alike_on_both(&report);
    }
}

#[test]
#[ignore = "needs a real GPU: the stand-in cannot run PTX"]
fn the_ptx_example_passes_on_real_hardware() {
    both().require("device.agreement").generator(&Bits).unwrap().assert_ok();
}

#[test]
#[ignore = "needs a GPU"]
fn each_defect_that_both_devices_can_judge_gets_the_same_verdicts() {
    let mut judged = 0;
    // The pool in a static hands the CPU's buffers to the GPU, which is a failure of its own.
    // The heap and system calls are judged on the CPU alone, since a driver uses them too.
    let unlike = [
        "scratch_in_a_static",
        "leaks_its_config",
        "sleeps_each_call",
        "opens_a_file_on_first_call",
    ];
    for defect in scrutineer_defects::all() {
        if defect.needs != Needs::Nothing || unlike.contains(&defect.name) {
            continue;
        }
        both().plugin(defect.mended().plugin()).unwrap().assert_ok();
        let report = both().plugin(defect.faulty().plugin()).unwrap();
        // What depends on the order of threads is a matter of luck on a GPU.
        if on_gpu(&report, "construct").status != Status::Skip
            && result(&report, "kernel.order").status != Status::Fail
        {
            assert_alike_on_both(&report);
            judged += 1;
        }
    }
    assert!(judged >= 30, "only {judged} defects ran on the GPU");
}

/// The text of a message before and after it names an env and its seed.
fn around_the_env(message: &str) -> (&str, &str) {
    let (before, _) = message.split_once(" in env ").unwrap();
    let (_, after) = message.split_once("), ").unwrap();
    (before, after)
}

#[test]
#[ignore = "needs a GPU"]
fn an_index_out_of_range_names_the_kernel_the_seed_and_the_line() {
    let defect = scrutineer_defects::named("kernel_reads_past_its_row");
    let report = both().generator(&defect.faulty()).unwrap();
    let cpu_message = &result(&report, "construct").message;
    let gpu_message = &on_gpu(&report, "construct").message;
    // Any env may be the first to fail on a GPU.
    assert_eq!(around_the_env(gpu_message), around_the_env(cpu_message));
    assert_contains(gpu_message, " (seed 1");
}

#[test]
#[ignore = "needs a GPU"]
fn defects_that_only_a_gpu_shows_are_caught() {
    let library = Library::open(rust_library("scrutineer_defects")).unwrap();
    let cases = [
        ("twin_computes_something_else", "device.agreement", "on the GPU and "),
        ("faults_in_a_batch_of_one", "batch_independence", "faulted on the GPU with CUDA_ERROR_"),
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
        both().plugin(defect.mended().plugin()).unwrap().assert_ok();
        let report = both().subject(name).library(&library).unwrap();
        assert!(report.failures().all(|failure| failure.device == DeviceKind::Cuda), "{report}");
        assert_eq!(on_gpu(&report, check).status, Status::Fail, "{report}");
        assert_contains(&on_gpu(&report, check).message, message);
        if name == "faults_in_a_batch_of_one" {
            assert_eq!(
                on_gpu(&report, "statelessness").status,
                Status::Pass,
                "the next check gets a new worker"
            );
        }
    }
}

/// Checks a plugin whose CUDA code adds `error` to what its twin computes.
#[allow(unsafe_code, reason = "it brings its own CUDA code")]
fn off_by(error: &str, declaration: Declaration) -> Report {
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
    both().only("device.agreement").generator(&plugin).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn hand_written_code_is_held_to_its_declared_tolerance() {
    let within = |absolute, relative| Declaration::new("halves").tolerance(absolute, relative);
    for (error, declaration, status, message) in [
        ("0.0", within(0.0, 0.0), Status::Pass, "bit for bit"),
        ("0.25", within(0.0, 0.0), Status::Fail, "`half` is 5.75 on the GPU and 5.5 on the CPU"),
        ("0.25", within(0.5, 0.0), Status::Pass, "within 50% of the tolerance"),
        ("0.25", within(0.125, 0.0), Status::Fail, "2.00 times the tolerance"),
        ("0.25", within(0.0, 0.1), Status::Pass, "of the tolerance"),
        ("__longlong_as_double(-1)", within(1e300, 0.5), Status::Fail, "is NaN on the GPU"),
    ] {
        let report = off_by(error, declaration);
        assert_eq!(on_gpu(&report, "device.agreement").status, status, "{report}");
        assert_contains(&on_gpu(&report, "device.agreement").message, message);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn linked_checks_on_parallel_threads_do_not_disturb_each_other() {
    let check = || {
        let kit = Kit::new().device(DeviceKind::Cuda).require("capture");
        kit.generator(&Terrain).unwrap().assert_ok();
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(check);
        }
    });
}
