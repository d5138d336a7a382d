//! What the built-in generators compute.

use ndarray::{Array2, Axis, array};
use scrutineer_host::{Device, Generation, Program, Unit};
use scrutineer_sdk::{Vec2, vec2};
use scrutineer_track::channels::{GENERATOR_VALID, RAW_COUNT, RAW_XY};
use scrutineer_track::{External, Polar, TARGET_EXTENT};

fn generate(unit: Unit<'_>, envs: u64) -> Program {
    let seeds: Vec<u64> = (0..envs).collect();
    let mut program = Program::builder(&Device::cpu(), &seeds).unit(unit).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    program
}

fn loops(program: &Program) -> Vec<Vec<Vec2>> {
    let points = program.read::<Vec2>(RAW_XY).unwrap();
    points.axis_iter(Axis(0)).map(|row| row.iter().copied().collect()).collect()
}

fn edges(points: &[Vec2]) -> impl Iterator<Item = (Vec2, Vec2)> {
    points.iter().copied().zip(points.iter().copied().cycle().skip(1))
}

#[test]
fn polar_loops_are_centred_anticlockwise_and_evenly_spaced() {
    let mut unit = Unit::new(&Polar).unwrap();
    unit.set_param("scale", 3.0).unwrap();
    unit.set_param("size", 0.5).unwrap();
    for points in loops(&generate(unit, 200)) {
        let low = points.iter().copied().reduce(Vec2::min).unwrap();
        let high = points.iter().copied().reduce(Vec2::max).unwrap();
        assert!((low + high).length() < 1e-5);
        let extent = (high.x - low.x).max(high.y - low.y);
        assert!((extent - 1.5 * TARGET_EXTENT).abs() < 1e-5);
        let twice_area: f32 = edges(&points).map(|(from, to)| from.cross(to)).sum();
        assert!(twice_area > 0.0);
        let mut lengths: Vec<_> = edges(&points).map(|(from, to)| (to - from).length()).collect();
        lengths.sort_by(f32::total_cmp);
        // A chord is shorter than its arc only in the few tight bends.
        let median = lengths[128];
        assert!(lengths[255] < 1.01 * median);
        assert!(lengths[25] > 0.97 * median);
    }
}

#[test]
fn polar_without_jitter_is_nearly_a_circle() {
    let mut unit = Unit::new(&Polar).unwrap();
    unit.set_param("angle_jitter", 0.0).unwrap();
    unit.set_param("radius_jitter", 0.0).unwrap();
    let radius = TARGET_EXTENT / 2.0;
    for point in &loops(&generate(unit, 1))[0] {
        assert!((point.length() / radius - 1.0).abs() < 0.003);
    }
}

#[test]
fn external_pads_to_the_longest_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("b.csv"), "0,0\n1,0\n0,1\n").unwrap();
    std::fs::write(folder.path().join("a.csv"), "5,5\n6,5\n6,6\n5,6\n5,5\n").unwrap();
    let program = generate(Unit::with_files(&External, &[folder.path().to_owned()]).unwrap(), 2);
    assert_eq!(program.read::<i32>(RAW_COUNT).unwrap(), array![4, 3].into_dyn());
    let loops = loops(&program);
    assert_eq!(loops[0], [vec2(5.0, 5.0), vec2(6.0, 5.0), vec2(6.0, 6.0), vec2(5.0, 6.0)]);
    assert_eq!(loops[1][2], vec2(0.0, 1.0));
    assert!(loops[1][3].x.is_nan());
}

#[test]
fn external_rejects_arrays_that_are_no_loop() {
    let mut points = Array2::from_shape_fn((5, 4), |(_, i)| vec2(i as f32, (i * i) as f32));
    points[[0, 3]] = Vec2::NAN;
    points[[1, 2]] = vec2(0.0, f32::INFINITY);
    let mut unit = Unit::new(&External).unwrap();
    unit.set_input("centerline.xy", points.view()).unwrap();
    unit.set_input("centerline.count", array![3, 3, 2, 5, -1].view()).unwrap();
    let program = generate(unit, 5);
    assert_eq!(
        program.read::<bool>(GENERATOR_VALID).unwrap(),
        array![true, false, false, false, false].into_dyn()
    );
    assert_eq!(program.read::<i32>(RAW_COUNT).unwrap(), array![3, 3, 2, 4, 0].into_dyn());
}
