//! Whole pipelines on a GPU.

use scrutineer::host::{Action, Course, Device, Generation, Pipeline, Program, Unit};
use scrutineer::sdk::ScalarType;
use scrutineer::track::{builtin, gates, track, track_gates};

/// Each field's bytes, with any NaN as one NaN.
fn fields(program: &Program) -> Vec<(String, Vec<u8>)> {
    let settled = |lane: &[u8]| {
        let value = f32::from_ne_bytes(lane.try_into().unwrap());
        if value.is_nan() { f32::NAN } else { value }.to_ne_bytes()
    };
    let fields = program.outputs().iter().map(|(layout, buffer)| {
        let bytes = program.stream().read_bytes(buffer).unwrap();
        let is_float = layout.element.scalar() == ScalarType::F32;
        (
            layout.name.clone(),
            if is_float { bytes.chunks(4).flat_map(settled).collect() } else { bytes },
        )
    });
    fields.collect()
}

#[test]
#[ignore = "needs a GPU"]
fn pipelines_replay_to_the_bits_of_the_cpu_with_masks_and_poison() {
    for (domain, plugins, params) in [
        (track(), &["bezier"][..], &[("sweeps", "9"), ("borders", "true")][..]),
        (track(), &["hull", "relax.converge", "elevation.noise"], &[]),
        (gates(), &["gates.polar", "elevation.noise"], &[("pitched", "true")]),
        (track_gates(), &["external", "order.clockwise"], &[]),
    ] {
        let mut pipeline = Pipeline::new(domain).unwrap();
        plugins
            .iter()
            .for_each(|name| pipeline.place(Unit::new(builtin(name).unwrap()).unwrap()).unwrap());
        params.iter().for_each(|(key, value)| pipeline.set_param(key, value).unwrap());
        let [cpu, gpu] = [Device::cpu(), Device::cuda(0).unwrap()].map(|device| {
            let mut program = Program::builder(&device, &Vec::from_iter(0..12))
                .pipeline(&pipeline)
                .build()
                .unwrap();
            program.generate(Generation::REPEAT).unwrap();
            program.set_mask([[true, false]; 6].as_flattened()).unwrap();
            program.generate(Generation::ADVANCE.masked()).unwrap();
            program
        });
        let valid = cpu.read::<bool>("valid").unwrap();
        assert!(
            valid.iter().any(|&it| it) && (plugins != ["bezier"] || valid.iter().any(|&it| !it))
        );
        for (on_cpu, on_gpu) in fields(&cpu).iter().zip(&fields(&gpu)) {
            assert!(on_cpu == on_gpu, "{plugins:?}: {}", on_cpu.0);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_producer_with_a_bounded_loop_regenerates_under_a_conditional_node() {
    let mut pipeline = Pipeline::new(track()).unwrap();
    pipeline.place(Unit::new(builtin("relax.converge").unwrap()).unwrap()).unwrap();
    let [cpu, gpu] = [Device::cpu(), Device::cuda(0).unwrap()].map(|device| {
        let program = Program::builder(&device, &[1, 2]).pipeline(&pipeline).build().unwrap();
        let mut course = Course::new(program).unwrap();
        course.attach([Unit::new(builtin("checkpoints").unwrap()).unwrap()]).unwrap();
        for mask in [[false, false], [false, true]] {
            course.set_mask(&mask).unwrap();
            course.run(Action::Regenerate).unwrap();
        }
        (fields(course.producer()), course.read::<i32>("checkpoints", "count").unwrap())
    });
    assert!(cpu == gpu);
}

#[test]
#[ignore = "needs a GPU"]
fn a_soak_has_the_same_yield_on_both_devices() {
    let yielded = |device| {
        let kit = scrutineer::Kit::new().device(device);
        let target = scrutineer::Target::Builtin("polar".into());
        let report = kit.soak_target(&target, &scrutineer::Soak::new(24)).unwrap();
        report.assert_ok();
        report.get("yield", device).unwrap().evidence.clone()
    };
    assert_eq!(yielded(scrutineer::DeviceKind::Cuda), yielded(scrutineer::DeviceKind::Cpu));
}
