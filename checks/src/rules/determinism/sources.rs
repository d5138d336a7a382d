use scrutineer_host::DeviceKind;

use crate::probes::episodes::{Episodes, past_an_end};
use crate::probes::sightings::{sighted, watch_calls};
use crate::registry::{Check, Outcome, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;
use crate::system::calls::Family;

pub(crate) fn check() -> Check<Units> {
    Check::new("determinism.sources", |it: &Subject<'_>| past_an_end(it, 0, run))
        .once_on(DeviceKind::Cpu)
        .in_sweep(SweepRole::Work)
        .rule("The plugin does not use the C library's generators, which the whole process shares.")
        .method(
            "Watches a build and a run of each batch for `rand`, `random`, `drand48`, their kin \
             and their seeding functions. An environment is also watched through the drive of \
             `env.episodes`.",
        )
        .cure(
            "Keep a generator's state in the env, and start it from the env's seed. Even after \
             `srand(seed)`, envs that run at once draw from one stream.",
        )
        .skipped("When calls into the C library cannot be seen.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let run = || {
        subject.batches()[..subject.effort.variety()]
            .iter()
            .try_for_each(|it| subject.generate(it).map(drop))
    };
    let drive = || {
        if subject.declaration().is_environment {
            Episodes::drive(subject).map(drop)
        } else {
            Ok(())
        }
    };
    match watch_calls(subject, Family::Random, |_| true, || run().and(drive()))? {
        seen if seen.is_empty() => Ok("no shared generator in 2 runs".to_owned()),
        seen => Err(sighted("it calls", &seen)),
    }
}
