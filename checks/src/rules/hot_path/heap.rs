use scrutineer_host::DeviceKind;
use scrutineer_host::scope::Phase;

use crate::probes::refusal::is_host_driven;
use crate::probes::sightings::{require_seen_heap, sighted, watch_calls};
use crate::probes::trace::Trace;
use crate::registry::{Check, Outcome};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::trial::Trial;
use crate::system::calls::Family;

const WARM_RUNS: usize = 3;

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.heap", run)
        .once_on(DeviceKind::Cpu)
        .rule(
            "Hot code, in any language, does not allocate on the heap in every call. Plain Rust \
             kernels may, unless the plugin is declared `heap_free`.",
        )
        .method(
            "Watches `malloc` and its kin on the calling thread, in the first and three more runs \
             of one instance. An allocation that some warm run does without is only noted.",
        )
        .cure(
            "Allocate during `build`, and use `scratch` in kernels. Look for a `Vec`, a `Box`, \
             formatting or logging.",
        )
        .skipped(
            "When the heap cannot be seen, the plugin is declared host-driven, or the run has no \
             CPU device.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    subject.devices.require_cpu()?;
    if is_host_driven(subject) {
        skip!("declared host-driven, so it may read back into the heap");
    }
    require_seen_heap(subject)?;
    let is_strict = subject.declaration().heap_free;
    let counts = match is_strict {
        true => |phase| phase != Phase::Cold,
        false => |phase| matches!(phase, Phase::Hot | Phase::Kernel),
    };
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, &subject.batches()[0])?;
    let runs = (0..=WARM_RUNS).map(|_| watch_calls(subject, Family::Heap, counts, || trial.play()));
    let runs = runs.collect::<Result<Vec<_>, _>>()?;
    if runs[1..].iter().all(|seen| !seen.is_empty()) {
        return Err(sighted("every warm call allocates:", &runs[WARM_RUNS]));
    }
    let exempt =
        Trace::of(subject)?.kernels().into_iter().filter(|it| it.is_plain() && !is_strict).count();
    let exempt = if exempt > 0 { "; plain code is exempt" } else { "" };
    match runs.iter().flatten().next() {
        Some(once) => Ok(format!("only a one-off `{}` in {}{exempt}", once.function, once.code)),
        None => Ok(format!("no allocation in {} runs{exempt}", runs.len())),
    }
}
