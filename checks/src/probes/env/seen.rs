//! The values that an environment's observations and rewards have taken.

use scrutineer_host::ChannelLayout;
use scrutineer_host::device::Value;

use super::terms::Terms;
use crate::subject::snapshot::Snapshot;

/// What one field has held, in any env.
#[derive(Clone)]
pub(crate) struct Seen {
    pub(super) field: usize,
    pub(crate) layout: ChannelLayout,
    /// The least and the greatest of its numbers.
    pub(crate) extremes: [f64; 2],
    /// The first row.
    first: Vec<u8>,
    /// The bits in which any row has differed from the first.
    changed: Vec<u8>,
}

impl Seen {
    /// One for each observation, and then one for the reward.
    pub(super) fn of_each(terms: &Terms, frame: &Snapshot) -> Vec<Self> {
        let roles = terms.roles();
        let new = |&field: &usize| Self {
            field,
            layout: frame.row_at(field, 0).layout.clone(),
            extremes: [f64::INFINITY, f64::NEG_INFINITY],
            first: Vec::new(),
            changed: Vec::new(),
        };
        roles.observations.iter().chain(&roles.reward).map(new).collect()
    }

    pub(super) fn add(&mut self, frame: &Snapshot, env: usize) {
        let row = frame.row_at(self.field, env);
        let real = row.head(frame.real_len(row.layout, env).unwrap_or(0));
        let [least, greatest] = Value::extremes(row.layout.element.scalar(), real.bytes);
        self.extremes = [self.extremes[0].min(least), self.extremes[1].max(greatest)];
        if self.first.is_empty() {
            self.first = row.bytes.to_vec();
            self.changed = vec![0; row.bytes.len()];
        }
        for (changed, (first, now)) in self.changed.iter_mut().zip(self.first.iter().zip(row.bytes))
        {
            *changed |= first ^ now;
        }
    }

    /// For each number of a row, whether it has had more than one value.
    pub(crate) fn changes(&self) -> impl Iterator<Item = bool> {
        let numbers = self.changed.chunks(self.layout.element.scalar().size());
        numbers.map(|bytes| bytes.iter().any(|&bits| bits != 0))
    }
}
