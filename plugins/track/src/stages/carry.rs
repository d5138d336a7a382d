//! Carries positions and attributes from one row of points to another.

use std::f32::consts::{PI, TAU};

use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{ChannelInfo, Element};

use crate::points::per_point;
use crate::polyline::{Walker, next, real};
use crate::{Padded, Points};

/// What is carried linearly without saying so.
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

/// Fills in [`Places`] for `count` points that are `step` apart.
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
fn wrapped(angle: f32) -> f32 {
    let wrapped = (angle + PI).rem_euclid(TAU) - PI;
    if wrapped >= PI { -PI } else { wrapped }
}

#[device]
fn blend_f32(policy: u32, a: f32, b: f32, fraction: f32) -> f32 {
    if policy == ANGLE { wrapped(a + wrapped(b - a) * fraction) } else { a + (b - a) * fraction }
}

macro_rules! carry_kernels {
    ($($name:ident $type:ty, $padding:expr, |$policy:ident, $a:ident, $b:ident, $fraction:ident| $blend:expr;)*) => {$(
        #[kernel]
        #[expect(clippy::too_many_arguments)]
        fn $name(
            thread: Thread,
            $policy: u32,
            old_count: &i32,
            old: &[$type],
            count: &i32,
            edges: &[i32],
            fractions: &[f32],
            new: &mut $type,
        ) {
            let n = real(*old_count, old.len());
            *new = $padding;
            if thread.index < real(*count, edges.len()) {
                let (from, $fraction) = (edges[thread.index] as usize, fractions[thread.index]);
                assert!(from < n, "an order gave the index of a point that is not there");
                let ($a, $b) = (old[from], old[next(from, n)]);
                *new = match $policy {
                    LINEAR | ANGLE => $blend,
                    NEAREST if $fraction > 0.5 => $b,
                    _ => $a,
                };
            }
        }
    )*};
}

carry_kernels! {
    carry_f32 f32, f32::NAN, |policy, a, b, fraction| blend_f32(policy, a, b, fraction);
    carry_i32 i32, -1, |policy, a, b, fraction| a;
    carry_vec2 Vec2, Vec2::NAN, |policy, a, b, fraction| a.lerp(b, fraction);
    carry_vec3 Vec3, Vec3::NAN, |policy, a, b, fraction| a.lerp(b, fraction);
}

type Step = Box<dyn Fn(&Context) -> Result<()> + Send>;
type CarryKernel<T> =
    Kernel<(u32, Buffer<i32>, Buffer<T>, Buffer<i32>, Buffer<i32>, Buffer<f32>, Buffer<T>)>;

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
    /// The step that carries them all.
    pub(crate) fn build(self, b: &Builder) -> Result<impl Fn(&Context) -> Result<()> + use<>> {
        let mut steps = Vec::new();
        for channel in b.channels()? {
            let Some(name) = channel.name.strip_prefix(self.from) else { continue };
            let Some(carry) = channel.carry.or(GEOMETRY.contains(&name).then_some(Carry::Linear))
            else {
                continue;
            };
            let how = (
                &channel,
                &*format!("{}{name}", self.to),
                if self.copies { Carry::Previous } else { carry },
            );
            steps.push(match channel.element {
                element if element == f32::TYPE => self.step(b, how, b.kernel::<carry_f32>()?)?,
                element if element == i32::TYPE => self.step(b, how, b.kernel::<carry_i32>()?)?,
                element if element == Vec2::TYPE => self.step(b, how, b.kernel::<carry_vec2>()?)?,
                element if element == Vec3::TYPE => self.step(b, how, b.kernel::<carry_vec3>()?)?,
                other => {
                    return Err(cannot_carry(
                        &channel,
                        &format!("holds {other}: use f32, i32, Vec2 or Vec3"),
                    ));
                }
            });
        }
        Ok(move |ctx: &Context| steps.iter().try_for_each(|step| step(ctx)))
    }

    fn step<T: Padded>(
        self,
        b: &Builder,
        (source, name, carry): (&ChannelInfo, &str, Carry),
        kernel: CarryKernel<T>,
    ) -> Result<Step> {
        let (Places { count, edges, fractions }, points) = (self.places, self.old.capacity());
        if source.shape != [points] {
            return Err(cannot_carry(
                source,
                &format!(
                    "has the shape {:?}: give it [{points}], as its points have",
                    source.shape
                ),
            ));
        }
        let old = b.read(&source.name)?;
        let new = b.output(per_point(Channel::image_of(source, name), count, edges.row_len()))?;
        let args = (carry as u32, self.old.count, old, count, edges, fractions, new);
        Ok(Box::new(move |ctx| ctx.launch(kernel, Threads::per_env(edges.row_len()), args)))
    }
}

fn cannot_carry(channel: &ChannelInfo, cause: &str) -> Error {
    Error::Failed(format!("the attribute `{}` {cause}", channel.name))
}
