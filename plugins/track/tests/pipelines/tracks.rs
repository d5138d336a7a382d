//! The track pipeline.

use std::f32::consts::TAU;

use ndarray::{Array1, Array2};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use scrutineer_host::{Program, Unit};
use scrutineer_sdk::{Vec2, Vec3, vec2};
use scrutineer_track::{External, track};

use crate::reference::Track;
use crate::support::{broken_rules, flat, generate, pipeline, rows};

/// Asserts that every env agrees with the reference. Returns the lengths of those that both call
/// valid.
fn confirm(program: &Program) -> Vec<f64> {
    let centers = rows::<Vec3>(program, "center");
    let widths = rows::<f32>(program, "half_width");
    let valid = program.read::<bool>("valid").unwrap();
    let lengths = program.read::<f32>("length").unwrap();
    let windings = program.read::<f32>("winding").unwrap();
    let mut confirmed = Vec::new();
    for env in 0..program.envs() {
        let track = Track::new(&centers[env], &widths[env]);
        if valid[env] != track.is_valid() {
            // Only rounding at the very limit of the thickness may part the two.
            assert!((track.thickness() - 0.98).abs() < 1e-4, "env {env}");
        } else if valid[env] {
            assert!((track.length() / f64::from(lengths[env]) - 1.0).abs() < 1e-5);
            assert_eq!(f64::from(windings[env]), track.total_turn().signum());
            confirmed.push(track.length());
        }
    }
    confirmed
}

#[test]
fn default_tracks_are_valid_and_of_the_usual_length() {
    // The lengths are those that TrackGen publishes for the same algorithms.
    for (plugin, usual_length) in
        [("bezier", 5.06), ("hull", 4.96), ("polar", 4.74), ("relax.converge", 5.06)]
    {
        let program = generate(&pipeline(track(), &[plugin], &[]), 4096);
        let lengths = confirm(&program);
        let share = lengths.len() as f64 / program.envs() as f64;
        let mean_length = lengths.iter().sum::<f64>() / lengths.len() as f64;
        println!("{plugin}: {share} valid, {mean_length} long");
        assert!(share >= 0.99, "{plugin}: {share} valid");
        assert!((mean_length / usual_length - 1.0).abs() <= 0.15, "{plugin}: {mean_length} long");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn verdicts_match_the_reference_where_many_fail(
        width in 0.005..0.15_f32,
        sweeps in 0..20_u32,
        spacing in 0.03..0.1_f32,
    ) {
        let params: [(&str, &str); 3] = [
            ("half_width", &width.to_string()),
            ("sweeps", &sweeps.to_string()),
            ("spacing", &spacing.to_string()),
        ];
        confirm(&generate(&pipeline(track(), &["hull"], &params), 48));
    }
}

#[test]
fn cross_sections_are_level_and_square_to_the_road() {
    for generator in ["bezier", "polar"] {
        let hilly = pipeline(track(), &[generator, "elevation.noise"], &[("altitude", "2")]);
        let program = generate(&hilly, 16);
        let centers = rows::<Vec3>(&program, "center");
        let outer = rows::<Vec3>(&program, "outer");
        let inner = rows::<Vec3>(&program, "inner");
        let tangent = rows::<Vec3>(&program, "tangent");
        let normal = rows::<Vec3>(&program, "normal");
        let arclen = rows::<f32>(&program, "arclen");
        let lengths = program.read::<f32>("length").unwrap();
        for env in 0..16 {
            let center = &centers[env];
            let n = center.len();
            for i in 0..n {
                let step = center[(i + 1) % n] - center[i];
                let left = normal[env][i];
                let middle = outer[env][i].lerp(inner[env][i], 0.5);
                assert!((middle - center[i]).length() < 1e-6);
                let half_width = (outer[env][i] - center[i]).dot(left).abs();
                assert!((half_width - 0.1).abs() < 1e-6);
                assert_eq!(left.z, 0.0);
                assert!(left.dot(tangent[env][i]).abs() < 1e-5);
                assert!(flat(step).cross(flat(left)) > 0.0);
                let next_arclen = if i + 1 < n { arclen[env][i + 1] } else { lengths[env] };
                assert!((next_arclen - arclen[env][i] - step.length()).abs() < 1e-5);
                assert!((center[i].z - 2.0).abs() <= 0.1);
                assert!(step.z.abs() < 0.03);
            }
            assert!(center.iter().any(|point| point.z != center[0].z));
            assert!(Track::new(&outer[env], &[]).length() > Track::new(&inner[env], &[]).length());
        }
    }
}

/// The rules that a loop through `points` breaks, with a half-width of 0.1.
fn rules_broken_by(points: &[Vec2], plugins: &[&str], params: &[(&str, &str)]) -> Vec<String> {
    let shape = (1, points.len());
    let count = Array1::from_elem(1, points.len() as i32);
    let half_widths = Array2::from_elem(shape, 0.1_f32);
    let xy = Array2::from_shape_vec(shape, points.to_vec()).unwrap();
    let mut unit = Unit::new(&External).unwrap();
    unit.set_input("centerline.count", count.view()).unwrap();
    unit.set_input("centerline.half_width", half_widths.view()).unwrap();
    unit.set_input("centerline.xy", xy.view()).unwrap();
    let mut pipeline = pipeline(track(), plugins, params);
    pipeline.place(unit).unwrap();
    broken_rules(&generate(&pipeline, 1))[0].iter().map(|&rule| rule.to_owned()).collect()
}

/// Samples a closed curve whose parameter goes from 0 to 2π.
fn curve(point_at: fn(f32) -> Vec2) -> Vec<Vec2> {
    (0..300).map(|i| point_at(i as f32 * TAU / 300.0)).collect()
}

#[test]
fn each_rule_rejects_its_own_case() {
    let circle = curve(|t| vec2(t.cos(), t.sin()));
    assert!(rules_broken_by(&circle, &[], &[("borders", "true")]).is_empty());
    assert_eq!(rules_broken_by(&circle, &[], &[("w_floor", "0.2")]), ["w_floor"]);
    assert_eq!(
        rules_broken_by(&circle, &["elevation.noise"], &[("max_grade", "0.001")]),
        ["grade"]
    );
    assert_eq!(rules_broken_by(&circle, &[], &[("capacity", "250")]), ["truncation"]);

    let mut with_nan = circle;
    with_nan.push(Vec2::NAN);
    assert_eq!(rules_broken_by(&with_nan, &[], &[]), ["generator", "turning"]);

    let figure_of_eight = curve(|t| vec2(2.0 * t.cos(), (2.0 * t).sin()));
    assert_eq!(rules_broken_by(&figure_of_eight, &[], &[]), ["turning", "thickness"]);

    let small_circle = curve(|t| vec2(t.cos(), t.sin()) * 0.09);
    assert_eq!(rules_broken_by(&small_circle, &[], &[]), ["thickness"]);

    let waisted = curve(|t| vec2(2.0 * t.cos(), t.sin() * (0.05 + t.cos() * t.cos())));
    assert_eq!(rules_broken_by(&waisted, &[], &[]), ["thickness"]);
    assert_eq!(rules_broken_by(&waisted, &[], &[("borders", "true")]), ["thickness", "border"]);
}
