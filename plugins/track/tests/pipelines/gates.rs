//! The gate pipelines.

use ndarray::Axis;
use scrutineer_host::Program;
use scrutineer_sdk::{Vec2, Vec3, vec3};
use scrutineer_track::{gates, track_gates};

use crate::support::{broken_rules, flat, generate, pipeline, rows};

fn cross(a: Vec3, b: Vec3) -> Vec3 {
    vec3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)
}

fn rotated(quaternion: [f32; 4], vector: Vec3) -> Vec3 {
    let [x, y, z, w] = quaternion;
    let axis = vec3(x, y, z);
    vector + cross(axis, cross(axis, vector) + vector * w) * 2.0
}

#[track_caller]
fn assert_near(got: Vec3, want: Vec3) {
    assert!((got - want).length() < 1e-5, "{got:?} is not {want:?}");
}

fn assert_clockwise_and_apart(centres: &[Vec3]) {
    let n = centres.len();
    assert!((9..=13).contains(&n));
    let twice_area: f32 = (0..n).map(|i| flat(centres[i]).cross(flat(centres[(i + 1) % n]))).sum();
    assert!(twice_area < 0.0);
    for i in 0..n {
        for j in 0..i {
            assert!(flat(centres[i] - centres[j]).length() > 0.1199);
        }
    }
}

fn assert_gates_face_along_the_course(program: &Program, envs: &[usize], pitched: bool) {
    let position = rows::<Vec3>(program, "position");
    let tangent = rows::<Vec3>(program, "tangent");
    let forward = rows::<Vec3>(program, "forward");
    let left = rows::<Vec3>(program, "left");
    let right = rows::<Vec3>(program, "right");
    let orientation = rows::<[f32; 4]>(program, "orientation");
    for &env in envs {
        let n = position[env].len();
        for i in 0..n {
            let chord = position[env][(i + 1) % n] - position[env][(i + n - 1) % n];
            let facing = if pitched { chord } else { vec3(chord.x, chord.y, 0.0) };
            let bar = left[env][i] - right[env][i];
            assert_near(tangent[env][i], chord / chord.length());
            assert_near(forward[env][i], facing / facing.length());
            assert_near(rotated(orientation[env][i], vec3(1.0, 0.0, 0.0)), forward[env][i]);
            assert_near(rotated(orientation[env][i], vec3(0.0, 0.05, 0.0)), bar);
        }
    }
}

#[test]
fn gates_run_clockwise_stand_apart_and_face_along_the_course() {
    for (generator, pitched) in
        [("gates.bezier", false), ("gates.hull", true), ("gates.polar", true)]
    {
        let params = [("radius", "0.06"), ("pitched", &pitched.to_string())];
        let program = generate(&pipeline(gates(), &[generator, "elevation.noise"], &params), 256);
        let broken = broken_rules(&program);
        let valid_envs: Vec<_> = (0..broken.len()).filter(|&env| broken[env].is_empty()).collect();
        assert!(valid_envs.len() > 230);
        let positions = rows::<Vec3>(&program, "position");
        for &env in &valid_envs {
            assert_clockwise_and_apart(&positions[env]);
        }
        assert_gates_face_along_the_course(&program, &valid_envs, pitched);
    }
}

#[track_caller]
fn assert_breaks_only(rule: &str, params: &[(&str, &str)]) {
    let program = generate(&pipeline(gates(), &["elevation.noise"], params), 8);
    assert_eq!(broken_rules(&program), [[rule]; 8]);
}

#[test]
fn each_rule_rejects_its_own_case() {
    assert_breaks_only("count", &[("min_gates", "14")]);
    assert_breaks_only("crossing", &[("half_size", "3")]);
    assert_breaks_only("spacing", &[("radius", "1"), ("min_corners", "60"), ("max_corners", "60")]);
    assert_breaks_only("grade", &[("max_grade", "0.0001")]);
}

#[test]
fn stations_lie_evenly_along_the_loop_that_they_name() {
    for (stations, channel) in [("stations.raw", "raw.xy"), ("stations.relaxed", "cl.xy")] {
        let program = generate(&pipeline(track_gates(), &["polar", stations], &[]), 8);
        let loops = program.tap::<Vec2>(channel, None).unwrap();
        let anchors = program.tap::<Vec2>("anchors.xy", None).unwrap();
        for (points, anchors) in loops.axis_iter(Axis(0)).zip(anchors.axis_iter(Axis(0))) {
            let points: Vec<_> = points.iter().filter(|point| point.is_finite()).collect();
            for (k, &anchor) in anchors.iter().enumerate() {
                let expected = *points[k * points.len() / 12];
                assert!((expected - anchor).length() < 0.12);
            }
        }
    }
    let truncated = generate(&pipeline(track_gates(), &[], &[("capacity", "20")]), 2);
    assert_eq!(broken_rules(&truncated), [["count"]; 2]);
}
