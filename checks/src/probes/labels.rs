//! Finds the places of an output that only say which seed made it, such as the id of a level.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use xxhash_rust::xxh3::xxh3_64;

use super::pilot::{Pilot, Trace};
use super::places::{Datum, Form, Place};
use crate::subject::row::Row;
use crate::subject::snapshot::Snapshot;

/// With fewer envs, a random value may look like a copy of the seed.
const MIN_ENVS: usize = 6;
/// With more places that follow the seed, they are the output itself.
const MAX_COPIES: usize = 8;
const MAX_HASHES: usize = 2;
/// A copy of the seed is a label only beside so many other places.
const MIN_PLACES_BESIDE_A_COPY: usize = 4;
/// A hash looks like any random number, so it is a label only beside so many other places.
const MIN_PLACES_BESIDE_A_HASH: usize = 32;
/// Integers that span less than this are values, and no hashes.
const MIN_HASH_SPAN: f64 = (1 << 24) as f64;
/// A copy rises evenly for this share of the seeds, since it may wrap around.
const MIN_EVEN_SHARE: f64 = 0.75;
/// A float that follows the seed is rounded, so its slope may be off by this share.
const SLOPE_TOLERANCE: f64 = 0.01;

/// The labels in the first frame of the pilot's envs. An environment's label must also differ for
/// each seed, since a start that is chosen by `seed % 4` is part of its state.
pub(crate) fn find_labels(pilot: &Pilot, is_environment: bool) -> Vec<&Trace> {
    let traces = || pilot.traces.iter().filter(|trace| trace.frame == 0);
    if pilot.seeds.len() < MIN_ENVS {
        return Vec::new();
    }
    let mut copies = Vec::new();
    let mut hashes = Vec::new();
    for trace in traces().filter(|trace| trace.data.len() == pilot.seeds.len() && trace.varies()) {
        let is_unique = is_unique(&trace.data);
        if is_copy(&pilot.seeds, &trace.data) && (is_unique || !is_environment) {
            copies.push(trace);
        } else if is_unique && is_hash(&trace.data) {
            hashes.push(trace);
        }
    }

    let others = traces().count() - copies.len() - hashes.len();
    let mut labels = Vec::new();
    if copies.len() <= MAX_COPIES && others >= MIN_PLACES_BESIDE_A_COPY {
        labels.append(&mut copies);
    }
    if hashes.len() <= MAX_HASHES && others >= MIN_PLACES_BESIDE_A_HASH {
        labels.append(&mut hashes);
    }
    labels
}

fn is_unique(data: &[Datum]) -> bool {
    data.iter().map(|datum| datum.bits).collect::<HashSet<_>>().len() == data.len()
}

/// Whether the values rise evenly with the seeds, or are the seeds with some bits flipped.
fn is_copy(seeds: &[u64], data: &[Datum]) -> bool {
    let flipped_bits = |index: usize| seeds[index] ^ data[index].bits;
    if (1..seeds.len()).all(|index| flipped_bits(index) == flipped_bits(0)) {
        return true;
    }
    let mut slopes = Vec::new();
    for index in 1..seeds.len() {
        let Some(rise) = rise(data[index - 1], data[index]) else { return false };
        slopes.push(rise / seeds[index].wrapping_sub(seeds[index - 1]) as f64);
    }
    slopes.sort_by(f64::total_cmp);
    let median = slopes[slopes.len() / 2];
    let is_even = |slope: &&f64| (**slope - median).abs() < SLOPE_TOLERANCE * median.abs();
    slopes.iter().filter(is_even).count() as f64 >= MIN_EVEN_SHARE * slopes.len() as f64
}

/// How much greater `to` is than `from`. A text stands for the last number in it.
fn rise(from: Datum, to: Datum) -> Option<f64> {
    let exact = |from: u64, to: u64| to.wrapping_sub(from) as i64 as f64;
    match (from.form, to.form) {
        (Form::Integer, Form::Integer) => Some(exact(from.bits, to.bits)),
        (Form::Float, Form::Float) => Some(to.number - from.number),
        (Form::Text(Some(from)), Form::Text(Some(to))) => Some(exact(from, to)),
        _ => None,
    }
}

/// Whether the values are texts, or integers that are spread as widely as hashes.
fn is_hash(data: &[Datum]) -> bool {
    let numbers = data.iter().map(|datum| datum.number);
    let span = numbers.clone().fold(f64::MIN, f64::max) - numbers.fold(f64::MAX, f64::min);
    span >= MIN_HASH_SPAN && data.iter().all(|datum| datum.form != Form::Float)
}

/// A hash of the specified part of an env in one frame, apart from its `labels`.
pub(crate) fn digest_without(labels: &[Place], frame: &Snapshot, env: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (channel, row) in frame.specified(env).enumerate() {
        let in_channel = labels.iter().filter(|label| label.channel == channel);
        let keys: Vec<_> = in_channel.map(|label| label.key).collect();
        hash_without(&keys, row, &mut hasher);
    }
    hasher.finish()
}

fn hash_without(keys: &[u64], row: Row<'_>, hasher: &mut DefaultHasher) {
    if keys.is_empty() {
        return xxh3_64(row.bytes).hash(hasher);
    }
    if let Some(document) = row.document() {
        return document.digest_without(keys).hash(hasher);
    }
    let size = row.layout.element.scalar().size();
    let mut bytes = row.bytes.to_vec();
    for &lane in keys {
        if let Some(label) = bytes.chunks_mut(size).nth(lane as usize) {
            label.fill(0);
        }
    }
    xxh3_64(&bytes).hash(hasher);
}
