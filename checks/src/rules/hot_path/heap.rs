//! Checks that hot code does not allocate on the heap in every call.

use scrutineer_host::DeviceKind;
use scrutineer_host::scope::Phase;

use crate::probes::refusal::is_host_driven;
use crate::probes::sightings::{require_seen_heap, sighted, watch_calls};
use crate::probes::trace::Trace;
use crate::registry::{Check, Judgement, Pass};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::trial::Trial;
use crate::system::calls::Family;

const WARM_RUNS: usize = 3;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("hot_path.heap", run)
        .once_on(DeviceKind::Cpu)
        .rule(
            "Hot code, in any language, does not allocate on the heap in every call. Plain Rust \
             kernels may, unless the plugin is declared `heap_free`.",
        )
        .method(
            "Watches `malloc` and its kin on the calling thread, in the first and three more runs \
             of one instance. An allocation that some warm run does without is only noted.",
        )
        .reach("Four runs of one instance, with the heap in view.")
        .cure(
            "Allocate during `build`, and use `scratch` in kernels. Look for a `Vec`, a `Box`, \
             formatting or logging.",
        )
        .cure_in_c(
            "Allocate during `build`, and use `scratch` in kernels. Look for `malloc`, `new`, a \
             container that grows, or logging.",
        )
        .skipped(
            "When the heap cannot be seen, the plugin is declared host-driven, or the run has no \
             CPU device.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    subject.devices.require_cpu()?;
    if is_host_driven(subject) {
        skip!("declared host-driven, so it may read back into the heap");
    }
    require_seen_heap(subject)?;

    let is_heap_free = subject.declaration().heap_free;
    let is_watched = if is_heap_free { is_hot } else { is_hot_but_not_plain };
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, &subject.batches()[0])?;
    let mut runs = Vec::new();
    for _ in 0..=WARM_RUNS {
        runs.push(watch_calls(subject, Family::Heap, is_watched, || trial.play())?);
    }
    let warm_runs = &runs[1..];
    if warm_runs.iter().all(|allocations| !allocations.is_empty()) {
        return Err(sighted("every warm call allocates:", &runs[WARM_RUNS]));
    }

    let mut note = match runs.iter().flatten().next() {
        Some(once) => format!("only a one-off `{}` in {}", once.function, once.code),
        None => format!("no allocation in {} runs", runs.len()),
    };
    let has_plain_code = Trace::of(subject)?.kernels().iter().any(|kernel| kernel.is_plain());
    if has_plain_code && !is_heap_free {
        note += "; plain code is exempt";
    }
    Ok(Pass::new(note).with_count("runs", runs.len()))
}

fn is_hot(phase: Phase) -> bool {
    phase != Phase::Cold
}

fn is_hot_but_not_plain(phase: Phase) -> bool {
    matches!(phase, Phase::Hot | Phase::Kernel)
}
