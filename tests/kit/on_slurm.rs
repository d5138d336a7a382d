//! Soaks on a real cluster, which `.ci/on-slurm` starts.

use std::ffi::OsString;
use std::fs;
use std::process::Command;
use std::time::Duration;

use scrutineer::Status;
use scrutineer::soak::{Slurm, check_backend};

use crate::soak_resumes::Held;
use crate::soaks::{NAN, assert_all_valid, soak};
use crate::support::*;

const WORDS: &str = "librare.so --seeds 60000 --tasks 2 --backend slurm";

/// The test cluster's configuration, which keeps these tests from any other cluster of the machine.
fn conf() -> OsString {
    std::env::var_os("SCRUTINEER_TEST_SLURM").expect("run this under .ci/on-slurm")
}

fn on_the_cluster(workshop: &Workshop, words: &str) -> Command {
    let mut soak = soak(workshop, words);
    soak.env("SLURM_CONF", conf()).env("SQUEUE_STATES", "FAILED");
    soak
}

/// The id of the Slurm job that the soak of [`WORDS`] submitted.
fn job_id(workshop: &Workshop) -> String {
    let state = fs::read(workshop.path("soak-rare-0-59999/soak.json")).unwrap();
    let state: serde_json::Value = serde_json::from_slice(&state).unwrap();
    state["submitted"]["handle"]["id"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn the_backend_keeps_the_contract() {
    let report =
        check_backend(|| Slurm::new().conf(conf()), std::env::temp_dir(), Duration::from_secs(120));
    assert!(report.iter().all(|result| result.status == Status::Pass), "{report}");
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn one_seed_in_200_000_is_found_as_it_is_locally_whatever_the_paths() {
    let workshop = Workshop::new();
    let library = "the \"plugin's\" $folder/lib 100%j.so";
    workshop.write(library, fs::read(workshop.rare()).unwrap());
    let run = |backend: &str, state: &str| {
        let mut soak = on_the_cluster(&workshop, &format!("--seeds 200000 --backend {backend}"));
        let report = Ran::of(soak.args([library, NAN, "--state", state])).report();
        assert_eq!(report.notes(), ["`rare` failed at these seeds: 123457"]);
        report
            .into_iter()
            .map(|result| (result.check, result.status, result.message, result.repeat))
            .collect::<Vec<_>>()
    };
    let local = run("local", "here");
    assert_eq!(run("slurm", "it's \"the\" state %a"), local);
    assert_eq!(run("slurm --tasks 3 --sbatch=--time=10", "back\\slash %a"), local);
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn a_killed_array_task_is_a_named_hole_that_a_resume_fills() {
    let workshop = Workshop::new();
    workshop.rare();
    let held = Held::start(&workshop, &mut on_the_cluster(&workshop, WORDS));
    let job = job_id(&workshop);
    succeed(Command::new("scancel").env("SLURM_CONF", conf()).arg(format!("{job}_0")));
    let hole = held.hole();
    assert_contains(&hole, &format!("task 0 of slurm job {job} "));
    assert_contains(&hole, "CANCELLED");
    fs::remove_file(workshop.path("gate")).unwrap();
    assert_all_valid(&Ran::of(&mut on_the_cluster(&workshop, WORDS)).report(), 60_000);
}

#[test]
#[ignore = "needs a Slurm cluster"]
fn tasks_outlive_the_command_and_are_found_again() {
    let workshop = Workshop::new();
    workshop.rare();
    let Held { mut driver, task } = Held::start(&workshop, &mut on_the_cluster(&workshop, WORDS));
    signal("KILL", &driver.id().to_string());
    driver.wait().unwrap();
    assert!(is_running(&task));
    fs::remove_file(workshop.path("gate")).unwrap();
    // There is no such partition, so the resumed soak would fail if it submitted anything.
    let resumed = Ran::of(on_the_cluster(&workshop, WORDS).arg("--sbatch=--partition=none"));
    assert_all_valid(&resumed.report(), 60_000);

    let refused = Ran::of(on_the_cluster(&workshop, WORDS).arg("--sbatch=--partition=none"));
    assert_contains(&refused.stderr, "invalid partition");
}
