//! Boxes against borders and discs.

use scrutineer_host::{Action, Course};
use scrutineer_sdk::{Rng, Vec2, Vec3, vec2, vec3};
use scrutineer_track::inputs::*;
use scrutineer_track::{gates, track};

use super::components::{all, attach, square};
use super::*;

const BAND: &str = "collision.band";

#[derive(Clone, Copy, Debug)]
struct Body {
    centre: Vec2,
    yaw: f32,
    half: Vec2,
}

impl Body {
    fn at(x: f32, y: f32, yaw: f32) -> Self {
        Self { centre: vec2(x, y), yaw, half: vec2(0.5, 0.25) }
    }

    fn near(point: Vec3, spread: f32, rng: &mut Rng) -> Self {
        let centre = vec2(point.x, point.y) + vec2(rng.normal(), rng.normal()) * spread;
        Self { centre, yaw: rng.range(-4.0, 4.0), half: vec2(0.03, 0.015) }
    }

    /// Points round its outline, the corners among them.
    fn outline(self, per_side: usize) -> Vec<Vec2> {
        let (sin, cos) = self.yaw.sin_cos();
        let corner = |i: usize| {
            let (x, y) = [(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)][i % 4];
            self.centre + vec2(cos, sin) * (x * self.half.x) + vec2(-sin, cos) * (y * self.half.y)
        };
        let point = |i| {
            corner(i / per_side)
                .lerp(corner(i / per_side + 1), (i % per_side) as f32 / per_side as f32)
        };
        (0..4 * per_side).map(point).collect()
    }
}

fn test(course: &mut Course, bodies: &[Body]) {
    let turn = |it: &Body| [0.0, 0.0, (0.5 * it.yaw).sin(), (0.5 * it.yaw).cos()];
    course
        .set_input(
            BOX_POSITION,
            &Vec::from_iter(bodies.iter().map(|it| vec3(it.centre.x, it.centre.y, 3.0))),
        )
        .unwrap();
    course.set_input(ORIENTATION, &Vec::from_iter(bodies.iter().map(turn))).unwrap();
    course.set_input(HALF_EXTENTS, &Vec::from_iter(bodies.iter().map(|it| it.half))).unwrap();
    course.run(Action::Step).unwrap();
}

#[test]
fn boxes_on_the_square() {
    let mut course = attach(square(true, false), &[BAND], &[("boxes", 5.0)]);
    let quarter = std::f32::consts::FRAC_PI_2;
    let bodies = [
        (0.0, -5.5, 0.0),
        (0.0, -4.25, quarter),
        (0.0, -9.0, 0.0),
        (0.0, -1.0, 0.0),
        (f32::NAN, 0.0, 0.0),
    ];
    test(&mut course, &bodies.map(|(x, y, yaw)| Body::at(x, y, yaw)));
    assert_eq!(all::<bool>(&course, BAND, "oob"), [false, true, true, true, false]);
    assert_eq!(all::<i32>(&course, BAND, "boundary"), [1, 0, 1, 0, -1]);
    let distances = all::<f32>(&course, BAND, "distance");
    assert!(
        distances
            .iter()
            .zip([0.25, -0.25, -3.25, -3.25])
            .all(|(got, want)| (got - want).abs() < 1e-5),
        "{distances:?}"
    );
    assert!(distances[4].is_nan());
    assert_eq!(all::<Vec2>(&course, BAND, "nearest")[..2], [vec2(0.0, -6.0), vec2(0.0, -4.0)]);
    assert_eq!(
        all::<Vec2>(&course, BAND, "normal")[..4],
        [1.0, -1.0, 1.0, -1.0].map(|y| vec2(0.0, y))
    );

    // The inner border's corner pokes into a side of the box, whose own corners are all on the
    // road.
    test(&mut course, &[Body::at(4.1, -4.1, 0.5 * quarter); 5]);
    assert_eq!((all(&course, BAND, "oob")[0], all(&course, BAND, "distance")[0]), (true, 0.0_f32));

    let mut invalid = attach(square(false, false), &[BAND], &[]);
    test(&mut invalid, &[Body::at(0.0, -5.0, 0.0)]);
    assert_eq!((all(&invalid, BAND, "oob")[0], all(&invalid, BAND, "boundary")[0]), (true, -1));
}

/// The distance from a point to a polygon's outline, and whether it is inside by its winding
/// number.
fn against(polygon: &[Vec2], point: Vec2) -> (f32, bool) {
    let (mut least, mut turn) = (f32::MAX, 0.0);
    for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let (a, b, edge) = (from - point, to - point, to - from);
        least = least.min((a + edge * (-a.dot(edge) / edge.dot(edge)).clamp(0.0, 1.0)).length());
        turn += a.cross(b).atan2(a.dot(b));
    }
    (least, turn.abs() > 3.0)
}

#[test]
fn band_distances_match_those_of_a_sampled_outline() {
    let mut course = attach(generate(&pipeline(track(), &[], &[]), 4), &[BAND], &[("boxes", 40.0)]);
    let [centres, inner, outer] =
        ["center", "inner", "outer"].map(|it| rows::<Vec3>(course.producer(), it));
    let mut rng = Rng::new(3);
    let bodies =
        Vec::from_iter((0..160).map(|i| Body::near(centres[i / 40][i % 40], 0.06, &mut rng)));
    test(&mut course, &bodies);
    let (oob, distances) =
        (all::<bool>(&course, BAND, "oob"), all::<f32>(&course, BAND, "distance"));
    for (i, body) in bodies.iter().enumerate() {
        let borders =
            [&inner, &outer].map(|it| Vec::from_iter(it[i / 40].iter().map(|it| vec2(it.x, it.y))));
        let clearance = |point| {
            let [(one, in_inner), (other, in_outer)] =
                borders.each_ref().map(|it| against(it, point));
            one.min(other) * if in_outer && !in_inner { 1.0 } else { -1.0 }
        };
        let least =
            |per_side| body.outline(per_side).into_iter().map(clearance).fold(f32::MAX, f32::min);
        let want = if least(30) > 0.0 { least(30) } else { least(1).min(0.0) };
        assert!((distances[i] - want).abs() < 1e-3 && oob[i] == (distances[i] <= 0.0), "{body:?}");
    }
    assert!((30..130).contains(&oob.iter().filter(|&&it| it).count()));
}

#[test]
fn boxes_among_discs() {
    const DISCS: &str = "collision.discs";
    let nothing = Program::builder(&Device::cpu(), &[0]).build().unwrap();
    let mut course = attach(nothing, &[DISCS], &[("boxes", 4.0), ("discs", 3.0), ("radius", 1.0)]);
    course
        .set_input(DISC_POSITION, &[Vec3::NAN, vec3(0.0, 1.0, 0.0), vec3(1.0, 0.0, 0.0)])
        .unwrap();
    test(&mut course, &[0.0, 1.0, 2.5, f32::NAN].map(|x| Body::at(x, 0.0, 0.0)));
    assert_eq!(all::<bool>(&course, DISCS, "hit"), [true, true, false, false]);
    assert_eq!(all::<i32>(&course, DISCS, "disc"), [2, 2, -1, -1]);
    assert_eq!(all::<f32>(&course, DISCS, "depth"), [0.5, 1.25, 0.0, 0.0]);
    assert_eq!(all::<Vec2>(&course, DISCS, "nearest")[..2], [vec2(0.5, 0.0), vec2(1.0, 0.0)]);
}

#[test]
fn post_depths_match_those_against_a_polygon() {
    const POSTS: &str = "collision.posts";
    let program = generate(&pipeline(gates(), &[], &[]), 1);
    let mut course = attach(program, &[POSTS], &[("boxes", 200.0), ("radius", 0.01)]);
    let [left, right] = ["left", "right"].map(|it| rows::<Vec3>(course.producer(), it).remove(0));
    let (posts, mut rng) =
        (Vec::from_iter(left.into_iter().zip(right).flat_map(<[_; 2]>::from)), Rng::new(4));
    let bodies =
        Vec::from_iter((0..200).map(|i| Body::near(posts[i % posts.len()], 0.03, &mut rng)));
    test(&mut course, &bodies);
    let (discs, depths) = (all::<i32>(&course, POSTS, "disc"), all::<f32>(&course, POSTS, "depth"));
    for (i, body) in bodies.iter().enumerate() {
        let depth = |post: &Vec3| match against(&body.outline(1), vec2(post.x, post.y)) {
            (distance, true) => 0.01 + distance,
            (distance, false) => 0.01 - distance,
        };
        assert!((depths[i] - posts.iter().map(depth).fold(0.0, f32::max)).abs() < 1e-5);
        assert!((depths[i] - posts.get(discs[i] as usize).map_or(0.0, depth)).abs() < 1e-5);
    }
    assert!((40..160).contains(&discs.iter().filter(|&&disc| disc < 0).count()));
}
