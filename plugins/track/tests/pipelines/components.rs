//! Checkpoints, progress and the localizer.

use std::f32::consts::PI;

use scrutineer_host::{Action, Course};
use scrutineer_sdk::{Element, Rng, Vec3, vec3};
use scrutineer_track::gates;
use scrutineer_track::inputs::POSITION;

use crate::support::{
    HILLY_ENVS, Road, attach, builtin_unit, flat, generate, hilly_tracks, pipeline, rows, square,
    values, without_padding,
};

fn step_to(course: &mut Course, positions: &[Vec3]) {
    course.set_input(POSITION, positions).unwrap();
    course.run(Action::Step).unwrap();
}

/// The real elements of a field of the checkpoints, in each env.
fn sections<T: Element>(course: &Course, field: &str) -> Vec<Vec<T>> {
    let counts = course.read("checkpoints", "count").unwrap();
    without_padding(course.read("checkpoints", field).unwrap(), counts)
}

#[test]
fn checkpoints_of_the_square() {
    let course = attach(square(Road::Closed), &["checkpoints"], &[("spacing", 5.1)]);
    let second = |field| sections::<Vec3>(&course, field)[0][1];
    assert_eq!(second("position"), vec3(0.0, -5.0, 0.0));
    assert_eq!(second("left"), vec3(0.0, -4.0, 0.0));
    assert_eq!(second("right"), vec3(0.0, -6.0, 0.0));
    assert_eq!(second("tangent"), vec3(1.0, 0.0, 0.0));
    for (road, params, count, truncated) in [
        (Road::Closed, [("spacing", 5.1), ("capacity", 8.0)], 8, false),
        (Road::Closed, [("spacing", 5.1), ("capacity", 7.0)], 7, true),
        (Road::Closed, [("spacing", 99.0), ("capacity", 8.0)], 3, false),
        (Road::Invalid, [("spacing", 1.0), ("capacity", 8.0)], 0, false),
    ] {
        let course = attach(square(road), &["checkpoints"], &params);
        assert_eq!(values::<i32>(&course, "checkpoints", "count"), [count]);
        assert_eq!(values::<bool>(&course, "checkpoints", "truncated"), [truncated]);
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

#[test]
fn checkpoints_are_evenly_spaced_and_face_forwards_in_either_winding() {
    for generator in ["bezier", "polar"] {
        let course = attach(hilly_tracks(generator), &["checkpoints"], &[]);
        let centres = rows(course.producer(), "center");
        let lengths = course.producer().read::<f32>("length").unwrap();
        let positions = sections::<Vec3>(&course, "position");
        let lefts = sections::<Vec3>(&course, "left");
        let tangents = sections::<Vec3>(&course, "tangent");
        for env in 0..HILLY_ENVS {
            let length = f64::from(lengths[env]);
            let count = positions[env].len();
            assert_eq!(count, (length / 0.25).round() as usize);
            for (i, &position) in positions[env].iter().enumerate() {
                let distance = length * i as f64 / count as f64;
                let here = walk(&centres[env], distance);
                let travel = walk(&centres[env], distance + 0.01) - here;
                let to_left_end = lefts[env][i] - position;
                assert!((position - here).length() < 1e-4);
                assert!(travel.dot(tangents[env][i]) > 0.0);
                assert!(flat(travel).cross(flat(to_left_end)) > 0.0);
            }
        }
    }
}

/// The fields of `progress` in the first env.
#[derive(Debug, PartialEq)]
struct Standing {
    progress: i32,
    laps: i32,
    next_checkpoint: i32,
    checkpoint_passed: i32,
    wrong_checkpoint: i32,
    wrong_way: bool,
}

impl Standing {
    fn read(course: &Course) -> Self {
        let number = |field| values::<i32>(course, "progress", field)[0];
        let checkpoint_passed = number("checkpoint_passed");
        assert_eq!(values::<bool>(course, "progress", "passed"), [checkpoint_passed >= 0]);
        Self {
            progress: number("progress"),
            laps: number("laps"),
            next_checkpoint: number("next_checkpoint"),
            checkpoint_passed,
            wrong_checkpoint: number("wrong_checkpoint"),
            wrong_way: values(course, "progress", "wrong_way")[0],
        }
    }

    /// The standing on the first lap after a move that crossed nothing.
    fn waiting_for(checkpoint: i32) -> Self {
        Self {
            progress: checkpoint,
            laps: 0,
            next_checkpoint: checkpoint,
            checkpoint_passed: -1,
            wrong_checkpoint: -1,
            wrong_way: false,
        }
    }

    /// The standing on the first lap after a move that ended past `checkpoint`.
    fn just_passed(checkpoint: i32) -> Self {
        Self { checkpoint_passed: checkpoint, ..Self::waiting_for(checkpoint + 1) }
    }
}

#[test]
fn progress_round_the_square() {
    let mut course =
        attach(square(Road::Closed), &["checkpoints", "progress"], &[("spacing", 5.0)]);
    for (x, y, wanted) in [
        // The first step has no move. The second goes through checkpoint 0, at the corner.
        (-5.0, -4.0, Standing::waiting_for(0)),
        (-4.0, -5.0, Standing::just_passed(0)),
        // Past checkpoint 1 outside the road, back through it, and then onto it.
        (1.0, -7.0, Standing::waiting_for(1)),
        (-1.0, -3.0, Standing { wrong_way: true, ..Standing::waiting_for(1) }),
        (0.0, -5.0, Standing::just_passed(1)),
        // Over the infield and through checkpoint 3, out of turn.
        (4.5, -1.0, Standing::waiting_for(2)),
        (4.5, 1.0, Standing { wrong_checkpoint: 3, ..Standing::waiting_for(2) }),
        (1.0, -5.0, Standing::waiting_for(2)),
        (5.5, -5.0, Standing::just_passed(2)),
        // Two in one move, twice, and the last.
        (5.0, 5.5, Standing::just_passed(4)),
        (-5.5, 5.0, Standing::just_passed(6)),
        (-5.0, -1.0, Standing { laps: 1, next_checkpoint: 0, ..Standing::just_passed(7) }),
    ] {
        step_to(&mut course, &[vec3(x, y, 9.0)]);
        assert_eq!(Standing::read(&course), wanted, "at {x}, {y}");
    }
    assert_eq!(values::<f32>(&course, "progress", "dist_to_next"), [97.0_f32.sqrt()]);
    course.set_mask(&[true]).unwrap();
    course.run(Action::Reset).unwrap();
    step_to(&mut course, &[vec3(-4.0, -5.0, 0.0)]);
    assert_eq!(Standing::read(&course), Standing::waiting_for(0));
}

#[test]
fn progress_through_gates_needs_the_opening_and_aliases_them() {
    let program = generate(&pipeline(gates(), &[], &[]), 1);
    let mut course = attach(program, &["checkpoints.gates", "progress"], &[]);
    let (_, alias) = course.result("checkpoints.gates").unwrap().get("tangent").unwrap();
    let (_, original) = course.producer().outputs().get("forward").unwrap();
    assert_eq!(alias, original);

    let centres = rows::<Vec3>(course.producer(), "position").remove(0);
    let forwards = rows::<Vec3>(course.producer(), "forward").remove(0);
    let mut passed = 0;
    let mut rng = Rng::new(1);
    while passed < 2 * centres.len() + 1 {
        let gate = passed % centres.len();
        let height = rng.range(-0.05, 0.05);
        step_to(&mut course, &[Vec3::NAN]);
        for side in [-0.01, 0.01] {
            step_to(&mut course, &[centres[gate] + forwards[gate] * side + vec3(0.0, 0.0, height)]);
        }
        if height.abs() <= 0.025 {
            passed += 1;
        }
        let standing = Standing::read(&course);
        assert_eq!(standing.progress, passed as i32);
        assert_eq!(standing.laps, (passed / centres.len()) as i32);
    }
}

#[test]
fn progress_counts_the_checkpoints_behind_a_car_on_the_centerline() {
    let mut course = attach(hilly_tracks("hull"), &["checkpoints", "progress"], &[]);
    let centres = rows(course.producer(), "center");
    let lengths = course.producer().read::<f32>("length").unwrap();
    let counts = values::<i32>(&course, "checkpoints", "count");
    for step in 0..200 {
        let laps = (f64::from(step) - 0.37) / 83.0;
        let share = laps.rem_euclid(1.0);
        let positions: Vec<_> = (0..HILLY_ENVS)
            .map(|env| walk(&centres[env], share * f64::from(lengths[env])))
            .collect();
        step_to(&mut course, &positions);
        let behind: Vec<_> =
            counts.iter().map(|&count| (laps * f64::from(count)).ceil() as i32).collect();
        assert_eq!(values::<i32>(&course, "progress", "progress"), behind, "{step}");
    }
}

/// The fields of `localizer` in the first env.
#[derive(Debug, PartialEq)]
struct Place {
    segment: i32,
    s: f32,
    n: f32,
    n_up: f32,
}

impl Place {
    fn read(course: &Course) -> Self {
        Self {
            segment: values(course, "localizer", "segment")[0],
            s: values(course, "localizer", "s")[0],
            n: values(course, "localizer", "n")[0],
            n_up: values(course, "localizer", "n_up")[0],
        }
    }
}

#[test]
fn the_localizer_on_the_square() {
    let mut course = attach(square(Road::Closed), &["localizer"], &[]);
    step_to(&mut course, &[vec3(5.5, 2.0, 0.25)]);
    assert_eq!(Place::read(&course), Place { segment: 1, s: 17.0, n: 0.5, n_up: 0.25 });
    let on_the_closing_edge = [vec3(-4.5, -1.0, 0.0)];
    step_to(&mut course, &on_the_closing_edge);
    assert_eq!(Place::read(&course), Place { segment: 3, s: 36.0, n: -0.5, n_up: 0.0 });

    let mut open = attach(square(Road::Open), &["localizer"], &[]);
    step_to(&mut open, &on_the_closing_edge);
    assert_eq!(Place::read(&open), Place { segment: 0, s: 0.5, n: -4.0, n_up: 0.0 });
    let refusal = open.attach([builtin_unit("checkpoints")]).unwrap_err();
    assert!(refusal.to_string().contains("takes only closed loops"));

    let mut invalid = attach(square(Road::Invalid), &["localizer"], &[]);
    step_to(&mut invalid, &on_the_closing_edge);
    let nowhere = Place::read(&invalid);
    assert_eq!(nowhere.segment, -1);
    assert!(nowhere.s.is_nan() && nowhere.n.is_nan() && nowhere.n_up.is_nan());

    // A window of one segment does not reach the far side until a reset.
    let mut warm = attach(square(Road::Closed), &["localizer"], &[("window", 1.0)]);
    step_to(&mut warm, &[vec3(0.0, -5.0, 0.0)]);
    step_to(&mut warm, &[vec3(1.0, 5.0, 0.0)]);
    assert_eq!(Place::read(&warm).segment, 1);
}

#[test]
fn the_localizer_finds_the_nearest_of_many_samples_with_or_without_a_window() {
    for window in [0.0, 4.0] {
        let mut course = attach(hilly_tracks("bezier"), &["localizer"], &[("window", window)]);
        let centres = rows(course.producer(), "center");
        let lengths = course.producer().read::<f32>("length").unwrap();
        let mut rng = Rng::new(2);
        for step in 0..20 {
            let mut positions = Vec::new();
            for centre in &centres {
                let turn = rng.range(-PI, PI);
                let offset = vec3(turn.cos(), turn.sin(), 0.5) * 0.04;
                positions.push(walk(centre, 0.1 * f64::from(step)) + offset);
            }
            step_to(&mut course, &positions);
            let s = values::<f32>(&course, "localizer", "s");
            let n = values::<f32>(&course, "localizer", "n");
            let n_up = values::<f32>(&course, "localizer", "n_up");
            for env in 0..HILLY_ENVS {
                let gap_at = |arclen: f64| (walk(&centres[env], arclen) - positions[env]).length();
                let found = gap_at(s[env].into());
                for i in 0..500 {
                    let sampled = gap_at(f64::from(lengths[env]) * f64::from(i) / 500.0);
                    assert!(found <= sampled + 1e-5);
                }
                assert!((found - n[env].hypot(n_up[env])).abs() < 0.1 * found);
                assert!(n_up[env] > -0.04);
            }
        }
    }
}
