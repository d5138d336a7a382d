//! What a soak asks of Slurm's commands. Scripts take their place, and run the tasks at once.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::soaks::{assert_all_valid, soak};
use crate::support::*;

const WORDS: &str = "librare.so --seeds 100 --tasks 1 --backend slurm";
/// Its last two arguments are the array's script and the folder of the run.
const SBATCH: &str = r#"
while [ $# -gt 2 ]; do shift; done
SLURM_ARRAY_TASK_ID=0 sh "$1" "$2"
echo "$ANSWER""#;
/// While the file `queued` is there, the queue has a task.
const SQUEUE: &str = r#"
echo "CLUSTER: gpu"
if [ -f queued ]; then echo "0 RUNNING"; fi"#;

/// A folder with a plugin, and with commands that note their arguments in `COMMAND.log`.
fn cluster() -> Workshop {
    let workshop = Workshop::new();
    workshop.rare();
    for (name, body) in [("sbatch", SBATCH), ("squeue", SQUEUE), ("scancel", "rm queued")] {
        let script = format!("#!/bin/sh\necho \"$*\" >>{name}.log\n{body}\n");
        let path = workshop.write(&format!("bin/{name}"), script);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    workshop
}

/// A soak to which `sbatch` gives this answer.
fn soak_on(cluster: &Workshop, more_words: &str, answer: &str) -> std::process::Command {
    let mut soak = soak(cluster, &format!("{WORDS} {more_words}"));
    soak.env("PATH", format!("{}:/usr/bin:/bin", cluster.path("bin").display()));
    soak.env("ANSWER", answer);
    soak
}

fn log(cluster: &Workshop, command: &str) -> String {
    fs::read_to_string(cluster.path(&format!("{command}.log"))).unwrap_or_default()
}

#[test]
fn tasks_are_followed_and_cancelled_on_the_cluster_that_took_them() {
    let cluster = cluster();
    cluster.write("queued", "");
    let words = "--sbatch=--clusters=gpu,cpu";
    let mut waiting = soak_on(&cluster, words, "7;gpu");
    let mut waiting = waiting.stdout(std::process::Stdio::null()).spawn().unwrap();
    eventually(|| (!log(&cluster, "squeue").is_empty()).then_some(()));
    let cancelled = Ran::of(soak_on(&cluster, words, "").arg("--cancel"));
    waiting.kill().unwrap();
    waiting.wait().unwrap();

    assert_eq!(cancelled.status, 0, "{cancelled:?}");
    assert_contains(&log(&cluster, "scancel"), "--clusters gpu ");
    assert!(log(&cluster, "squeue").lines().all(|line| line.contains("--clusters gpu ")));
}

#[test]
fn the_array_keeps_the_limit_on_tasks_at_once() {
    for (words, array) in [
        ("--sbatch=--time=5", "--array=0-0 "),
        ("--sbatch=--array=0-99%3", "--array=0-0%3 "),
        ("--sbatch=-a --sbatch=%4", "--array=0-0%4 "),
        ("--sbatch=--array=%3 --jobs 2", "--array=0-0%2 "),
    ] {
        let cluster = cluster();
        assert_all_valid(&Ran::of(&mut soak_on(&cluster, words, "7")).report(), 100);
        assert_contains(&log(&cluster, "sbatch"), array);
        assert!(!log(&cluster, "squeue").contains("--clusters"));
    }
}
