use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Access, Order};

use crate::probes::trace::Trace;
use crate::registry::{Check, Outcome, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::new("kernel.races", run)
        .once_on(DeviceKind::Cpu)
        .in_soak(SoakRole::Explainer)
        .in_sweep(SweepRole::Work)
        .rule(
            "No two threads of a launch touch one element, unless all read it, all update it \
             atomically, or all store the same bytes.",
        )
        .method(
            "Follows every access to a `Whole` argument, in both batches. The other kinds of \
             argument cannot race.",
        )
        .cure(
            "Give each thread its own elements, use an atomic, or split the work into two \
             launches. To append, take a slot with `atomic_add`, and sort the list in a later \
             launch.",
        )
        .skipped(
            "When no kernel reports its accesses, as C kernels do not, or the run has no CPU \
             device. `kernel.order` still finds the races that change a result.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let device = subject.devices.ordered(Order::Tracked)?;
    let kernels = Trace::of(subject)?.kernels();
    let tracked = Vec::from_iter(kernels.iter().filter(|kernel| kernel.is_tracked()));
    if tracked.is_empty() {
        skip!(
            "{}",
            if kernels.is_empty() {
                "it launches no kernel"
            } else {
                "its kernels cannot be tracked: see `kernel.order`"
            }
        );
    }
    for batch in &subject.batches()[..subject.effort.variety()] {
        Trial::new(subject, &device, batch)?.play()?;
    }
    let sharing = tracked
        .iter()
        .filter(|it| it.slots().iter().any(|slot| slot.access == Access::Whole))
        .count();
    let untracked = (kernels.len() > tracked.len())
        .then(|| format!("; {} untracked", kernels.len() - tracked.len()));
    Ok(format!(
        "{}, {sharing} with a `Whole`{}",
        counted(tracked.len(), "kernel"),
        untracked.unwrap_or_default()
    ))
}
