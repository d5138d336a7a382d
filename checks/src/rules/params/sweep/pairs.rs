//! Chooses few settings that together have every pair of changes.

use super::setting::{Change, includes};

/// The pairs of changes that no setting has had yet.
pub(super) struct Pairs<'p> {
    changes: Vec<Change<'p>>,
    uncovered: Vec<[Change<'p>; 2]>,
    /// Changes that keep a setting from being judged, when they come together.
    obstacles: Vec<Vec<Change<'p>>>,
}

impl<'p> Pairs<'p> {
    /// All pairs of `changes` that are to two parameters.
    pub(super) fn of(changes: Vec<Change<'p>>) -> Self {
        let mut uncovered = Vec::new();
        for (index, &one) in changes.iter().enumerate() {
            let others = changes[index + 1..].iter().filter(|other| !other.has_param_of(&one));
            uncovered.extend(others.map(|&other| [one, other]));
        }
        Self { changes, uncovered, obstacles: Vec::new() }
    }

    pub(super) fn uncovered(&self) -> &[[Change<'p>; 2]] {
        &self.uncovered
    }

    /// Notes that the pairs of `setting` need no other setting.
    pub(super) fn cover(&mut self, setting: &[Change<'p>]) {
        self.uncovered.retain(|pair| !includes(setting, pair));
    }

    /// Keeps later settings from gaining all of `obstacle`.
    pub(super) fn avoid(&mut self, obstacle: Vec<Change<'p>>) {
        self.obstacles.push(obstacle);
    }

    /// A setting that has `pair`, and as many other uncovered pairs as one change at a time adds.
    pub(super) fn setting_with(&self, pair: [Change<'p>; 2]) -> Vec<Change<'p>> {
        let mut setting = pair.to_vec();
        while let Some(change) = self.best_addition(&setting) {
            setting.push(change);
        }
        // Messages name the parameters in the order of their declaration.
        setting.sort_by_key(|change| self.changes.iter().position(|known| known == change));
        setting
    }

    fn best_addition(&self, setting: &[Change<'p>]) -> Option<Change<'p>> {
        let mut best = None;
        let mut most_covered = self.count_covered(setting);
        for &change in &self.changes {
            if setting.iter().any(|made| made.has_param_of(&change)) {
                continue;
            }
            let larger = [setting, &[change]].concat();
            let is_clear = !self.obstacles.iter().any(|obstacle| includes(&larger, obstacle));
            let covered = self.count_covered(&larger);
            if is_clear && covered > most_covered {
                best = Some(change);
                most_covered = covered;
            }
        }
        best
    }

    fn count_covered(&self, setting: &[Change<'p>]) -> usize {
        self.uncovered.iter().filter(|pair| includes(setting, *pair)).count()
    }
}
