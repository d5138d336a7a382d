//! The large batches of a slow function are shared among the cores, and lose nothing by it.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use scrutineer::{Kit, Library, Status, from_fn};

use crate::support::*;

const SIZES: &str = "batch_independence.sizes";

fn sizes_kit() -> Kit {
    kit().only(SIZES)
}

fn pause() {
    thread::sleep(Duration::from_micros(600));
}

fn has_several_cores() -> bool {
    thread::available_parallelism().unwrap().get() > 1
}

#[test]
fn only_slow_code_leaves_the_calling_thread() {
    for is_slow in [false, true] {
        let threads = Mutex::new(HashSet::new());
        let function = from_fn(|seed| {
            threads.lock().unwrap().insert(thread::current().id());
            if is_slow {
                pause();
            }
            seed
        });
        let report = sizes_kit().generator(&function).unwrap();
        assert_eq!(result(&report, SIZES).message, "1025 seeds; up to 131136 envs");
        let used_several_threads = threads.lock().unwrap().len() > 1;
        assert_eq!(used_several_threads, is_slow && has_several_cores());
    }
}

#[test]
fn the_first_seed_to_panic_is_named() {
    let function = from_fn(|seed| {
        pause();
        assert!(!(40..50).contains(&seed), "no room");
        seed
    });
    let report = sizes_kit().generator(&function).unwrap();
    assert_contains(&result(&report, SIZES).message, "(seed 40)");
}

#[test]
fn state_that_is_set_anew_for_each_seed_shows_on_several_threads() {
    let shared = Mutex::new(0);
    let function = from_fn(|seed| {
        *shared.lock().unwrap() = seed;
        pause();
        *shared.lock().unwrap()
    });
    let report = sizes_kit().generator(&function).unwrap();
    let wanted = if has_several_cores() { Status::Fail } else { Status::Pass };
    assert_eq!(result(&report, SIZES).status, wanted, "{report}");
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
    let project = Project::new("slow", r#"scrutineer-sdk.features = ["serde"]"#, source);
    succeed(&mut project.cargo("build"));
    let path = Project::target().join("debug").join(library_file("slow"));
    let library = Library::open(path).unwrap();
    let report = sizes_kit().timeout(Duration::from_secs(3)).library(&library).unwrap();
    for (subject, words) in [("stuck", "timed out"), ("aborts", "SIGABRT")] {
        let of_subject = report.of(subject);
        let message = &result(&of_subject, SIZES).message;
        assert_contains(message, words);
        assert_contains(message, "for seed 40");
    }
}
