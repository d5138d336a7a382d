//! The contract of [`Backend`], written on the public registry as one for a trait of your own would
//! be.

use std::fmt::Debug;
use std::path::Path;
use std::time::{Duration, Instant};

use scrutineer_checks::{Check, Contract, Finding, Outcome, Registry, Selection};
use scrutineer_host::DeviceKind;
use tempfile::TempDir;

use super::TaskState::{self, *};
use super::{Backend, Handle, Task};
use crate::process::nap;
use crate::{Error, Report};

/// Each of these is read by a shell, by `sbatch` or by both.
const AWKWARD: &str = "a b 'c' \"d\" $HOME `e` %j ; * é";
/// Counts in `ticks` until it is stopped, or for ten minutes.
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
    /// Its checks.
    pub fn registry() -> Registry<Self> {
        let check = |name: &str, body: fn(&Bench<'_>) -> Outcome, rule: &str| {
            Check::new(format!("backend.{name}"), body).rule(rule)
        };
        Registry::from_iter([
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
        ])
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
    Report::of_contract(
        make().name(),
        DeviceKind::Cpu,
        &Backends::registry(),
        &bench,
        &Selection::default(),
    )
    .expect("nothing is named")
}

/// Tasks that were submitted. Dropping it cancels them.
struct Trial<'a> {
    backend: Box<dyn Backend + 'a>,
    handle: Handle,
    patience: Duration,
    folder: TempDir,
}

fn broke(error: Error) -> Finding {
    Finding::Accident(error.to_string())
}

fn script(text: &str) -> Task {
    Task::new("sh").arg("-c").arg(text).arg("sh")
}

fn expect<T: PartialEq + Debug>(what: &str, got: T, want: T) -> Result<(), Finding> {
    if got == want { Ok(()) } else { Err(Finding::Fail(format!("{what}: {got:?}, not {want:?}"))) }
}

impl<'a> Trial<'a> {
    fn new(bench: &Bench<'a>, tasks: &[Task]) -> Result<Self, Finding> {
        let folder = tempfile::Builder::new().prefix(AWKWARD).tempdir_in(bench.folder);
        let (folder, backend) =
            (folder.map_err(|it| Finding::Error(it.to_string()))?, (bench.make)());
        let handle = backend.submit(tasks, folder.path()).map_err(broke)?;
        Ok(Self { backend, handle, patience: bench.patience, folder })
    }

    fn wait(
        &self,
        until: &str,
        holds: impl Fn(&[TaskState]) -> Result<bool, Finding>,
    ) -> Result<Vec<TaskState>, Finding> {
        let start = Instant::now();
        loop {
            let states = self.backend.state(&self.handle).map_err(broke)?;
            if holds(&states)? {
                return Ok(states);
            }
            if start.elapsed() > self.patience {
                return Err(Finding::Fail(format!(
                    "it waited in vain until {until}: the states are {states:?}"
                )));
            }
            nap(start, self.backend.poll_interval());
        }
    }

    fn ended(&self) -> Result<Vec<TaskState>, Finding> {
        self.wait("all tasks had ended", |states| Ok(states.iter().all(|it| it.has_ended())))
    }

    fn text(&self, task: usize, file: &str) -> Result<Option<String>, Finding> {
        let bytes = self.backend.fetch(&self.handle, task, file).map_err(broke)?;
        Ok(bytes.map(|it| String::from_utf8_lossy(&it).into_owned()))
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        let _ = self.backend.cancel(&self.handle);
    }
}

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
    expect("the states are", trial.ended()?, vec![Succeeded; 2])?;
    for (task, words) in ["zero", "one"].into_iter().enumerate() {
        expect(
            &format!("the file of task {task} is"),
            trial.text(task, "said")?.as_deref(),
            Some(words),
        )?;
    }
    expect("a file that was never written is", trial.text(0, "unsaid")?, None)?;
    Ok("2 tasks, each with its own file".to_owned())
}

fn failure(bench: &Bench<'_>) -> Outcome {
    let trial =
        Trial::new(bench, &[script("exit 3"), Task::new("no such program"), writes("after")])?;
    expect("the states are", trial.ended()?, vec![Failed(3), Failed(127), Succeeded])?;
    Ok("2 failures, and the task after them".to_owned())
}

fn killed(bench: &Bench<'_>) -> Outcome {
    match Trial::new(bench, &[script("kill -9 $$")])?.ended()?[..] {
        [state @ (Failed(_) | Lost)] => Ok(format!("the task {state}")),
        ref states => Err(Finding::Fail(format!("the states are {states:?}"))),
    }
}

fn logs(bench: &Bench<'_>) -> Outcome {
    let names = ["zero", "one"];
    let trial =
        Trial::new(bench, &names.map(|name| script("echo out-$1; echo err-$1 >&2").arg(name)))?;
    trial.ended()?;
    for (task, name) in names.into_iter().enumerate() {
        let log = trial.backend.logs(&trial.handle, task).map_err(broke)?;
        let mut lines = Vec::from_iter(
            log.lines().filter(|it| it.starts_with("out-") || it.starts_with("err-")),
        );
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
    let task = script(r#"printf '%s|' "$@" "$WORDS" "$(pwd -P)" >"$SCRUTINEER_OUTPUT/said""#);
    let trial = Trial::new(bench, &[words.iter().fold(task, Task::arg).env("WORDS", AWKWARD)])?;
    trial.ended()?;
    let here = std::env::current_dir().map_err(|it| Finding::Error(it.to_string()))?;
    expect(
        "the task got",
        trial.text(0, "said")?,
        Some(format!("{}|{AWKWARD}|{}|", words.join("|"), here.display())),
    )?;
    Ok("spaces, quotes and the like, in 5 arguments, a variable and a path".to_owned())
}

fn cancel(bench: &Bench<'_>) -> Outcome {
    let trial = Trial::new(bench, &[script("true"), script(TICKS)])?;
    trial.wait("one task had ended and the file of a running one could be fetched", |states| {
        Ok(states == [Succeeded, Running] && trial.text(1, "ticks")?.is_some())
    })?;
    for time in ["once", "twice"] {
        trial.backend.cancel(&trial.handle).map_err(broke)?;
        expect(
            &format!("cancelled {time}, the states are"),
            trial.ended()?,
            vec![Succeeded, Cancelled],
        )?;
    }
    let ticks = trial.text(1, "ticks")?;
    std::thread::sleep(Duration::from_millis(400));
    expect("the cancelled task goes on, and its ticks are", trial.text(1, "ticks")?, ticks)?;
    Ok("a running task stops, and an ended one stays as it was".to_owned())
}

fn handle(bench: &Bench<'_>) -> Outcome {
    let mut trial = Trial::new(bench, &[writes("first")])?;
    // A second run in the same folder must not be taken for the first.
    let second = trial.backend.submit(&[writes("second")], trial.folder.path()).map_err(broke)?;
    let stored = serde_json::to_string(&[&trial.handle, &second])
        .and_then(|it| serde_json::from_str::<[Handle; 2]>(&it));
    trial.backend = (bench.make)();
    for (handle, words) in
        stored.map_err(|it| Finding::Fail(it.to_string()))?.into_iter().zip(["first", "second"])
    {
        trial.handle = handle;
        expect("from another instance, the states are", trial.ended()?, vec![Succeeded])?;
        expect(
            "from another instance, the file is",
            trial.text(0, "said")?.as_deref(),
            Some(words),
        )?;
    }
    Ok("2 runs in one folder".to_owned())
}
