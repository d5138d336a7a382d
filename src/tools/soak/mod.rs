//! Hunts rare failures over many seeds, on this machine or on a cluster.
//!
//! A [`Soak`] says how many seeds and where, and the [`Kit`] how the plugin is set up.
//!
//! ```
//! use scrutineer::{Kit, Soak, from_fn};
//!
//! let rooms = from_fn(|seed| 1 + seed.wrapping_mul(0x9e37_79b9) % 12);
//! let kit = Kit::new().invariant("has_a_room", |level| Ok(level.value::<u64>()? > 0));
//! kit.soak(&rooms, &Soak::new(5_000))?.assert_ok();
//! # Ok::<(), scrutineer::Error>(())
//! ```

mod backend;
mod covered;
mod diagnose;
mod job;
mod plan;
mod results;
mod search;
mod state;
mod submit;
mod task;
mod threads;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use scrutineer_checks::Yield;

#[cfg(doc)]
use crate::Kit;
pub use backend::{Backend, Backends, Bench, Handle, Local, Slurm, Task, TaskState, check_backend};
pub(crate) use job::SoakJob;
pub(crate) use plan::local_jobs;
pub(crate) use submit::{cancel, soak_on_backend};
pub(crate) use task::{TASK_MARK, serve_task};
pub(crate) use threads::soak_on_threads;

const DEFAULT_MAX_FAILURES: usize = 5;

type Listener = dyn Fn(&Progress) + Send + Sync;

/// The extent of a soak, and where it runs. [`Kit::soak`] and [`Kit::soak_target`] run it.
#[derive(Clone)]
#[must_use = "nothing runs until it is given to `Kit::soak` or `Kit::soak_target`"]
pub struct Soak {
    seeds: u64,
    max_failures: usize,
    state: Option<PathBuf>,
    backend: Option<Arc<dyn Backend>>,
    tasks: Option<usize>,
    listener: Option<Arc<Listener>>,
}

/// How far a soak is. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The seeds that have been tried, those from before a resume among them.
    pub tried: u64,
    /// The seeds in all.
    pub seeds: u64,
    /// The seeds that have failed.
    pub failures: usize,
    /// How many envs of the other seeds are valid.
    pub yielded: Yield,
    /// The folder from which the soak can be resumed, if there is one.
    pub state: Option<PathBuf>,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tried, seeds, failures, yielded, .. } = self;
        write!(
            f,
            "{tried} of {seeds} seeds, {failures} failed, {} valid{}",
            yielded.valid,
            yielded.reasons()
        )
    }
}

impl Soak {
    /// A soak of this many consecutive seeds, from the kit's [`seed`](Kit::seed) or from 0.
    pub fn new(seeds: u64) -> Self {
        Self {
            seeds,
            max_failures: DEFAULT_MAX_FAILURES,
            state: None,
            backend: None,
            tasks: None,
            listener: None,
        }
    }

    /// Stops once the lowest `count` failing seeds are known: 5 by default.
    pub fn max_failures(self, count: usize) -> Self {
        Self { max_failures: count, ..self }
    }

    /// Keeps what is done in this folder, and goes on from what is there. The folder stays when the
    /// soak is complete.
    pub fn state(self, folder: impl Into<PathBuf>) -> Self {
        Self { state: Some(folder.into()), ..self }
    }

    /// Runs a target's tasks on `backend`. Unless it is given a [`state`](Self::state), it then
    /// keeps one in the working directory until it is complete.
    pub fn backend(self, backend: impl Backend + 'static) -> Self {
        Self { backend: Some(Arc::new(backend)), ..self }
    }

    /// Sets the number of parts into which the seeds are cut: by default one for each core, and 16
    /// on a cluster.
    pub fn tasks(self, tasks: usize) -> Self {
        Self { tasks: Some(tasks), ..self }
    }

    /// Calls `listener` as the soak goes on, on any thread.
    pub fn on_progress(self, listener: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }
}

impl fmt::Debug for Soak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Soak")
            .field("seeds", &self.seeds)
            .field("state", &self.state)
            .finish_non_exhaustive()
    }
}
