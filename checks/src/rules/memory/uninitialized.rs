//! The check `memory.uninitialized`: what fresh memory holds does not change the result.

use scrutineer_host::device::{Poison, Settings, Unwritten};

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::heap;
use crate::probes::locate::given_to;
use crate::probes::long_runs::long_variant;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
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
            "The result does not depend on what scratch, outputs and the plugin's own heap blocks \
             held when they were allocated.",
        )
        .method(
            "Fills all such memory with each of two poisons before the build, and compares with \
             zeros. Then poisons one buffer at a time, to name it. Heap blocks are poisoned as \
             they are allocated or grown, and the one that matters is found by bisection. Copying \
             unset bytes is no fault, since only results are compared.",
        )
        .reach(
            "A valid env over both poisons. On the heap, two batches, and 256 more seeds unless \
             the plugin is in Rust. For a component, a long run instead: past an end if it is an \
             environment. For a loaded plugin, also the blocks that it makes once for a process or \
             on its own threads.",
        )
        .cure(
            "Fresh memory is often zero by luck. Write each element before reading it or adding \
             to it, and give a component's state its first value in `reset`. On the heap, use \
             `calloc` or `new T()`, and clear what `realloc` adds.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let [batch, _] = usable_batches(subject)?;
    heap::require_no_unset_read(subject)?;
    let pass = require_poisons_unread(subject, batch)?;
    // An environment keeps its state on the heap, so only other components have more to show.
    if !subject.declaration().is_environment
        && let Some(long) = long_variant(subject)?
    {
        require_poisons_unread(&long, &long.batches()[0])?;
    }
    heap::note_heap(subject, pass)
}

/// Fails if the result for `batch` depends on what the device's buffers held at first.
fn require_poisons_unread(subject: &Subject<'_>, batch: &Batch) -> Judgement {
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
