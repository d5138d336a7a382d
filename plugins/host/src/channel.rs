//! What a plugin declared about a channel.

use std::ops::RangeInclusive;
use std::sync::Arc;

use ndarray::ArrayD;
use scrutineer_sdk::{Carry, Element, ElementType, Role, ScalarType};

use crate::device::{Value, decode};
use crate::error::require;
use crate::{Buffer, Device, Error, Result};

/// The declaration of an output channel or a bound input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChannelLayout {
    /// The channel's name.
    pub name: String,
    /// The type of each element.
    pub element: ElementType,
    /// The shape of one env's row-major array; empty for one element.
    pub shape: Vec<usize>,
    /// Says how much of the first axis holds real values. Without a count, all of it does.
    pub count: Option<Count>,
    /// What the slots past the count hold, unless they are unspecified.
    pub padding: Option<Value>,
    /// Whether NaN and infinity are legal values.
    pub allows_non_finite: bool,
    /// Whether this channel says which envs are usable.
    pub is_validity: bool,
    /// How an attribute follows its points when they are resampled.
    pub carry: Option<Carry>,
    /// Whether the channel joins a pipeline's result.
    pub is_exported: bool,
    /// Whether the channel's points form a path whose ends do not meet.
    pub is_open: bool,
    /// Whether each env's number stands for one of the device's [documents](Device::documents).
    pub is_document: bool,
    /// The least and the greatest value of each lane, if they are declared.
    pub range: Option<[Value; 2]>,
    /// A range for each lane of each element, in place of `range`.
    pub lane_ranges: Option<LaneRanges>,
    /// Whether its floats are whole numbers.
    pub is_discrete: bool,
    /// What the field is to an environment, if it says so.
    pub role: Option<Role>,
}

/// The least and the greatest value of each lane of a row. The list repeats to fill the row.
#[derive(Clone, Debug, PartialEq)]
pub struct LaneRanges(Arc<[[f64; 2]]>);

// No end is NaN.
impl Eq for LaneRanges {}

impl LaneRanges {
    pub(crate) fn new(ranges: Arc<[[f64; 2]]>) -> Result<Self> {
        for (index, [low, high]) in ranges.iter().enumerate() {
            let does_rise = low <= high;
            require!(does_rise, "range {index}, from {low} to {high}, must rise");
        }
        Ok(Self(ranges))
    }

    /// The range of each lane in turn, without end.
    pub fn cycle(&self) -> impl Iterator<Item = [f64; 2]> {
        self.0.iter().copied().cycle()
    }
}

/// The count of a channel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Count {
    /// The channel that holds each env's count.
    pub channel: String,
    /// The counts that a valid env may have.
    pub bounds: RangeInclusive<usize>,
}

impl ChannelLayout {
    /// A channel of finite elements, with this shape for each env.
    pub fn new(name: &str, element: ElementType, shape: &[usize]) -> Self {
        Self {
            name: name.to_owned(),
            element,
            shape: shape.to_vec(),
            count: None,
            padding: None,
            allows_non_finite: false,
            is_validity: false,
            carry: None,
            is_exported: false,
            is_open: false,
            is_document: false,
            range: None,
            lane_ranges: None,
            is_discrete: false,
            role: None,
        }
    }

    /// The channel's name in a pipeline's result, if it is exported.
    pub fn exported_as(&self) -> Option<&str> {
        if !self.is_exported {
            return None;
        }
        match self.name.split_once('.') {
            Some((_prefix, rest)) => Some(rest),
            None => Some(&self.name),
        }
    }

    /// The elements of one env.
    pub fn row_len(&self) -> usize {
        self.shape.iter().fold(1, |len, &axis| len.saturating_mul(axis))
    }

    /// The least and the greatest value that lane number `lane` of a row may have, if that is
    /// declared or it is a flag.
    pub fn bounds(&self, lane: usize) -> Option<[f64; 2]> {
        if let Some(LaneRanges(ranges)) = &self.lane_ranges {
            return Some(ranges[lane % ranges.len()]);
        }
        let Some(ends) = &self.range else {
            return (self.element == bool::TYPE).then_some([0.0, 1.0]);
        };
        let lane_of_element = lane % self.element.lanes();
        Some(ends.map(|end| end.lanes().nth(lane_of_element).expect("an end has every lane")))
    }

    /// Whether it holds only whole numbers.
    pub fn is_whole(&self) -> bool {
        self.is_discrete || !self.element.scalar().is_float()
    }

    /// The rows in `bytes` as an array, envs first. Read as its scalar type, a channel of vectors
    /// gets a last axis for the lanes.
    pub fn array<T: Element>(&self, bytes: &[u8]) -> Result<ArrayD<T>> {
        let values = decode(&self.name, self.element, bytes)?;
        let envs = bytes.len() / self.element.size() / self.row_len();
        let mut shape = vec![envs];
        shape.extend(&self.shape);
        if T::TYPE != self.element {
            shape.push(self.element.lanes());
        }
        ArrayD::from_shape_vec(shape, values)
            .map_err(|_| Error::Invalid(format!("the bytes are no rows of `{}`", self.name)))
    }

    /// Fails unless `buffer` is live on `device`, with a row of this layout for each env.
    pub(crate) fn require_held_by(
        &self,
        buffer: &Buffer,
        device: &Device,
        envs: usize,
    ) -> Result<()> {
        let Self { name, element, .. } = self;
        let row_len = self.row_len();
        require!(
            buffer.element() == *element && buffer.rows() == envs && buffer.row_len() == row_len,
            "`{name}` needs {envs} rows of {row_len} {element}, but got {buffer:?}"
        );
        require!(
            buffer.is_on(device),
            "the buffer for `{name}` is on another device: allocate it on the program's own ({})",
            device.kind()
        );
        buffer.require_live(&format_args!("`{name}`"))
    }

    fn is_one_whole_number(&self) -> bool {
        self.shape.iter().all(|&axis| axis == 1)
            && self.element.lanes() == 1
            && !self.element.scalar().is_float()
    }

    /// Checks the declaration against itself, the `earlier` channels of its unit, and its
    /// `counter`.
    pub(crate) fn validate(&self, earlier: &[&Self], counter: Option<&Self>) -> Result<()> {
        let Self { name, shape, .. } = self;
        require!(
            earlier.iter().all(|other| other.name != *name),
            "two channels are named `{name}`: rename one"
        );
        require!(
            self.row_len() < usize::MAX,
            "the size of `{name}`, of shape {shape:?}, overflows"
        );
        require!(self.row_len() > 0, "`{name}`, of shape {shape:?}, has no elements");
        self.validate_range()?;
        require!(
            !self.is_document || self.element == u64::TYPE && shape.is_empty(),
            "the document `{name}` must be one u64 per env"
        );
        if self.is_validity {
            require!(
                self.is_one_whole_number(),
                "the validity channel `{name}` must be one bool or integer per env"
            );
            require!(
                earlier.iter().all(|other| !other.is_validity),
                "`{name}` is a second validity channel"
            );
        }
        self.validate_carry()?;
        self.validate_count(counter)
    }

    fn validate_range(&self) -> Result<()> {
        let Some([least, greatest]) = &self.range else { return Ok(()) };
        require!(
            self.lane_ranges.is_none(),
            "`{}` has one range and also one for each element: leave one out",
            self.name
        );
        for (low, high) in least.lanes().zip(greatest.lanes()) {
            require!(
                (high - low).is_finite() && low <= high,
                "the range of `{}`, from {least:?} to {greatest:?}, must be finite and rise",
                self.name
            );
        }
        Ok(())
    }

    fn validate_carry(&self) -> Result<()> {
        let Self { name, element, shape, .. } = self;
        let Some(carry) = self.carry else { return Ok(()) };
        let can_be_carried = match carry {
            Carry::Linear => element.scalar().is_float(),
            Carry::Angle => *element == f32::TYPE,
            Carry::Nearest | Carry::Previous => true,
        };
        require!(can_be_carried, "`{name}` holds {element}, which `{carry:?}` cannot carry");
        require!(shape.len() == 1, "the attribute `{name}` needs one axis, not {shape:?}");
        Ok(())
    }

    fn validate_count(&self, counter: Option<&Self>) -> Result<()> {
        let Self { name, shape, .. } = self;
        let Some(Count { channel, bounds }) = &self.count else {
            require!(self.padding.is_none(), "`{name}` has padding but no count: add `counted_by`");
            return Ok(());
        };
        require!(
            counter.is_some_and(Self::can_count),
            "`{channel}` cannot count `{name}`: a count is one integer per env"
        );
        require!(
            !bounds.is_empty() && shape.first().is_some_and(|axis| axis >= bounds.end()),
            "counts of {bounds:?} do not fit the first axis of `{name}`, of shape {shape:?}"
        );
        Ok(())
    }

    fn can_count(&self) -> bool {
        self.is_one_whole_number() && self.element.scalar() != ScalarType::Bool
    }
}
