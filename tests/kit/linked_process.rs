//! Linked plugins that change, wait on or leak from the process, which other tests share.

use std::fs::File;
use std::sync::mpsc;
use std::time::Duration;
use std::{mem, thread};

use scrutineer::sdk::prelude::*;
use scrutineer::testing::FreshProcess;
use scrutineer::{CheckResult, Status, from_fn};

use crate::support::*;

/// Runs one check on a generator that calls `in_build`, and keeps what that gives until its drop.
fn judge_build<T: Send + 'static>(check: &str, in_build: impl Fn() -> T + Sync) -> CheckResult {
    let plugin = sketch(|b| {
        let kept = in_build();
        let mut rest = mapping(b, |seed| seed)?;
        Ok(Instance::new(move |ctx| {
            let _ = &kept;
            rest.generate(ctx)
        }))
    });
    result(&kit().only(check).generator(&plugin).unwrap(), check).clone()
}

/// Runs `hot_path.blocking` on a function that calls `in_hot` for each seed.
fn judge_hot(in_hot: fn()) -> CheckResult {
    let check = "hot_path.blocking";
    let plugin = from_fn(move |seed| {
        in_hot();
        seed
    });
    result(&kit().only(check).generator(&plugin).unwrap(), check).clone()
}

#[track_caller]
fn assert_fails(found: &CheckResult, words: &str) {
    assert_eq!(found.status, Status::Fail, "{}", found.message);
    assert_contains(&found.message, words);
    assert_contains(&found.message, "linked_process.rs:");
}

#[test]
fn a_forgotten_file_or_thread_is_a_leak() {
    let open = || File::open("/dev/null").unwrap();
    assert_fails(&judge_build("memory.leaks", || mem::forget(open())), "1 open file descriptor");
    assert_eq!(judge_build("memory.leaks", open).status, Status::Pass);

    let listener = || {
        let (sender, receiver) = mpsc::channel::<()>();
        thread::spawn(move || receiver.recv());
        sender
    };
    assert_fails(&judge_build("memory.leaks", || mem::forget(listener())), "1 running thread");
    assert_eq!(judge_build("memory.leaks", listener).status, Status::Pass);
}

#[test]
fn hot_code_may_not_look_at_a_file_start_threads_or_wait_out_a_timeout() {
    assert_fails(&judge_hot(|| assert!(std::path::Path::new("/").exists())), "`statx`");
    assert_fails(&judge_hot(|| thread::spawn(|| ()).join().unwrap()), "`pthread_create`");
    assert_fails(&judge_hot(|| thread::park_timeout(Duration::from_micros(50))), "`SYS_futex`");
    assert_contains(&judge_hot(thread::yield_now).message, "system calls are not watched");
}

#[test]
fn a_change_to_the_process_counts_only_if_the_plugin_made_it() {
    let body = || {
        let move_to = |folder: &str| std::env::set_current_dir(folder).unwrap();
        let by_another = || thread::scope(|scope| scope.spawn(|| move_to("/dev")).join().unwrap());
        [judge_build("process.state", by_another), judge_build("process.state", || move_to("/"))]
    };
    let process = FreshProcess::this_test(Duration::from_secs(300));
    let [by_another, by_plugin] = process.call(body).unwrap();
    assert_eq!(by_another.status, Status::Pass, "{}", by_another.message);
    assert_fails(&by_plugin, "changed the working directory. It calls `chdir`");
}
