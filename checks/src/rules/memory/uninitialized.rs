//! The check `memory.uninitialized`: what fresh memory holds does not change the result.

use scrutineer_host::device::{Poison, Settings, Unwritten};

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::locate::given_to;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::config::Baseline;
use crate::subject::trial::Trial;

/// The name of the check `memory.uninitialized`.
pub(crate) const NAME: &str = "memory.uninitialized";

const POISONS: [Poison; 2] = [Poison::First, Poison::Second];

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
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

fn run(subject: &Subject<'_>) -> Judgement {
    let [batch, _] = usable_batches(subject)?;
    let want = subject.baseline(batch)?;
    let poisons = &POISONS[..subject.effort.variety()];
    for &poison in poisons {
        if let Err(finding) = expect_same_over(subject, &want, Unwritten::all(poison), "its memory")
        {
            if finding.is_failure() {
                // A failure that names one buffer is of more use, if there is one.
                poison_each_buffer(subject, &want, poison)?;
            }
            return Err(finding);
        }
    }
    Ok(Pass::new("the same over zeros and 2 poisons").with_count("poisons", poisons.len()))
}

/// Fails unless the subject still gives `want` with the memory that `unwritten` picks poisoned.
/// Messages call that memory `what`.
fn expect_same_over(
    subject: &Subject<'_>,
    want: &Baseline,
    unwritten: Unwritten,
    what: &str,
) -> Result<(), Finding> {
    let settings = Settings { unwritten: Some(unwritten), ..subject.devices.settings() };
    let device = subject.devices.with(settings)?;
    let situation = format!("with {what} not zero at first");
    let played =
        Trial::new(subject, &device, &want.config.batch).and_then(|mut trial| trial.play());
    let got = played.map_err(|finding| finding.when(&situation))?;
    subject.expect_same(&got, want, same_envs(&got), &format!("{situation}, it differs"))
}

/// Poisons one buffer at a time, and fails at the first that changes the result.
fn poison_each_buffer(
    subject: &Subject<'_>,
    want: &Baseline,
    poison: Poison,
) -> Result<(), Finding> {
    for label in buffer_labels(subject)? {
        let what = format!("`{label}`{}", given_to(subject, &label));
        if let Err(finding) =
            expect_same_over(subject, want, Unwritten::labelled(poison, &label), &what)
        {
            return Err(finding.relocate(|at| at.in_buffer(&label)));
        }
    }
    Ok(())
}

/// The label of each buffer that a build allocates.
fn buffer_labels(subject: &Subject<'_>) -> Result<Vec<String>, Finding> {
    let device = subject.devices.blocking()?;
    let batch = &subject.batches()[0];
    let (built, events) = device.watch(|| Trial::new(subject, &device, batch).map(drop));
    built?;
    let labels = events.iter().filter_map(|event| event.call.allocates());
    Ok(labels.map(str::to_owned).collect())
}
