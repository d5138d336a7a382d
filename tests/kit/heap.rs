//! Misuse of the plugin's own heap, in libraries and in linked Rust.

#![allow(unsafe_code, reason = "safe code cannot misuse the heap")]

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::fs;
use std::hint::black_box;
use std::sync::{LazyLock, Mutex};

use rayon::prelude::*;
use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Environment, Spaces, Transition};
use scrutineer::{CheckResult, Library, Report, Status, from_env};

use crate::support::*;

const SOURCE: &str = "plugins/defects/c/heap.c";

const BOUNDS: &str = "memory.bounds";
const UNSET: &str = "memory.uninitialized";
const LEAKS: &str = "memory.leaks";

/// Each faulty plugin of [`SOURCE`], the check that it fails, and a part of the message.
const FAULTS: [(&str, &str, &str); 19] = [
    ("writes_before_the_start", BOUNDS, "at byte -4, before its start"),
    ("ends_a_string_one_late", BOUNDS, "of 5 bytes is written at byte 5, past its end"),
    ("reads_past_the_end", BOUNDS, "of 96 bytes is touched at byte 96, past its end"),
    ("reads_into_the_padding", BOUNDS, "of 49 bytes is touched at byte 49, past its end"),
    ("frees_twice", BOUNDS, "is freed a second time at"),
    ("reads_across_a_realloc", BOUNDS, "at byte 92, after it was freed"),
    ("overruns_a_table_from_loading", BOUNDS, "the library's constructors"),
    ("overruns_on_a_thread", BOUNDS, "in a thread of the plugin's own"),
    ("overruns_one_of_many", BOUNDS, "of 268 bytes is written at byte 268"),
    ("reads_past_its_observations", BOUNDS, "of 32 bytes is touched at byte 32"),
    ("reads_past_its_action", BOUNDS, "of 1 byte is touched at byte 1"),
    ("writes_far_past_its_observations", BOUNDS, "of 32 bytes is touched at byte 96"),
    ("trusts_what_realloc_adds", UNSET, "reads unset bytes of a heap block of 192 bytes"),
    ("follows_an_unset_pointer", UNSET, "crashed"),
    ("leaves_a_lazy_table_unset", UNSET, "reads unset bytes of a heap block of 96 bytes"),
    ("reads_unset_for_rare_seeds", UNSET, "reads unset bytes of a heap block of 4 bytes"),
    ("reads_unset_at_an_end", UNSET, "`reward` of env"),
    ("leaks_on_a_thread", LEAKS, "in a thread of the plugin's own"),
    ("leaks_for_rare_seeds", LEAKS, "with further seeds"),
];

fn library(workshop: &Workshop, defines: &[&str]) -> Library {
    Library::open(workshop.compile(SOURCE, "heap", defines)).unwrap()
}

/// The line of [`SOURCE`] that has the plugin's name as its comment.
fn marked_line(plugin: &str) -> Option<u32> {
    let source = fs::read_to_string(root().join(SOURCE)).unwrap();
    let mark = format!("/* {plugin} */");
    let (_, number) = source.lines().zip(1..).find(|(line, _)| line.ends_with(&mark)).unwrap();
    Some(number)
}

#[track_caller]
fn failure<'r>(report: &'r Report, check: &str, message: &str) -> &'r CheckResult {
    let found = result(report, check);
    assert_eq!(found.status, Status::Fail, "{report}");
    assert_contains(&found.message, message);
    found
}

#[test]
fn each_misuse_in_a_library_fails_its_check_with_its_line() {
    let workshop = Workshop::new();
    let library = library(&workshop, &[]);
    for (plugin, check, message) in FAULTS {
        let report = kit().subject(plugin).only(check).library(&library).unwrap();
        assert_eq!(failure(&report, check, message).at.line, marked_line(plugin), "{report}");
    }
}

#[test]
fn their_mended_twins_and_a_plugin_that_uses_the_heap_freely_pass() {
    let workshop = Workshop::new();
    let report = kit().only("memory").library(&library(&workshop, &["MENDED"])).unwrap();
    assert!(report.iter().all(|result| result.status == Status::Pass), "{report}");
}

#[test]
fn a_misuse_fails_no_other_check() {
    let workshop = Workshop::new();
    let library = library(&workshop, &[]);
    let faults = [
        ("writes_before_the_start", BOUNDS),
        ("frees_twice", BOUNDS),
        ("follows_an_unset_pointer", UNSET),
    ];
    for (plugin, check) in faults {
        let report = kit().quick().subject(plugin).library(&library).unwrap();
        assert_eq!(with_status(&report, Status::Fail), [check], "{report}");
        assert!(with_status(&report, Status::Error).is_empty(), "{report}");
    }
}

#[test]
fn a_misuse_that_only_another_check_reaches_fails_that_check() {
    const SIZES: &str = "batch_independence.sizes";
    let plugin = "overruns_for_one_seed";
    let workshop = Workshop::new();
    let kit = kit().subject(plugin).only(BOUNDS).only(SIZES);
    let report = kit.library(&library(&workshop, &[])).unwrap();
    assert_eq!(result(&report, BOUNDS).status, Status::Pass);
    let found = failure(&report, SIZES, "is written at byte 96, past its end");
    assert_eq!(found.caused_by, None, "no other finding is its cause");
    assert_eq!(found.at.line, marked_line(plugin));
}

/// The checks of memory for a linked generator whose value is `function` of the seed.
fn linked(function: fn(u64) -> u64) -> Report {
    kit().only("memory").generator(&sketch(|b| mapping(b, function))).unwrap()
}

#[test]
fn linked_rust_that_reads_spare_capacity_fails() {
    const LINE: u32 = line!() + 2;
    let report = linked(|seed| {
        let counts: Vec<u64> = Vec::with_capacity(4);
        // SAFETY: none. It is the fault under test.
        seed ^ unsafe { black_box(counts.as_ptr()).read_volatile() }
    });
    assert_eq!(failure(&report, UNSET, "a heap block of 32 bytes").at.line, Some(LINE));
}

#[test]
fn linked_rust_that_reads_past_a_vector_fails() {
    const LINE: u32 = line!() + 2;
    let report = linked(|seed| {
        let weights = std::hint::black_box(vec![1_u64; 4]);
        // SAFETY: none. It is the fault under test.
        seed ^ unsafe { black_box(weights.as_ptr()).wrapping_add(4).read_volatile() }
    });
    assert_eq!(failure(&report, BOUNDS, "reads outside a heap block").at.line, Some(LINE));
}

#[test]
fn linked_rust_that_reads_a_dropped_box_fails() {
    const LINE: u32 = line!() + 2;
    let report = linked(|seed| {
        let boxed = Box::new([seed; 8]);
        let last = black_box(&raw const boxed[7]);
        drop(boxed);
        // SAFETY: none. It is the fault under test.
        unsafe { last.read_volatile() }
    });
    assert_eq!(failure(&report, BOUNDS, "still reads a heap block").at.line, Some(LINE));
}

#[test]
fn lazy_statics_thread_locals_a_cache_and_rayon_pass() {
    static SQUARES: LazyLock<Vec<u64>> = LazyLock::new(|| (0..64).map(|n| n * n).collect());
    static CACHE: LazyLock<Mutex<HashMap<u64, u64>>> = LazyLock::new(Mutex::default);
    thread_local! {
        static SCRATCH: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
    }
    let report = linked(|seed| {
        let terms: Vec<_> = SQUARES.par_iter().map(|square| square ^ seed).collect();
        SCRATCH.with_borrow_mut(|scratch| scratch.clone_from(&terms));
        *CACHE.lock().unwrap().entry(seed).or_insert(terms[7])
    });
    assert_eq!(with_status(&report, Status::Pass), [BOUNDS, UNSET, LEAKS], "{report}");
}

/// An environment with episodes of two steps, which remembers how the last ones ended.
struct Historian {
    rng: Rng,
    is_halfway: bool,
    history: VecDeque<u64>,
    remembered: usize,
}

impl Environment for Historian {
    type Observation = u64;
    type Action = u8;

    fn reset(&mut self, seed: u64, observation: &mut [u64]) {
        self.rng = Rng::new(seed);
        self.is_halfway = false;
        observation[0] = self.rng.next_u64();
    }

    fn step(&mut self, _: &mut [u8], observation: &mut [u64]) -> Transition {
        observation[0] = self.rng.next_u64();
        self.is_halfway = !self.is_halfway;
        if !self.is_halfway {
            self.history.truncate(self.remembered - 1);
            self.history.push_front(observation[0]);
        }
        Transition { reward: 0.0, terminal: !self.is_halfway }
    }
}

fn leaks_of_historian(remembered: usize) -> Report {
    let spaces = Spaces {
        observation: Channel::new("code"),
        action: Channel::new("key").within(0, 9),
        rewards: 0.0..=1.0,
        max_steps: Some(2),
    };
    let init =
        move || Historian { rng: Rng::new(0), is_halfway: false, history: [].into(), remembered };
    kit().only(LEAKS).steps(8).component(&from_env(spaces, init)).unwrap()
}

#[test]
fn a_history_that_only_grows_fails_though_it_is_freed_at_the_close() {
    let report = leaks_of_historian(usize::MAX);
    let found = failure(&report, LEAKS, "grows for as long as an instance lives");
    assert_eq!(found.at.file.as_deref(), Some(file!()));
}

#[test]
fn a_history_of_the_last_thousand_episodes_passes() {
    let report = leaks_of_historian(1_000);
    assert_eq!(result(&report, LEAKS).status, Status::Pass, "{report}");
}
