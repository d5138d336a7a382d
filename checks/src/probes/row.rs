//! One env's row of one channel.

use scrutineer_host::ChannelLayout;
use scrutineer_host::device::Value;

/// The bytes that one env holds in a channel.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) layout: &'a ChannelLayout,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Row<'a> {
    /// The bytes of each lane of each element.
    pub(crate) fn lanes(&self) -> std::slice::ChunksExact<'a, u8> {
        self.bytes.chunks_exact(self.layout.element.scalar().size())
    }

    /// The first `elements` elements.
    pub(crate) fn head(&self, elements: usize) -> Self {
        Self { bytes: &self.bytes[..elements * self.layout.element.size()], ..*self }
    }

    /// The element that holds lane number `lane` of the row.
    pub(crate) fn element_of(&self, lane: usize) -> usize {
        lane / self.layout.element.lanes()
    }

    /// The first lane as a number, which is all of a count or a validity flag.
    pub(crate) fn number(&self) -> f64 {
        let scalar = self.layout.element.scalar();
        Value::number(scalar, &self.bytes[..scalar.size()])
    }

    /// An element's place, as in "`tiles[33, 1]`".
    pub(crate) fn place(&self, element: usize) -> String {
        let ChannelLayout { name, shape, .. } = self.layout;
        let mut rest = element;
        let mut index = vec![0; shape.len()];
        for (index, axis) in index.iter_mut().zip(shape).rev() {
            (*index, rest) = (rest % axis, rest / axis);
        }
        if shape.is_empty() { format!("`{name}`") } else { format!("`{name}{index:?}`") }
    }

    /// An element's value, written out.
    pub(crate) fn value(&self, element: usize) -> String {
        let size = self.layout.element.size();
        Value::describe(self.layout.element, &self.bytes[element * size..][..size])
    }

    /// The first element from `start` on that is not `padding`.
    pub(crate) fn first_other(&self, start: usize, padding: &Value) -> Option<usize> {
        let (element, scalar) = (self.layout.element, self.layout.element.scalar());
        let same_lane = |(got, want): (&[u8], &[u8])| {
            got == want
                || Value::number(scalar, got).is_nan() && Value::number(scalar, want).is_nan()
        };
        let is_padding = |got: &[u8]| {
            let want = padding.bytes();
            got == want || got.chunks(scalar.size()).zip(want.chunks(scalar.size())).all(same_lane)
        };
        let mut tail = self.bytes[start * element.size()..].chunks_exact(element.size());
        tail.position(|got| !is_padding(got)).map(|offset| start + offset)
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
