//! All checks of many plugins, whose verdicts must be those of the CPU. These take minutes.

use scrutineer::checks::Units;
use scrutineer::sdk::prelude::*;
use scrutineer::track::{
    BandCollision, Checkpoints, DiscCollision, Localizer, PostCollision, Progress,
};
use scrutineer::{CheckResult, DeviceKind, Report, Status};
use scrutineer_defects::Needs;
use scrutineer_examples::HeightSensor;

use crate::devices::{cpu_and, result_on};
use crate::support::*;

/// Defects, each with a check that sees it only on the CPU. A driver starts threads of its own, and
/// a GPU cannot run only a few envs of a huge batch.
const SEEN_ONLY_ON_THE_CPU: [(&str, &str); 3] = [
    ("waits_between_launches", "hot_path.blocking"),
    ("envs_along_the_second_axis", "batch_independence.sizes"),
    ("fixed_grid", "batch_independence.sizes"),
];

/// What this defect gives on a GPU is the outcome of a race, which these checks may or may not see.
const RACES_ON_A_GPU: &str = "launches_on_own_stream";

/// Names each check whose status on `device` is not the one that it has on the CPU.
fn mismatches(report: &Report, device: DeviceKind) -> Vec<String> {
    let registry = Units::registry();
    let devices = [DeviceKind::Cpu, device];
    let mut mismatches = Vec::new();
    for on_cpu in report.iter().filter(|result| result.device == DeviceKind::Cpu) {
        let CheckResult { subject, check, status, .. } = on_cpu;
        let runs_on_both =
            registry.get(check).is_ok_and(|check| check.belongs_on(device, &devices));
        if !runs_on_both || SEEN_ONLY_ON_THE_CPU.contains(&(subject, check)) {
            continue;
        }
        let other = result_on(report, check, device);
        if other.status != *status {
            mismatches.push(format!(
                "{subject}: {check} is {status} on the CPU, and {} on {device}: {}",
                other.status, other.message
            ));
        }
    }
    mismatches
}

#[track_caller]
fn assert_none(mismatches: &[String]) {
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

fn built_ins_and_examples_pass_and_agree(device: DeviceKind) {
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
    let mut check = command();
    check.arg("check").args(targets).args(selection).arg("--format=json");
    let report = Ran::of(check.arg(format!("--device=cpu,{device}"))).report();
    report.assert_ok();
    for report in subjects.map(|subject| report.of(subject)) {
        assert_none(&mismatches(&report, device));
        assert_eq!(result_on(&report, "kernel.compiles", device).status, Status::Pass);
        assert_eq!(result_on(&report, "device.agreement", device).status, Status::Pass);
    }
    assert_contains(
        &result_on(&report.of("polar"), "device.agreement", device).message,
        "bit for bit",
    );
    assert_contains(
        &result_on(&report.of("maze"), "construct", device).message,
        "`dig` runs only on the CPU",
    );
}

fn components_pass_and_agree(device: DeviceKind) {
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
        let report = cpu_and(device).require("device.agreement").component(component).unwrap();
        report.assert_ok();
        assert_none(&mismatches(&report, device));
    }
}

fn each_defect_that_both_devices_can_judge_gets_the_same_verdicts(device: DeviceKind) {
    let mut judged = 0;
    let mut all_mismatches = Vec::new();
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
        let mended = cpu_and(device).plugin(defect.mended().plugin()).unwrap();
        if !mended.is_ok() {
            all_mismatches.push(mended.to_string());
        }
        let report = cpu_and(device).plugin(defect.faulty().plugin()).unwrap();
        // What depends on the order of threads is a matter of luck on a GPU.
        let is_luck = result(&report, "kernel.order").status == Status::Fail
            || (device == DeviceKind::Cuda && defect.name == RACES_ON_A_GPU);
        if result_on(&report, "construct", device).status != Status::Skip && !is_luck {
            all_mismatches.extend(mismatches(&report, device));
            judged += 1;
        }
    }
    assert_none(&all_mismatches);
    assert!(judged >= 30, "only {judged} defects ran on {device}");
}

on_both_devices!(
    built_ins_and_examples_pass_and_agree,
    components_pass_and_agree,
    each_defect_that_both_devices_can_judge_gets_the_same_verdicts,
);
