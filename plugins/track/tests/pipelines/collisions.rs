//! Boxes against borders and discs.

use std::f32::consts::FRAC_PI_2;

use scrutineer_host::{Action, Course, Device, Program};
use scrutineer_sdk::{Rng, Vec2, Vec3, vec2, vec3};
use scrutineer_track::inputs::{BOX_POSITION, DISC_POSITION, HALF_EXTENTS, ORIENTATION};
use scrutineer_track::{gates, track};

use crate::support::{Road, attach, flat, generate, pipeline, rows, square, values};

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
        let centre = flat(point) + vec2(rng.normal(), rng.normal()) * spread;
        Self { centre, yaw: rng.range(-4.0, 4.0), half: vec2(0.03, 0.015) }
    }

    fn quaternion(self) -> [f32; 4] {
        let (sin, cos) = (0.5 * self.yaw).sin_cos();
        [0.0, 0.0, sin, cos]
    }

    fn corners(self) -> [Vec2; 4] {
        let (sin, cos) = self.yaw.sin_cos();
        let ahead = vec2(cos, sin) * self.half.x;
        let left = vec2(-sin, cos) * self.half.y;
        let front = self.centre + ahead;
        let rear = self.centre - ahead;
        [front + left, rear + left, rear - left, front - left]
    }

    /// Points round the body's outline, the corners among them.
    fn outline(self) -> Vec<Vec2> {
        const POINTS_PER_SIDE: usize = 30;
        let corners = self.corners();
        let mut points = Vec::new();
        for side in 0..4 {
            for i in 0..POINTS_PER_SIDE {
                let along = i as f32 / POINTS_PER_SIDE as f32;
                points.push(corners[side].lerp(corners[(side + 1) % 4], along));
            }
        }
        points
    }
}

fn step_with(course: &mut Course, bodies: &[Body]) {
    let positions: Vec<_> =
        bodies.iter().map(|body| vec3(body.centre.x, body.centre.y, 3.0)).collect();
    let orientations: Vec<_> = bodies.iter().map(|body| body.quaternion()).collect();
    let half_extents: Vec<_> = bodies.iter().map(|body| body.half).collect();
    course.set_input(BOX_POSITION, &positions).unwrap();
    course.set_input(ORIENTATION, &orientations).unwrap();
    course.set_input(HALF_EXTENTS, &half_extents).unwrap();
    course.run(Action::Step).unwrap();
}

#[test]
fn boxes_on_the_square() {
    let mut course = attach(square(Road::Closed), &[BAND], &[("boxes", 5.0)]);
    let bodies = [
        Body::at(0.0, -5.5, 0.0),
        Body::at(0.0, -4.25, FRAC_PI_2),
        Body::at(0.0, -9.0, 0.0),
        Body::at(0.0, -1.0, 0.0),
        Body::at(f32::NAN, 0.0, 0.0),
    ];
    step_with(&mut course, &bodies);
    assert_eq!(values::<bool>(&course, BAND, "oob"), [false, true, true, true, false]);
    assert_eq!(values::<i32>(&course, BAND, "boundary"), [1, 0, 1, 0, -1]);
    let distances = values::<f32>(&course, BAND, "distance");
    for (got, want) in distances.iter().zip([0.25, -0.25, -3.25, -3.25]) {
        assert!((got - want).abs() < 1e-5, "{distances:?}");
    }
    assert!(distances[4].is_nan());
    assert_eq!(values::<Vec2>(&course, BAND, "nearest")[..2], [vec2(0.0, -6.0), vec2(0.0, -4.0)]);
    assert_eq!(
        values::<Vec2>(&course, BAND, "normal")[..4],
        [1.0, -1.0, 1.0, -1.0].map(|y| vec2(0.0, y))
    );

    // The inner border's corner pokes into a side of the box, whose own corners are all on the
    // road.
    step_with(&mut course, &[Body::at(4.1, -4.1, 0.5 * FRAC_PI_2); 5]);
    assert!(values::<bool>(&course, BAND, "oob")[0]);
    assert_eq!(values::<f32>(&course, BAND, "distance")[0], 0.0);

    let mut invalid = attach(square(Road::Invalid), &[BAND], &[]);
    step_with(&mut invalid, &[Body::at(0.0, -5.0, 0.0)]);
    assert_eq!(values::<bool>(&invalid, BAND, "oob"), [true]);
    assert_eq!(values::<i32>(&invalid, BAND, "boundary"), [-1]);
}

/// Where a point stands against a polygon.
struct Placement {
    distance_to_outline: f32,
    /// Whether the polygon winds round the point.
    is_inside: bool,
}

fn against(polygon: &[Vec2], point: Vec2) -> Placement {
    let mut distance_to_outline = f32::MAX;
    let mut turn = 0.0;
    for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let start = from - point;
        let end = to - point;
        let edge = to - from;
        let along = (-start.dot(edge) / edge.dot(edge)).clamp(0.0, 1.0);
        distance_to_outline = distance_to_outline.min((start + edge * along).length());
        turn += start.cross(end).atan2(start.dot(end));
    }
    Placement { distance_to_outline, is_inside: turn.abs() > 3.0 }
}

/// The least distance from any of `points` to a border. It is negative for a point off the road.
fn min_clearance(points: &[Vec2], inner: &[Vec2], outer: &[Vec2]) -> f32 {
    let mut clearance = f32::MAX;
    for &point in points {
        let inner = against(inner, point);
        let outer = against(outer, point);
        let distance = inner.distance_to_outline.min(outer.distance_to_outline);
        let is_on_road = outer.is_inside && !inner.is_inside;
        clearance = clearance.min(if is_on_road { distance } else { -distance });
    }
    clearance
}

#[test]
fn band_distances_match_those_of_a_sampled_outline() {
    const BOXES: usize = 40;
    let program = generate(&pipeline(track(), &[], &[]), 4);
    let mut course = attach(program, &[BAND], &[("boxes", BOXES as f64)]);
    let centres = rows::<Vec3>(course.producer(), "center");
    let inners = rows::<Vec3>(course.producer(), "inner");
    let outers = rows::<Vec3>(course.producer(), "outer");
    let mut rng = Rng::new(3);
    let mut bodies = Vec::new();
    for centre in &centres {
        for &point in &centre[..BOXES] {
            bodies.push(Body::near(point, 0.06, &mut rng));
        }
    }
    step_with(&mut course, &bodies);

    let oob = values::<bool>(&course, BAND, "oob");
    let distances = values::<f32>(&course, BAND, "distance");
    for (i, body) in bodies.iter().enumerate() {
        let env = i / BOXES;
        let inner: Vec<_> = inners[env].iter().copied().map(flat).collect();
        let outer: Vec<_> = outers[env].iter().copied().map(flat).collect();
        let of_outline = min_clearance(&body.outline(), &inner, &outer);
        let of_corners = min_clearance(&body.corners(), &inner, &outer);
        let want = if of_outline > 0.0 { of_outline } else { of_corners.min(0.0) };
        assert!((distances[i] - want).abs() < 1e-3, "{body:?}");
        assert_eq!(oob[i], distances[i] <= 0.0, "{body:?}");
    }
    let off_road = oob.iter().filter(|&&is_out| is_out).count();
    assert!((30..130).contains(&off_road));
}

#[test]
fn boxes_among_discs() {
    const DISCS: &str = "collision.discs";
    let nothing = Program::builder(&Device::cpu(), &[0]).build().unwrap();
    let mut course = attach(nothing, &[DISCS], &[("boxes", 4.0), ("discs", 3.0), ("radius", 1.0)]);
    course
        .set_input(DISC_POSITION, &[Vec3::NAN, vec3(0.0, 1.0, 0.0), vec3(1.0, 0.0, 0.0)])
        .unwrap();
    step_with(&mut course, &[0.0, 1.0, 2.5, f32::NAN].map(|x| Body::at(x, 0.0, 0.0)));
    assert_eq!(values::<bool>(&course, DISCS, "hit"), [true, true, false, false]);
    assert_eq!(values::<i32>(&course, DISCS, "disc"), [2, 2, -1, -1]);
    assert_eq!(values::<f32>(&course, DISCS, "depth"), [0.5, 1.25, 0.0, 0.0]);
    assert_eq!(values::<Vec2>(&course, DISCS, "nearest")[..2], [vec2(0.5, 0.0), vec2(1.0, 0.0)]);
}

const POST_RADIUS: f32 = 0.01;

/// How far a post reaches into a body. It is negative if they do not meet.
fn post_depth(body: &Body, post: Vec3) -> f32 {
    let placement = against(&body.corners(), flat(post));
    if placement.is_inside {
        POST_RADIUS + placement.distance_to_outline
    } else {
        POST_RADIUS - placement.distance_to_outline
    }
}

#[test]
fn post_depths_match_those_against_a_polygon() {
    const POSTS: &str = "collision.posts";
    let program = generate(&pipeline(gates(), &[], &[]), 1);
    let mut course = attach(program, &[POSTS], &[("boxes", 200.0), ("radius", POST_RADIUS.into())]);
    let lefts = rows::<Vec3>(course.producer(), "left").remove(0);
    let rights = rows::<Vec3>(course.producer(), "right").remove(0);
    let posts: Vec<_> =
        lefts.into_iter().zip(rights).flat_map(|(left, right)| [left, right]).collect();
    let mut rng = Rng::new(4);
    let bodies: Vec<_> =
        (0..200).map(|i| Body::near(posts[i % posts.len()], 0.03, &mut rng)).collect();
    step_with(&mut course, &bodies);

    let discs = values::<i32>(&course, POSTS, "disc");
    let depths = values::<f32>(&course, POSTS, "depth");
    for (i, body) in bodies.iter().enumerate() {
        let deepest = posts.iter().map(|&post| post_depth(body, post)).fold(0.0, f32::max);
        assert!((depths[i] - deepest).abs() < 1e-5);
        let named = if discs[i] < 0 { 0.0 } else { post_depth(body, posts[discs[i] as usize]) };
        assert!((depths[i] - named).abs() < 1e-5);
    }
    let misses = discs.iter().filter(|&&disc| disc < 0).count();
    assert!((40..160).contains(&misses));
}
