use scrutineer_host::DeviceKind;

use crate::check::fail;
use crate::system::calls::{Family, Sighting};
use crate::{Check, Outcome, Subject, Units};

pub(crate) fn check() -> Check<Units> {
    Check::new("determinism.sources", |it: &Subject<'_>| it.through_episodes(run))
        .once_on(DeviceKind::Cpu)
        .rule("The plugin does not use the C library's generators, which the whole process shares.")
        .method(
            "Watches a build and a run of each batch for `rand`, `random`, `drand48`, their kin \
             and their seeding functions.",
        )
        .cure(
            "Keep a generator's state in the env, and start it from the env's seed. Even after \
             `srand(seed)`, envs that run at once draw from one stream.",
        )
        .skipped("When calls into the C library cannot be seen.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let run = || {
        subject.batches()[..subject.variety()]
            .iter()
            .try_for_each(|it| subject.generate(it).map(drop))
    };
    match subject.sightings(Family::Random, |_| true, run)? {
        seen if seen.is_empty() => Ok("no shared generator in 2 runs".to_owned()),
        seen => fail!("it calls {}", Sighting::list(&seen)),
    }
}
