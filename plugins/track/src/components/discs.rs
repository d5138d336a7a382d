//! Tests boxes against upright cylinders, which are discs in plan view.

use scrutineer_sdk::prelude::*;

use super::boxes::{Boxes, Rectangle};
use super::{component, flat, measured, validity};
use crate::GATES;
use crate::channels::VALID;
use crate::inputs::{BOX_POSITION, DISC_POSITION, HALF_EXTENTS};
use crate::polyline::real;

/// `collision.discs`: the disc that reaches deepest into each box, among those that the simulator
/// binds.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiscCollision;

/// `collision.posts`: the same for the posts of gates. Gate `i` has the discs `2i` (left) and `2i +
/// 1`.
#[derive(Clone, Copy, Debug, Default)]
pub struct PostCollision;

#[device]
#[derive(Clone, Copy)]
struct Deepest {
    body: Rectangle,
    radius: f32,
    disc: i32,
    depth: f32,
    nearest: Vec2,
}

#[device]
impl Deepest {
    fn new(body: Rectangle, radius: f32) -> Deepest {
        Deepest { body, radius, disc: -1, depth: 0.0, nearest: Vec2::NAN }
    }

    #[inline]
    fn consider(&mut self, disc: usize, centre: Vec3) {
        let (local, half) = (self.body.to_local(flat(centre)), self.body.half);
        let nearest = self.body.nearest_to(local);
        let inside = math::max(0.0, math::min(half.x - local.x.abs(), half.y - local.y.abs()));
        let depth = self.radius + inside - (local - nearest).length();
        if depth > self.depth && self.body.is_active() {
            self.disc = disc as i32;
            self.depth = depth;
            self.nearest = self.body.to_world(nearest);
        }
    }

    fn report(self, hit: &mut bool, disc: &mut i32, depth: &mut f32, nearest: &mut Vec2) {
        *hit = self.disc >= 0;
        *disc = self.disc;
        *depth = self.depth;
        *nearest = self.nearest;
    }
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn test_discs(
    thread: Thread,
    radius: &f32,
    discs: &[Vec3],
    positions: &[Vec3],
    orientations: &[[f32; 4]],
    half_extents: &[Vec2],
    hit: &mut bool,
    disc: &mut i32,
    depth: &mut f32,
    nearest: &mut Vec2,
) {
    let slot = thread.index;
    let mut deepest = Deepest::new(
        Rectangle::new(positions[slot], orientations[slot], half_extents[slot]),
        *radius,
    );
    for (i, &centre) in discs.iter().enumerate() {
        deepest.consider(i, centre);
    }
    deepest.report(hit, disc, depth, nearest);
}

#[kernel]
#[expect(clippy::too_many_arguments)]
fn test_posts(
    thread: Thread,
    radius: &f32,
    valid: &bool,
    count: &i32,
    left: &[Vec3],
    right: &[Vec3],
    positions: &[Vec3],
    orientations: &[[f32; 4]],
    half_extents: &[Vec2],
    hit: &mut bool,
    disc: &mut i32,
    depth: &mut f32,
    nearest: &mut Vec2,
) {
    let slot = thread.index;
    let mut deepest = Deepest::new(
        Rectangle::new(positions[slot], orientations[slot], half_extents[slot]),
        *radius,
    );
    for gate in 0..if *valid { real(*count, left.len()) } else { 0 } {
        deepest.consider(2 * gate, left[gate]);
        deepest.consider(2 * gate + 1, right[gate]);
    }
    deepest.report(hit, disc, depth, nearest);
}

fn declaration(name: &str, summary: &str, radius: f64) -> Declaration {
    let radius = Param::float("radius", radius).at_least(0).dynamic().doc("That of each disc");
    component(name, summary).param(Boxes::param()).param(radius)
}

type Fields = (Buffer<bool>, Buffer<i32>, Buffer<f32>, Buffer<Vec2>);

fn fields(b: &Builder, boxes: Boxes) -> Result<Fields> {
    Ok((
        boxes.output(b, Channel::new("hit"))?,
        boxes.output(b, Channel::new("disc"))?,
        boxes.output(b, Channel::new("depth"))?,
        boxes.output(b, measured("nearest"))?,
    ))
}

impl Component for DiscCollision {
    fn declare(&self) -> Declaration {
        declaration("collision.discs", "Boxes against discs that the simulator binds", 0.05)
            .param(Param::int("discs", 8).range(1, 4096).doc("The discs of each env"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        // With no course to follow, the kit draws the inputs from these ranges.
        let nearby = |name| measured(name).within(vec3(-0.2, -0.2, 0.0), vec3(0.2, 0.2, 0.0));
        let sizes = Channel::new(HALF_EXTENTS).within(Vec2::ZERO, vec2(0.06, 0.03));
        let boxes @ Boxes { position, orientation, half_extents } =
            Boxes::bind(b, nearby(BOX_POSITION), sizes)?;
        let discs = b.bound_input(nearby(DISC_POSITION).shape([b.param("discs")?]))?;
        let ((hit, disc, depth, nearest), test) = (fields(b, boxes)?, b.kernel::<test_discs>()?);
        let args = (
            b.dynamic("radius")?,
            discs,
            position,
            orientation,
            half_extents,
            hit,
            disc,
            depth,
            nearest,
        );
        Ok(Instance::new(move |ctx| ctx.launch(test, boxes.threads(), args)))
    }
}

impl Component for PostCollision {
    fn declare(&self) -> Declaration {
        declaration("collision.posts", "Boxes against the posts of the gates", 0.005)
            .made_for(GATES)
            .requires(&["count", "left", "right"])
            .optional(&[VALID])
            .any_topology()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let boxes @ Boxes { position, orientation, half_extents } = Boxes::on_a_course(b)?;
        let (radius, valid, count) = (b.dynamic("radius")?, validity(b)?, b.read("count")?);
        let (left, right) = (b.read("left")?, b.read("right")?);
        let ((hit, disc, depth, nearest), test) = (fields(b, boxes)?, b.kernel::<test_posts>()?);
        let args = (
            radius,
            valid,
            count,
            left,
            right,
            position,
            orientation,
            half_extents,
            hit,
            disc,
            depth,
            nearest,
        );
        Ok(Instance::new(move |ctx| ctx.launch(test, boxes.threads(), args)))
    }
}
