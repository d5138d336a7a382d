//! CUDA code that nothing can run is never green by default, and the emulator passes for no GPU.

use std::time::Duration;

use scrutineer::testing::{FreshProcess, lacks_devices};
use scrutineer::{DeviceKind, Report, Status, check_generator};
use scrutineer_examples::{Dunes, Ripples, Terrain};

use crate::support::*;

/// Runs the command on the example plugins, where it can find neither NVRTC nor a GPU.
fn on_a_bare_machine(words: &str) -> Ran {
    let empty = Workshop::new();
    let mut command = command();
    command.current_dir(empty.path(""));
    command.env("SCRUTINEER_NVRTC", empty.path("")).env("CUDA_VISIBLE_DEVICES", "");
    Ran::of(command.args(words.split(' ')).arg(rust_library("example_plugins")))
}

fn check(subject: &str, checks: &str) -> Report {
    let words = format!("check --format=json --subject={subject} --only={checks}");
    on_a_bare_machine(&words).report()
}

fn rows(report: &Report) -> Vec<(&str, DeviceKind, Status)> {
    report.iter().map(|result| (result.check.as_str(), result.device, result.status)).collect()
}

const CONSTRUCTED: (&str, DeviceKind, Status) = ("construct", DeviceKind::Cpu, Status::Pass);
const NOT_RUN: (&str, DeviceKind, Status) = ("exercised", DeviceKind::Emulated, Status::Error);

#[test]
fn hand_written_code_gets_one_error_that_says_what_to_do() {
    let with_twin = check("ripples", "construct");
    assert_eq!(rows(&with_twin), [CONSTRUCTED, NOT_RUN]);
    let message = &with_twin.failures().next().unwrap().message;
    assert_contains(message, "NVRTC");
    assert_contains(message, "pass `--device cpu`");

    assert_eq!(rows(&check("bits", "construct")), [CONSTRUCTED, NOT_RUN]);
    // This one only asks which device it is on.
    check("pebbles", "construct").assert_ok();
    // The emulator would have no part in this run.
    check("ripples", "hot_path.heap").assert_ok();
}

#[test]
fn a_plugin_with_no_twin_gets_that_error_alone() {
    let empty = Workshop::new();
    let process =
        FreshProcess::this_test(Duration::from_secs(120)).env("SCRUTINEER_NVRTC", empty.path(""));
    let report: Report = process.call(|| check_generator(&Dunes::default())).unwrap();
    assert_eq!(rows(&report), [NOT_RUN]);
}

#[test]
fn translated_code_gets_a_skip_and_other_code_nothing() {
    let translated = check("terrain", "construct,device.agreement");
    let skipped = ("device.agreement", DeviceKind::Emulated, Status::Skip);
    assert_eq!(rows(&translated), [CONSTRUCTED, skipped]);
    assert_contains(&translated.iter().last().unwrap().message, "NVRTC");

    let skipped = ("device.agreement", DeviceKind::Cpu, Status::Skip);
    assert_eq!(rows(&check("maze", "construct,device.agreement")), [CONSTRUCTED, skipped]);
}

#[test]
fn on_the_cpu_alone_a_note_says_that_only_the_twin_ran() {
    let kit = kit().only("construct");
    let report = kit.generator(&Ripples).unwrap();
    report.assert_ok();
    assert_eq!(report.notes(), ["only the CPU twin ran, and not the CUDA code, of `ripples`"]);
    assert!(kit.generator(&Terrain).unwrap().notes().is_empty());
}

#[test]
fn asking_for_the_emulator_is_an_error() {
    let ran = on_a_bare_machine("check --device=emulated");
    assert_eq!(ran.status, 2);
    assert_contains(&ran.stderr, "there is no emulated device: NVRTC");
}

#[test]
fn the_emulator_is_only_for_checks() {
    let ran = on_a_bare_machine("generate --subject=terrain --device=emulated --output=a.npz");
    assert_eq!(ran.status, 2);
    assert_contains(&ran.stderr, "the emulator is only for checks");
    assert!(lacks_devices(DeviceKind::Emulated, 1));
}
