//! The declaration of a channel.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use super::{Buffer, Element, ElementType, Role};
use crate::raw::*;

/// What an attribute is at a new point that lies a fraction of the way from point `a` to point `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Carry {
    /// The blend of the two values. For floats.
    Linear = SCR_CARRY_LINEAR,
    /// `a`'s value up to and including half way, and then `b`'s.
    Nearest = SCR_CARRY_NEAREST,
    /// `a`'s value, which suits a label of each segment.
    Previous = SCR_CARRY_PREVIOUS,
    /// The blend along the shorter arc, from -π to π. For one `f32` in radians.
    Angle = SCR_CARRY_ANGLE,
}

impl Carry {
    /// The policy that `code` names in the ABI, if any.
    pub fn from_code(code: u32) -> Option<Self> {
        let all = [Self::Linear, Self::Nearest, Self::Previous, Self::Angle];
        all.into_iter().find(|&carry| carry as u32 == code)
    }
}

/// What a stage can learn of a channel before it reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChannelInfo {
    /// The channel's name.
    pub name: String,
    /// The type of each element.
    pub element: ElementType,
    /// The shape of one env's array; empty for one element.
    pub shape: Vec<usize>,
    /// How the channel follows its points, if it is an attribute.
    pub carry: Option<Carry>,
    pub(crate) flags: u32,
}

impl ChannelInfo {
    /// Whether the channel's points form an [open](Channel::open) path.
    pub fn is_open(&self) -> bool {
        self.flags & SCR_OPEN != 0
    }
}

/// A named output or bound input with elements of type `T`. The checks follow what it declares.
#[derive(Clone, Debug)]
pub struct Channel<T> {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) flags: u32,
    pub(crate) count: ScrBuffer,
    pub(crate) min_count: usize,
    pub(crate) max_count: Option<usize>,
    pub(crate) padding: Option<T>,
    pub(crate) carry: Option<Carry>,
    pub(crate) range: Option<[T; 2]>,
    /// The least value of each element, and the greatest. They are empty unless they are declared.
    pub(crate) ranges: [Vec<T>; 2],
    pub(crate) role: Option<Role>,
}

impl<T: Element> Channel<T> {
    /// A channel of one finite element per env.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            shape: Vec::new(),
            flags: 0,
            count: ScrBuffer::default(),
            min_count: 0,
            max_count: None,
            padding: None,
            carry: None,
            range: None,
            ranges: Default::default(),
            role: None,
        }
    }

    /// A channel that is carried, exported and allowed non-finite values as `source` is.
    pub fn image_of(source: &ChannelInfo, name: impl Into<String>) -> Self {
        Self { flags: source.flags & !SCR_VALIDITY, carry: source.carry, ..Self::new(name) }
    }

    /// Makes this an attribute, which the stages that resample its points carry along with them.
    pub fn carried(mut self, carry: Carry) -> Self {
        self.carry = Some(carry);
        self
    }

    /// Adds the channel to a pipeline's result, under what follows the first dot of its name.
    pub fn exported(mut self) -> Self {
        self.flags |= SCR_EXPORTED;
        self
    }

    /// Gives each env a row-major array of this shape.
    pub fn shape(mut self, shape: impl Into<Vec<usize>>) -> Self {
        self.shape = shape.into();
        self
    }

    /// Says that only the first `count` entries of the first axis are real, `count` being a channel
    /// that the plugin writes or reads. A valid env's count lies within `bounds`; use `..` for any
    /// that fits.
    pub fn counted_by<C: Element>(
        mut self,
        count: Buffer<C>,
        bounds: impl RangeBounds<usize>,
    ) -> Self {
        self.count = count.raw;
        self.min_count = match bounds.start_bound() {
            Bound::Included(&min) => min,
            Bound::Excluded(&below) => below.saturating_add(1),
            Bound::Unbounded => 0,
        };
        self.max_count = match bounds.end_bound() {
            Bound::Included(&max) => Some(max),
            Bound::Excluded(&above) => Some(above.saturating_sub(1)),
            Bound::Unbounded => None,
        };
        self
    }

    /// Promises that the slots past the count hold `value`. Otherwise they are unspecified.
    pub fn padded_with(mut self, value: T) -> Self {
        self.padding = Some(value);
        self
    }

    /// Gives the least and the greatest value of each lane. An output promises to stay within them,
    /// and the kit draws a bound input from them.
    pub fn within(mut self, least: T, greatest: T) -> Self {
        self.range = Some([least, greatest]);
        self
    }

    /// Gives the least and the greatest value of each element, in place of [`within`](Self::within).
    /// The list repeats to fill the row. An output's ends may be infinite.
    pub fn within_each(mut self, ranges: impl IntoIterator<Item = RangeInclusive<T>>) -> Self {
        let (lows, highs) = ranges.into_iter().map(RangeInclusive::into_inner).unzip();
        self.ranges = [lows, highs];
        self
    }

    /// Says that its floats are whole numbers, as discrete actions that are stored as floats are.
    pub fn discrete(mut self) -> Self {
        self.flags |= SCR_DISCRETE;
        self
    }

    /// Says what the field is to an [environment](crate::Declaration::environment).
    pub fn role(mut self, role: Role) -> Self {
        self.role = Some(role);
        self
    }

    /// Says that the points form a path whose ends do not meet. Only a component that declares
    /// [`any_topology`](crate::Declaration::any_topology) may read it.
    pub fn open(mut self) -> Self {
        self.flags |= SCR_OPEN;
        self
    }

    /// Allows NaN and infinity as real values.
    pub fn allow_non_finite(mut self) -> Self {
        self.flags |= SCR_NON_FINITE;
        self
    }

    /// Makes this the plugin's validity channel: one `bool` or integer per env, 1 for a usable env
    /// and 0 for a rejected one, whose other values are then not judged.
    pub fn validity(mut self) -> Self {
        self.flags |= SCR_VALIDITY;
        self
    }
}
