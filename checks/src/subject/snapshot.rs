//! A batch's channels, copied to the host.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ndarray::ArrayD;
use scrutineer_host::device::Documents;
use scrutineer_host::{ChannelLayout, Outputs, Program, Stream, Unknown};
use scrutineer_sdk::{Element, Role, TERMINAL};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::batch::Batch;
use super::course::history::Moment;
use super::frame_digests::FrameDigests;
use super::row::Row;
use super::write_log;
use crate::registry::{Finding, LoggedRun};

/// What one generation gave, or a component's last step.
#[derive(Clone, Debug)]
pub struct Snapshot {
    batch: Batch,
    channels: Vec<Channel>,
    documents: Documents,
    /// For a component, when the result was read.
    moment: Option<Moment>,
    /// For a component, the results that were read before this one.
    earlier: Vec<Snapshot>,
    /// The digests of all results, if `earlier` lacks some. Only built-in checks ask for such runs.
    digests: Option<Arc<FrameDigests>>,
    /// Where its run is in the log of writes, if that is kept.
    log_mark: Option<write_log::Mark>,
}

/// The rows of all envs in one channel.
#[derive(Clone, Debug)]
struct Channel {
    layout: Arc<ChannelLayout>,
    bytes: Arc<Vec<u8>>,
}

impl Snapshot {
    /// Waits for the program's stream and copies its outputs, which are those of `batch`.
    pub fn take(program: &Program, batch: &Batch) -> Result<Self, Finding> {
        Self::of(program.outputs(), program.stream(), batch)
    }

    /// Waits for `stream` and copies any buffers that hold `batch`, such as a program's taps.
    pub fn of(outputs: &Outputs, stream: &Stream, batch: &Batch) -> Result<Self, Finding> {
        let mut channels = Vec::new();
        for (layout, buffer) in outputs.iter() {
            let bytes = Arc::new(stream.read_bytes(buffer)?);
            channels.push(Channel { layout: Arc::new(layout.clone()), bytes });
        }
        let documents = stream.device().documents().clone();
        Ok(Self { channels, documents, log_mark: write_log::mark(stream), ..Self::empty(batch) })
    }

    /// The seeds and samples that gave it.
    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    /// The declaration of each channel.
    pub fn layouts(&self) -> impl Iterator<Item = &ChannelLayout> + Clone {
        self.channels.iter().map(|channel| &*channel.layout)
    }

    /// A channel, envs first. Read as its scalar type, a channel of vectors gets a last axis for
    /// the lanes.
    pub fn array<T: Element>(&self, channel: &str) -> Result<ArrayD<T>, Finding> {
        let Channel { layout, bytes } = self.channel(channel)?;
        layout.array(bytes).map_err(|cause| Finding::Error(cause.to_string()))
    }

    /// The envs that neither the plugin nor its source rejected.
    pub fn valid_envs(&self) -> impl Iterator<Item = usize> {
        (0..self.batch.envs()).filter(|&env| self.is_valid(env))
    }

    /// A component's result after each step, this one last. For any other plugin, only this one.
    pub fn frames(&self) -> impl Iterator<Item = &Self> + Clone {
        assert!(self.has_all_frames(), "a check that reads frames must ask for all of them");
        self.kept_frames()
    }
}

/// Snapshots that are made of others, and their frames.
impl Snapshot {
    /// A snapshot with no channels.
    pub(crate) fn empty(batch: &Batch) -> Self {
        Self {
            batch: batch.clone(),
            channels: Vec::new(),
            documents: Documents::default(),
            moment: None,
            earlier: Vec::new(),
            digests: None,
            log_mark: None,
        }
    }

    /// A snapshot of channels that hold these bytes.
    pub(super) fn of_bytes(layouts: &[ChannelLayout], bytes: Vec<Vec<u8>>, batch: &Batch) -> Self {
        Self::with_layouts(layouts.iter().cloned().map(Arc::new), bytes, batch)
    }

    /// A snapshot of the same channels, which hold other bytes.
    pub(super) fn with_bytes(&self, bytes: Vec<Vec<u8>>) -> Self {
        let layouts = self.channels.iter().map(|channel| Arc::clone(&channel.layout));
        Self::with_layouts(layouts, bytes, &self.batch)
    }

    fn with_layouts(
        layouts: impl Iterator<Item = Arc<ChannelLayout>>,
        bytes: Vec<Vec<u8>>,
        batch: &Batch,
    ) -> Self {
        let channel = |(layout, bytes)| Channel { layout, bytes: Arc::new(bytes) };
        Self { channels: layouts.zip(bytes).map(channel).collect(), ..Self::empty(batch) }
    }

    /// The actions of an environment's last step, if this frame was read just after one.
    pub(crate) fn actions(&self) -> Option<&Self> {
        self.moment()?.actions.as_deref()
    }

    /// Copies the outputs again. What has not changed since this frame is shared with it.
    pub(super) fn next_frame(&self, outputs: &Outputs, stream: &Stream) -> Result<Self, Finding> {
        let mut channels = Vec::new();
        for (old, (_, buffer)) in self.channels.iter().zip(outputs.iter()) {
            let mut channel = old.clone();
            let bytes = stream.read_bytes(buffer)?;
            if bytes != *old.bytes {
                channel.bytes = Arc::new(bytes);
            }
            channels.push(channel);
        }
        let batch = self.batch.clone();
        let documents = self.documents.clone();
        let log_mark = write_log::mark(stream);
        let earlier = Vec::new();
        Ok(Self { batch, channels, documents, moment: None, earlier, digests: None, log_mark })
    }

    /// The run that gave `env` in this frame, if its writes were logged.
    pub(crate) fn logged_run(&self, env: usize) -> Option<LoggedRun> {
        let write_log::Mark { device, log_len } = self.log_mark?;
        Some(LoggedRun { device, log_len, envs: self.batch.envs(), env })
    }

    /// Makes this frame the last of a run.
    pub(super) fn after(self, earlier: Vec<Self>, digests: Option<FrameDigests>) -> Self {
        Self { earlier, digests: digests.map(Arc::new), ..self }
    }

    pub(super) fn with_moment(self, moment: Moment) -> Self {
        Self { moment: Some(moment), ..self }
    }

    /// When a component's result was read. Other plugins have no moment.
    pub(crate) fn moment(&self) -> Option<&Moment> {
        self.moment.as_ref()
    }

    /// One of the [frames](Self::frames).
    pub(crate) fn frame(&self, index: usize) -> &Self {
        self.earlier.get(index).unwrap_or(self)
    }

    /// How many moves a component had made when its result was read.
    pub(super) fn moves(&self) -> usize {
        self.moment().map_or(0, |moment| moment.history().moves())
    }

    /// Whether no frame of the run was dropped for its digests.
    pub(crate) fn has_all_frames(&self) -> bool {
        self.digests.is_none()
    }

    fn kept_frames(&self) -> impl Iterator<Item = &Self> + Clone {
        self.earlier.iter().chain([self])
    }

    /// The frame that was read after so many moves, if it was kept.
    pub(crate) fn frame_after(&self, moves: usize) -> Option<&Self> {
        self.kept_frames().find(|frame| frame.moves() == moves)
    }

    /// The digests of all frames of the run, whether they were kept or not.
    pub(crate) fn frame_digests(&self) -> Cow<'_, FrameDigests> {
        match &self.digests {
            Some(digests) => Cow::Borrowed(digests),
            None => Cow::Owned(FrameDigests::of(self, self.frames())),
        }
    }

    /// The number of bytes that are kept of the whole run.
    pub(crate) fn run_byte_len(&self) -> usize {
        let in_frames: usize = self.kept_frames().map(Self::byte_len).sum();
        in_frames + self.digests.as_ref().map_or(0, |digests| digests.byte_len())
    }

    /// Pairs the last frames of two snapshots, as many as the shorter has.
    pub(crate) fn paired_frames<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Self, &'a Self)> {
        let our_surplus = self.earlier.len().saturating_sub(other.earlier.len());
        let their_surplus = other.earlier.len().saturating_sub(self.earlier.len());
        self.frames().skip(our_surplus).zip(other.frames().skip(their_surplus))
    }

    /// A copy with only the channels that `keep` picks.
    pub(crate) fn with_channels(&self, keep: &impl Fn(&ChannelLayout) -> bool) -> Self {
        let is_kept: Vec<_> = self.layouts().map(keep).collect();
        Self {
            digests: self.digests.as_ref().map(|digests| Arc::new(digests.with_channels(&is_kept))),
            log_mark: self.log_mark,
            batch: self.batch.clone(),
            channels: self
                .channels
                .iter()
                .filter(|channel| keep(&channel.layout))
                .cloned()
                .collect(),
            documents: self.documents.clone(),
            moment: self.moment.clone(),
            earlier: self.earlier.iter().map(|frame| frame.with_channels(keep)).collect(),
        }
    }

    /// Puts the envs of one generation in the opposite order.
    pub(crate) fn reversed(mut self) -> Self {
        let envs = self.batch.envs();
        for channel in &mut self.channels {
            let bytes = Arc::make_mut(&mut channel.bytes);
            let row_len = bytes.len() / envs;
            let (front, back) = bytes.split_at_mut(envs / 2 * row_len);
            for (one, other) in front.chunks_exact_mut(row_len).zip(back.rchunks_exact_mut(row_len))
            {
                one.swap_with_slice(other);
            }
        }
        self.batch = self.batch.reversed();
        self
    }

    /// Whether every byte of this frame is the same in `other`, specified or not.
    pub(crate) fn is_identical(&self, other: &Self) -> bool {
        self.channels.iter().zip(&other.channels).all(|(ours, theirs)| ours.bytes == theirs.bytes)
    }

    /// The number of bytes in this frame's channels and documents.
    pub(crate) fn byte_len(&self) -> usize {
        let in_channels: usize = self.channels.iter().map(|channel| channel.bytes.len()).sum();
        in_channels + self.documents.byte_len()
    }
}

/// The rows of one env.
impl Snapshot {
    /// The env's row of each channel.
    pub(crate) fn rows(&self, env: usize) -> impl Iterator<Item = Row<'_>> {
        self.channels.iter().map(move |channel| self.row_in(channel, env))
    }

    /// The env's row of the channel with this name, or else of such an action.
    pub(crate) fn row(&self, channel: &str, env: usize) -> Result<Row<'_>, Finding> {
        Ok(self.row_in(self.channel(channel)?, env))
    }

    /// The env's row of the channel at this place.
    pub(crate) fn row_at(&self, channel: usize, env: usize) -> Row<'_> {
        self.row_in(&self.channels[channel], env)
    }

    fn row_in<'s>(&'s self, channel: &'s Channel, env: usize) -> Row<'s> {
        let len = channel.bytes.len() / self.batch.envs();
        let bytes = &channel.bytes[env * len..][..len];
        Row { layout: &channel.layout, bytes, documents: &self.documents }
    }

    fn channel(&self, name: &str) -> Result<&Channel, Finding> {
        let actions = self.actions().into_iter().flat_map(|actions| &actions.channels);
        let all = self.channels.iter().chain(actions);
        let found = all.clone().find(|channel| channel.layout.name == name);
        found.ok_or_else(|| {
            let known = all.map(|channel| &channel.layout.name);
            Finding::Error(Unknown::new("channel", name, known).to_string())
        })
    }

    /// Whether neither the plugin nor its source rejected the env.
    pub(crate) fn is_valid(&self, env: usize) -> bool {
        self.is_accepted(env)
            && !self.rows(env).any(|row| row.is_error())
            && self.moment().is_none_or(|moment| moment.has_valid_source[env])
    }

    /// Whether the plugin's validity flag, if it has one, is set for the env.
    fn is_accepted(&self, env: usize) -> bool {
        self.rows(env).all(|row| !row.layout.is_validity || row.number() != 0.0)
    }

    /// The env's row that counts the elements of `layout`, if that channel has a count.
    pub(crate) fn count_row(&self, layout: &ChannelLayout, env: usize) -> Option<Row<'_>> {
        let count = layout.count.as_ref()?;
        self.rows(env).find(|row| row.layout.name == count.channel)
    }

    /// How many of the env's elements are real, or `None` if its count does not fit the channel.
    pub(crate) fn real_len(&self, layout: &ChannelLayout, env: usize) -> Option<usize> {
        let Some(count_row) = self.count_row(layout, env) else { return Some(layout.row_len()) };
        let count = count_row.number();
        let capacity = layout.shape[0];
        if !(0.0..=capacity as f64).contains(&count) {
            return None;
        }
        Some(count as usize * (layout.row_len() / capacity))
    }

    /// The real elements of one env's channel, if there is one of this name and type.
    pub(crate) fn real<T: Element>(
        &self,
        channel: &str,
        env: usize,
    ) -> Option<(&ChannelLayout, Vec<T>)> {
        let is_wanted = |row: &Row<'_>| row.layout.name == channel && row.layout.element == T::TYPE;
        let row = self.rows(env).find(is_wanted)?;
        let len = self.real_len(row.layout, env).unwrap_or(row.layout.row_len());
        Some((row.layout, T::decode(row.head(len).bytes)?))
    }

    /// Whether any agent of an environment has just ended.
    fn has_an_end(&self, env: usize) -> bool {
        let is_flag = |row: &Row<'_>| {
            row.layout.name == TERMINAL || row.layout.role == Some(Role::Truncation)
        };
        self.rows(env).filter(is_flag).any(|row| row.bytes.iter().any(|&flag| flag != 0))
    }

    /// Each channel's part of the env that the contract specifies: of a rejected env only the flag,
    /// past a count only declared padding, and a final observation only at an end.
    pub(crate) fn specified(&self, env: usize) -> impl Iterator<Item = Row<'_>> {
        let is_accepted = self.is_accepted(env);
        self.rows(env).enumerate().map(move |(field, row)| {
            let is_stale = self.moment().is_some_and(|moment| moment.is_stale(field));
            let is_final = matches!(row.layout.role, Some(Role::FinalOf(_)));
            if is_stale
                || (is_final && !self.has_an_end(env))
                || (!is_accepted && !row.layout.is_validity)
            {
                return row.head(0);
            }
            if row.layout.padding.is_some() {
                return row;
            }
            self.real_len(row.layout, env).map_or(row, |len| row.head(len))
        })
    }

    /// A digest of the specified part of each channel of an env, or of each field of a document.
    /// Users store these, so they must never change.
    pub(crate) fn parts(&self, env: usize) -> BTreeMap<String, u64> {
        let mut parts = BTreeMap::new();
        let mut add = |name: &str, digest: u64| match parts.get_mut(name) {
            Some(earlier) => *earlier = xxh3_64_with_seed(&digest.to_le_bytes(), *earlier),
            None => drop(parts.insert(name.to_owned(), digest)),
        };
        if let Some(digests) = &self.digests {
            for frame in 0..digests.frames() {
                for (layout, &digest) in self.layouts().zip(digests.of_env(frame, env)) {
                    add(&layout.name, digest);
                }
            }
        } else {
            for row in self.frames().flat_map(|frame| frame.specified(env)) {
                for (name, digest) in named_digests(row) {
                    add(&name, digest);
                }
            }
        }
        // A better policy leaves the environment as it was.
        for layout in
            self.layouts().filter(|layout| matches!(layout.role, Some(Role::PolicyFor(_))))
        {
            parts.remove(&layout.name);
        }
        parts
    }

    /// A hash of the specified part of a valid env.
    pub(crate) fn digest(&self, env: usize) -> Option<u64> {
        if !self.is_valid(env) {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        if let Some(digests) = &self.digests {
            for &digest in (0..digests.frames()).flat_map(|frame| digests.of_env(frame, env)) {
                digest.hash(&mut hasher);
            }
            return Some(hasher.finish());
        }
        for row in self.frames().flat_map(|frame| frame.specified(env)) {
            match row.document().and_then(|document| document.digest_without_seed()) {
                Some(rest) => rest.hash(&mut hasher),
                None => xxh3_64(row.bytes).hash(&mut hasher),
            }
        }
        Some(hasher.finish())
    }
}

/// The digest of each field of a row's document, or else that of the whole row.
fn named_digests(row: Row<'_>) -> Vec<(String, u64)> {
    let fields = row.document().and_then(|document| document.fields());
    fields.unwrap_or_else(|| vec![(row.layout.name.clone(), xxh3_64(row.bytes))])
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
