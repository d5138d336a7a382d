use crate::probes::locate::locate;
use crate::probes::poison::poisoned_frames;
use crate::registry::{Check, Finding, Outcome, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::row::{Fault, Row};

/// The name of the check `output.finite`.
pub(crate) const NAME: &str = "output.finite";

pub(crate) fn check() -> Check<Units> {
    Check::new(NAME, run)
        .only_for(|plugin| !plugin.is_environment)
        .over_poison()
        .in_soak(SoakRole::Judge)
        .in_sweep(SweepRole::Values)
        .rule(
            "Every real element of a valid env is written, is finite unless its channel allows \
             otherwise, and lies within any declared range.",
        )
        .method(
            "Generates both batches and a regenerated one, each over two poisons. A component is \
             read after each step. An element that keeps both poisons was never written. If no \
             env is valid, that is an error.",
        )
        .cure(
            "Write the whole row on every call, and guard divisions and roots. To reject an env, \
             set a validity channel to 0.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (mut envs, mut elements) = (0, 0);
    for poisoned in poisoned_frames(subject)? {
        let snapshot = poisoned.snapshot();
        for env in (0..subject.envs()).filter(|&env| poisoned.is_valid(env)) {
            envs += 1;
            // Flags and counts have checks of their own.
            let is_count = |row: &Row<'_>| {
                snapshot
                    .layouts()
                    .flat_map(|it| &it.count)
                    .any(|count| count.channel == row.layout.name)
            };
            for row in snapshot.rows(env).filter(|row| !is_count(row)) {
                let real = row.head(snapshot.real_len(row.layout, env).unwrap_or(0));
                let fail = |fault: Fault| Err(locate(subject, snapshot, env, row.layout, fault));
                if let Some(element) = poisoned.first_unwritten(subject, env, real, 0)? {
                    return fail(
                        row.fault(element, format!("{} is never written", real.place(element))),
                    );
                }
                match real.count_good_values() {
                    Ok(count) => elements += count,
                    Err(fault) => return fail(fault),
                }
            }
        }
    }
    if envs == 0 {
        return Err(Finding::Error(format!(
            "none of {} envs is valid, so no output could be judged: use more envs, or other seeds \
             or parameters",
            subject.judged_batches().len() * subject.envs()
        )));
    }
    if elements == 0 {
        return Err(Finding::Error("every count is 0, so no output could be judged".to_owned()));
    }
    let unit = if subject.is_component() { "env step" } else { "valid env" };
    Ok(format!("{} in {}", counted(elements, "element"), counted(envs, unit)))
}
