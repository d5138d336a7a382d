use ndarray::{Array1, Array2};
use proptest::prelude::*;
use scrutineer_host::Unit;
use scrutineer_sdk::{Vec2, Vec3, vec2};
use scrutineer_track::{External, track};

use crate::reference::Track;
use crate::*;

/// Compares every env with the reference. Gives the share that both call valid, and their mean length.
fn confirm(program: &Program) -> (f64, f64) {
    let (centers, widths) = (rows::<Vec3>(program, "center"), rows::<f32>(program, "half_width"));
    let (valid, lengths) =
        (program.read::<bool>("valid").unwrap(), program.read::<f32>("length").unwrap());
    let (windings, mut confirmed) = (program.read::<f32>("winding").unwrap(), Vec::new());
    for env in 0..program.envs() {
        let track = Track::new(&centers[env], &widths[env]);
        let is_valid = track.is_valid();
        assert!(valid[env] == is_valid || (track.thickness() - 0.98).abs() < 1e-4, "env {env}");
        if valid[env] && is_valid {
            assert!((track.length() / f64::from(lengths[env]) - 1.0).abs() < 1e-5);
            assert_eq!(f64::from(windings[env]), track.total_turn().signum());
            confirmed.push(track.length());
        }
    }
    (
        confirmed.len() as f64 / program.envs() as f64,
        confirmed.iter().sum::<f64>() / confirmed.len() as f64,
    )
}

#[test]
fn default_tracks_are_valid_and_of_the_usual_length() {
    // The lengths are those that TrackGen publishes for the same algorithms.
    for (plugin, usual_length) in
        [("bezier", 5.06), ("hull", 4.96), ("polar", 4.74), ("relax.converge", 5.06)]
    {
        let (share, length) = confirm(&generate(&pipeline(track(), &[plugin], &[]), 4096));
        println!("{plugin}: {share} valid, {length} long");
        assert!(
            share >= 0.99 && (length / usual_length - 1.0).abs() <= 0.15,
            "{plugin}: {share}, {length}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: prop::test_runner::RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn verdicts_match_the_reference_where_many_fail(width in 0.005..0.15_f32, sweeps in 0..20_u32, spacing in 0.03..0.1_f32) {
        let values = [width.to_string(), sweeps.to_string(), spacing.to_string()];
        let params: Vec<_> = ["half_width", "sweeps", "spacing"].into_iter().zip(values.iter().map(String::as_str)).collect();
        confirm(&generate(&pipeline(track(), &["hull"], &params), 48));
    }
}

#[test]
fn cross_sections_are_level_and_square_to_the_road() {
    for generator in ["bezier", "polar"] {
        let program =
            generate(&pipeline(track(), &[generator, "elevation.noise"], &[("altitude", "2")]), 16);
        let [center, outer, inner, tangent, normal] =
            ["center", "outer", "inner", "tangent", "normal"].map(|it| rows::<Vec3>(&program, it));
        let (arclen, lengths) =
            (rows::<f32>(&program, "arclen"), program.read::<f32>("length").unwrap());
        for env in 0..16 {
            let (center, n) = (&center[env], center[env].len());
            for i in 0..n {
                let (step, left) = (center[(i + 1) % n] - center[i], normal[env][i]);
                assert!((outer[env][i].lerp(inner[env][i], 0.5) - center[i]).length() < 1e-6);
                assert!(((outer[env][i] - center[i]).dot(left).abs() - 0.1).abs() < 1e-6);
                assert!(left.z == 0.0 && left.dot(tangent[env][i]).abs() < 1e-5);
                assert!(vec2(step.x, step.y).cross(vec2(left.x, left.y)) > 0.0);
                assert!(
                    (arclen[env].get(i + 1).unwrap_or(&lengths[env])
                        - arclen[env][i]
                        - step.length())
                    .abs()
                        < 1e-5
                );
                assert!((center[i].z - 2.0).abs() <= 0.1 && step.z.abs() < 0.03);
            }
            assert!(center.iter().any(|point| point.z != center[0].z));
            assert!(Track::new(&outer[env], &[]).length() > Track::new(&inner[env], &[]).length());
        }
    }
}

/// The rules that one loop of the caller's breaks.
fn judged(
    points: impl Iterator<Item = Vec2>,
    plugins: &[&str],
    params: &[(&str, &str)],
) -> Vec<String> {
    let (points, mut unit) = (Vec::from_iter(points), Unit::new(&External).unwrap());
    unit.set_input("centerline.count", Array1::from_elem(1, points.len() as i32).view()).unwrap();
    unit.set_input("centerline.half_width", Array2::from_elem((1, points.len()), 0.1_f32).view())
        .unwrap();
    unit.set_input(
        "centerline.xy",
        Array2::from_shape_vec((1, points.len()), points).unwrap().view(),
    )
    .unwrap();
    let mut pipeline = pipeline(track(), plugins, params);
    pipeline.place(unit).unwrap();
    broken(&generate(&pipeline, 1))[0].iter().map(|&rule| rule.to_owned()).collect()
}

#[test]
fn each_rule_rejects_its_own_case() {
    let curve =
        |at: fn(f32) -> Vec2| (0..300).map(move |i| at(i as f32 * std::f32::consts::TAU / 300.0));
    let circle = || curve(|t| vec2(t.cos(), t.sin()));
    assert!(judged(circle(), &[], &[("borders", "true")]).is_empty());
    assert_eq!(judged(circle().chain([Vec2::NAN]), &[], &[]), ["generator", "turning"]);
    assert_eq!(
        judged(curve(|t| vec2(2.0 * t.cos(), (2.0 * t).sin())), &[], &[]),
        ["turning", "thickness"]
    );
    assert_eq!(judged(curve(|t| vec2(t.cos(), t.sin()) * 0.09), &[], &[]), ["thickness"]);
    assert_eq!(judged(circle(), &[], &[("w_floor", "0.2")]), ["w_floor"]);
    assert_eq!(judged(circle(), &["elevation.noise"], &[("max_grade", "0.001")]), ["grade"]);
    assert_eq!(judged(circle(), &[], &[("capacity", "250")]), ["truncation"]);
    let waisted = || curve(|t| vec2(2.0 * t.cos(), t.sin() * (0.05 + t.cos() * t.cos())));
    assert_eq!(judged(waisted(), &[], &[]), ["thickness"]);
    assert_eq!(judged(waisted(), &[], &[("borders", "true")]), ["thickness", "border"]);
}
