//! The check `kernel.races`: no two threads of a launch race for one element.

use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Access, Kernel, Order, emulation};

use crate::probes::emulated_runs::play_each_batch;
use crate::probes::trace::Trace;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::effort::Effort;
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("kernel.races", run)
        .once_on(DeviceKind::Cpu)
        .on_emulator()
        .in_soak(SoakRole::Explainer)
        .in_sweep(SweepRole::Work)
        .rule(
            "No two threads of a launch touch one element, unless all read it, all update it \
             atomically, or all store the same bytes.",
        )
        .method(
            "Follows every access to a `Whole` argument, in both batches. The other kinds of \
             argument cannot race. On `emulated` it follows every access of the CUDA code to \
             shared and global memory, and knows the order that barriers, a warp's syncs and flags \
             behind fences give.",
        )
        .reach(
            "Every launch of a tracked kernel, in both batches. On `emulated`, every launch, and \
             those of 257 envs too if they take at most 16 MiB.",
        )
        .cure(
            "Give each thread its own elements, use an atomic, or split the work into two \
             launches. To append, take a slot with `atomic_add`, and sort the list in a later \
             launch. In CUDA C, put `__syncthreads()` or `__syncwarp()` between the two accesses.",
        )
        .skipped(
            "On the CPU when no kernel reports its accesses, as C kernels do not, and on a \
             GPU. `kernel.order` still finds the races that change a result.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    if subject.devices.is_emulated()? {
        return run_on_emulator(subject);
    }
    let device = subject.devices.ordered(Order::Tracked)?;
    let kernels = Trace::of(subject)?.kernels();
    if kernels.is_empty() {
        skip!("it launches no kernel");
    }
    let tracked: Vec<_> = kernels.iter().filter(|kernel| kernel.is_tracked()).collect();
    if tracked.is_empty() {
        if subject.declaration().is_environment {
            skip!("each env has one thread");
        }
        return Err(Finding::unobserved("its kernels cannot be tracked: see `kernel.order`"));
    }
    let with_whole = tracked.iter().filter(|kernel| takes_whole(kernel)).count();
    // A brief subject has one batch, whose trace shows all the kernels that it launches.
    let cannot_race = with_whole == 0 && subject.effort == Effort::Brief;
    if !cannot_race {
        // A device that tracks accesses gives an error at the first race.
        for batch in &subject.batches()[..subject.effort.variety()] {
            Trial::new(subject, &device, batch)?.play()?;
        }
    }

    let untracked = kernels.len() - tracked.len();
    let mut note = format!("{}, {with_whole} with a `Whole`", counted(tracked.len(), "kernel"));
    if untracked > 0 {
        note += &format!("; {untracked} untracked");
    }
    Ok(Pass::new(note)
        .with_count("kernels", tracked.len())
        .with_count("kernels_with_whole", with_whole)
        .with_count("untracked_kernels", untracked))
}

fn run_on_emulator(subject: &Subject<'_>) -> Judgement {
    Trace::of(subject)?.require_work()?;
    let tracking = emulation::Settings { tracks_races: true, ..Default::default() };
    let envs = play_each_batch(subject, tracking)?;
    Ok(Pass::new(format!("every access, for up to {}", counted(envs, "env")))
        .with_count("envs", envs))
}

fn takes_whole(kernel: &Kernel) -> bool {
    kernel.slots().iter().any(|slot| slot.access == Access::Whole)
}
