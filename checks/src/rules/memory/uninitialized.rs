use scrutineer_host::device::{Poison, Settings, Unwritten};

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::locate::given_to;
use crate::registry::{Check, Finding, Outcome, SoakRole, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::trial::Trial;

/// The name of the check `memory.uninitialized`.
pub(crate) const NAME: &str = "memory.uninitialized";

pub(crate) fn check() -> Check<Units> {
    Check::new(NAME, run)
        .in_soak(SoakRole::Compared)
        .in_sweep(SweepRole::Work)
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
    let [batch, _] = usable_batches(subject)?;
    let want = subject.baseline(batch)?;
    let judge = |unwritten, what: &str| {
        let device = subject
            .devices
            .with(Settings { unwritten: Some(unwritten), ..subject.devices.settings() })?;
        let situation = format!("with {what} not zero at first");
        let got = Trial::new(subject, &device, batch)
            .and_then(|mut it| it.play())
            .map_err(|it| it.when(&situation))?;
        subject.expect_same(&got, &want, same_envs(&got), &format!("{situation}, it differs"))
    };
    for poison in [Poison::First, Poison::Second].into_iter().take(subject.effort.variety()) {
        match judge(Unwritten::all(poison), "its memory") {
            Err(finding) if finding.is_failure() => {
                for label in labels(subject)? {
                    let users = given_to(subject, &label);
                    judge(Unwritten::labelled(poison, &label), &format!("`{label}`{users}"))
                        .map_err(|finding| finding.relocate(|at| at.in_buffer(&label)))?;
                }
                return Err(finding);
            }
            other => other?,
        }
    }
    Ok("the same over zeros and 2 poisons".to_owned())
}

fn labels(subject: &Subject<'_>) -> Result<Vec<String>, Finding> {
    let device = subject.devices.blocking()?;
    let (built, events) =
        device.watch(|| Trial::new(subject, &device, &subject.batches()[0]).map(drop));
    built.map(|()| events.iter().filter_map(|it| it.call.allocates()).map(str::to_owned).collect())
}
