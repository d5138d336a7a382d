//! The check `output.padding`: the slots past a count hold the declared padding.

use scrutineer_host::device::Value;

use crate::probes::locate::locate;
use crate::probes::poison::{Poisoned, poisoned_frames};
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::Row;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("output.padding", run)
        .over_poison()
        .in_soak(SoakRole::Judge)
        .in_sweep(SweepRole::Values)
        .rule("In every env, the slots past a channel's count hold its declared padding.")
        .method("Reads those slots in the batches of `output.finite`. Any NaN equals any NaN.")
        .reach("Every slot past a count in those batches, in valid and rejected envs.")
        .cure(
            "Write the padding on every call, for rejected envs too: the last generation may have \
             had a higher count.",
        )
        .skipped("When no channel declares padding, or every row is full.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let mut declares_padding = false;
    let mut slots = 0;
    for poisoned in poisoned_frames(subject) {
        let poisoned = poisoned?;
        for env in 0..subject.envs() {
            for row in poisoned.snapshot().rows(env) {
                if let Some(padding) = &row.layout.padding {
                    declares_padding = true;
                    slots += judge_row(subject, &poisoned, env, row, padding)?;
                }
            }
        }
    }
    if !declares_padding {
        skip!("no channel declares padding");
    }
    if slots == 0 {
        skip!("no row has slots past its count");
    }
    Ok(Pass::new(counted(slots, "padded slot")).with_count("slots", slots))
}

/// The number of the row's slots past its count. Fails at the first that does not hold `padding`.
fn judge_row(
    subject: &Subject<'_>,
    poisoned: &Poisoned,
    env: usize,
    row: Row<'_>,
    padding: &Value,
) -> Result<usize, Finding> {
    let snapshot = poisoned.snapshot();
    // A count that does not fit its channel is for `output.count` to report.
    let Some(real_len) = snapshot.real_len(row.layout, env) else { return Ok(0) };
    if let Some(element) = poisoned.first_unwritten(subject, env, row, real_len)? {
        return Err(locate(
            subject,
            snapshot,
            env,
            row.layout,
            row.unwritten(element, "the padding at "),
        ));
    }
    if let Some(element) = row.first_other(real_len, padding) {
        let place = row.place(element);
        let value = row.value(element);
        let text = format!("{place} is past the count, but is {value}, not {padding:?}");
        return Err(locate(subject, snapshot, env, row.layout, row.fault(element, text)));
    }
    Ok(row.layout.row_len() - real_len)
}
