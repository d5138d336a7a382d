//! One env's row of one channel.

use std::fmt;
use std::ops::Range;
use std::slice::ChunksExact;
use std::sync::Arc;

use scrutineer_host::ChannelLayout;
use scrutineer_host::device::{Documents, Value};
use scrutineer_sdk::{Element, ScalarType};

use super::document::Document;
use crate::registry::{ElementIndex, Symptom};

/// What is wrong with a row. It displays as its text.
#[derive(Debug)]
pub(crate) struct Fault {
    /// A clause such as "`tiles[3, 1]` is never written".
    pub(crate) text: String,
    /// The element that the text names, if it names one.
    pub(crate) element: Option<ElementIndex>,
    pub(crate) symptom: Option<Symptom>,
}

impl Fault {
    pub(crate) fn with_symptom(self, symptom: Symptom) -> Self {
        Self { symptom: Some(symptom), ..self }
    }
}

impl From<String> for Fault {
    fn from(text: String) -> Self {
        Self { text, element: None, symptom: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Whether a channel holds a row of points, and so has a topology.
pub(crate) fn is_path(layout: &ChannelLayout) -> bool {
    let element = layout.element;
    layout.shape.len() == 1
        && element.scalar() == ScalarType::F32
        && matches!(element.lanes(), 2 | 3)
}

/// The shape of a channel's row as an array of numbers, in which lanes are a last axis.
pub(crate) fn shape_with_lanes(layout: &ChannelLayout) -> Vec<usize> {
    let mut shape = layout.shape.clone();
    if layout.element.lanes() > 1 {
        shape.push(layout.element.lanes());
    }
    shape
}

/// The bytes that one env holds in a channel.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) layout: &'a ChannelLayout,
    pub(crate) bytes: &'a [u8],
    pub(crate) documents: &'a Documents,
}

impl<'a> Row<'a> {
    /// The bytes of each lane of each element.
    pub(crate) fn lanes(&self) -> ChunksExact<'a, u8> {
        self.bytes.chunks_exact(self.layout.element.scalar().size())
    }

    /// Each lane of each element, as a number.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = f64> + use<'a> {
        let scalar = self.layout.element.scalar();
        self.lanes().map(move |lane| Value::number(scalar, lane))
    }

    /// The first lane as a number, which is all of a count or a validity flag.
    pub(crate) fn number(&self) -> f64 {
        let scalar = self.layout.element.scalar();
        Value::number(scalar, &self.bytes[..scalar.size()])
    }

    /// The value that the row stands for, if its channel holds documents.
    pub(crate) fn document(&self) -> Option<Document<'a>> {
        if !self.layout.is_document {
            return None;
        }
        let number = u64::from_ne_bytes(self.bytes.try_into().ok()?);
        let cbor: Arc<[u8]> = self.documents.get(number)?;
        Document::parse(&self.layout.name, &cbor)
    }

    /// Whether the row stands for an `Err`, by which a function rejects its seed.
    pub(crate) fn is_error(&self) -> bool {
        let number = self.bytes.try_into().map(u64::from_ne_bytes);
        self.layout.is_document && number.is_ok_and(|number| self.documents.is_error(number))
    }

    /// The first `elements` elements.
    pub(crate) fn head(&self, elements: usize) -> Self {
        Self { bytes: &self.bytes[..elements * self.layout.element.size()], ..*self }
    }

    /// The element that holds lane number `lane` of the row.
    pub(crate) fn element_of(&self, lane: usize) -> usize {
        lane / self.layout.element.lanes()
    }

    /// An element's place for a message, as in "`tiles[33, 1]`".
    pub(crate) fn place(&self, element: usize) -> String {
        let name = &self.layout.name;
        if self.layout.shape.is_empty() {
            return format!("`{name}`");
        }
        format!("`{name}{:?}`", self.axes(element))
    }

    /// An element's place for a location. A channel with no axes has none.
    pub(crate) fn index(&self, element: usize) -> Option<ElementIndex> {
        if self.layout.shape.is_empty() {
            return None;
        }
        Some(ElementIndex::Axes(self.axes(element)))
    }

    /// An element's index along each axis.
    fn axes(&self, element: usize) -> Vec<usize> {
        let mut rest = element;
        let mut indices = vec![0; self.layout.shape.len()];
        for (index, len) in indices.iter_mut().zip(&self.layout.shape).rev() {
            *index = rest % len;
            rest /= len;
        }
        indices
    }

    /// An element's value, written out.
    pub(crate) fn value(&self, element: usize) -> String {
        let size = self.layout.element.size();
        Value::describe(self.layout.element, &self.bytes[element * size..][..size])
    }

    /// A fault of one element.
    pub(crate) fn fault(&self, element: usize, text: String) -> Fault {
        Fault { text, element: self.index(element), symptom: None }
    }

    /// Says that `element` is never written. `role` comes before its name, as in "the count ".
    pub(crate) fn unwritten(&self, element: usize, role: &str) -> Fault {
        let text = format!("{role}{} is never written", self.place(element));
        self.fault(element, text).with_symptom(Symptom::Unwritten)
    }

    /// The number of its elements, or else the first that is not finite or not within its range.
    pub(crate) fn count_good_values(&self) -> Result<usize, Fault> {
        let layout = self.layout;
        if let Some(document) = self.document() {
            return document.count_finite(layout.allows_non_finite);
        }
        let elements = self.bytes.len() / layout.element.size();
        if self.is_plainly_good() {
            return Ok(elements);
        }
        self.first_bad_value(0..elements).map_or(Ok(elements), Err)
    }

    /// The first of these `elements` that is not finite, not within its range, or not whole as
    /// declared.
    pub(crate) fn first_bad_value(&self, elements: Range<usize>) -> Option<Fault> {
        let layout = self.layout;
        let lanes = elements.start * layout.element.lanes()..elements.end * layout.element.lanes();
        let numbers = || self.numbers().enumerate().take(lanes.end).skip(lanes.start);
        if !layout.allows_non_finite
            && let Some((lane, _)) = numbers().find(|(_, value)| !value.is_finite())
        {
            return Some(self.bad_value(lane, ""));
        }
        for (lane, value) in numbers() {
            if let Some([least, greatest]) = layout.bounds(lane)
                && (value < least || value > greatest)
                && layout.element != bool::TYPE
            {
                let range = match layout.range {
                    Some(range) => format!("{range:?}"),
                    None => self.describe_range([least, greatest]),
                };
                return Some(self.bad_value(lane, &format!(", outside its range {range}")));
            }
            if layout.is_discrete && value.is_finite() && value.fract() != 0.0 {
                return Some(self.bad_value(lane, ", which is no whole number"));
            }
        }
        None
    }

    /// A range of this row's numbers, as in "[0.0, 1.0]".
    pub(crate) fn describe_range(&self, range: [f64; 2]) -> String {
        format!("{:?}", range.map(|end| Value::of_number(self.layout.element.scalar(), end)))
    }

    /// Whether every value is finite and within the range of every lane. It is a quick test, after
    /// which most rows need no closer look.
    fn is_plainly_good(&self) -> bool {
        let scalar = self.layout.element.scalar();
        let mut least = f64::from(f32::MIN);
        let mut greatest = f64::from(f32::MAX);
        if let Some([lows, highs]) = self.layout.range {
            least = lows.lanes().fold(least, f64::max);
            greatest = highs.lanes().fold(greatest, f64::min);
        }
        let is_within = |(value, [low, high]): (f64, [f64; 2])| low <= value && value <= high;
        let ranges = self.layout.lane_ranges.as_ref();
        Value::all_within(scalar, self.bytes, least, greatest)
            && ranges.is_none_or(|ranges| self.numbers().zip(ranges.cycle()).all(is_within))
            && (!self.layout.is_discrete || self.numbers().all(|value| value.fract() == 0.0))
    }

    fn bad_value(&self, lane: usize, remark: &str) -> Fault {
        let element = self.element_of(lane);
        self.fault(element, format!("{} is {}{remark}", self.place(element), self.value(element)))
    }

    /// The first element from `start` on that is not `padding`. Any NaN equals any NaN.
    pub(crate) fn first_other(&self, start: usize, padding: &Value) -> Option<usize> {
        let scalar = self.layout.element.scalar();
        let size = self.layout.element.size();
        let mut tail = self.bytes[start * size..].chunks_exact(size);
        let offset = tail.position(|got| !is_same_element(scalar, got, padding.bytes()))?;
        Some(start + offset)
    }

    /// The first element that has other bits in `other`, within the shorter of the two.
    pub(crate) fn first_difference(&self, other: &Self) -> Option<usize> {
        if self.bytes == other.bytes {
            return None;
        }
        let byte = self.bytes.iter().zip(other.bytes).position(|(ours, theirs)| ours != theirs)?;
        Some(byte / self.layout.element.size())
    }
}

/// Whether each lane has the same bits in both elements, or is NaN in both.
fn is_same_element(scalar: ScalarType, one: &[u8], other: &[u8]) -> bool {
    if one == other {
        return true;
    }
    let is_nan = |lane| Value::number(scalar, lane).is_nan();
    let mut lanes = one.chunks(scalar.size()).zip(other.chunks(scalar.size()));
    lanes.all(|(one, other)| one == other || (is_nan(one) && is_nan(other)))
}
