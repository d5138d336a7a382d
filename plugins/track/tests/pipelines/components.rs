//! Checkpoints, progress and the localizer.

use std::f32::consts::PI;

use scrutineer_host::{Action, ChannelLayout, Course, Outputs};
use scrutineer_sdk::{Rng, Vec3, vec3};
use scrutineer_track::inputs::POSITION;
use scrutineer_track::{gates, track};

use super::*;

pub(crate) fn attach(program: Program, components: &[&str], params: &[(&str, f64)]) -> Course {
    let mut units =
        Vec::from_iter(components.iter().map(|it| Unit::new(builtin(it).unwrap()).unwrap()));
    params.iter().for_each(|&(name, value)| units[0].set_param(name, value).unwrap());
    if let [first, second] = &mut units[..] {
        second.set_source(first.name());
    }
    let mut course = Course::new(program).unwrap();
    course.attach(units).unwrap();
    course
}

/// One env with a road 2 wide, anticlockwise round the square whose corners are (±5, ±5).
pub(crate) fn square(valid: bool, is_open: bool) -> Program {
    fn field<T: Element>(
        device: &Device,
        name: &str,
        values: &[T],
    ) -> (ChannelLayout, scrutineer_host::Buffer) {
        let (stream, buffer) =
            (device.stream().unwrap(), device.alloc_of::<T>(name, 1, values.len()).unwrap());
        stream.upload(&buffer, values).and_then(|()| stream.synchronize()).unwrap();
        (ChannelLayout::new(name, T::TYPE, &[values.len()]), buffer)
    }
    let device = &Device::cpu();
    let ring = |name, size: f32| {
        let corners = [(-size, -size), (size, -size), (size, size), (-size, size)];
        let (mut layout, buffer) = field(device, name, &corners.map(|(x, y)| vec3(x, y, 0.0)));
        layout.is_open = is_open;
        (layout, buffer)
    };
    let mut flag = field(device, "valid", &[valid]);
    flag.0.is_validity = true;
    let fields = Outputs::from_iter([
        ring("center", 5.0),
        ring("inner", 4.0),
        ring("outer", 6.0),
        field(device, "arclen", &[0.0_f32, 10.0, 20.0, 30.0]),
        field(device, "length", &[40.0_f32]),
        field(device, "count", &[4]),
        flag,
    ]);
    Program::builder(device, &[0]).given(fields).build().unwrap()
}

fn step_to(course: &mut Course, positions: &[Vec3]) {
    course.set_input(POSITION, positions).unwrap();
    course.run(Action::Step).unwrap();
}

pub(crate) fn all<T: Element>(course: &Course, component: &str, field: &str) -> Vec<T> {
    course.read(component, field).unwrap().into_iter().collect()
}

fn sections<T: Element>(course: &Course, field: &str) -> Vec<Vec<T>> {
    real(course.read("checkpoints", field).unwrap(), course.read("checkpoints", "count").unwrap())
}

#[test]
fn checkpoints_of_the_square() {
    let course = attach(square(true, false), &["checkpoints"], &[("spacing", 5.1)]);
    let second =
        ["position", "left", "right", "tangent"].map(|it| sections::<Vec3>(&course, it)[0][1]);
    assert_eq!(
        second,
        [vec3(0.0, -5.0, 0.0), vec3(0.0, -4.0, 0.0), vec3(0.0, -6.0, 0.0), vec3(1.0, 0.0, 0.0)]
    );
    for (valid, params, count, truncated) in [
        (true, [("spacing", 5.1), ("capacity", 8.0)], 8, false),
        (true, [("spacing", 5.1), ("capacity", 7.0)], 7, true),
        (true, [("spacing", 99.0), ("capacity", 8.0)], 3, false),
        (false, [("spacing", 1.0), ("capacity", 8.0)], 0, false),
    ] {
        let course = attach(square(valid, false), &["checkpoints"], &params);
        assert_eq!(all::<i32>(&course, "checkpoints", "count"), [count]);
        assert_eq!(all::<bool>(&course, "checkpoints", "truncated"), [truncated]);
    }
}

/// The point at `distance` along a closed polyline, by walking it in `f64`.
fn walk(points: &[Vec3], mut distance: f64) -> Vec3 {
    for (&from, &to) in points.iter().zip(points.iter().cycle().skip(1)) {
        let length = f64::from((to - from).length());
        if distance <= length {
            return from.lerp(to, (distance / length) as f32);
        }
        distance -= length;
    }
    points[0]
}

fn hilly(generator: &str) -> Program {
    generate(&pipeline(track(), &[generator, "elevation.noise"], &[]), 12)
}

#[test]
fn checkpoints_are_evenly_spaced_and_face_forwards_in_either_winding() {
    for generator in ["bezier", "polar"] {
        let course = attach(hilly(generator), &["checkpoints"], &[]);
        let (centres, lengths) =
            (rows(course.producer(), "center"), course.producer().read::<f32>("length").unwrap());
        let [positions, lefts, tangents] =
            ["position", "left", "tangent"].map(|it| sections::<Vec3>(&course, it));
        for env in 0..12 {
            let (length, count) = (f64::from(lengths[env]), positions[env].len());
            assert_eq!(count, (length / 0.25).round() as usize);
            for (i, &position) in positions[env].iter().enumerate() {
                let [here, ahead] = [0.0, 0.01]
                    .map(|more| walk(&centres[env], length * i as f64 / count as f64 + more));
                let (travel, bar) = (ahead - here, lefts[env][i] - position);
                assert!((position - here).length() < 1e-4);
                assert!(travel.dot(tangents[env][i]) > 0.0 && travel.x * bar.y > travel.y * bar.x);
            }
        }
    }
}

/// `progress`, `laps`, `next_checkpoint`, `checkpoint_passed`, `wrong_checkpoint`, then
/// `wrong_way`.
fn standing(course: &Course) -> ([i32; 5], bool) {
    let numbers = ["progress", "laps", "next_checkpoint", "checkpoint_passed", "wrong_checkpoint"];
    let numbers = numbers.map(|field| all(course, "progress", field)[0]);
    assert_eq!(all::<bool>(course, "progress", "passed"), [numbers[3] >= 0]);
    (numbers, all(course, "progress", "wrong_way")[0])
}

#[test]
fn progress_round_the_square() {
    let mut course = attach(square(true, false), &["checkpoints", "progress"], &[("spacing", 5.0)]);
    for (x, y, wanted, wrong_way) in [
        // The first step has no move. The second goes through checkpoint 0, at the corner.
        (-5.0, -4.0, [0, 0, 0, -1, -1], false),
        (-4.0, -5.0, [1, 0, 1, 0, -1], false),
        // Past checkpoint 1 outside the road, back through it, and then onto it.
        (1.0, -7.0, [1, 0, 1, -1, -1], false),
        (-1.0, -3.0, [1, 0, 1, -1, -1], true),
        (0.0, -5.0, [2, 0, 2, 1, -1], false),
        // Over the infield and through checkpoint 3, out of turn.
        (4.5, -1.0, [2, 0, 2, -1, -1], false),
        (4.5, 1.0, [2, 0, 2, -1, 3], false),
        (1.0, -5.0, [2, 0, 2, -1, -1], false),
        (5.5, -5.0, [3, 0, 3, 2, -1], false),
        // Two in one move, twice, and the last.
        (5.0, 5.5, [5, 0, 5, 4, -1], false),
        (-5.5, 5.0, [7, 0, 7, 6, -1], false),
        (-5.0, -1.0, [8, 1, 0, 7, -1], false),
    ] {
        step_to(&mut course, &[vec3(x, y, 9.0)]);
        assert_eq!(standing(&course), (wanted, wrong_way), "at {x}, {y}");
    }
    assert_eq!(all::<f32>(&course, "progress", "dist_to_next"), [97.0_f32.sqrt()]);
    course.set_mask(&[true]).unwrap();
    course.run(Action::Reset).unwrap();
    step_to(&mut course, &[vec3(-4.0, -5.0, 0.0)]);
    assert_eq!(standing(&course), ([0, 0, 0, -1, -1], false));
}

#[test]
fn progress_through_gates_needs_the_opening_and_aliases_them() {
    let mut course =
        attach(generate(&pipeline(gates(), &[], &[]), 1), &["checkpoints.gates", "progress"], &[]);
    let alias = course.result("checkpoints.gates").unwrap().get("tangent").unwrap().1;
    assert_eq!(alias, course.producer().outputs().get("forward").unwrap().1);
    let [centres, forwards] =
        ["position", "forward"].map(|it| rows::<Vec3>(course.producer(), it).remove(0));
    let (mut passed, mut rng) = (0, Rng::new(1));
    while passed < 2 * centres.len() + 1 {
        let (gate, height) = (passed % centres.len(), rng.range(-0.05, 0.05));
        step_to(&mut course, &[Vec3::NAN]);
        for side in [-0.01, 0.01] {
            step_to(&mut course, &[centres[gate] + forwards[gate] * side + vec3(0.0, 0.0, height)]);
        }
        passed += usize::from(height.abs() <= 0.025);
        assert_eq!(standing(&course).0[..2], [passed as i32, (passed / centres.len()) as i32]);
    }
}

#[test]
fn progress_counts_the_checkpoints_behind_a_car_on_the_centerline() {
    let mut course = attach(hilly("hull"), &["checkpoints", "progress"], &[]);
    let (centres, lengths) =
        (rows(course.producer(), "center"), course.producer().read::<f32>("length").unwrap());
    let counts = all::<i32>(&course, "checkpoints", "count");
    for step in 0..200 {
        let laps = (f64::from(step) - 0.37) / 83.0;
        let place =
            |env: usize| walk(&centres[env], laps.rem_euclid(1.0) * f64::from(lengths[env]));
        step_to(&mut course, &Vec::from_iter((0..12).map(place)));
        let behind = counts.iter().map(|&count| (laps * f64::from(count)).ceil() as i32);
        assert_eq!(all::<i32>(&course, "progress", "progress"), Vec::from_iter(behind), "{step}");
    }
}

fn place(course: &Course) -> (i32, [f32; 3]) {
    (
        all(course, "localizer", "segment")[0],
        ["s", "n", "n_up"].map(|it| all(course, "localizer", it)[0]),
    )
}

#[test]
fn the_localizer_on_the_square() {
    let mut course = attach(square(true, false), &["localizer"], &[]);
    step_to(&mut course, &[vec3(5.5, 2.0, 0.25)]);
    assert_eq!(place(&course), (1, [17.0, 0.5, 0.25]));
    let on_the_closing_edge = [vec3(-4.5, -1.0, 0.0)];
    step_to(&mut course, &on_the_closing_edge);
    assert_eq!(place(&course), (3, [36.0, -0.5, 0.0]));

    let mut open = attach(square(true, true), &["localizer"], &[]);
    step_to(&mut open, &on_the_closing_edge);
    assert_eq!(place(&open), (0, [0.5, -4.0, 0.0]));
    let refusal = open.attach([Unit::new(builtin("checkpoints").unwrap()).unwrap()]).unwrap_err();
    assert!(refusal.to_string().contains("takes only closed loops"));

    let mut invalid = attach(square(false, false), &["localizer"], &[]);
    step_to(&mut invalid, &on_the_closing_edge);
    assert!(matches!(place(&invalid), (-1, [s, n, up]) if s.is_nan() && n.is_nan() && up.is_nan()));

    // A window of one segment does not reach the far side until a reset.
    let mut warm = attach(square(true, false), &["localizer"], &[("window", 1.0)]);
    step_to(&mut warm, &[vec3(0.0, -5.0, 0.0)]);
    step_to(&mut warm, &[vec3(1.0, 5.0, 0.0)]);
    assert_eq!(place(&warm).0, 1);
}

#[test]
fn the_localizer_finds_the_nearest_of_many_samples_with_or_without_a_window() {
    for window in [0.0, 4.0] {
        let mut course = attach(hilly("bezier"), &["localizer"], &[("window", window)]);
        let (centres, lengths) =
            (rows(course.producer(), "center"), course.producer().read::<f32>("length").unwrap());
        let mut rng = Rng::new(2);
        for step in 0..20 {
            let at = |env: usize| {
                let turn = rng.range(-PI, PI);
                walk(&centres[env], 0.1 * f64::from(step))
                    + vec3(turn.cos(), turn.sin(), 0.5) * 0.04
            };
            let positions = Vec::from_iter((0..12).map(at));
            step_to(&mut course, &positions);
            let [s, n, up] = ["s", "n", "n_up"].map(|it| all::<f32>(&course, "localizer", it));
            for env in 0..12 {
                let away =
                    |distance: f64| (walk(&centres[env], distance) - positions[env]).length();
                let sampled =
                    (0..500).map(|i| away(f64::from(lengths[env]) * f64::from(i) / 500.0));
                let found = away(s[env].into());
                assert!(found <= sampled.fold(f32::MAX, f32::min) + 1e-5);
                assert!((found - n[env].hypot(up[env])).abs() < 0.1 * found && up[env] > -0.04);
            }
        }
    }
}
