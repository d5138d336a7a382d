//! Checks that another thread, process or date gives the same bytes.

use scrutineer_host::{DeviceKind, threads};

use crate::probes::batches::usable_batches;
use crate::probes::compare::{in_situation, matches_baseline, same_envs};
use crate::probes::fingerprint::{difference_in_new_process, exact_isolation};
use crate::registry::{Check, Finding, Outcome};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::Baseline;
use crate::subject::snapshot::Snapshot;
use crate::system::calls::Family;
use crate::system::clock;

const CLOCK_AHEAD: &str = "with the clock years ahead";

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
    // This skips the check if no env is valid.
    usable_batches(subject)?;
    let want = subject.baseline(&subject.batches()[0])?;
    for leap in clock::LEAPS {
        expect_same_on_new_thread(subject, &want, leap)?;
    }

    let clock_hook = Family::Clock.require_live();
    let Some(isolation) = exact_isolation(subject)? else {
        if let Err(reason) = clock_hook {
            skip!("the clock could not be moved: {reason}");
        }
        return Ok("on other threads at later dates; no second process".to_owned());
    };
    if let Some(difference) = difference_in_new_process(subject, isolation, clock::LEAPS[0])? {
        return Err(difference.when("in another process"));
    }
    if clock_hook.is_err() {
        return Ok("in another process; the clock could not be moved".to_owned());
    }
    Ok("in another process, and at later dates".to_owned())
}

/// Compares `want` with a run on a new thread whose clock is `leap` seconds ahead.
fn expect_same_on_new_thread(
    subject: &Subject<'_>,
    want: &Baseline,
    leap: i64,
) -> Result<(), Finding> {
    let batch = want.snapshot.batch();
    let got = in_situation(CLOCK_AHEAD, || generate_on_new_thread(subject, batch, leap))?;
    if matches_baseline(&got, want) {
        return Ok(());
    }
    // A run with the true date tells the clock from the thread.
    let today = generate_on_new_thread(subject, batch, 0)?;
    let cause = if matches_baseline(&today, want) { CLOCK_AHEAD } else { "on another thread" };
    subject.expect_same(&got, want, same_envs(&got), &format!("{cause}, it differs"))
}

fn generate_on_new_thread(
    subject: &Subject<'_>,
    batch: &Batch,
    leap: i64,
) -> Result<Snapshot, Finding> {
    threads::on_new_thread(|| clock::ahead(leap, || subject.generate(batch)))
}
