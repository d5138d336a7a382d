//! The large batches of a slow function are shared among the cores, and lose nothing by it.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use scrutineer::{Kit, Library, Status, from_fn};

use crate::support::*;

const SIZES: &str = "batch_independence.sizes";

fn sizes() -> Kit {
    kit().only(SIZES)
}

fn dawdle() {
    thread::sleep(Duration::from_micros(600));
}

fn has_cores() -> bool {
    thread::available_parallelism().unwrap().get() > 1
}

#[test]
fn only_slow_code_leaves_the_calling_thread() {
    for is_slow in [false, true] {
        let threads = Mutex::new(HashSet::new());
        let function = from_fn(|seed| {
            threads.lock().unwrap().insert(thread::current().id());
            is_slow.then(dawdle);
            seed
        });
        assert_eq!(
            result(&sizes().generator(&function).unwrap(), SIZES).message,
            "up to 1025 envs"
        );
        assert_eq!(threads.lock().unwrap().len() > 1, is_slow && has_cores());
    }
}

#[test]
fn the_first_seed_to_panic_is_named() {
    let function = from_fn(|seed| {
        dawdle();
        assert!(!(40..50).contains(&seed), "no room");
        seed
    });
    assert_contains(&result(&sizes().generator(&function).unwrap(), SIZES).message, "(seed 40)");
}

#[test]
fn state_that_is_set_anew_for_each_seed_shows_on_several_threads() {
    let shared = Mutex::new(0);
    let function = from_fn(|seed| {
        *shared.lock().unwrap() = seed;
        dawdle();
        *shared.lock().unwrap()
    });
    let report = sizes().generator(&function).unwrap();
    assert_eq!(
        result(&report, SIZES).status,
        if has_cores() { Status::Fail } else { Status::Pass },
        "{report}"
    );
}

#[test]
fn a_crash_or_a_hang_in_a_library_still_names_its_seed() {
    let source = r#"
        use scrutineer_sdk::from_fn;
        fn wait(micros: u64) { std::thread::sleep(std::time::Duration::from_micros(micros)) }
        fn stuck(seed: u64) -> u64 { wait(if seed == 40 { u64::MAX } else { 600 }); seed }
        fn aborts(seed: u64) -> u64 { wait(600); if seed == 40 { std::process::abort() } seed }
        scrutineer_sdk::export!(from_fn(stuck), from_fn(aborts));
    "#;
    succeed(
        &mut Project::new("slow", r#"scrutineer-sdk.features = ["serde"]"#, source).cargo("build"),
    );
    let library =
        Library::open(Project::target().join("debug").join(library_file("slow"))).unwrap();
    let report = sizes().timeout(Duration::from_secs(3)).library(&library).unwrap();
    for (subject, words) in [("stuck", "timed out"), ("aborts", "SIGABRT")] {
        let message = &result(&report.of(subject), SIZES).message.clone();
        assert_contains(message, words);
        assert_contains(message, "for seed 40");
    }
}
