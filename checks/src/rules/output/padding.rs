use crate::probes::locate::locate;
use crate::probes::poison::poisoned_frames;
use crate::registry::{Check, Outcome, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::Fault;

pub(crate) fn check() -> Check<Units> {
    Check::new("output.padding", run)
        .over_poison()
        .in_soak(SoakRole::Judge)
        .in_sweep(SweepRole::Values)
        .rule("In every env, the slots past a channel's count hold its declared padding.")
        .method("Reads those slots in the batches of `output.finite`. Any NaN equals any NaN.")
        .cure(
            "Write the padding on every call, for rejected envs too: the last generation may have \
             had a higher count.",
        )
        .skipped("When no channel declares padding, or every row is full.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (mut declared, mut slots) = (false, 0);
    for poisoned in poisoned_frames(subject)? {
        let snapshot = poisoned.snapshot();
        for env in 0..subject.envs() {
            for row in snapshot.rows(env) {
                let Some(padding) = &row.layout.padding else { continue };
                declared = true;
                let Some(real) = snapshot.real_len(row.layout, env) else { continue };
                let fail = |fault: Fault| Err(locate(subject, snapshot, env, row.layout, fault));
                if let Some(element) = poisoned.first_unwritten(subject, env, row, real)? {
                    return fail(row.fault(
                        element,
                        format!("the padding at {} is never written", row.place(element)),
                    ));
                }
                if let Some(element) = row.first_other(real, padding) {
                    let (place, value) = (row.place(element), row.value(element));
                    return fail(row.fault(
                        element,
                        format!("{place} is past the count, but is {value}, not {padding:?}"),
                    ));
                }
                slots += row.layout.row_len() - real;
            }
        }
    }
    match (declared, slots) {
        (false, _) => skip!("no channel declares padding"),
        (true, 0) => skip!("no row has slots past its count"),
        (true, _) => Ok(counted(slots, "padded slot")),
    }
}
