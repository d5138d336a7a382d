//! The check `kernel.sync`: barriers and the collective operations of warps are used rightly.

use scrutineer_host::device::emulation::Unset;

use crate::probes::batches::usable_batches;
use crate::probes::emulated_runs::play_each_batch;
use crate::probes::trace::Trace;
use crate::probes::unset_memory::{MARKERS, Marked};
use crate::registry::{Check, Judgement, Pass, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;

const ABSENT_LANES: &str = "when a shuffle from a lane that takes no part does not give 0, which \
                            CUDA does not promise";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("kernel.sync", run)
        .only_on_emulator()
        .in_sweep(SweepRole::Work)
        .rule(
            "The threads of a block wait at the same barrier. Each lane of a shuffle, a vote or a \
             warp's sync is in its mask, and all of the mask's lanes come or exit. No result \
             depends on a shuffle from a lane that takes no part.",
        )
        .method(
            "Runs the CUDA code on the emulator, which stops at a misuse and at threads that wait \
             for ever. It then gives 2 markers, in place of 0, to each shuffle from an absent lane.",
        )
        .reach("Every launch of both batches, and of 257 envs if those take at most 16 MiB.")
        .cure(
            "Move the barrier out of the branch. Give a collective operation the mask of just the \
             lanes that make it, such as that of `__ballot_sync`, and leave out what a shuffle \
             reads from any other.",
        )
        .skipped("When it launches no kernel. It has a result only on `emulated`.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    subject.devices.require_emulator()?;
    Trace::of(subject)?.require_work()?;
    let envs = play_each_batch(subject, Default::default())?;

    let batches = usable_batches(subject)?;
    for (batch, marker) in batches.into_iter().zip(MARKERS).take(subject.effort.variety()) {
        let want = subject.baseline(batch)?;
        let marked =
            Marked { unset: Unset::AbsentLanes, marker, settings: subject.devices.settings() };
        let agreed = marked.expect_same(subject, &want, ABSENT_LANES);
        agreed.map_err(|failure| marked.with_first_read(subject, &want, failure))?;
    }
    Ok(Pass::new(format!("every barrier and shuffle, for up to {}", counted(envs, "env")))
        .with_count("envs", envs))
}
