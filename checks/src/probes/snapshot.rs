//! A batch's channels, copied to the host.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ndarray::ArrayD;
use scrutineer_host::device::Documents;
use scrutineer_host::{ChannelLayout, Outputs, Program, Stream, Unknown};
use scrutineer_sdk::Element;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::course::Moment;
use super::row::Row;
use crate::{Batch, Finding};

/// What one generation gave, or a component's last step.
#[derive(Clone, Debug)]
pub struct Snapshot {
    batch: Batch,
    channels: Vec<(Arc<ChannelLayout>, Arc<Vec<u8>>)>,
    documents: Documents,
    moment: Option<Moment>,
    earlier: Vec<Snapshot>,
}

impl Snapshot {
    /// Waits for the program's stream and copies its outputs, which are those of `batch`.
    pub fn take(program: &Program, batch: &Batch) -> Result<Self, Finding> {
        Self::of(program.outputs(), program.stream(), batch)
    }

    /// The same for any of its buffers, such as its taps.
    pub fn of(outputs: &Outputs, stream: &Stream, batch: &Batch) -> Result<Self, Finding> {
        let mut channels = Vec::new();
        for (layout, buffer) in outputs.iter() {
            channels.push((Arc::new(layout.clone()), Arc::new(stream.read_bytes(buffer)?)));
        }
        Ok(Self { channels, documents: stream.device().documents().clone(), ..Self::empty(batch) })
    }

    pub(crate) fn empty(batch: &Batch) -> Self {
        let (channels, documents, moment, earlier) = Default::default();
        Self { batch: batch.clone(), channels, documents, moment, earlier }
    }

    /// The same outputs at a later moment, with this as the frame before. What has not changed is
    /// shared.
    pub(crate) fn then(mut self, outputs: &Outputs, stream: &Stream) -> Result<Self, Finding> {
        let (earlier, documents) = (std::mem::take(&mut self.earlier), self.documents.clone());
        let mut next = Self {
            earlier,
            documents,
            channels: Vec::new(),
            moment: None,
            batch: self.batch.clone(),
        };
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
        let (documents, moment) = (self.documents.clone(), self.moment.clone());
        Self { channels, earlier, documents, moment, batch: self.batch.clone() }
    }

    /// The same generation with its envs the other way round.
    pub(crate) fn reversed(mut self) -> Self {
        let envs = self.batch.envs();
        for (_, bytes) in &mut self.channels {
            let (row, bytes) = (bytes.len() / envs, Arc::make_mut(bytes));
            let (front, back) = bytes.split_at_mut(envs / 2 * row);
            let pairs = front.chunks_exact_mut(row).zip(back.rchunks_exact_mut(row));
            pairs.for_each(|(one, other)| one.swap_with_slice(other));
        }
        Self { batch: self.batch.pick((0..envs).rev()), ..self }
    }

    /// Whether every byte of this frame is the same in `other`, specified or not.
    pub(crate) fn is_identical(&self, other: &Self) -> bool {
        self.channels.iter().zip(&other.channels).all(|(ours, theirs)| ours.1 == theirs.1)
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
        let (layout, bytes) = &self.channels[self.find(channel)?];
        layout.array(bytes).map_err(|cause| Finding::Error(cause.to_string()))
    }

    pub(crate) fn row(&self, channel: &str, env: usize) -> Result<Row<'_>, Finding> {
        Ok(self.rows(env).nth(self.find(channel)?).expect("each channel has a row"))
    }

    fn find(&self, channel: &str) -> Result<usize, Finding> {
        let names = self.layouts().map(|it| &it.name);
        names
            .clone()
            .position(|name| name == channel)
            .ok_or_else(|| Finding::Error(Unknown::new("channel", channel, names).to_string()))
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
            Row { layout, bytes: &bytes[env * len..][..len], documents: &self.documents }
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

    /// The bytes of its channels and documents.
    pub(crate) fn byte_len(&self) -> usize {
        self.channels.iter().map(|(_, bytes)| bytes.len()).sum::<usize>()
            + self.documents.byte_len()
    }

    /// A digest of the specified part of each channel of an env, or of each field of a document.
    /// Users store these, so they must never change.
    pub(crate) fn parts(&self, env: usize) -> BTreeMap<String, u64> {
        let mut parts = BTreeMap::new();
        for row in self.frames().flat_map(|frame| frame.specified(env)) {
            let fields = row.document().and_then(|it| it.fields());
            for (name, digest) in
                fields.unwrap_or_else(|| vec![(row.layout.name.clone(), xxh3_64(row.bytes))])
            {
                let chain = |earlier: &mut u64| {
                    *earlier = xxh3_64_with_seed(&digest.to_le_bytes(), *earlier)
                };
                parts.entry(name).and_modify(chain).or_insert(digest);
            }
        }
        parts
    }

    /// A hash of the specified part of a valid env.
    pub(crate) fn digest(&self, env: usize) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.frames().flat_map(|frame| frame.specified(env)).for_each(|row| {
            match row.document().and_then(|it| it.digest_without_seed()) {
                Some(rest) => rest.hash(&mut hasher),
                None => row.bytes.hash(&mut hasher),
            }
        });
        self.is_valid(env).then(|| hasher.finish())
    }
}

/// The names under which two sets of [parts](Snapshot::parts) differ.
pub(crate) fn differing_parts<'p, D: PartialEq>(
    one: &'p BTreeMap<String, D>,
    other: &'p BTreeMap<String, D>,
) -> BTreeSet<&'p str> {
    one.keys()
        .chain(other.keys())
        .filter(|name| one.get(*name) != other.get(*name))
        .map(String::as_str)
        .collect()
}
