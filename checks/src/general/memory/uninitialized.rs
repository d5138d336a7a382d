use scrutineer_host::device::{Poison, Settings, Unwritten};

use crate::probes::compare::same_envs;
use crate::{Check, Finding, Outcome, Subject, Units};

pub(crate) fn check() -> Check<Units> {
    Check::new("memory.uninitialized", run)
        .rule(
            "The result does not depend on what scratch and outputs held when they were \
             allocated.",
        )
        .method(
            "Fills all such memory with each of two poisons before the build, and compares with \
             zeros. Then poisons one buffer at a time, to name it.",
        )
        .cure(
            "Fresh memory is often zero by luck. Write each element before reading it or adding \
             to it, and give a component's state its first value in `reset`.",
        )
        .skipped("When no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [batch, _] = subject.usable_batches()?;
    let want = subject.baseline(batch)?;
    let judge = |unwritten, what: &str| {
        let device =
            subject.device_with(Settings { unwritten: Some(unwritten), ..subject.settings() })?;
        let situation = format!("with {what} not zero at first");
        let got = subject
            .trial(&device, batch)
            .and_then(|mut it| it.play())
            .map_err(|it| it.when(&situation))?;
        subject.expect_same(&got, &want, same_envs(&got), &format!("{situation}, it differs"))
    };
    for poison in [Poison::First, Poison::Second].into_iter().take(subject.variety()) {
        match judge(Unwritten::all(poison), "its memory") {
            Err(finding) if finding.is_failure() => {
                for label in labels(subject)? {
                    let users = subject
                        .work_on(&label, true)
                        .filter(|it| !it.is_empty())
                        .map(|it| format!(" (which is given to {it})"));
                    judge(
                        Unwritten::labelled(poison, &label),
                        &format!("`{label}`{}", users.unwrap_or_default()),
                    )?;
                }
                return Err(finding);
            }
            other => other?,
        }
    }
    Ok("the same over zeros and 2 poisons".to_owned())
}

fn labels(subject: &Subject<'_>) -> Result<Vec<String>, Finding> {
    let device = subject.blocking_device()?;
    let (built, events) = device.watch(|| subject.trial(&device, &subject.batches()[0]).map(drop));
    built.map(|()| events.iter().filter_map(|it| it.call.allocates()).map(str::to_owned).collect())
}
