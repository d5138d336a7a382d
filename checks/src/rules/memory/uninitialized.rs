//! The check `memory.uninitialized`: what fresh memory holds does not change the result.

use scrutineer_host::device::emulation::{Name, Unset};
use scrutineer_host::device::{Poison, Settings, Unwritten};

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::heap;
use crate::probes::locate::given_to;
use crate::probes::long_runs::long_variant;
use crate::probes::trace::Trace;
use crate::probes::unset_memory::{MARKERS, Marked};
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::Baseline;
use crate::subject::trial::Trial;
use crate::system::sanitizer;

/// The name of the check `memory.uninitialized`.
pub(crate) const NAME: &str = "memory.uninitialized";

const POISONS: [Poison; 2] = [Poison::First, Poison::Second];
/// What a CUDA kernel has for itself, with the words for each.
const KERNEL_MEMORY: [(Unset, &str); 3] = [
    (Unset::Shared, "shared memory"),
    (Unset::Local, "the arrays of its threads"),
    (Unset::Registers, "the variables of its threads"),
];

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .on_emulator()
        .explaining_crashes()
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
             unset bytes is no fault, since only results are compared. On `emulated`, shared \
             memory and each thread's own are poisoned too, and a failure names the first read.",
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
    let mut pass = require_poisons_unread(subject, batch)?;
    if subject.devices.is_emulated()? {
        require_kernel_memory_unread(subject, batch)?;
        pass.note += ", also in shared and local memory";
    }
    // An environment keeps its state on the heap, so only other components have more to show.
    if !subject.declaration().is_environment
        && let Some(long) = long_variant(subject)?
    {
        require_poisons_unread(&long, &long.batches()[0])?;
    }
    // That sanitizer does not look for unset reads itself.
    if sanitizer::has_address_sanitizer() && subject.devices.require_cpu().is_ok() {
        let reason = sanitizer::HAS_THE_HEAP;
        return Err(Finding::unobserved(format!("no unset buffer is read, but {reason}")));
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
            let finding = finding.relocate(|at| at.in_buffer(&label));
            return Err(match marked_buffer(subject, poison, &label) {
                Some(marked) => marked.with_first_read(subject, want, finding),
                None => finding,
            });
        }
    }
    Ok(())
}

/// On the emulator, the run in which the buffer with this `label` holds `poison`.
fn marked_buffer(subject: &Subject<'_>, poison: Poison, label: &str) -> Option<Marked> {
    subject.devices.require_emulator().ok()?;
    let events = Trace::of(subject).ok()?.calls.iter().flat_map(|call| &call.events);
    let buffer =
        events.flat_map(|event| event.call.buffers()).find(|buffer| buffer.label() == label)?;
    let value = poison.value(buffer.element());
    let marker = std::array::from_fn(|index| value.bytes()[index % value.bytes().len()]);
    let unwritten = Some(Unwritten::labelled(poison, label));
    let settings = Settings { unwritten, ..subject.devices.settings() };
    Some(Marked { unset: Unset::Buffer(Name::new(label)), marker, settings })
}

/// Fails if the result depends on what the emulator's kernels find in their own memory.
fn require_kernel_memory_unread(subject: &Subject<'_>, batch: &Batch) -> Result<(), Finding> {
    let want = subject.baseline(batch)?;
    let settings = subject.devices.settings();
    for marker in MARKERS.into_iter().take(subject.effort.variety()) {
        let all = Marked { unset: Unset::KernelMemory, marker, settings };
        let situation = "with its kernels' own memory not zero at first";
        let Err(failure) = all.expect_same(subject, &want, situation) else { continue };
        for (unset, name) in KERNEL_MEMORY {
            let one = Marked { unset, ..all };
            let agreed = one.expect_same(subject, &want, &format!("with {name} not zero at first"));
            agreed.map_err(|failure| one.with_first_read(subject, &want, failure))?;
        }
        return Err(failure);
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
