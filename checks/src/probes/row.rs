//! One env's row of one channel.

use std::sync::Arc;

use scrutineer_host::ChannelLayout;
use scrutineer_host::device::{Documents, Value};

use super::document::Document;

/// The bytes that one env holds in a channel.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) layout: &'a ChannelLayout,
    pub(crate) bytes: &'a [u8],
    pub(crate) documents: &'a Documents,
}

impl<'a> Row<'a> {
    /// The bytes of each lane of each element.
    pub(crate) fn lanes(&self) -> std::slice::ChunksExact<'a, u8> {
        self.bytes.chunks_exact(self.layout.element.scalar().size())
    }

    /// The CBOR that it stands for, if its channel holds documents.
    pub(crate) fn document_bytes(&self) -> Option<Arc<[u8]>> {
        let number = self.bytes.try_into().ok().filter(|_| self.layout.is_document)?;
        self.documents.get(u64::from_ne_bytes(number))
    }

    pub(crate) fn document(&self) -> Option<Document<'a>> {
        Document::parse(&self.layout.name, &self.document_bytes()?)
    }

    /// The number of its elements, or else the first that is not finite or not within its range.
    pub(crate) fn count_lawful(&self) -> Result<usize, String> {
        if let Some(document) = self.document() {
            return document.count_finite(self.layout.allows_non_finite);
        }
        let (scalar, range) = (self.layout.element.scalar(), self.layout.range);
        let must_be_finite = scalar.is_float() && !self.layout.allows_non_finite;
        let values = self.lanes().map(|lane| Value::number(scalar, lane));
        let fault = |lane| {
            format!(
                "{} is {}",
                self.place(self.element_of(lane)),
                self.value(self.element_of(lane))
            )
        };
        if let Some(lane) =
            must_be_finite.then(|| values.clone().position(|it| !it.is_finite())).flatten()
        {
            return Err(fault(lane));
        }
        if let Some(range @ [least, greatest]) = range {
            let ends = Vec::from_iter(least.lanes().zip(greatest.lanes()));
            if let Some(lane) = values
                .zip(ends.iter().cycle())
                .position(|(it, &(least, greatest))| it < least || it > greatest)
            {
                return Err(format!("{}, outside its range {range:?}", fault(lane)));
            }
        }
        Ok(self.bytes.len() / self.layout.element.size())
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
