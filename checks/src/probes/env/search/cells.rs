//! Remembers a way to each kind of observation that was seen, so that rare ones can be gone on from.

use std::collections::HashMap;

use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::round::Run;
use super::scale::Scale;
use super::style::log_uniform;
use crate::subject::play::Replay;

const MAX_CELLS: usize = 8_192;
/// So many features also make cells in pairs, as the two of a position must.
const MAX_PAIRED: usize = 6;
/// The most numbers in all plays that are kept.
const MAX_NUMBERS: usize = 1 << 22;

/// Two features and their bins. A cell of one feature has it twice.
type Key = [(u8, i16); 2];

struct Cell {
    /// The shortest known way there: a first episode, and the number of its steps.
    way: (Replay, usize),
    /// The number of runs that got there.
    visits: usize,
    last_visitor: usize,
}

#[derive(Default)]
pub(super) struct Cells {
    places: HashMap<u64, usize, Xxh3DefaultBuilder>,
    cells: Vec<Cell>,
    /// The places of the cells, the rarest first.
    by_rarity: Vec<usize>,
    runs: usize,
    kept_numbers: usize,
}

impl Cells {
    /// Visits the cells of a run's first `episode`. Says whether any was new.
    pub(super) fn visit(
        &mut self,
        run: &Run,
        episode: &Replay,
        scale: &Scale,
        features: usize,
    ) -> bool {
        self.runs += 1;
        let can_keep = self.kept_numbers < MAX_NUMBERS;
        let mut is_kept = false;
        let mut has_new_value = false;
        let mut earlier = vec![i16::MIN; features];
        let mut bins = Vec::new();
        let mut keys = Vec::new();
        // Nothing goes on from the step that ends an episode.
        let frames = run.life + usize::from(!run.has_ended);
        for (steps, values) in run.features.chunks(features.max(1)).take(frames).enumerate() {
            bins.clear();
            bins.extend(scale.bins(values).map(|bin| bin.clamp(-999, 999) as i16));
            entered(&earlier, &bins, &mut keys);
            earlier.copy_from_slice(&bins);
            for key in &keys {
                let way = || (episode.clone(), steps);
                if let Some(&place) = self.places.get(&pack(key)) {
                    let cell = &mut self.cells[place];
                    cell.visits += usize::from(cell.last_visitor != self.runs);
                    cell.last_visitor = self.runs;
                    if can_keep && steps < cell.way.1 {
                        cell.way = way();
                        is_kept = true;
                    }
                } else if can_keep && self.cells.len() < MAX_CELLS {
                    self.places.insert(pack(key), self.cells.len());
                    self.cells.push(Cell { way: way(), visits: 1, last_visitor: self.runs });
                    has_new_value = true;
                    is_kept = true;
                }
            }
        }
        if is_kept {
            self.kept_numbers += episode.play.steps() * episode.play.width();
        }
        has_new_value
    }

    /// Orders the cells, after a round. Of two that are as rare, the later find is the further.
    pub(super) fn sort(&mut self) {
        self.by_rarity = (0..self.cells.len()).rev().collect();
        self.by_rarity.sort_by_key(|&place| self.cells[place].visits);
    }

    /// The way to a cell, most likely a rare one.
    pub(super) fn pick(&self, rng: &mut ChaCha8Rng) -> Option<&(Replay, usize)> {
        let rank = log_uniform(rng, self.by_rarity.len()) - 1;
        Some(&self.cells[*self.by_rarity.get(rank)?].way)
    }

    /// The episode in which the rarest cell was found.
    pub(super) fn rarest(&self) -> Option<&Replay> {
        Some(&self.cells[*self.by_rarity.first()?].way.0)
    }
}

/// Puts in `keys` the cells that `bins` are in and the `earlier` ones were not.
fn entered(earlier: &[i16], bins: &[i16], keys: &mut Vec<Key>) {
    keys.clear();
    let part = |feature: usize| (feature as u8, bins[feature]);
    for feature in 0..bins.len() {
        let has_changed = bins[feature] != earlier[feature];
        if has_changed {
            keys.push([part(feature); 2]);
        }
        for other in 0..if feature < MAX_PAIRED { feature } else { 0 } {
            if has_changed || bins[other] != earlier[other] {
                keys.push([part(feature), part(other)]);
            }
        }
    }
}

fn pack(key: &Key) -> u64 {
    let [one, other] = key.map(|(feature, bin)| u64::from(feature) << 16 | u64::from(bin as u16));
    one << 32 | other
}
