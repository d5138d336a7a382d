use scrutineer_host::DeviceKind;

use crate::check::{fail, skip};
use crate::probes::compare::{REPEATS_BEFORE_BLAME, same_envs};
use crate::system::calls::Family;
use crate::system::clock;
use crate::{Check, Fingerprint, Outcome, Subject, Units};

pub(crate) fn check() -> Check<Units> {
    Check::new("determinism.process", run)
        .once_on(DeviceKind::Cpu)
        .rule("Another thread or process, years later, gives the same bytes.")
        .method(
            "Runs a batch on three fresh threads, each with the calendar moved far ahead for the \
             plugin's code. A loaded plugin is also run in a second process.",
        )
        .cure(
            "Take nothing from the clock, a process or thread id, an address, or a `static` that \
             was filled from one of those.",
        )
        .skipped(
            "When no env is valid, or the plugin is linked and calls into the C library cannot be \
             seen.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let batch = &subject.batches()[0];
    subject.usable_batches()?;
    let want = subject.baseline(batch)?;
    let on_a_thread = |leap| {
        let run = || clock::ahead(leap, || subject.generate(batch));
        std::thread::scope(|scope| scope.spawn(run).join())
            .unwrap_or_else(|it| std::panic::resume_unwind(it))
    };
    for leap in clock::LEAPS {
        let got = on_a_thread(leap)?;
        if !subject.matches(&got, &want) {
            let is_the_clock = subject.matches(&on_a_thread(0)?, &want);
            let situation =
                if is_the_clock { "with the clock years ahead" } else { "on another thread" };
            subject.expect_same(
                &got,
                &want,
                same_envs(&got),
                &format!("{situation}, it differs"),
            )?;
        }
    }
    let clock = Family::Clock.require_live();
    let is_exact =
        !subject.declaration().float_atomics || subject.device_kind()? == DeviceKind::Cpu;
    let Some(isolation) = subject.isolation.as_ref().filter(|_| is_exact) else {
        return match clock {
            Ok(()) => Ok("on other threads at later dates; no second process".to_owned()),
            Err(reason) => skip!("the clock could not be moved: {reason}"),
        };
    };
    let (Fingerprint(got), Fingerprint(ours)) =
        ((isolation.elsewhere)()?, Fingerprint::of(&want.snapshot));
    for (env, (got, ours)) in got.iter().zip(&ours).enumerate() {
        let mut channels = want.snapshot.layouts().zip(ours).enumerate();
        if let Some((_, (layout, _))) = channels.find(|&(i, (_, ours))| got.get(i) != Some(ours)) {
            subject.require_repeatable(&want, REPEATS_BEFORE_BLAME)?;
            let (name, env, writers) =
                (&layout.name, subject.name_env(batch, env), subject.written_by(layout));
            fail!("in another process, `{name}` of {env} differs{writers}");
        }
    }
    Ok(format!(
        "in another process{}",
        if clock.is_ok() { ", and at later dates" } else { "; the clock could not be moved" }
    ))
}
