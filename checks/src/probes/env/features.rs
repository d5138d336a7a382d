//! The few numbers of an agent's observations that the search goes by.

use scrutineer_host::device::Value;

use super::record::Record;
use crate::subject::snapshot::Snapshot;

const MAX_FEATURES: usize = 64;

/// One number of the observations of each agent.
struct Feature {
    field: usize,
    /// The field that has its final value, if there is one.
    final_field: Option<usize>,
    /// Its place among the numbers of the first agent.
    place: usize,
    /// The numbers from one agent's to the next. It is 0 if they share the field.
    stride: usize,
}

pub(super) struct Features(Vec<Feature>);

impl Features {
    /// Prefers the numbers that have changed. The others may yet, in states that are hard to reach.
    pub(super) fn choose(record: &Record) -> Self {
        let roles = record.terms.roles();
        let mut changing = Vec::new();
        let mut constant = Vec::new();
        for seen in record.seen.iter().filter(|seen| roles.observations.contains(&seen.field)) {
            let field = seen.field;
            let link = roles.finals.iter().find(|link| link.about == field);
            let len = seen.layout.row_len() * seen.layout.element.lanes();
            let stride = record.terms.part_of(1, &seen.layout, len).start;
            let own = record.terms.part_of(0, &seen.layout, len);
            let mut of_field = [Vec::new(), Vec::new()];
            for (place, has_changed) in own.zip(seen.changes()) {
                of_field[usize::from(has_changed)].push(place);
            }
            let final_field = link.map(|link| link.field);
            let feature = |place| Feature { field, final_field, place, stride };
            // A picture must not crowd out the few numbers of another observation.
            let [unchanged, changed] = of_field.map(|places| spread(places, MAX_FEATURES));
            changing.push(changed.into_iter().map(feature).collect());
            constant.push(unchanged.into_iter().map(feature).collect());
        }
        let mut features = share_out(changing, MAX_FEATURES);
        features.extend(share_out(constant, MAX_FEATURES - features.len()));
        Self(features)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Puts an agent's features in `values`.
    pub(super) fn read(&self, frame: &Snapshot, env: usize, agent: usize, values: &mut Vec<f32>) {
        values.clear();
        values.extend(self.0.iter().map(|feature| feature.read(feature.field, frame, env, agent)));
    }

    /// The features of the first agent's last observation, in a frame that ends its episode. Those
    /// that have no final value are as the frame shows them.
    pub(super) fn read_final(&self, frame: &Snapshot, env: usize) -> Vec<f32> {
        let read = |feature: &Feature| {
            feature.read(feature.final_field.unwrap_or(feature.field), frame, env, 0)
        };
        self.0.iter().map(read).collect()
    }

    /// The observation that each feature is part of.
    pub(super) fn fields(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|feature| feature.field)
    }
}

impl Feature {
    /// A value that is not finite is read as 0.
    fn read(&self, field: usize, frame: &Snapshot, env: usize, agent: usize) -> f32 {
        let row = frame.row_at(field, env);
        let bytes = row.lanes().nth(self.place + agent * self.stride).expect("it is in the row");
        let value = Value::number(row.layout.element.scalar(), bytes) as f32;
        if value.is_finite() { value } else { 0.0 }
    }
}

/// At most `most` of `items`, evenly spaced.
fn spread<T>(items: Vec<T>, most: usize) -> Vec<T> {
    let stride = items.len().div_ceil(most.max(1)).max(1);
    items.into_iter().step_by(stride).take(most).collect()
}

/// At most `most` features of all lists. Each gets an equal share, or less if it needs less.
fn share_out(mut lists: Vec<Vec<Feature>>, most: usize) -> Vec<Feature> {
    lists.sort_by_key(Vec::len);
    let count = lists.len();
    let mut features = Vec::new();
    for (index, list) in lists.into_iter().enumerate() {
        let share = (most - features.len()) / (count - index);
        features.extend(spread(list, share));
    }
    features
}

/// The range of each of some features.
#[derive(Clone)]
pub(super) struct Ranges(pub(super) Vec<[f32; 2]>);

impl Ranges {
    pub(super) fn empty(features: usize) -> Self {
        Self(vec![[f32::INFINITY, f32::NEG_INFINITY]; features])
    }

    pub(super) fn add(&mut self, values: &[f32]) {
        for ([low, high], &value) in self.0.iter_mut().zip(values) {
            *low = low.min(value);
            *high = high.max(value);
        }
    }
}
