//! The contract of [`Backend`], written on the public registry as one for a trait of your own would
//! be.

use std::fmt::Debug;
use std::path::Path;
use std::time::{Duration, Instant};

use scrutineer_checks::{Check, Contract, Finding, FindingKind, Outcome, Registry, Selection};
use scrutineer_host::DeviceKind;
use tempfile::TempDir;

use super::TaskState::{self, Cancelled, Failed, Lost, Running, Succeeded};
use super::{Backend, Handle, Task};
use crate::process::sleep_between_polls;
use crate::{Error, Report};

/// Each of these is read by a shell, by `sbatch` or by both.
const AWKWARD: &str = "a b 'c' \"d\" $HOME `e` %j ; * é";
/// A script that adds to the file `ticks` until it is stopped, or for ten minutes.
const TICKS: &str = r#"cd "$SCRUTINEER_OUTPUT"; echo started; for i in $(seq 6000); do printf . >>ticks || exit; sleep 0.1; done"#;

/// The contract of a [`Backend`].
#[derive(Clone, Copy, Debug)]
pub struct Backends;

/// What the checks of a backend are given.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    /// Makes an instance that knows nothing of the others.
    pub make: &'a dyn Fn() -> Box<dyn Backend + 'a>,
    /// A folder that the tasks can reach.
    pub folder: &'a Path,
    /// How long tasks of a few milliseconds may wait in a queue.
    pub patience: Duration,
}

impl Contract for Backends {
    type Subject<'a> = Bench<'a>;
}

impl Backends {
    /// Returns the checks of this contract.
    pub fn registry() -> Registry<Self> {
        let check = |name: &str, body: fn(&Bench<'_>) -> Outcome, rule: &str| {
            Check::new(format!("backend.{name}"), body).rule(rule)
        };
        let checks = [
            check(
                "outputs",
                outputs,
                "A task that succeeds is reported so, and what it wrote can be fetched.",
            )
            .prerequisite(),
            check(
                "failure",
                failure,
                "A task that fails is reported with its status, and the others still run.",
            ),
            check("killed", killed, "A task that is killed ends, and not as a success."),
            check("logs", logs, "Each task has a log of its own, with both of its streams."),
            check("arguments", arguments, "Arguments, variables and paths reach a task intact."),
            check(
                "cancel",
                cancel,
                "Cancelling stops what has not ended, and changes nothing else.",
            ),
            check("handle", handle, "A stored handle finds its run from another instance."),
        ];
        checks.into_iter().collect()
    }
}

/// Checks the backends that `make` gives, with small shell scripts. Their files go to `folder`,
/// which the tasks must be able to reach, and each may wait `patience` in a queue.
///
/// ```
/// use scrutineer::soak::{Local, check_backend};
///
/// let patience = std::time::Duration::from_secs(60);
/// check_backend(Local::new, std::env::temp_dir(), patience).assert_ok();
/// ```
pub fn check_backend<B: Backend>(
    make: impl Fn() -> B,
    folder: impl AsRef<Path>,
    patience: Duration,
) -> Report {
    let bench = Bench { make: &|| Box::new(make()), folder: folder.as_ref(), patience };
    let registry = Backends::registry();
    Report::of_contract(make().name(), DeviceKind::Cpu, &registry, &bench, &Selection::default())
        .expect("the default selection names no check")
}

/// Tasks that were submitted. Dropping it cancels them.
struct Trial<'a> {
    backend: Box<dyn Backend + 'a>,
    handle: Handle,
    timeout: Duration,
    folder: TempDir,
}

fn accident(error: Error) -> Finding {
    Finding::new(FindingKind::Failed, error.to_string())
}

fn script(text: &str) -> Task {
    Task::new("sh").arg("-c").arg(text).arg("sh")
}

fn expect<T: PartialEq + Debug>(what: &str, got: T, want: T) -> Result<(), Finding> {
    if got == want { Ok(()) } else { Err(Finding::Fail(format!("{what}: {got:?}, not {want:?}"))) }
}

impl<'a> Trial<'a> {
    fn new(bench: &Bench<'a>, tasks: &[Task]) -> Result<Self, Finding> {
        let folder = tempfile::Builder::new()
            .prefix(AWKWARD)
            .tempdir_in(bench.folder)
            .map_err(|error| Finding::Error(error.to_string()))?;
        let backend = (bench.make)();
        let handle = backend.submit(tasks, folder.path()).map_err(accident)?;
        Ok(Self { backend, handle, timeout: bench.patience, folder })
    }

    /// Polls the tasks' states until `holds` is true of them. `until` says that in words.
    fn wait(
        &self,
        until: &str,
        holds: impl Fn(&[TaskState]) -> Result<bool, Finding>,
    ) -> Result<Vec<TaskState>, Finding> {
        let start = Instant::now();
        loop {
            let states = self.backend.state(&self.handle).map_err(accident)?;
            if holds(&states)? {
                return Ok(states);
            }
            if start.elapsed() > self.timeout {
                return Err(Finding::Fail(format!(
                    "it waited in vain until {until}: the states are {states:?}"
                )));
            }
            sleep_between_polls(start, self.backend.poll_interval());
        }
    }

    /// Waits for all of the tasks to end, and returns their states.
    fn final_states(&self) -> Result<Vec<TaskState>, Finding> {
        self.wait("all tasks had ended", |states| Ok(states.iter().all(|state| state.has_ended())))
    }

    fn fetch_text(&self, task: usize, file: &str) -> Result<Option<String>, Finding> {
        let bytes = self.backend.fetch(&self.handle, task, file).map_err(accident)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        let _ = self.backend.cancel(&self.handle);
    }
}

/// Returns a task that writes `words` to the file `said`, if its output folder starts empty.
fn writes(words: &str) -> Task {
    script(r#"cd "$SCRUTINEER_OUTPUT" && test -z "$(ls)" && printf %s "$1" >said"#).arg(words)
}

fn outputs(bench: &Bench<'_>) -> Outcome {
    let trial = Trial::new(bench, &[writes("zero"), writes("one")])?;
    expect(
        "the handle's backend and tasks are",
        (&*trial.handle.backend, trial.handle.tasks),
        (trial.backend.name(), 2),
    )?;
    expect("the states are", trial.final_states()?, vec![Succeeded; 2])?;
    for (task, words) in ["zero", "one"].into_iter().enumerate() {
        expect(
            &format!("the file of task {task} is"),
            trial.fetch_text(task, "said")?.as_deref(),
            Some(words),
        )?;
    }
    expect("a file that was never written is", trial.fetch_text(0, "unsaid")?, None)?;
    Ok("2 tasks, each with its own file".to_owned())
}

fn failure(bench: &Bench<'_>) -> Outcome {
    let trial =
        Trial::new(bench, &[script("exit 3"), Task::new("no such program"), writes("after")])?;
    expect("the states are", trial.final_states()?, vec![Failed(3), Failed(127), Succeeded])?;
    Ok("2 failures, and the task after them".to_owned())
}

fn killed(bench: &Bench<'_>) -> Outcome {
    let trial = Trial::new(bench, &[script("kill -9 $$")])?;
    let states = trial.final_states()?;
    match states.as_slice() {
        [state @ (Failed(_) | Lost)] => Ok(format!("the task {state}")),
        _ => Err(Finding::Fail(format!("the states are {states:?}"))),
    }
}

fn logs(bench: &Bench<'_>) -> Outcome {
    let names = ["zero", "one"];
    let tasks = names.map(|name| script("echo out-$1; echo err-$1 >&2").arg(name));
    let trial = Trial::new(bench, &tasks)?;
    trial.final_states()?;
    for (task, name) in names.into_iter().enumerate() {
        let log = trial.backend.logs(&trial.handle, task).map_err(accident)?;
        let mut lines: Vec<&str> = log
            .lines()
            .filter(|line| line.starts_with("out-") || line.starts_with("err-"))
            .collect();
        lines.sort_unstable();
        expect(
            &format!("the log of task {task} has"),
            lines.join(" "),
            format!("err-{name} out-{name}"),
        )?;
    }
    Ok("both streams of 2 tasks".to_owned())
}

fn arguments(bench: &Bench<'_>) -> Outcome {
    let words = [AWKWARD, "", "two\nlines", "back\\slash", "--help"];
    let mut task = script(r#"printf '%s|' "$@" "$WORDS" "$(pwd -P)" >"$SCRUTINEER_OUTPUT/said""#);
    for word in words {
        task = task.arg(word);
    }
    let trial = Trial::new(bench, &[task.env("WORDS", AWKWARD)])?;
    trial.final_states()?;
    let here = std::env::current_dir().map_err(|error| Finding::Error(error.to_string()))?;
    let want = format!("{}|{AWKWARD}|{}|", words.join("|"), here.display());
    expect("the task got", trial.fetch_text(0, "said")?, Some(want))?;
    Ok("spaces, quotes and the like, in 5 arguments, a variable and a path".to_owned())
}

fn cancel(bench: &Bench<'_>) -> Outcome {
    let trial = Trial::new(bench, &[script("true"), script(TICKS)])?;
    trial.wait("one task had ended and the file of a running one could be fetched", |states| {
        Ok(states == [Succeeded, Running] && trial.fetch_text(1, "ticks")?.is_some())
    })?;
    for time in ["once", "twice"] {
        trial.backend.cancel(&trial.handle).map_err(accident)?;
        expect(
            &format!("cancelled {time}, the states are"),
            trial.final_states()?,
            vec![Succeeded, Cancelled],
        )?;
    }
    let ticks = trial.fetch_text(1, "ticks")?;
    std::thread::sleep(Duration::from_millis(400));
    expect("the cancelled task goes on, and its ticks are", trial.fetch_text(1, "ticks")?, ticks)?;
    Ok("a running task stops, and an ended one stays as it was".to_owned())
}

fn handle(bench: &Bench<'_>) -> Outcome {
    let mut trial = Trial::new(bench, &[writes("first")])?;
    // A second run in the same folder must not be taken for the first.
    let second =
        trial.backend.submit(&[writes("second")], trial.folder.path()).map_err(accident)?;
    let stored = through_json(&[&trial.handle, &second])
        .map_err(|error| Finding::Fail(error.to_string()))?;
    trial.backend = (bench.make)();
    for (handle, words) in stored.into_iter().zip(["first", "second"]) {
        trial.handle = handle;
        expect("from another instance, the states are", trial.final_states()?, vec![Succeeded])?;
        expect(
            "from another instance, the file is",
            trial.fetch_text(0, "said")?.as_deref(),
            Some(words),
        )?;
    }
    Ok("2 runs in one folder".to_owned())
}

/// Stores handles as JSON, and reads them back.
fn through_json(handles: &[&Handle]) -> serde_json::Result<Vec<Handle>> {
    serde_json::from_str(&serde_json::to_string(handles)?)
}
