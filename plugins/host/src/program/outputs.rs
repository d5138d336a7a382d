//! The buffers of a batch's channels.

use std::ops::Range;

use ndarray::ArrayD;
use scrutineer_sdk::Element;

use crate::{Buffer, ChannelLayout, Device, Result, Stream, Unknown};

/// A buffer for each channel, with a row for each env.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outputs(Vec<(ChannelLayout, Buffer)>);

impl FromIterator<(ChannelLayout, Buffer)> for Outputs {
    fn from_iter<I: IntoIterator<Item = (ChannelLayout, Buffer)>>(channels: I) -> Self {
        Self(channels.into_iter().collect())
    }
}

impl Outputs {
    /// New buffers for the same channels, with room for `envs` envs.
    pub fn alloc_like(&self, device: &Device, envs: usize) -> Result<Self> {
        self.map(|buffer| device.alloc(buffer.label(), buffer.element(), envs, buffer.row_len()))
    }

    /// Some of the envs, without a copy. Several programs can so fill one batch.
    pub fn view(&self, envs: Range<usize>) -> Result<Self> {
        self.map(|buffer| buffer.view(envs.clone()))
    }

    /// The channels, in the order of their declaration.
    pub fn iter(&self) -> impl Iterator<Item = (&ChannelLayout, &Buffer)> + Clone {
        self.0.iter().map(|(layout, buffer)| (layout, buffer))
    }

    /// The channel called `name`.
    pub fn get(&self, name: &str) -> Result<(&ChannelLayout, &Buffer)> {
        let names = || self.iter().map(|(layout, _)| &layout.name);
        let found = self.iter().find(|(layout, _)| layout.name == name);
        found.ok_or_else(|| Unknown::new("channel", name, names()).into())
    }

    /// Waits for `stream` and returns a channel, as [`ChannelLayout::array`] gives it.
    pub fn read<T: Element>(&self, stream: &Stream, name: &str) -> Result<ArrayD<T>> {
        let (layout, buffer) = self.get(name)?;
        layout.array(&stream.read_bytes(buffer)?)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.iter().any(|(layout, _)| layout.name == name)
    }

    /// The first channel that says which envs are valid.
    pub(super) fn validity(&self) -> Option<(&ChannelLayout, &Buffer)> {
        self.iter().find(|(layout, _)| layout.is_validity)
    }

    pub(super) fn push(&mut self, layout: ChannelLayout, buffer: Buffer) {
        self.0.push((layout, buffer));
    }

    fn map(&self, replace: impl Fn(&Buffer) -> Result<Buffer>) -> Result<Self> {
        self.iter().map(|(layout, buffer)| Ok((layout.clone(), replace(buffer)?))).collect()
    }
}
