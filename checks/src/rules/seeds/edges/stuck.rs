//! Finds a random generator that is stuck at an edge seed, as xorshift is at 0.

use std::collections::{BTreeMap, BTreeSet};

use super::space::{SeedSpace, at_seed};
use crate::probes::batches::for_each_part;
use crate::probes::digests::with_all_frames;
use crate::registry::{Finding, counted};
use crate::subject::Subject;
use crate::subject::snapshot::Snapshot;

/// A shorter array may well have equal values.
const MIN_VALUES: usize = 4;
/// A stuck generator still gives a value for each range that it is scaled to.
const MAX_STUCK_VALUES: usize = 4;
/// Every other seed must give this many times the distinct values of a stuck one.
const MIN_RATIO: usize = 2;
/// The other seeds, in the rounds in which they are run. Most suspects are cleared by the first.
const ROUNDS: [usize; 3] = [16, 496, 7680];
/// One dull output among fewer valid ones may be chance.
const MIN_VALID_SEEDS: usize = 1024;

/// The values of one array.
#[derive(Default)]
struct Variety {
    len: usize,
    /// Its distinct values, as far as they can matter.
    distinct: BTreeSet<u64>,
}

impl Variety {
    fn add(&mut self, values: impl ExactSizeIterator<Item = u64>) {
        self.len += values.len();
        for value in values {
            if self.distinct.len() >= MIN_RATIO * MAX_STUCK_VALUES {
                return;
            }
            self.distinct.insert(value);
        }
    }
}

/// An array of an edge seed that has very few distinct values.
struct Suspect {
    seed: u64,
    array: String,
    variety: Variety,
}

impl Suspect {
    /// The distinct values that every other seed must give for this one to be stuck.
    ///
    /// An array may rightly be cut from the 64 bits of one hash, which are all 0 for some seed. So
    /// the others must hold more than that, or have no two values alike.
    fn required_variety(&self) -> usize {
        let len = self.variety.len;
        let beyond_one_hash = (64.0 / len as f64).exp2().floor() as usize + 1;
        let most = len.min(MIN_RATIO * MAX_STUCK_VALUES);
        beyond_one_hash.min(most).max(MIN_RATIO * self.variety.distinct.len())
    }
}

/// Fails if an array of an env of `at_edges` hardly varies, while that of every other seed does.
pub(super) fn expect_none_stuck(at_edges: &Subject<'_>, space: SeedSpace) -> Result<(), Finding> {
    let at_edges = &with_all_frames(at_edges);
    let edges = at_edges.baseline(&at_edges.batches()[0])?;
    let mut suspects = suspects_in(&edges.snapshot);
    let mut seeds = 2..;
    let mut valid = 0;
    for round in ROUNDS {
        if suspects.is_empty() {
            return Ok(());
        }
        for_each_part(at_edges, &space.batch(seeds.by_ref().take(round)), |part| {
            for env in part.valid_envs() {
                valid += 1;
                let arrays = varieties(&part, env);
                suspects.retain(|suspect| {
                    let distinct = arrays.get(&suspect.array).map_or(0, |one| one.distinct.len());
                    distinct >= suspect.required_variety()
                });
            }
        })?;
    }
    match suspects.first() {
        Some(suspect) if valid >= MIN_VALID_SEEDS => Err(stuck(suspect, valid)),
        _ => Ok(()),
    }
}

fn suspects_in(edges: &Snapshot) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for env in edges.valid_envs() {
        for (array, variety) in varieties(edges, env) {
            let distinct = variety.distinct.len();
            if distinct <= MAX_STUCK_VALUES && variety.len >= MIN_VALUES * distinct.max(1) {
                suspects.push(Suspect { seed: edges.batch().seeds()[env], array, variety });
            }
        }
    }
    suspects
}

/// The variety of each channel of an env, or of each array of its document.
fn varieties(snapshot: &Snapshot, env: usize) -> BTreeMap<String, Variety> {
    let mut arrays = BTreeMap::<String, Variety>::new();
    for frame in snapshot.frames() {
        for row in frame.rows(env) {
            if let Some(document) = row.document() {
                for (name, values) in document.series() {
                    arrays.entry(name).or_default().add(values.into_iter());
                }
            } else {
                let real = row.head(frame.real_len(row.layout, env).unwrap_or(0));
                let values = real.lanes().map(xxhash_rust::xxh3::xxh3_64);
                arrays.entry(row.layout.name.clone()).or_default().add(values);
            }
        }
    }
    arrays
}

fn stuck(suspect: &Suspect, valid: usize) -> Finding {
    let Suspect { seed, array, variety } = suspect;
    let distinct = variety.distinct.len();
    let message = format!(
        "for seed {seed}, `{array}` has only {} among {}, but at least {} for each of {valid} \
         other seeds: its random generator is stuck",
        counted(distinct, "distinct value"),
        variety.len,
        suspect.required_variety()
    );
    Finding::Fail(message).at(at_seed(*seed)).with_count("seeds", valid)
}
