//! A run of the subject with its heap watched, as one process asks it of another.

use serde::{Deserialize, Serialize};

use super::Subject;
use super::batch::Batch;
use super::process::Fingerprint;
use crate::registry::{Finding, Location};
use crate::system::heap::Plan;

/// What to run, and what to do with the heap meanwhile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeapRequest {
    pub(crate) plan: Plan,
    pub(crate) legs: Vec<Leg>,
    /// Whether the first leg is then played again, once larger instances have been built.
    pub(crate) has_neighbours: bool,
}

/// The life of one instance: its batch and, for a component, its steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Leg {
    pub(crate) batch: Batch,
    steps: usize,
    undisturbed_steps: Option<usize>,
    input_period: Option<usize>,
}

impl Leg {
    /// A run of `batch` with the steps of `subject`.
    pub(crate) fn of(subject: &Subject<'_>, batch: &Batch) -> Self {
        Self {
            batch: batch.clone(),
            steps: subject.schedule.steps,
            undisturbed_steps: subject.schedule.undisturbed_steps,
            input_period: subject.schedule.input_period,
        }
    }

    /// A variant of `subject` that takes the leg's steps.
    pub(crate) fn variant<'a>(&self, subject: &Subject<'a>) -> Subject<'a> {
        let mut variant = subject.fresh();
        variant.schedule.steps = self.steps;
        variant.schedule.undisturbed_steps = self.undisturbed_steps;
        variant.schedule.input_period = self.input_period;
        variant
    }
}

/// What a run with a watched heap showed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeapReport {
    /// What the legs gave, or how the plugin's code failed to run to its end.
    pub(crate) results: Result<Results, Finding>,
    /// The number of blocks that plugin code allocated.
    pub(crate) blocks: usize,
    /// The number of those that had guard pages.
    pub(crate) guarded: usize,
    pub(crate) fault: Option<ReportedFault>,
    /// The last of the traced blocks.
    pub(crate) traced: Option<DescribedBlock>,
}

/// The first misuse of a block.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReportedFault {
    pub(crate) finding: Finding,
    /// The number of the block, unless it was traced. Another run can then trace it.
    pub(crate) untraced_block: Option<usize>,
    /// Whether it is an access to the bytes that alignment usually adds to the block.
    pub(crate) is_just_past_the_end: bool,
}

/// A block, as a finding gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DescribedBlock {
    pub(crate) size: usize,
    /// As in "allocated at maze.c:12, in `build`".
    pub(crate) history: String,
    pub(crate) at: Location,
}

/// What the instances of a run gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Results {
    pub(crate) legs: Vec<Fingerprint>,
    /// What the first leg gave beside larger instances, if it ran there.
    pub(crate) beside_neighbours: Option<Fingerprint>,
}

impl Results {
    /// Each run of these results with the same run of `other`, and the index of its leg.
    pub(crate) fn paired<'r>(
        &'r self,
        other: &'r Self,
    ) -> impl Iterator<Item = (usize, (&'r Fingerprint, &'r Fingerprint))> {
        let theirs = other.beside_neighbours.as_ref().unwrap_or(&other.legs[0]);
        let beside_neighbours = self.beside_neighbours.as_ref().map(|ours| (0, (ours, theirs)));
        self.legs.iter().zip(&other.legs).enumerate().chain(beside_neighbours)
    }

    pub(crate) fn are_like(&self, other: &Self) -> bool {
        self.paired(other).all(|(_, (ours, theirs))| ours == theirs)
    }
}
