//! Every job that runs a linked plugin does so under the watchdog.

use std::time::Duration;

use scrutineer::sdk::Generator;
use scrutineer::testing::{FreshProcess, ProcessError};
use scrutineer::{Kit, Soak, Suites, from_fn};

use crate::support::*;

fn stuck() -> impl Generator {
    let never_returns = |_seed| -> u8 {
        loop {
            std::thread::park();
        }
    };
    from_fn(never_returns).named("stuck")
}

/// Runs `job` in a process of its own, which the watchdog must end, and gives its standard error.
#[track_caller]
fn last_words_of(job: impl FnOnce(Kit)) -> String {
    let kit = kit().timeout(Duration::from_secs(2));
    match FreshProcess::this_test(Duration::from_secs(120)).call(|| job(kit)) {
        Err(ProcessError::Failed { status, stderr, .. }) if status.code() == Some(1) => stderr,
        other => panic!("the watchdog did not end the process: {other:?}"),
    }
}

#[test]
fn a_recording_that_hangs_is_named() {
    let words = last_words_of(|kit| drop(kit.record(&stuck())));
    assert_contains(&words, "the recording of `stuck` on cpu timed out after 2 s");
    assert_contains(&words, "for seed 0");
}

#[test]
fn a_soak_that_hangs_is_named() {
    let words = last_words_of(|kit| drop(kit.soak(&stuck(), &Soak::new(16))));
    assert_contains(&words, "the soak of seeds 0 to 15 of `stuck` on cpu timed out");
}

#[test]
fn an_inline_test_that_hangs_is_named() {
    let workshop = Workshop::new();
    let suite = "format = 1\n[[subject]]\nname = 'stuck'\nchecks = false\n[[subject.test]]\n\
                 id = 'one'\n[[subject.test.assert]]\nchannel = 'value'\nexpected = 0\n";
    let path = workshop.write("stuck.toml", suite);
    let words = last_words_of(|kit| drop(Suites::new(kit).plugin(&stuck()).run([&path])));
    assert_contains(&words, "the test `one` of `stuck` on cpu timed out");
}
