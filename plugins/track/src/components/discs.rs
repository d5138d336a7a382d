//! Tests boxes against upright cylinders, which are discs in plan view.

use scrutineer_sdk::prelude::*;

use super::boxes::{Boxes, Rectangle};
use super::{component, nan_if_absent, read_validity};
use crate::channels::VALID;
use crate::inputs::{BOX_POSITION, DISC_POSITION, HALF_EXTENTS};
use crate::names::GATES;
use crate::polyline::{flat, real_count};

/// `collision.discs`: the disc that reaches deepest into each box, among those that the simulator
/// binds.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiscCollision;

/// `collision.posts`: the gate post that reaches deepest into each box.
///
/// Gate `i` has the discs `2i` (left) and `2i + 1` (right).
#[derive(Clone, Copy, Debug, Default)]
pub struct PostCollision;

/// The disc that reaches deepest into a box, among those considered so far.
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
        let local = self.body.to_local(flat(centre));
        let half = self.body.half;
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
    let body = Rectangle::new(positions[slot], orientations[slot], half_extents[slot]);
    let mut deepest = Deepest::new(body, *radius);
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
    let body = Rectangle::new(positions[slot], orientations[slot], half_extents[slot]);
    let mut deepest = Deepest::new(body, *radius);
    let gates = if *valid { real_count(*count, left.len()) } else { 0 };
    for gate in 0..gates {
        deepest.consider(2 * gate, left[gate]);
        deepest.consider(2 * gate + 1, right[gate]);
    }
    deepest.report(hit, disc, depth, nearest);
}

fn declaration(name: &str, summary: &str, radius: f64) -> Declaration {
    let radius = Param::float("radius", radius).at_least(0).dynamic().doc("That of each disc");
    component(name, summary).param(Boxes::param()).param(radius)
}

/// The outputs of both components, each with an element for each box.
struct Fields {
    hit: Buffer<bool>,
    disc: Buffer<i32>,
    depth: Buffer<f32>,
    nearest: Buffer<Vec2>,
}

impl Fields {
    fn new(b: &Builder, boxes: Boxes) -> Result<Self> {
        Ok(Self {
            hit: boxes.output(b, Channel::new("hit"))?,
            disc: boxes.output(b, Channel::new("disc"))?,
            depth: boxes.output(b, Channel::new("depth"))?,
            nearest: boxes.output(b, nan_if_absent("nearest"))?,
        })
    }
}

impl Component for DiscCollision {
    fn declare(&self) -> Declaration {
        declaration("collision.discs", "Boxes against discs that the simulator binds", 0.05)
            .param(Param::int("discs", 8).range(1, 4096).doc("The discs of each env"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        // With no course to follow, the kit draws the inputs from these ranges.
        let nearby = |name| nan_if_absent(name).within(vec3(-0.2, -0.2, 0.0), vec3(0.2, 0.2, 0.0));
        let sizes = Channel::new(HALF_EXTENTS).within(Vec2::ZERO, vec2(0.06, 0.03));
        let boxes = Boxes::bind(b, nearby(BOX_POSITION), sizes)?;
        let Boxes { position, orientation, half_extents } = boxes;
        let discs = b.bound_input(nearby(DISC_POSITION).shape([b.param("discs")?]))?;
        let Fields { hit, disc, depth, nearest } = Fields::new(b, boxes)?;
        let kernel = b.kernel::<test_discs>()?;
        let radius = b.dynamic("radius")?;
        let args = (radius, discs, position, orientation, half_extents, hit, disc, depth, nearest);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, boxes.threads(), args)))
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
        let boxes = Boxes::on_a_course(b)?;
        let fields = Fields::new(b, boxes)?;
        let kernel = b.kernel::<test_posts>()?;
        let args = (
            b.dynamic("radius")?,
            read_validity(b)?,
            b.read("count")?,
            b.read("left")?,
            b.read("right")?,
            boxes.position,
            boxes.orientation,
            boxes.half_extents,
            fields.hit,
            fields.disc,
            fields.depth,
            fields.nearest,
        );
        Ok(Instance::new(move |ctx| ctx.launch(kernel, boxes.threads(), args)))
    }
}
