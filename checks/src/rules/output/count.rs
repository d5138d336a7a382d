//! The check `output.count`: each count is written, and lies within its bounds.

use std::ops::RangeInclusive;

use scrutineer_host::ChannelLayout;

use crate::probes::locate::locate;
use crate::probes::poison::{Poisoned, poisoned_frames};
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::{Fault, Row};

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("output.count", run)
        .over_poison()
        .in_soak(SoakRole::Judge)
        .in_sweep(SweepRole::Values)
        .rule(
            "Every env's count is written and lies between 0 and its greatest value, and a valid \
             env's is at least its least value.",
        )
        .method("Reads the counts in the batches of `output.finite`.")
        .reach("The counts of every env of those batches, valid or not.")
        .cure("Clamp the count to the channel's capacity, and write it for rejected envs too.")
        .skipped("When no channel declares a count.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let mut counts = Vec::new();
    for poisoned in poisoned_frames(subject) {
        let poisoned = poisoned?;
        for env in 0..subject.envs() {
            for layout in poisoned.snapshot().layouts() {
                if let Some(count) = judge_count(subject, &poisoned, env, layout)? {
                    counts.push(count);
                }
            }
        }
    }
    if counts.is_empty() {
        skip!("no channel declares a count");
    }
    let least = counts.iter().copied().fold(usize::MAX, usize::min);
    let greatest = counts.iter().copied().fold(0, usize::max);
    let note = format!("{} from {least} to {greatest}", counted(counts.len(), "count"));
    Ok(Pass::new(note)
        .with_count("counts", counts.len())
        .with_count("least", least)
        .with_count("greatest", greatest))
}

/// The env's count for a channel that has one. Fails if it is unwritten or out of its bounds.
fn judge_count(
    subject: &Subject<'_>,
    poisoned: &Poisoned,
    env: usize,
    layout: &ChannelLayout,
) -> Result<Option<usize>, Finding> {
    let snapshot = poisoned.snapshot();
    let Some(count) = &layout.count else { return Ok(None) };
    let Some(row) = snapshot.count_row(layout, env) else { return Ok(None) };
    if poisoned.first_unwritten(subject, env, row, 0)?.is_some() {
        let fault = row.unwritten(0, "the count ");
        return Err(locate(subject, snapshot, env, row.layout, fault));
    }
    let least = if poisoned.is_valid(env) { *count.bounds.start() } else { 0 };
    let greatest = *count.bounds.end();
    if let Some(fault) = out_of_bounds(row, &layout.name, least..=greatest) {
        return Err(locate(subject, snapshot, env, row.layout, fault));
    }
    Ok(Some(row.number() as usize))
}

/// Says so if the count in `row` is not within the `bounds` that `channel` takes.
fn out_of_bounds(row: Row<'_>, channel: &str, bounds: RangeInclusive<usize>) -> Option<Fault> {
    let (least, greatest) = bounds.into_inner();
    if (least as f64..=greatest as f64).contains(&row.number()) {
        return None;
    }
    let place = row.place(0);
    let value = row.value(0);
    Some(row.fault(0, format!("{place} is {value}, but `{channel}` takes {least} to {greatest}")))
}
