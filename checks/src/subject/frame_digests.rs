//! What is left of a long run's frames: a digest of each channel of each env.

use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64;

use super::snapshot::Snapshot;

/// The digest of a row of which nothing is specified.
static UNSPECIFIED: LazyLock<u64> = LazyLock::new(|| xxh3_64(&[]));

/// The digests of the specified rows of every frame of a run.
#[derive(Clone, Debug)]
pub(crate) struct FrameDigests {
    envs: usize,
    channels: usize,
    /// By frame, then by env, then by channel.
    digests: Vec<u64>,
    /// For each frame, how many moves had been made.
    moves: Vec<usize>,
}

impl FrameDigests {
    /// The digests of `frames`, which have the envs and channels of `like`.
    pub(super) fn of<'s>(like: &Snapshot, frames: impl IntoIterator<Item = &'s Snapshot>) -> Self {
        let mut digests = Self {
            envs: like.batch().envs(),
            channels: like.layouts().count(),
            digests: Vec::new(),
            moves: Vec::new(),
        };
        for frame in frames {
            digests.push(frame);
        }
        digests
    }

    pub(super) fn push(&mut self, frame: &Snapshot) {
        for env in 0..self.envs {
            self.digests.extend(frame.specified(env).map(|row| xxh3_64(row.bytes)));
        }
        self.moves.push(frame.moves());
    }

    /// The number of frames.
    pub(crate) fn frames(&self) -> usize {
        self.moves.len()
    }

    /// How many moves had been made when a frame was read.
    pub(crate) fn moves_before(&self, frame: usize) -> usize {
        self.moves[frame]
    }

    /// The digest of each channel of one env in one frame.
    pub(crate) fn of_env(&self, frame: usize, env: usize) -> &[u64] {
        let start = (frame * self.envs + env) * self.channels;
        &self.digests[start..start + self.channels]
    }

    /// A copy with only the channels whose flag in `is_kept` is set.
    pub(super) fn with_channels(&self, is_kept: &[bool]) -> Self {
        let flagged = self.digests.iter().zip(is_kept.iter().cycle());
        Self {
            envs: self.envs,
            channels: is_kept.iter().filter(|&&is_kept| is_kept).count(),
            digests: flagged.filter(|(_, is_kept)| **is_kept).map(|(digest, _)| *digest).collect(),
            moves: self.moves.clone(),
        }
    }

    pub(super) fn byte_len(&self) -> usize {
        size_of_val(&self.digests[..]) + size_of_val(&self.moves[..])
    }
}

/// The first channel that both envs specify and in which they differ.
pub(crate) fn first_differing_channel(one: &[u64], other: &[u64]) -> Option<usize> {
    if one == other {
        return None;
    }
    let differs =
        |(one, other): (&u64, &u64)| one != other && *one != *UNSPECIFIED && *other != *UNSPECIFIED;
    one.iter().zip(other).position(differs)
}
