//! A counted row of points, and the channels that go with it.

use scrutineer_sdk::Element;
use scrutineer_sdk::prelude::*;

use crate::channels::*;

/// An element with the padding that the track and gate domains use: NaN, or -1 for `i32`.
pub trait Padded: Element {
    /// What the slots past a count hold.
    const PADDING: Self;
}

impl Padded for f32 {
    const PADDING: Self = f32::NAN;
}

impl Padded for i32 {
    const PADDING: Self = -1;
}

impl Padded for Vec2 {
    const PADDING: Self = Vec2::NAN;
}

impl Padded for Vec3 {
    const PADDING: Self = Vec3::NAN;
}

impl Padded for [f32; 4] {
    const PADDING: Self = [f32::NAN; 4];
}

/// The points that a stage works on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Points {
    /// How many of an env's points are real.
    pub count: Buffer<i32>,
    /// The positions of the points in plan view.
    pub xy: Buffer<Vec2>,
}

impl Points {
    /// Reads the centerline.
    #[track_caller]
    pub fn centerline(b: &Builder) -> Result<Self> {
        Ok(Self { count: b.read(COUNT)?, xy: b.read(XY)? })
    }

    /// Reads the generator's loop. The count may be a constant, so it cannot count a channel.
    #[track_caller]
    pub fn raw(b: &Builder) -> Result<Self> {
        let xy = b.read::<Vec2>(RAW_XY)?;
        let count = read_or(b, RAW_COUNT, xy.row_len() as i32)?;
        Ok(Self { count, xy })
    }

    /// Reads the anchors.
    #[track_caller]
    pub fn anchors(b: &Builder) -> Result<Self> {
        Ok(Self { count: b.read(ANCHOR_COUNT)?, xy: b.read(ANCHOR_XY)? })
    }

    /// Reads the gates.
    #[track_caller]
    pub fn gates(b: &Builder) -> Result<Self> {
        Ok(Self { count: b.read(GATE_COUNT)?, xy: b.read(GATE_XY)? })
    }

    /// The slots in each env's row.
    pub fn capacity(&self) -> usize {
        self.xy.row_len()
    }

    /// A thread for each slot.
    pub fn threads(&self) -> Threads {
        Threads::per_env(self.capacity())
    }

    /// A padded channel with an element for each point.
    pub fn channel<T: Padded>(&self, name: &str) -> Channel<T> {
        per_point(Channel::new(name), self.count, self.capacity())
    }
}

/// One thread for each env.
pub(crate) const EACH_ENV: Threads = Threads::per_env(1);

/// Gives a channel `capacity` slots, of which the first `count` are real and the rest are padding.
pub(crate) fn per_point<T: Padded>(
    channel: Channel<T>,
    count: Buffer<i32>,
    capacity: usize,
) -> Channel<T> {
    channel.shape([capacity]).counted_by(count, ..).padded_with(T::PADDING)
}

/// Reads an optional channel of one element per env. Without it, every env reads `absent`.
#[track_caller]
pub(crate) fn read_or<T: Element>(b: &Builder, port: &str, absent: T) -> Result<Buffer<T>> {
    if b.channel(port)?.is_some() { b.read(port) } else { b.table(port, &[absent]) }
}
