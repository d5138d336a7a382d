//! However a soak is stopped, it resumes with no seed lost or counted twice.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use scrutineer::{Kit, Report, Soak, Status};

use crate::soaks::{assert_all_valid, soak};
use crate::support::*;

const WORDS: &str = "librare.so --seeds 60000 --tasks 2";
const STATE: &str = "soak-rare-0-59999";

/// A soak whose first task waits at seed 20,000.
pub(crate) struct Held {
    pub(crate) driver: Child,
    /// The process id of the waiting task.
    pub(crate) task: String,
}

impl Held {
    pub(crate) fn start(workshop: &Workshop, soak: &mut Command) -> Self {
        workshop.write("gate", "");
        let driver =
            interruptible(soak).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let task = eventually(|| {
            let written = fs::read_to_string(workshop.path("waiting")).ok()?;
            // Until the newline is there, the task may have written only part of its id.
            written.strip_suffix('\n').map(str::to_owned)
        });
        Self { driver, task }
    }

    /// Waits for the soak to end, and returns the message about its missing seeds. They must be in
    /// the first task, and include seed 20,000.
    pub(crate) fn hole(self) -> String {
        let output = self.driver.wait_with_output().unwrap();
        let report: Report = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(1));
        let hole = report.failures().next().unwrap();
        assert_eq!(hole.check, "completeness");
        assert_eq!(hole.status, Status::Error);
        let (first, rest) = hole.message.strip_prefix("seeds ").unwrap().split_once(' ').unwrap();
        assert!((1_001..=20_000).contains(&first.parse().unwrap()), "{first}");
        assert_contains(rest, "to 29999 are missing: task 0 of ");
        hole.message.clone()
    }
}

fn rare_workshop() -> Workshop {
    let workshop = Workshop::new();
    workshop.rare();
    workshop
}

/// The bytes of a library with one more at the end, so that it loads but counts as another build.
fn another_build_of(library: &Path) -> Vec<u8> {
    let mut bytes = fs::read(library).unwrap();
    bytes.push(0);
    bytes
}

fn assert_resumes(workshop: &Workshop) {
    fs::remove_file(workshop.path("gate")).unwrap();
    assert_all_valid(&Ran::of(&mut soak(workshop, WORDS)).report(), 60_000);
    assert!(!workshop.path(STATE).exists());
}

#[test]
fn a_killed_task_is_a_named_hole_that_a_resume_fills() {
    let workshop = rare_workshop();
    let held = Held::start(&workshop, &mut soak(&workshop, WORDS));
    signal("KILL", &held.task);
    assert_contains(&held.hole(), "failed with status 137");
    assert_resumes(&workshop);
}

#[test]
fn a_soak_that_is_interrupted_or_killed_leaves_no_task_and_keeps_what_was_done() {
    for how in ["INT", "KILL"] {
        let workshop = rare_workshop();
        let Held { mut driver, task } = Held::start(&workshop, &mut soak(&workshop, WORDS));
        assert_contains(&Ran::of(&mut soak(&workshop, WORDS)).stderr, "another soak is using");
        signal(how, &driver.id().to_string());
        driver.wait().unwrap();
        eventually(|| (!is_running(&task)).then_some(()));

        // The second soak takes over the seeds that the first one tried, and does not submit them.
        fs::remove_file(workshop.path("waiting")).unwrap();
        let Held { mut driver, .. } = Held::start(&workshop, &mut soak(&workshop, WORDS));
        let stored = fs::read(workshop.path(STATE).join("soak.json")).unwrap();
        let state: serde_json::Value = serde_json::from_slice(&stored).unwrap();
        assert!(state["covered"]["tried"][0][1].as_u64().unwrap() > 1_000, "{state}");
        driver.kill().unwrap();
        driver.wait().unwrap();
        assert_resumes(&workshop);
    }
}

#[test]
fn a_soak_can_be_cancelled_from_another_process() {
    let workshop = rare_workshop();
    let held = Held::start(&workshop, &mut soak(&workshop, WORDS));
    assert_eq!(Ran::of(soak(&workshop, WORDS).args(["--cancel", "--param=flaw=crash"])).status, 2);
    assert_eq!(Ran::of(soak(&workshop, WORDS).arg("--cancel")).status, 0);
    assert_contains(&held.hole(), "was cancelled");
    assert_resumes(&workshop);
}

#[test]
fn a_complete_soak_removes_only_its_own_files() {
    let workshop = rare_workshop();
    let notes = workshop.write("soak-rare-0-9/notes.txt", "mine");
    assert_eq!(workshop.cli("soak librare.so --seeds 10").status, 0);
    let entries = fs::read_dir(notes.parent().unwrap()).unwrap();
    let left: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(left, [notes]);
}

#[test]
fn two_builds_are_never_mixed() {
    let workshop = rare_workshop();
    let words = "librare.so --seeds 130000 --tasks 1 --param flaw=crash";
    let held = Held::start(&workshop, &mut soak(&workshop, words));

    // A rename leaves the file that the waiting task has loaded as it is.
    let library = workshop.path("librare.so");
    let copy = workshop.write("copy", another_build_of(&library));
    fs::rename(copy, library).unwrap();
    fs::remove_file(workshop.path("gate")).unwrap();

    let output = held.driver.wait_with_output().unwrap();
    let report: Report = serde_json::from_slice(&output.stdout).unwrap();
    assert_contains(&result(&report, "completeness").message, "the library has changed");
}

#[test]
fn a_state_is_not_resumed_by_another_soak() {
    let workshop = rare_workshop();
    let run = |words: &str| Ran::of(soak(&workshop, words).args(["librare.so", "--state=kept"]));
    assert_all_valid(&run("--seeds 100").report(), 100);
    assert_all_valid(&run("--seeds 100 --timeout 99 --tasks 3").report(), 100);
    assert_contains(&run("--seeds 101").stderr, "kept holds a soak with other seeds");
    assert_contains(&run("--seeds 100 --param flaw=crash").stderr, "with other options");
    let library = workshop.path("librare.so");
    fs::write(&library, another_build_of(&library)).unwrap();
    assert_contains(&run("--seeds 100").stderr, "with another build of the plugin");
    workshop.write("kept/soak.json", r#"{"format": 2}"#);
    assert_contains(&run("--seeds 100").stderr, "upgrade Scrutineer");
}

#[test]
fn a_linked_soak_resumes_too() {
    let workshop = Workshop::new();
    let soak = Soak::new(300).tasks(1).state(workshop.path("state"));
    let plugin = sketch(|b| mapping(b, |seed| if seed == 100 { f32::NAN } else { seed as f32 }));
    let report = Kit::new().soak(&plugin, &soak.clone().max_failures(1)).unwrap();
    assert_eq!(
        result(&report, "completeness").message,
        "stopped at 1 failing seed, with 199 seeds untried"
    );
    let soak = soak.on_progress(|progress| assert!(progress.tried > 101));
    let report = Kit::new().soak(&plugin, &soak).unwrap();
    assert_eq!(with_status(&report, Status::Fail), ["output.finite"]);
    assert_eq!(result(&report, "yield").evidence["envs"], "299");
}

#[test]
fn a_state_of_format_1_is_resumed() {
    let workshop = Workshop::new();
    workshop.write("state/soak.json", include_str!("../fixtures/soak-format-1.json"));
    let report = Ran::of(&mut soak(&workshop, "polar --seeds 40 --state state")).report();
    assert_eq!(result(&report, "output.finite").message, "a failure that was stored");
    assert_eq!(result(&report, "determinism").message, "holds for 39 valid envs");
    assert_eq!(result(&report, "completeness").message, "seeds 0 to 39");
}
