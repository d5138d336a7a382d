use crate::probes::locate::locate;
use crate::probes::poison::poisoned_frames;
use crate::registry::{Check, Outcome, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::Fault;

pub(crate) fn check() -> Check<Units> {
    Check::new("output.count", run)
        .over_poison()
        .in_soak(SoakRole::Judge)
        .in_sweep(SweepRole::Values)
        .rule(
            "Every env's count is written and lies between 0 and its greatest value, and a valid \
             env's is at least its least value.",
        )
        .method("Reads the counts in the batches of `output.finite`.")
        .cure("Clamp the count to the channel's capacity, and write it for rejected envs too.")
        .skipped("When no channel declares a count.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let mut seen: Vec<usize> = Vec::new();
    for poisoned in poisoned_frames(subject)? {
        let snapshot = poisoned.snapshot();
        for env in 0..subject.envs() {
            for layout in snapshot.layouts() {
                let (Some(count), Some(row)) = (&layout.count, snapshot.count_row(layout, env))
                else {
                    continue;
                };
                let fail = |fault: Fault| Err(locate(subject, snapshot, env, row.layout, fault));
                if poisoned.first_unwritten(subject, env, row, 0)?.is_some() {
                    return fail(
                        row.fault(0, format!("the count {} is never written", row.place(0))),
                    );
                }
                let least = if poisoned.is_valid(env) { *count.bounds.start() } else { 0 };
                let most = *count.bounds.end();
                if !(least as f64..=most as f64).contains(&row.number()) {
                    let (place, value, channel) = (row.place(0), row.value(0), &layout.name);
                    return fail(row.fault(
                        0,
                        format!("{place} is {value}, but `{channel}` takes {least} to {most}"),
                    ));
                }
                seen.push(row.number() as usize);
            }
        }
    }
    match (seen.iter().min(), seen.iter().max()) {
        (Some(least), Some(most)) => {
            Ok(format!("{} from {least} to {most}", counted(seen.len(), "count")))
        }
        _ => skip!("no channel declares a count"),
    }
}
