//! A batch's channels, copied to the host.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ndarray::ArrayD;
use scrutineer_host::{ChannelLayout, Outputs, Program, Stream, Unknown};
use scrutineer_sdk::Element;

use super::course::Moment;
use super::row::Row;
use crate::{Batch, Finding};

/// What one generation gave, or a component's last step.
#[derive(Clone, Debug)]
pub struct Snapshot {
    batch: Batch,
    channels: Vec<(Arc<ChannelLayout>, Arc<Vec<u8>>)>,
    moment: Option<Moment>,
    earlier: Vec<Snapshot>,
}

impl Snapshot {
    /// Waits for the program's stream and copies its outputs, which are those of `batch`.
    pub fn take(program: &Program, batch: &Batch) -> Result<Self, Finding> {
        Self::of(program.outputs(), program.stream(), batch)
    }

    pub(crate) fn of(outputs: &Outputs, stream: &Stream, batch: &Batch) -> Result<Self, Finding> {
        let mut channels = Vec::new();
        for (layout, buffer) in outputs.iter() {
            channels.push((Arc::new(layout.clone()), Arc::new(stream.read_bytes(buffer)?)));
        }
        Ok(Self { channels, ..Self::empty(batch) })
    }

    pub(crate) fn empty(batch: &Batch) -> Self {
        Self { batch: batch.clone(), channels: Vec::new(), moment: None, earlier: Vec::new() }
    }

    /// The same outputs at a later moment, with this as the frame before. What has not changed is
    /// shared.
    pub(crate) fn then(mut self, outputs: &Outputs, stream: &Stream) -> Result<Self, Finding> {
        let mut next =
            Self { earlier: std::mem::take(&mut self.earlier), ..Self::empty(&self.batch) };
        for ((layout, old), (_, buffer)) in self.channels.iter().zip(outputs.iter()) {
            let bytes = stream.read_bytes(buffer)?;
            let bytes = if bytes == **old { Arc::clone(old) } else { Arc::new(bytes) };
            next.channels.push((Arc::clone(layout), bytes));
        }
        next.earlier.push(self);
        Ok(next)
    }

    pub(crate) fn at(self, moment: Moment) -> Self {
        Self { moment: Some(moment), ..self }
    }

    pub(crate) fn moment(&self) -> Option<&Moment> {
        self.moment.as_ref()
    }

    /// A component's result after each step, this one last. For any other plugin, only this one.
    pub fn frames(&self) -> impl Iterator<Item = &Self> + Clone {
        self.earlier.iter().chain([self])
    }

    pub(crate) fn frame(&self, index: usize) -> &Self {
        self.earlier.get(index).unwrap_or(self)
    }

    /// Pairs the last frames of two snapshots, as many as the shorter has.
    pub(crate) fn beside<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Self, &'a Self)> {
        let (ours, theirs) = (self.earlier.len(), other.earlier.len());
        self.frames()
            .skip(ours.saturating_sub(theirs))
            .zip(other.frames().skip(theirs.saturating_sub(ours)))
    }

    /// The same with only the channels that `keep` picks.
    pub(crate) fn only(&self, keep: &impl Fn(&ChannelLayout) -> bool) -> Self {
        let channels = self.channels.iter().filter(|(layout, _)| keep(layout)).cloned().collect();
        let earlier = self.earlier.iter().map(|frame| frame.only(keep)).collect();
        Self { channels, earlier, moment: self.moment.clone(), batch: self.batch.clone() }
    }

    /// The seeds and samples that gave it.
    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    /// The declaration of each channel.
    pub fn layouts(&self) -> impl Iterator<Item = &ChannelLayout> + Clone {
        self.channels.iter().map(|(layout, _)| &**layout)
    }

    /// A channel, envs first. Read as its scalar type, a channel of vectors gets a last axis for
    /// the lanes.
    pub fn array<T: Element>(&self, channel: &str) -> Result<ArrayD<T>, Finding> {
        let unjudged = |cause: &dyn std::error::Error| Finding::Error(cause.to_string());
        let Some((layout, bytes)) = self.channels.iter().find(|(layout, _)| layout.name == channel)
        else {
            return Err(unjudged(&Unknown::new(
                "channel",
                channel,
                self.layouts().map(|it| &it.name),
            )));
        };
        layout.array(bytes).map_err(|cause| unjudged(&cause))
    }

    /// The envs that neither the plugin nor its source rejected.
    pub fn valid_envs(&self) -> impl Iterator<Item = usize> {
        (0..self.batch.envs()).filter(|&env| self.is_valid(env))
    }

    pub(crate) fn is_valid(&self, env: usize) -> bool {
        self.is_accepted(env)
            && self.moment.as_ref().is_none_or(|moment| moment.has_valid_source[env])
    }

    fn is_accepted(&self, env: usize) -> bool {
        self.rows(env).all(|row| !row.layout.is_validity || row.number() != 0.0)
    }

    pub(crate) fn rows(&self, env: usize) -> impl Iterator<Item = Row<'_>> {
        self.channels.iter().map(move |(layout, bytes)| {
            let len = bytes.len() / self.batch.envs();
            Row { layout, bytes: &bytes[env * len..][..len] }
        })
    }

    /// The row that counts `layout`'s in `env`, if it has a count.
    pub(crate) fn count_row(&self, layout: &ChannelLayout, env: usize) -> Option<Row<'_>> {
        let count = layout.count.as_ref()?;
        self.rows(env).find(|row| row.layout.name == count.channel)
    }

    /// How many of the env's elements are real, or `None` if its count does not fit the channel.
    pub(crate) fn real_len(&self, layout: &ChannelLayout, env: usize) -> Option<usize> {
        let Some(count) = self.count_row(layout, env) else { return Some(layout.row_len()) };
        let (count, axis) = (count.number(), layout.shape[0]);
        (0.0..=axis as f64).contains(&count).then(|| count as usize * (layout.row_len() / axis))
    }

    /// The real elements of one env's channel, if there is one of this name and type.
    pub(crate) fn real<T: Element>(
        &self,
        channel: &str,
        env: usize,
    ) -> Option<(&ChannelLayout, Vec<T>)> {
        let row = self
            .rows(env)
            .find(|row| row.layout.name == channel && row.layout.element == T::TYPE)?;
        let len = self.real_len(row.layout, env).unwrap_or(row.layout.row_len());
        Some((row.layout, T::decode(row.head(len).bytes)?))
    }

    /// Each channel's part of the env that the contract specifies: of a rejected env only the flag,
    /// and past a count only declared padding.
    pub(crate) fn specified(&self, env: usize) -> impl Iterator<Item = Row<'_>> {
        let valid = self.is_accepted(env);
        let is_stale = |field: usize| {
            self.moment.as_ref().is_some_and(|it| it.is_stale.get(field) == Some(&true))
        };
        self.rows(env).enumerate().map(move |(field, row)| match row.layout {
            _ if is_stale(field) => row.head(0),
            layout if !valid && !layout.is_validity => row.head(0),
            layout if layout.padding.is_some() => row,
            layout => self.real_len(layout, env).map_or(row, |len| row.head(len)),
        })
    }

    /// A hash of the specified part of a valid env.
    pub(crate) fn digest(&self, env: usize) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.frames()
            .flat_map(|frame| frame.specified(env))
            .for_each(|row| row.bytes.hash(&mut hasher));
        self.is_valid(env).then(|| hasher.finish())
    }
}
