//! Whole pipelines on a GPU.

use scrutineer::host::{Action, Course, Device, Generation, Pipeline, Program, Unit};
use scrutineer::sdk::ScalarType;
use scrutineer::track::{builtin, gates, track, track_gates};
use scrutineer::{DeviceKind, Kit, Soak, Target};

use crate::devices::open;

fn builtin_unit(name: &str) -> Unit<'static> {
    Unit::new(builtin(name).unwrap()).unwrap()
}

/// Replaces every NaN among the `f32`s in `bytes` by one and the same NaN.
fn unify_nans(bytes: &mut [u8]) {
    for lane in bytes.chunks_mut(size_of::<f32>()) {
        let value = f32::from_ne_bytes(lane.try_into().unwrap());
        if value.is_nan() {
            lane.copy_from_slice(&f32::NAN.to_ne_bytes());
        }
    }
}

/// Each field's name and bytes. Any NaN equals any other.
fn fields(program: &Program) -> Vec<(String, Vec<u8>)> {
    let mut fields = Vec::new();
    for (layout, buffer) in program.outputs().iter() {
        let mut bytes = program.stream().read_bytes(buffer).unwrap();
        if layout.element.scalar() == ScalarType::F32 {
            unify_nans(&mut bytes);
        }
        fields.push((layout.name.clone(), bytes));
    }
    fields
}

/// Generates twelve envs, and then every other one at its next epoch.
fn generate_twice(device: &Device, pipeline: &Pipeline<'_>) -> Program {
    let seeds: Vec<u64> = (0..12).collect();
    let mut program = Program::builder(device, &seeds).pipeline(pipeline).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    program.set_mask(&[true, false].repeat(6)).unwrap();
    program.generate(Generation::ADVANCE.masked()).unwrap();
    program
}

fn pipelines_replay_to_the_bits_of_the_cpu_with_masks_and_poison(device: DeviceKind) {
    for (domain, plugins, params) in [
        (track(), &["bezier"][..], &[("sweeps", "9"), ("borders", "true")][..]),
        (track(), &["hull", "relax.converge", "elevation.noise"], &[]),
        (gates(), &["gates.polar", "elevation.noise"], &[("pitched", "true")]),
        (track_gates(), &["external", "order.clockwise"], &[]),
    ] {
        let mut pipeline = Pipeline::new(domain).unwrap();
        for name in plugins {
            pipeline.place(builtin_unit(name)).unwrap();
        }
        for (key, value) in params {
            pipeline.set_param(key, value).unwrap();
        }
        let cpu = generate_twice(&Device::cpu(), &pipeline);
        let gpu = generate_twice(&open(device), &pipeline);
        let valid: Vec<bool> = cpu.read("valid").unwrap().into_iter().collect();
        assert!(valid.contains(&true));
        if plugins == ["bezier"] {
            assert!(valid.contains(&false), "no env is poisoned");
        }
        for (on_cpu, on_gpu) in fields(&cpu).iter().zip(&fields(&gpu)) {
            let (name, _) = on_cpu;
            assert!(on_cpu == on_gpu, "{plugins:?}: {name}");
        }
    }
}

fn a_producer_with_a_bounded_loop_regenerates_under_a_conditional_node(device: DeviceKind) {
    let mut pipeline = Pipeline::new(track()).unwrap();
    pipeline.place(builtin_unit("relax.converge")).unwrap();
    let regenerate = |device: &Device| {
        let program = Program::builder(device, &[1, 2]).pipeline(&pipeline).build().unwrap();
        let mut course = Course::new(program).unwrap();
        course.attach([builtin_unit("checkpoints")]).unwrap();
        for mask in [[false, false], [false, true]] {
            course.set_mask(&mask).unwrap();
            course.run(Action::Regenerate).unwrap();
        }
        course
    };
    let cpu = regenerate(&Device::cpu());
    let gpu = regenerate(&open(device));
    assert!(fields(cpu.producer()) == fields(gpu.producer()));
    let checkpoints = |course: &Course| course.read::<i32>("checkpoints", "count").unwrap();
    assert_eq!(checkpoints(&cpu), checkpoints(&gpu));
}

fn a_soak_has_the_same_yield_on_both_devices(device: DeviceKind) {
    let yielded = |device| {
        let kit = Kit::new().device(device);
        let target = Target::Builtin("polar".into());
        let report = kit.soak_target(&target, &Soak::new(24)).unwrap();
        report.assert_ok();
        report.get("yield", device).unwrap().evidence.clone()
    };
    assert_eq!(yielded(device), yielded(DeviceKind::Cpu));
}

on_both_devices!(
    pipelines_replay_to_the_bits_of_the_cpu_with_masks_and_poison,
    a_producer_with_a_bounded_loop_regenerates_under_a_conditional_node,
    a_soak_has_the_same_yield_on_both_devices,
);
