//! One task of a soak: this same program, started by a backend and diverted before `main`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs, slice};

use serde::{Deserialize, Serialize};

use super::Task;
use super::covered::{Covered, Seeds};
use super::plan::SoakPlan;
use super::search::search;
use super::state::{self, FORMAT, SAVE_INTERVAL};
use crate::check::KitConfig;
use crate::error::Error;
use crate::files::known_format;
use crate::language::{self, Language};
use crate::options::Options;
use crate::process::OUTPUT;
use crate::report::Build;
use crate::runner::worker::mark_for_language;
use crate::runner::{Library, Runner, devices};
use crate::target::Target;
use crate::text::printable;

/// The environment variable that makes this program a task. It holds the [`TaskOrder`] as JSON.
pub(crate) const TASK_MARK: &str = "SCRUTINEER_TASK";
/// The file in a task's output folder that says how far the task is.
pub(super) const CHECKPOINT_FILE: &str = "progress.json";

/// All that one task is to do.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskOrder {
    /// A built-in has no library.
    library: Option<PathBuf>,
    /// The library's digest.
    build: String,
    /// The files of code that the soak has seen so far.
    #[serde(default)]
    files: Build,
    plugin: String,
    options: Options,
    seeds: Seeds,
    /// A task that an earlier version has queued may start after an upgrade, so the key stays.
    #[serde(rename = "most_failures")]
    max_failures: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    #[serde(deserialize_with = "known_format::<_, FORMAT>")]
    format: u32,
    pub(super) covered: Covered,
}

impl Checkpoint {
    /// A checkpoint that is missing, or that a dying machine has cut short, counts as empty. That
    /// costs only its work.
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let empty = Self { format: FORMAT, covered: Covered::default() };
        serde_json::from_slice(bytes).unwrap_or(empty)
    }
}

impl TaskOrder {
    pub(super) fn new(plan: &SoakPlan<'_>, build: &str, files: &Build, seeds: &Seeds) -> Self {
        Self {
            library: plan.runner.origin().library().map(Path::to_owned),
            build: build.to_owned(),
            files: files.clone(),
            plugin: plan.plugin_name().to_owned(),
            options: plan.config.options.clone(),
            seeds: seeds.clone(),
            max_failures: plan.soak.max_failures,
        }
    }

    /// The command that does this order, perhaps on another machine.
    pub(super) fn to_task(&self) -> Result<Task, Error> {
        let json = serde_json::to_string(self).map_err(Error::usage)?;
        if let Some([program, arguments @ ..]) = language::installed().map(Language::command) {
            let task = arguments.iter().fold(Task::new(program), Task::arg);
            return Ok(task.env(mark_for_language(TASK_MARK), json));
        }
        let program = env::current_exe().map_err(Error::Worker)?;
        Ok(Task::new(program).arg("--scrutineer-task").env(TASK_MARK, json))
    }

    fn run(&self, checkpoint_path: &Path) -> Result<(), Error> {
        devices::choose(&self.options.devices)?;
        let config = KitConfig { options: self.options.clone(), ..KitConfig::default() };
        let runner = Runner::one_of(&self.open_library()?, slice::from_ref(&self.plugin))?;

        // A scheduler may start a task again.
        let mut checkpoint = Checkpoint::parse(&fs::read(checkpoint_path).unwrap_or_default());
        let remaining = checkpoint.covered.remaining(&self.seeds, self.max_failures);
        let mut last_save = Instant::now();
        let searched = search(&config, &runner, &self.files, &remaining, |more| {
            let is_save_due = last_save.elapsed() >= SAVE_INTERVAL || !more.failures.is_empty();
            checkpoint.covered += more;
            if is_save_due {
                last_save = Instant::now();
                state::save(checkpoint_path, &checkpoint)?;
            }
            Ok(!checkpoint.covered.remaining(&self.seeds, self.max_failures).is_empty())
        });
        // What was done is saved even if the search has failed.
        let saved = state::save(checkpoint_path, &checkpoint);
        searched.and(saved)
    }

    /// Each new worker opens the file again, so it must stay the build that the soak began with.
    fn open_library(&self) -> Result<Library, Error> {
        let target = match &self.library {
            Some(path) => Target::Library(path.clone()),
            None => Target::Builtin(self.plugin.clone()),
        };
        let library = Library::of(&target, self.options.timeout()?).and_then(Library::pinned);
        // A changed file may also fail to load, and the change is then the better explanation.
        if state::digest_of_library(self.library.as_deref())? != self.build {
            return Err(Error::LibraryChanged);
        }
        library
    }
}

/// Does a [`TaskOrder`] that is given as JSON, and says on standard error what went wrong.
pub(crate) fn serve_task(json: &str) -> io::Result<()> {
    run_task(json).map_err(|error| {
        let _ = writeln!(io::stderr(), "error: {}", printable(&error.to_string()));
        io::Error::other(error)
    })
}

fn run_task(json: &str) -> Result<(), Error> {
    let Some(output) = env::var_os(OUTPUT) else {
        return Err(Error::usage(format!("the backend did not set {OUTPUT}")));
    };
    let order: TaskOrder = serde_json::from_str(json).map_err(|cause| {
        Error::usage(format!("the program has changed since it submitted this task: {cause}"))
    })?;
    order.run(&Path::new(&output).join(CHECKPOINT_FILE))
}
