//! Carries positions and attributes from one row of points to another.

use std::f32::consts::{PI, TAU};

use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{ChannelInfo, Element};

use crate::points::{Padded, Points, per_point};
use crate::polyline::{Walker, next, real_count};

/// The attributes that are carried linearly unless their channel gives another policy.
const GEOMETRY: [&str; 4] = ["xy", "z", "half_width", "half_size"];
const LINEAR: u32 = Carry::Linear as u32;
const NEAREST: u32 = Carry::Nearest as u32;
const ANGLE: u32 = Carry::Angle as u32;

/// Where the new points lie: each on an edge of the old ones, a fraction of the way along it.
#[derive(Clone, Copy)]
pub(crate) struct Places {
    pub(crate) count: Buffer<i32>,
    pub(crate) edges: Buffer<i32>,
    pub(crate) fractions: Buffer<f32>,
}

impl Places {
    pub(crate) fn new(b: &Builder, count: Buffer<i32>, capacity: usize) -> Result<Self> {
        Ok(Self {
            count,
            edges: b.scratch("edges", capacity)?,
            fractions: b.scratch("fractions", capacity)?,
        })
    }
}

/// Fills in the edges and fractions of [`Places`] for `count` points that are `step` apart.
#[device]
pub(crate) fn place_evenly(
    points: &[Vec2],
    step: f64,
    count: usize,
    edges: &mut [i32],
    fractions: &mut [f32],
) {
    if count > 0 {
        let mut walker = Walker::new(points);
        for k in 0..count {
            fractions[k] = math::min(walker.advance(points, k as f64 * step), 1.0);
            edges[k] = walker.edge as i32;
        }
    }
}

#[device]
fn wrap_angle(angle: f32) -> f32 {
    let wrapped = (angle + PI).rem_euclid(TAU) - PI;
    if wrapped >= PI { -PI } else { wrapped }
}

#[device]
fn blend_f32(policy: u32, a: f32, b: f32, fraction: f32) -> f32 {
    if policy == ANGLE {
        wrap_angle(a + wrap_angle(b - a) * fraction)
    } else {
        a + (b - a) * fraction
    }
}

/// Defines the kernel that carries one element type, since a kernel cannot be generic. `blend`
/// gives the value a `fraction` of the way from `a` to `b`.
macro_rules! carry_kernel {
    (
        name: $name:ident,
        element: $element:ty,
        padding: $padding:expr,
        blend: |$policy:ident, $a:ident, $b:ident, $fraction:ident| $blend:expr,
    ) => {
        #[kernel]
        #[expect(clippy::too_many_arguments)]
        fn $name(
            thread: Thread,
            $policy: u32,
            old_count: &i32,
            old: &[$element],
            count: &i32,
            edges: &[i32],
            fractions: &[f32],
            new: &mut $element,
        ) {
            let n = real_count(*old_count, old.len());
            *new = $padding;
            if thread.index < real_count(*count, edges.len()) {
                let from = edges[thread.index] as usize;
                let $fraction = fractions[thread.index];
                assert!(from < n, "an order gave the index of a point that is not there");
                let $a = old[from];
                let $b = old[next(from, n)];
                *new = match $policy {
                    LINEAR | ANGLE => $blend,
                    NEAREST if $fraction > 0.5 => $b,
                    _ => $a,
                };
            }
        }
    };
}

carry_kernel! {
    name: carry_f32,
    element: f32,
    padding: f32::NAN,
    blend: |policy, a, b, fraction| blend_f32(policy, a, b, fraction),
}

carry_kernel! {
    name: carry_i32,
    element: i32,
    padding: -1,
    blend: |policy, a, b, fraction| a,
}

carry_kernel! {
    name: carry_vec2,
    element: Vec2,
    padding: Vec2::NAN,
    blend: |policy, a, b, fraction| a.lerp(b, fraction),
}

carry_kernel! {
    name: carry_vec3,
    element: Vec3,
    padding: Vec3::NAN,
    blend: |policy, a, b, fraction| a.lerp(b, fraction),
}

type Step = Box<dyn Fn(&Context) -> Result<()> + Send>;
type CarryKernel<T> =
    Kernel<(u32, Buffer<i32>, Buffer<T>, Buffer<i32>, Buffer<i32>, Buffer<f32>, Buffer<T>)>;

/// A channel that is to be carried.
struct Attribute {
    source: ChannelInfo,
    /// The name of the channel that receives the carried values.
    image: String,
    policy: Carry,
}

impl Attribute {
    fn cannot_carry(&self, cause: &str) -> Error {
        Error::Failed(format!("the attribute `{}` {cause}", self.source.name))
    }
}

/// Writes an image under the prefix `to` of each attribute under the prefix `from`.
#[derive(Clone, Copy)]
pub(crate) struct Carrier {
    pub(crate) from: &'static str,
    pub(crate) to: &'static str,
    pub(crate) old: Points,
    pub(crate) places: Places,
    /// Whether each new point is an old one, so that every value is copied as it is.
    pub(crate) copies: bool,
}

impl Carrier {
    /// Builds the step that carries every attribute.
    pub(crate) fn build(self, b: &Builder) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let mut steps = Vec::new();
        for channel in b.channels()? {
            if let Some(attribute) = self.attribute(channel) {
                steps.push(self.step(b, &attribute)?);
            }
        }
        Ok(move |ctx: &Context| {
            for step in &steps {
                step(ctx)?;
            }
            Ok(())
        })
    }

    /// How to carry a channel, or `None` if it is left behind.
    fn attribute(self, source: ChannelInfo) -> Option<Attribute> {
        let name = source.name.strip_prefix(self.from)?;
        let declared = match source.carry {
            Some(policy) => policy,
            None if GEOMETRY.contains(&name) => Carry::Linear,
            None => return None,
        };
        let policy = if self.copies { Carry::Previous } else { declared };
        let image = format!("{}{name}", self.to);
        Some(Attribute { source, image, policy })
    }

    fn step(self, b: &Builder, attribute: &Attribute) -> Result<Step> {
        let element = attribute.source.element;
        if element == f32::TYPE {
            self.typed_step(b, attribute, b.kernel::<carry_f32>()?)
        } else if element == i32::TYPE {
            self.typed_step(b, attribute, b.kernel::<carry_i32>()?)
        } else if element == Vec2::TYPE {
            self.typed_step(b, attribute, b.kernel::<carry_vec2>()?)
        } else if element == Vec3::TYPE {
            self.typed_step(b, attribute, b.kernel::<carry_vec3>()?)
        } else {
            Err(attribute.cannot_carry(&format!("holds {element}: use f32, i32, Vec2 or Vec3")))
        }
    }

    fn typed_step<T: Padded>(
        self,
        b: &Builder,
        attribute: &Attribute,
        kernel: CarryKernel<T>,
    ) -> Result<Step> {
        let source = &attribute.source;
        let old_capacity = self.old.capacity();
        if source.shape != [old_capacity] {
            let shape = &source.shape;
            let cause =
                format!("has the shape {shape:?}: give it [{old_capacity}], as its points have");
            return Err(attribute.cannot_carry(&cause));
        }
        let Places { count, edges, fractions } = self.places;
        let capacity = edges.row_len();
        let old = b.read(&source.name)?;
        let image = Channel::image_of(source, &attribute.image);
        let new = b.output(per_point(image, count, capacity))?;
        let args = (attribute.policy as u32, self.old.count, old, count, edges, fractions, new);
        Ok(Box::new(move |ctx| ctx.launch(kernel, Threads::per_env(capacity), args)))
    }
}
