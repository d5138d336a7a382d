//! Soaks a built-in or a library: submits tasks to a backend, and gathers what they have done.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use scrutineer_host::DeviceKind;

use super::covered::{self, Covered};
use super::order::Order;
use super::state::{self, Identity, State, Store, Submitted};
use super::task::{self, Assignment, CHECKPOINT, Checkpoint};
use super::{Backend, Handle, Local, Slurm, Soak, TaskState};
use crate::process::{last_lines, nap};
use crate::run::Origin;
use crate::worker::task_command;
use crate::{Error, Kit, Options, Report, Target};

const CLUSTER_TASKS: usize = 16;
const LOG_LINES: usize = 3;
const RETRIES: usize = 5;

impl Kit {
    /// Soaks a built-in, or one plugin of a library, in worker processes.
    ///
    /// The seeds of a task that did not end well are an `error` named `completeness`. To run the
    /// same soak on the same state again tries only those, and waits for tasks that still run.
    pub fn soak_target(&self, target: &Target, soak: &Soak) -> Result<Report, Error> {
        self.require_nothing_linked()?;
        let library = self.open(target)?;
        let order = Order::new(self, library.only_plugin(&self.options.subjects)?, soak)?;
        let (plugin, backend) = (order.plugin.name.clone(), order.backend());
        if backend.name() == Local::NAME {
            crate::run::devices::choose(&order.kit.options.devices)?;
        }
        // Bad usage shows here, and not in each task.
        task::worker(
            &library,
            &plugin,
            &Options { devices: vec![DeviceKind::Cpu], ..order.kit.options.clone() },
        )
        .map(drop)?;

        let (build, resumable, mut scratch) =
            (state::digest(library.path())?, order.state_folder(), None);
        let folder = match &resumable {
            Some(folder) => folder.clone(),
            None => scratch
                .insert(tempfile::tempdir().map_err(Error::path(std::env::temp_dir()))?)
                .path()
                .to_owned(),
        };
        let store = Store::open(&folder, Identity::of(&order, library.plugins(), build.clone())?)?;
        let mut driver = Driver { order: &order, store, resumable };
        driver.gather()?;
        let assignment = Assignment {
            library: library.path().map(Into::into),
            build,
            plugin,
            options: order.kit.options.clone(),
            seeds: Default::default(),
            most_failures: soak.most_failures,
        };
        let holes = driver.submit(&*backend, &assignment).and_then(|()| driver.gather());
        let State { covered, submitted, .. } = &driver.store.state;
        let never_began = covered.tried.is_empty() && submitted.is_none() && holes.is_err();
        let (covered, is_complete) = (covered.clone(), holes.as_ref().is_ok_and(Vec::is_empty));
        if soak.state.is_none() && (is_complete || never_began) {
            driver.store.remove();
        }
        order.report(Origin::of(&library), &covered, holes?)
    }

    /// Cancels the tasks of the soak that these arguments started, and says whether any had not
    /// ended. What they have done is kept for a resume.
    pub fn cancel_soak(&self, target: &Target, soak: &Soak) -> Result<bool, Error> {
        let library = self.open(target)?;
        let order = Order::new(self, library.only_plugin(&self.options.subjects)?, soak)?;
        let state = order.state_folder().map(|it| State::read(&it)).transpose()?.flatten();
        // A rebuild is a usual reason to cancel.
        let ours = state.filter(|it| {
            Identity::of(&order, &[], String::new())
                .is_ok_and(|ours| ours.is_asked_as(&it.identity))
        });
        let Some(Submitted { handle, .. }) = ours.and_then(|it| it.submitted) else {
            return Ok(false);
        };
        let backend = order.backend_of(&handle)?;
        let has_ended = backend.state(&handle)?.iter().all(|it| it.has_ended());
        if has_ended { Ok(false) } else { backend.cancel(&handle).map(|()| true) }
    }
}

impl Order<'_> {
    fn backend(&self) -> Arc<dyn Backend> {
        self.soak.backend.clone().unwrap_or_else(|| Arc::new(Local::new().jobs(self.local_tasks())))
    }

    /// A soak may be resumed on another backend than it was begun on.
    fn backend_of(&self, handle: &Handle) -> Result<Arc<dyn Backend>, Error> {
        let known = [self.backend(), Arc::new(Local::new()), Arc::new(Slurm::new())];
        known.into_iter().find(|it| it.name() == handle.backend).ok_or_else(|| {
            Error::Usage(format!(
                "the soak has tasks on the `{}` backend: use that one",
                handle.backend
            ))
        })
    }

    fn state_folder(&self) -> Option<PathBuf> {
        let name = self.plugin.name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let usual = format!("soak-{name:.64}-{}-{}", self.range.start, self.range.end - 1);
        self.soak.state.clone().or(self.soak.backend.as_ref().map(|_| usual.into()))
    }
}

struct Driver<'a> {
    order: &'a Order<'a>,
    store: Store,
    /// The store's folder, unless that is temporary.
    resumable: Option<PathBuf>,
}

impl Driver<'_> {
    fn submit(&mut self, backend: &dyn Backend, assignment: &Assignment) -> Result<(), Error> {
        let usual_tasks =
            if backend.name() == Local::NAME { self.order.local_tasks() } else { CLUSTER_TASKS };
        let parts = self.order.parts(&self.store.state.covered, usual_tasks);
        if parts.is_empty() {
            return Ok(());
        }
        let tasks = parts.iter().map(|seeds| {
            let json =
                serde_json::to_string(&Assignment { seeds: seeds.clone(), ..assignment.clone() });
            task_command(json.map_err(|cause| Error::Usage(cause.to_string()))?)
                .map_err(Error::Worker)
        });
        let handle = backend.submit(&tasks.collect::<Result<Vec<_>, _>>()?, &self.store.runs()?)?;
        self.store.state.submitted = Some(Submitted { handle: handle.clone(), parts });
        self.store.save().inspect_err(|_| drop(backend.cancel(&handle)))
    }

    /// Waits for the tasks that were submitted, takes over what they did, and names what they left.
    fn gather(&mut self) -> Result<Vec<String>, Error> {
        let Some(Submitted { handle, parts }) = self.store.state.submitted.clone() else {
            return Ok(Vec::new());
        };
        let (backend, start, mut is_stopped) =
            (self.order.backend_of(&handle)?, Instant::now(), false);
        let (states, covered) = loop {
            let (states, mut covered) =
                (states_of(&*backend, &handle)?, self.store.state.covered.clone());
            for task in 0..parts.len() {
                covered += fetch(&*backend, &handle, task)?;
            }
            self.order.tell(&covered, self.resumable.as_deref());
            if states.iter().all(|it| it.has_ended()) {
                break (states, covered);
            }
            if !is_stopped && self.order.is_decided(&covered) {
                is_stopped = true;
                backend.cancel(&handle)?;
            }
            nap(start, backend.poll_interval());
        };
        let mut holes = Vec::new();
        for (task, seeds) in parts.iter().enumerate() {
            let missing = covered.remaining(seeds, self.order.soak.most_failures);
            if !missing.is_empty() {
                let state = states.get(task).copied().unwrap_or(TaskState::Lost);
                let (log, resume) = (
                    last_lines(&backend.logs(&handle, task)?, LOG_LINES),
                    self.resumable.as_deref(),
                );
                holes.push(hole(
                    &format!("task {task} of {handle} {state}"),
                    &covered::spell(&missing),
                    &log,
                    resume,
                ));
            }
        }
        (self.store.state.covered, self.store.state.submitted) = (covered, None);
        self.store.save().map(|()| holes)
    }
}

/// A busy scheduler may not answer, and a wait of hours should not end for that.
fn states_of(backend: &dyn Backend, handle: &Handle) -> Result<Vec<TaskState>, Error> {
    (0..RETRIES).fold(backend.state(handle), |states, _| {
        states.or_else(|_| {
            std::thread::sleep(backend.poll_interval());
            backend.state(handle)
        })
    })
}

/// A checkpoint that a dying machine has left cut short costs only its work.
fn fetch(backend: &dyn Backend, handle: &Handle, task: usize) -> Result<Covered, Error> {
    let checkpoint = backend.fetch(handle, task, CHECKPOINT)?;
    let checkpoint = checkpoint.and_then(|it| serde_json::from_slice::<Checkpoint>(&it).ok());
    Ok(checkpoint.map(|it| it.covered).unwrap_or_default())
}

fn hole(cause: &str, seeds: &str, log: &str, state: Option<&Path>) -> String {
    let cure = state
        .map(|it| format!(" Run the same soak again to fill the hole, from {}.", it.display()));
    let log = if log.is_empty() { String::new() } else { format!(" Its log ends:\n{log}") };
    format!("seeds {seeds} are missing: {cause}.{}{log}", cure.unwrap_or_default())
}
