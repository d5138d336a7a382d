//! A counted row of points, and the channels that go with it.

use scrutineer_sdk::Element;
use scrutineer_sdk::prelude::*;

use crate::channels::*;

/// An element with the padding that the track and gate domains use: NaN, or -1 for `i32`.
pub trait Padded: Element {
    /// What the slots past a count hold.
    const PADDING: Self;
}

macro_rules! padded {
    ($($type:ty: $padding:expr),*) => {$(impl Padded for $type { const PADDING: Self = $padding; })*};
}
padded!(f32: f32::NAN, i32: -1, Vec2: Vec2::NAN, Vec3: Vec3::NAN, [f32; 4]: [f32::NAN; 4]);

/// The points that a stage works on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Points {
    /// How many of an env's points are real.
    pub count: Buffer<i32>,
    /// Their positions in plan view.
    pub xy: Buffer<Vec2>,
}

impl Points {
    /// Reads the centerline.
    #[track_caller]
    pub fn centerline(b: &Builder) -> Result<Self> {
        Ok(Self { count: b.read(COUNT)?, xy: b.read(XY)? })
    }

    /// Reads the generator's loop. Its count cannot count a channel.
    #[track_caller]
    pub fn raw(b: &Builder) -> Result<Self> {
        let xy = b.read::<Vec2>(RAW_XY)?;
        Ok(Self { count: read_or(b, RAW_COUNT, xy.row_len() as i32)?, xy })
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

pub(crate) const EACH_ENV: Threads = Threads::per_env(1);

pub(crate) fn per_point<T: Padded>(
    channel: Channel<T>,
    count: Buffer<i32>,
    capacity: usize,
) -> Channel<T> {
    channel.shape([capacity]).counted_by(count, ..).padded_with(T::PADDING)
}

/// An optional channel of one element per env.
#[track_caller]
pub(crate) fn read_or<T: Element>(b: &Builder, port: &str, absent: T) -> Result<Buffer<T>> {
    if b.channel(port)?.is_some() { b.read(port) } else { b.table(port, &[absent]) }
}
