//! Runs a soak on a backend: submits its tasks, and gathers what they have done.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use std::{env, thread};

use scrutineer_host::DeviceKind;

use super::covered::{self, Covered, Seeds};
use super::plan::SoakPlan;
use super::state::{self, Identity, State, Store, Submitted};
use super::task::{CHECKPOINT_FILE, Checkpoint, TaskOrder};
use super::{Backend, Handle, Local, Slurm, Soak, SoakJob, TaskState, results};
use crate::check::KitConfig;
use crate::error::Error;
use crate::process::{last_lines, sleep_between_polls};
use crate::report::Report;
use crate::runner::{Library, Runner, devices};
use crate::target::Target;

const DEFAULT_CLUSTER_TASKS: usize = 16;
const LOG_LINES: usize = 3;
const MAX_RETRIES: usize = 5;
/// On Slurm these polls take a minute, which is how long NFS may go on hiding a new file.
const POLLS_FOR_LATE_FILES: usize = 6;

pub(crate) fn soak_on_backend(
    config: &KitConfig,
    target: &Target,
    soak: &Soak,
) -> Result<Report, Error> {
    let library = Library::of(target, config.options.timeout()?)?;
    let plan = SoakPlan::new(config, Runner::one_of(&library, &config.options.subjects)?, soak)?;
    let backend = chosen_backend(&plan);
    if backend.name() == Local::NAME {
        devices::choose(&plan.config.options.devices)?;
    }
    // Bad usage shows here, and not in each task. Their GPU need not be on this machine.
    let on_cpu = plan.config.job_settings(&plan.config.options, DeviceKind::Cpu);
    plan.runner.session(&SoakJob, on_cpu, |session| session.start())?;

    let resumable = state_folder(&plan);
    let temporary;
    let folder = match &resumable {
        Some(folder) => folder.as_path(),
        None => {
            temporary = tempfile::tempdir().map_err(Error::path(env::temp_dir()))?;
            temporary.path()
        }
    };
    let build = state::digest_of_library(library.path())?;
    let store = Store::open(
        folder,
        Identity::of(&plan, library.plugins(), build.clone())?,
        plan.runner.build(),
    )?;
    let mut submitter = Submitter { plan: &plan, store, resumable: resumable.as_deref() };
    // An earlier run may have left tasks behind.
    submitter.gather()?;
    // Those tasks may have opened a library that has been rebuilt since.
    submitter.store.require_build(&plan.runner.build())?;
    let holes = submitter.submit(&*backend, &build).and_then(|()| submitter.gather());

    let store = submitter.store;
    let covered = store.state.covered.clone();
    let is_worth_keeping = match &holes {
        Ok(holes) => !holes.is_empty(),
        Err(_) => !covered.tried.is_empty() || store.state.submitted.is_some(),
    };
    if soak.state.is_none() && !is_worth_keeping {
        store.remove();
    }
    results::report(&plan, &covered, holes?)
}

/// Cancels the tasks of a soak, and says whether any had not ended.
pub(crate) fn cancel(config: &KitConfig, target: &Target, soak: &Soak) -> Result<bool, Error> {
    let library = Library::of(target, config.options.timeout()?)?;
    let plan = SoakPlan::new(config, Runner::one_of(&library, &config.options.subjects)?, soak)?;
    let Some(folder) = state_folder(&plan) else { return Ok(false) };
    let Some(state) = State::read(&folder)? else { return Ok(false) };
    let Some(Submitted { handle, .. }) = &state.submitted else { return Ok(false) };
    // The build is not compared, since a rebuild is a usual reason to cancel.
    if !state.identity.is_asked_for_by(&plan) {
        return Ok(false);
    }
    let backend = backend_of(&plan, handle)?;
    if backend.state(handle)?.iter().all(|task| task.has_ended()) {
        return Ok(false);
    }
    backend.cancel(handle)?;
    Ok(true)
}

fn chosen_backend(plan: &SoakPlan<'_>) -> Arc<dyn Backend> {
    match &plan.soak.backend {
        Some(backend) => Arc::clone(backend),
        None => Arc::new(Local::new().jobs(plan.local_jobs())),
    }
}

/// The backend that has the tasks of `handle`. A soak may be resumed on another than it began on.
fn backend_of(plan: &SoakPlan<'_>, handle: &Handle) -> Result<Arc<dyn Backend>, Error> {
    let known = [chosen_backend(plan), Arc::new(Local::new()), Arc::new(Slurm::new())];
    let name = &handle.backend;
    let found = known.into_iter().find(|backend| backend.name() == name);
    found.ok_or_else(|| {
        Error::usage(format!("the soak has tasks on the `{name}` backend: use that one"))
    })
}

/// The folder from which the soak can be resumed. It has one if it was given one or a backend.
fn state_folder(plan: &SoakPlan<'_>) -> Option<PathBuf> {
    if plan.soak.state.is_some() || plan.soak.backend.is_none() {
        return plan.soak.state.clone();
    }
    let name = plan.plugin_name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    Some(format!("soak-{name:.64}-{}-{}", plan.seeds.start, plan.seeds.end - 1).into())
}

struct Submitter<'a> {
    plan: &'a SoakPlan<'a>,
    store: Store,
    /// The store's folder, unless that is temporary.
    resumable: Option<&'a Path>,
}

impl Submitter<'_> {
    /// Submits tasks for the seeds that are left. `build` is the library's digest.
    fn submit(&mut self, backend: &dyn Backend, build: &str) -> Result<(), Error> {
        let is_local = backend.name() == Local::NAME;
        let default_tasks = if is_local { self.plan.local_jobs() } else { DEFAULT_CLUSTER_TASKS };
        let parts = self.plan.parts(&self.store.state.covered, default_tasks);
        if parts.is_empty() {
            return Ok(());
        }
        let files = &self.store.state.covered.build;
        let mut tasks = Vec::new();
        for seeds in &parts {
            tasks.push(TaskOrder::new(self.plan, build, files, seeds).to_task()?);
        }
        let handle = backend.submit(&tasks, &self.store.runs_folder()?)?;
        self.store.state.submitted = Some(Submitted { handle: handle.clone(), parts });
        let saved = self.store.save();
        // Nobody could find tasks again whose handle is not saved.
        if saved.is_err() {
            let _ = backend.cancel(&handle);
        }
        saved
    }

    /// Waits for the tasks that were submitted, and takes over what they did. Returns a sentence
    /// for each that left seeds untried.
    fn gather(&mut self) -> Result<Vec<String>, Error> {
        let Some(Submitted { handle, parts }) = self.store.state.submitted.clone() else {
            return Ok(Vec::new());
        };
        let backend = backend_of(self.plan, &handle)?;
        let (states, covered) = self.wait(&*backend, &handle, &parts)?;
        let mut holes = Vec::new();
        for (task, seeds) in parts.iter().enumerate() {
            let missing = covered.remaining(seeds, self.plan.soak.max_failures);
            if !missing.is_empty() {
                let state = states.get(task).copied().unwrap_or(TaskState::Lost);
                let cause = format!("task {task} of {handle} {state}");
                holes.push(self.describe_hole(&missing, &cause, &backend.logs(&handle, task)?));
            }
        }
        self.store.state.covered = covered;
        self.store.state.submitted = None;
        self.store.save()?;
        Ok(holes)
    }

    /// Returns how each task ended, and all that is covered with their work.
    fn wait(
        &self,
        backend: &dyn Backend,
        handle: &Handle,
        parts: &[Seeds],
    ) -> Result<(Vec<TaskState>, Covered), Error> {
        let start = Instant::now();
        let mut is_cancelled = false;
        let mut late_polls = 0;
        loop {
            // The states are read first, so that the checkpoint of a task that has ended is whole.
            let states = states_with_retries(backend, handle)?;
            let mut covered = self.store.state.covered.clone();
            for task in 0..parts.len() {
                covered += fetch_checkpoint(backend, handle, task)?;
            }
            self.plan.announce_progress(&covered, self.resumable);
            if states.iter().all(|state| state.has_ended()) {
                if late_polls >= self.polls_for_late_files(&states, parts, &covered) {
                    return Ok((states, covered));
                }
                late_polls += 1;
                thread::sleep(backend.poll_interval());
                continue;
            }
            if !is_cancelled && self.plan.is_decided(&covered) {
                backend.cancel(handle)?;
                is_cancelled = true;
            }
            sleep_between_polls(start, backend.poll_interval());
        }
    }

    /// How often to look again for the work of tasks that have ended. A shared file system may show
    /// a task's last files only after the scheduler has let the task go.
    fn polls_for_late_files(
        &self,
        states: &[TaskState],
        parts: &[Seeds],
        covered: &Covered,
    ) -> usize {
        let polls = |(state, seeds): (&TaskState, &Seeds)| match state {
            _ if covered.remaining(seeds, self.plan.soak.max_failures).is_empty() => 0,
            TaskState::Succeeded => POLLS_FOR_LATE_FILES,
            // Its status may be hidden too, but it has more likely been killed.
            TaskState::Lost => 1,
            _ => 0,
        };
        states.iter().zip(parts).map(polls).max().unwrap_or(0)
    }

    fn describe_hole(&self, missing: &Seeds, cause: &str, log: &str) -> String {
        let mut text = format!("seeds {} are missing: {cause}.", covered::describe(missing));
        if let Some(folder) = self.resumable {
            let folder = folder.display();
            text += &format!(" Run the same soak again to fill the hole, from {folder}.");
        }
        let log_end = last_lines(log, LOG_LINES);
        if !log_end.is_empty() {
            text += &format!(" Its log ends:\n{log_end}");
        }
        text
    }
}

/// A busy scheduler may not answer, and a wait of hours should not end for that.
fn states_with_retries(backend: &dyn Backend, handle: &Handle) -> Result<Vec<TaskState>, Error> {
    for _ in 0..MAX_RETRIES {
        if let Ok(states) = backend.state(handle) {
            return Ok(states);
        }
        thread::sleep(backend.poll_interval());
    }
    backend.state(handle)
}

fn fetch_checkpoint(backend: &dyn Backend, handle: &Handle, task: usize) -> Result<Covered, Error> {
    let bytes = backend.fetch(handle, task, CHECKPOINT_FILE)?;
    Ok(Checkpoint::parse(&bytes.unwrap_or_default()).covered)
}
