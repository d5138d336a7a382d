use scrutineer_host::DeviceKind;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{in_situation, matches_baseline, same_envs};
use crate::probes::fingerprint::{difference_in_new_process, exact_isolation};
use crate::registry::{Check, Outcome};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::system::calls::Family;
use crate::system::clock;

const AHEAD: &str = "with the clock years ahead";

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
             was filled from one of those. Put deadlines on the monotonic clock.",
        )
        .skipped(
            "When no env is valid, or the plugin is linked and calls into the C library cannot be \
             seen.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let batch = &subject.batches()[0];
    usable_batches(subject)?;
    let want = subject.baseline(batch)?;
    let on_a_thread = |leap| {
        let run = || clock::ahead(leap, || subject.generate(batch));
        std::thread::scope(|scope| scope.spawn(run).join())
            .unwrap_or_else(|it| std::panic::resume_unwind(it))
    };
    for leap in clock::LEAPS {
        let got = in_situation(AHEAD, || on_a_thread(leap))?;
        if !matches_baseline(&got, &want) {
            let is_the_clock = matches_baseline(&on_a_thread(0)?, &want);
            let situation = if is_the_clock { AHEAD } else { "on another thread" };
            subject.expect_same(
                &got,
                &want,
                same_envs(&got),
                &format!("{situation}, it differs"),
            )?;
        }
    }
    let clock = Family::Clock.require_live();
    let Some(isolation) = exact_isolation(subject)? else {
        return match clock {
            Ok(()) => Ok("on other threads at later dates; no second process".to_owned()),
            Err(reason) => skip!("the clock could not be moved: {reason}"),
        };
    };
    if let Some(difference) = difference_in_new_process(subject, isolation, clock::LEAPS[0])? {
        return Err(difference.when("in another process"));
    }
    Ok(format!(
        "in another process{}",
        if clock.is_ok() { ", and at later dates" } else { "; the clock could not be moved" }
    ))
}
