//! One task of a target's soak: this same program, started by a backend and diverted before `main`.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use scrutineer_checks::{Finding, Sifted, Suspicion};
use serde::{Deserialize, Serialize};

use super::covered::{Covered, Seeds};
use super::hunt::{Ground, Hunt};
use super::state::{self, FORMAT, SAVE_EVERY};
use crate::process::OUTPUT;
use crate::report::known_format;
use crate::run::{Origin, Run, devices};
use crate::worker::Worker;
use crate::{Error, Kit, Library, Options, Report, Target, printable};

/// In its output folder.
pub(super) const CHECKPOINT: &str = "progress.json";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Assignment {
    /// `None` for a built-in.
    pub(super) library: Option<PathBuf>,
    /// The library's digest.
    pub(super) build: String,
    pub(super) plugin: String,
    pub(super) options: Options,
    pub(super) seeds: Seeds,
    pub(super) most_failures: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    #[serde(deserialize_with = "known_format::<_, FORMAT>")]
    format: u32,
    pub(super) covered: Covered,
}

/// A worker that is ready to sift, or why the plugin gives none.
pub(super) fn worker(
    library: &Library,
    plugin: &str,
    options: &Options,
) -> Result<Result<Worker, Finding>, Error> {
    Worker::ready(library, options.timeout()?, |worker| {
        worker.prepare_soak(plugin, options, options.devices[0])
    })
}

struct Loaded<'a> {
    library: &'a Library,
    assignment: &'a Assignment,
    worker: Option<Worker>,
    /// That of the library's file when the task began.
    stamp: Option<String>,
}

impl Loaded<'_> {
    /// Each new worker opens the file again.
    fn require_same_build(&self) -> Result<(), Error> {
        if self.library.path().map(state::stamp).transpose()? == self.stamp {
            Ok(())
        } else {
            Err(rebuilt())
        }
    }
}

fn rebuilt() -> Error {
    Error::Usage("the library has changed since the soak began: soak a copy of it".to_owned())
}

impl Ground for Loaded<'_> {
    /// What went wrong in a worker may have damaged it, so the next batch gets a new one.
    fn sift(
        &mut self,
        seeds: Range<u64>,
        patience: Duration,
    ) -> Result<Result<Sifted, Suspicion>, Error> {
        let ready = match self.worker.take() {
            Some(worker) => Ok(worker),
            None => {
                let ready =
                    worker(self.library, &self.assignment.plugin, &self.assignment.options)?;
                self.require_same_build().map(|()| ready)?
            }
        };
        Ok(ready.map_err(Suspicion::from).and_then(|mut worker| {
            let sifted = worker.sift(seeds, patience)?;
            self.worker = Some(worker);
            Ok(sifted)
        }))
    }

    fn forget(&mut self) {
        self.worker = None;
    }

    fn check(&self, run: &Run<'_>) -> Result<Report, Error> {
        let report = run.library(self.library);
        self.require_same_build().and(report)
    }
}

/// Does an [`Assignment`] that is given as JSON.
pub(crate) fn serve(assignment: &str) -> io::Result<()> {
    let output = std::env::var_os(OUTPUT)
        .ok_or_else(|| Error::Usage(format!("the backend did not set {OUTPUT}")));
    let assignment = serde_json::from_str(assignment).map_err(|cause| {
        Error::Usage(format!("the program has changed since it submitted this task: {cause}"))
    });
    output.and_then(|output| work(&assignment?, &Path::new(&output).join(CHECKPOINT))).map_err(
        |error| {
            let _ = writeln!(io::stderr(), "error: {}", printable(&error.to_string()));
            io::Error::other(error)
        },
    )
}

fn work(assignment: &Assignment, path: &Path) -> Result<(), Error> {
    let Assignment { library, build, plugin, options, seeds, most_failures } = assignment;
    let kit = &Kit::from(options.clone());
    devices::choose(&options.devices)?;
    let stamp = library.as_deref().map(state::stamp).transpose()?;
    if state::digest(library)? != *build {
        return Err(rebuilt());
    }
    let library =
        &kit.open(&library.clone().map_or(Target::Builtin(plugin.clone()), Target::Library))?;
    let (plugin, ground) = (
        library.only_plugin(std::slice::from_ref(plugin))?,
        Loaded { library, assignment, worker: None, stamp },
    );

    // A scheduler may start a task again.
    let earlier = std::fs::read(path).ok().and_then(|it| serde_json::from_slice(&it).ok());
    let mut checkpoint =
        earlier.unwrap_or(Checkpoint { format: FORMAT, covered: Covered::default() });
    let remaining = checkpoint.covered.remaining(seeds, *most_failures);
    let mut saved = Instant::now();
    let ended =
        Hunt { ground, kit, plugin, origin: Origin::of(library) }.through(&remaining, |more| {
            let is_due = saved.elapsed() >= SAVE_EVERY || !more.failures.is_empty();
            checkpoint.covered += more;
            if is_due {
                saved = Instant::now();
                state::save(path, &checkpoint)?;
            }
            Ok(!checkpoint.covered.remaining(seeds, *most_failures).is_empty())
        });
    ended.and(state::save(path, &checkpoint))
}
