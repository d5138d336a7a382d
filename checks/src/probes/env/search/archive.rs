//! Keeps the few best runs by some measure.

use rand_chacha::ChaCha8Rng;

use super::style::{Style, log_uniform};
use crate::subject::play::Replay;

const MAX_KEPT: usize = 4;

/// A run that did well.
pub(super) struct Entry {
    /// What it is ranked by. The first number weighs more.
    pub(super) score: [f64; 2],
    /// Its first episode.
    pub(super) episode: Replay,
    /// The steps of that episode after which it was at its best.
    pub(super) best_at: usize,
    pub(super) style: Style,
}

/// The best runs, the very best first. No two have one seed, since a seed may lead nowhere.
#[derive(Default)]
pub(super) struct Archive(Vec<Entry>);

impl Archive {
    pub(super) fn offer(&mut self, entry: Entry) {
        if let Some(rival) = self.0.iter().position(|kept| kept.episode.seed == entry.episode.seed)
        {
            // An equal run takes the place, so that the search drifts along a plateau.
            if self.0[rival].score > entry.score {
                return;
            }
            self.0.remove(rival);
        }
        let place = self.0.partition_point(|kept| kept.score > entry.score);
        self.0.insert(place, entry);
        self.0.truncate(MAX_KEPT);
    }

    pub(super) fn best(&self) -> Option<&Entry> {
        self.0.first()
    }

    /// One of the runs, most likely the best.
    pub(super) fn pick(&self, rng: &mut ChaCha8Rng) -> Option<&Entry> {
        self.0.get(log_uniform(rng, self.0.len()) - 1)
    }
}
