//! The declaration of an output channel.

use std::ops::{Bound, RangeBounds};

use crate::abi::{SCR_NON_FINITE, SCR_VALIDITY, ScrBuffer};
use crate::{Buffer, Element};

/// A named output with elements of type `T`. The checks follow what it declares.
#[derive(Clone, Debug)]
pub struct Channel<T> {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) flags: u32,
    pub(crate) count: ScrBuffer,
    pub(crate) min_count: usize,
    pub(crate) max_count: Option<usize>,
    pub(crate) padding: Option<T>,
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
        }
    }

    /// Gives each env a row-major array of this shape.
    pub fn shape(mut self, shape: impl Into<Vec<usize>>) -> Self {
        self.shape = shape.into();
        self
    }

    /// Says that only the first `count` entries of the first axis are real, `count` being another
    /// output. A valid env's count lies within `bounds`; use `..` for any that fits.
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
