//! Looks closely at the first envs of a survey, to learn which places are worth keeping of the rest.

use std::collections::HashMap;

use scrutineer_host::ChannelLayout;

use super::places::{Datum, Place, name_place, sampled_data};
use crate::subject::snapshot::Snapshot;

const MAX_ENVS: usize = 24;
/// So many places are compared between seeds, and as many steps between places.
const MAX_COLUMNS: usize = 64;
/// A last axis that is no longer than this holds the coordinates of a point.
const MAX_COORDINATES: usize = 4;

/// The values of the first valid envs of a run.
pub(crate) struct Pilot {
    pub(crate) seeds: Vec<u64>,
    /// In the order of the output.
    pub(crate) traces: Vec<Trace>,
}

/// The values in one place of one frame, for the envs that have that place.
pub(crate) struct Trace {
    pub(crate) frame: usize,
    pub(crate) data: Vec<Datum>,
    /// An env that has the place.
    env: usize,
}

/// A place whose values are compared between seeds.
#[derive(Clone)]
pub(crate) struct Column {
    pub(crate) frame: usize,
    pub(crate) place: Place,
    /// The place for a message, as in "`height[3]`".
    pub(crate) name: String,
    /// The column that comes before it along a path or in time, if one does.
    pub(crate) previous: Option<usize>,
}

impl Trace {
    pub(crate) fn place(&self) -> Place {
        self.data[0].place
    }

    pub(crate) fn varies(&self) -> bool {
        self.data.iter().any(|datum| datum.bits != self.data[0].bits)
    }

    /// Its place for a message. `run` is what the pilot was made of.
    pub(crate) fn name(&self, run: &Snapshot) -> String {
        let name = name_place(run.frame(self.frame), self.env, self.place());
        match self.frame {
            0 => name,
            frame => format!("{name} at step {}", frame - 1),
        }
    }

    fn series(&self) -> (usize, usize, u64) {
        (self.frame, self.place().channel, self.data[0].series)
    }
}

impl Pilot {
    pub(crate) fn of(run: &Snapshot) -> Self {
        let envs: Vec<_> = run.valid_envs().take(MAX_ENVS).collect();
        let mut traces = Vec::new();
        for (frame, snapshot) in run.frames().enumerate() {
            let mut index_of = HashMap::new();
            for &env in &envs {
                for datum in sampled_data(snapshot, env) {
                    let index = *index_of.entry(datum.place).or_insert(traces.len());
                    if index == traces.len() {
                        traces.push(Trace { frame, data: Vec::new(), env });
                    }
                    traces[index].data.push(datum);
                }
            }
        }
        Self { seeds: envs.iter().map(|&env| run.batch().seeds()[env]).collect(), traces }
    }

    /// The first places of each series that change with the seed. The series share the room evenly.
    pub(crate) fn columns(&self, run: &Snapshot) -> Vec<Column> {
        let mut counts = HashMap::new();
        let mut ranked = Vec::new();
        for trace in self.traces.iter().filter(|trace| trace.varies()) {
            let rank: &mut usize = counts.entry(trace.series()).or_default();
            ranked.push((*rank, trace));
            *rank += 1;
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.truncate(MAX_COLUMNS);

        let layouts: Vec<_> = run.layouts().collect();
        let mut columns = Vec::new();
        for &(rank, trace) in &ranked {
            let coordinates = coordinates(layouts[trace.place().channel]);
            let is_previous = |&(other_rank, other): &(usize, &Trace)| match trace.frame {
                0 => other.series() == trace.series() && other_rank + coordinates == rank,
                frame => other.frame == frame - 1 && other.place() == trace.place(),
            };
            columns.push(Column {
                frame: trace.frame,
                place: trace.place(),
                name: trace.name(run),
                previous: ranked.iter().position(is_previous),
            });
        }
        columns
    }
}

/// The lanes from one point of a channel to the next.
fn coordinates(layout: &ChannelLayout) -> usize {
    match layout.shape[..] {
        [_, .., last] if last <= MAX_COORDINATES => last * layout.element.lanes(),
        _ => layout.element.lanes(),
    }
}
