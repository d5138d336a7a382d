//! Finds the elements that a generation leaves alone, by the markers that were there before.

use std::sync::Arc;

use scrutineer_host::device::Poison;

use super::compare::{REPEATS_BEFORE_BLAME, require_repeatable, require_same_layouts};
use super::digests::with_all_frames;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::row::Row;
use crate::subject::run::baseline_of;
use crate::subject::snapshot::Snapshot;

/// One generation or step of a batch, made once over each poison.
pub(crate) struct Poisoned {
    first: Arc<Baseline>,
    second: Arc<Baseline>,
    frame: usize,
}

/// What the checks of outputs judge: each generation, or each step, over both poisons. A batch is
/// run only when its turn comes, so that one batch's frames are in memory at a time.
pub(crate) fn poisoned_frames(
    subject: &Subject<'_>,
) -> impl Iterator<Item = Result<Poisoned, Finding>> {
    subject.judged_batches().iter().flat_map(|batch| match frames_of(subject, batch) {
        Ok(frames) => frames.into_iter().map(Ok).collect(),
        Err(finding) => vec![Err(finding)],
    })
}

fn frames_of(subject: &Subject<'_>, batch: &Batch) -> Result<Vec<Poisoned>, Finding> {
    let subject = &with_all_frames(subject);
    let first = baseline_of(subject, RunConfig::poisoned(batch, Poison::First))?;
    let second = baseline_of(subject, RunConfig::poisoned(batch, Poison::Second))?;
    require_same_layouts(&first.snapshot, &second.snapshot)?;
    let poisoned =
        |frame| Poisoned { first: Arc::clone(&first), second: Arc::clone(&second), frame };
    Ok((0..first.snapshot.frames().count()).map(poisoned).collect())
}

impl Poisoned {
    /// The frame that was made over the first poison.
    pub(crate) fn snapshot(&self) -> &Snapshot {
        self.first.snapshot.frame(self.frame)
    }

    fn over_second_poison(&self) -> &Snapshot {
        self.second.snapshot.frame(self.frame)
    }

    /// Whether the plugin itself marked the env valid, so that it is valid over both poisons.
    pub(crate) fn is_valid(&self, env: usize) -> bool {
        self.snapshot().is_valid(env) && self.over_second_poison().is_valid(env)
    }

    /// The first element of `row`, from `start` on, of which a lane kept both poisons. One marker
    /// would not do, since any single value may be a legal result.
    pub(crate) fn first_unwritten(
        &self,
        subject: &Subject<'_>,
        env: usize,
        row: Row<'_>,
        start: usize,
    ) -> Result<Option<usize>, Finding> {
        let mut other_rows = self.over_second_poison().rows(env);
        let Some(other) = other_rows.find(|other| other.layout.name == row.layout.name) else {
            return Ok(None);
        };
        if other.bytes.starts_with(row.bytes) {
            return Ok(None);
        }
        let element = row.layout.element;
        let lane_size = element.scalar().size();
        let first_marker = Poison::First.value(element);
        let second_marker = Poison::Second.value(element);
        let kept_both = |(first, second): (&[u8], &[u8])| {
            *first == first_marker.bytes()[..lane_size]
                && *second == second_marker.bytes()[..lane_size]
        };
        let skipped = start * element.lanes();
        let Some(offset) = row.lanes().zip(other.lanes()).skip(skipped).position(kept_both) else {
            return Ok(None);
        };
        // One byte can look like both markers by chance, if the plugin does not repeat itself.
        if lane_size == 1 {
            require_repeatable(subject, &self.first, REPEATS_BEFORE_BLAME)?;
        }
        Ok(Some(row.element_of(skipped + offset)))
    }
}
