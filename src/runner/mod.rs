//! Runs a job on a plugin, in this process or in a worker.
//!
//! Checking, soaking, recording, generating and inline tests are each a [`Job`]. Only this module
//! knows whether a plugin is linked or loaded, and so only it knows workers, the watchdog and the
//! GPU lock.

mod binary;
pub(crate) mod build;
pub(crate) mod devices;
mod fingerprint;
mod heap;
mod in_process;
mod job;
mod library;
mod parallel;
mod setup;
mod stall;
mod watchdog;
pub(crate) mod worker;

use std::time::Duration;

use scrutineer_checks::{AuthorLanguage, Finding};
use scrutineer_host::{DeviceKind, declaration_of, threads};
use scrutineer_sdk::{Declaration, Plugin};

use crate::error::Error;
use crate::language;
use crate::options::{Options, Origin};
use crate::report::{Build, Narrowing, Report};
use build::BuildLog;
pub(crate) use fingerprint::FingerprintJob;
pub(crate) use heap::HeapJob;
pub(crate) use in_process::using_device;
use in_process::{InProcess, with_gpu_lock};
pub(crate) use job::{Context, Handler, Job, JobError, Session};
pub use library::Library;
pub(crate) use library::Loading;
pub(crate) use parallel::in_parallel;
pub(crate) use setup::{Extras, Setup};
use watchdog::Watchdog;
use worker::{Assignment, InWorker};

/// One plugin, and the way to run jobs on it.
#[derive(Clone, Debug)]
pub(crate) struct Runner<'a> {
    plugin: Declaration,
    source: Source<'a>,
}

#[derive(Clone, Debug)]
enum Source<'a> {
    /// The plugin runs in this process.
    Linked(Plugin<'a>),
    /// The plugin is one of this library's, and runs in workers.
    Loaded(Library, BuildLog),
}

/// How a job is to set its plugin up.
#[derive(Clone, Copy)]
pub(crate) struct JobSettings<'s> {
    /// The options for this plugin alone.
    pub(crate) options: &'s Options,
    pub(crate) extras: &'s Extras<'static>,
    pub(crate) device: DeviceKind,
}

impl<'a> Runner<'a> {
    /// Reads a linked plugin's declaration, which may be malformed.
    pub(crate) fn linked(plugin: Plugin<'a>, timeout: Duration) -> Result<Self, JobError> {
        let watchdog = Watchdog::start(timeout).map_err(Error::Worker)?;
        let declare = || watchdog.watch("loading a plugin".to_owned(), || declaration_of(plugin));
        match threads::with_large_stack(declare).map_err(Error::Worker)? {
            Ok(declaration) => Ok(Self { plugin: declaration, source: Source::Linked(plugin) }),
            Err(cause) => Err(Finding::Fail(cause.to_string()).into()),
        }
    }

    /// A runner for each plugin of `library`.
    pub(crate) fn all_of(library: &Library) -> Vec<Self> {
        library.plugins().iter().map(|plugin| Self::loaded(library, plugin)).collect()
    }

    /// A runner for the plugin that `subjects` names or, with no name, for the library's only one.
    pub(crate) fn one_of(library: &Library, subjects: &[String]) -> Result<Self, Error> {
        Ok(Self::loaded(library, library.only_plugin(subjects)?))
    }

    fn loaded(library: &Library, plugin: &Declaration) -> Self {
        let log = BuildLog::starting_from(library.build().clone());
        Self { plugin: plugin.clone(), source: Source::Loaded(library.clone(), log) }
    }

    pub(crate) fn plugin(&self) -> &Declaration {
        &self.plugin
    }

    pub(crate) fn origin(&self) -> Origin<'_> {
        match &self.source {
            Source::Linked(_) => Origin::Linked(self.plugin.kind),
            Source::Loaded(library, _) => library.path().map_or(Origin::Builtin, Origin::InLibrary),
        }
    }

    /// Whether each session has a process of its own, so that two may run at once.
    pub(crate) fn has_workers(&self, options: &Options) -> bool {
        matches!(self.source, Source::Loaded(..)) && !options.in_process
    }

    /// The language that the plugin is written in.
    pub(crate) fn language(&self) -> AuthorLanguage {
        match self.origin().library() {
            _ if self.plugin.interpreted => AuthorLanguage::Python,
            Some(path) => binary::language_of(path),
            None => AuthorLanguage::Rust,
        }
    }

    /// The files of the plugin's code, as far as its jobs have loaded them.
    pub(crate) fn build(&self) -> Build {
        match &self.source {
            Source::Linked(_) => build::of_this_process(),
            Source::Loaded(_, log) => log.read(),
        }
    }

    /// How `options` narrow the plugin's checks.
    pub(crate) fn narrowing(&self, options: &Options) -> Narrowing {
        // An interpreter preloads the hooks into its workers, and Valgrind leaves those alone.
        let is_unlike_workers = language::installed().is_some() || worker::is_under_valgrind();
        Narrowing::of_checks(options, &self.plugin, is_unlike_workers && self.has_workers(options))
    }

    /// Tells `report` which build its run has judged, and how that run was narrowed.
    pub(crate) fn describe_in(&self, report: &mut Report, narrowing: Narrowing) {
        report.add_plugin(narrowing, self.origin().library(), self.build());
    }

    /// Refuses what could not reach the plugin, since a worker gets only the options.
    pub(crate) fn accept(&self, extras: &Extras<'_>) -> Result<(), Error> {
        match self.source {
            Source::Linked(_) => Ok(()),
            Source::Loaded(..) => extras.require_none(),
        }
    }

    /// Fails if the plugin's library is [pinned](Library::pinned), and has been replaced since.
    pub(crate) fn require_pinned_build(&self) -> Result<(), Error> {
        match &self.source {
            Source::Linked(_) => Ok(()),
            Source::Loaded(library, _) => library.source().require_pinned_build(),
        }
    }

    /// Gives `body` a session in which it can put requests to `job`.
    pub(crate) fn session<J: Job, T: Send>(
        &self,
        job: &J,
        settings: JobSettings<'_>,
        body: impl FnOnce(&mut dyn Session<J>) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.accept(settings.extras)?;
        match &self.source {
            Source::Linked(plugin) => self.in_this_process(*plugin, job, settings, body),
            Source::Loaded(library, _) if settings.options.in_process => {
                let extension = library.source().load_here()?;
                let plugin = library.source().plugin(&extension, &self.plugin.name);
                let plugin = plugin.map_err(|gone| Error::usage(gone.message))?;
                let extras = &Extras { extension, arrays: Vec::new() };
                self.in_this_process(plugin, job, JobSettings { extras, ..settings }, body)
            }
            Source::Loaded(library, log) => {
                let assignment = Assignment {
                    source: library.source().clone(),
                    plugin: self.plugin.name.clone(),
                    options: settings.options.clone(),
                    device: settings.device,
                    names_every_env: false,
                    batches: None,
                    variation: None,
                };
                let run = || body(&mut InWorker::new(job, assignment)?.logging_to(log.clone()));
                // Each worker's context takes hundreds of megabytes of the GPU. So one plugin has
                // it at a time, with a second worker only to shrink a failure or to repeat a run.
                if settings.device == DeviceKind::Cuda { with_gpu_lock(run) } else { run() }
            }
        }
    }

    fn in_this_process<J: Job, T: Send>(
        &self,
        plugin: Plugin<'_>,
        job: &J,
        settings: JobSettings<'_>,
        body: impl FnOnce(&mut dyn Session<J>) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let run = || {
            let context = Context {
                plugin,
                extras: settings.extras.clone(),
                options: settings.options.clone(),
                device: settings.device,
                own_process: None,
            };
            plugin.lend(|| body(&mut InProcess::new(job, &context, &self.plugin.name)?))
        };
        // The caller may be a test, whose thread has a small stack.
        threads::with_large_stack(run).map_err(Error::Worker)?
    }

    /// Puts one request to a new session of `job`.
    pub(crate) fn ask_once<J: Job>(
        &self,
        job: &J,
        settings: JobSettings<'_>,
        request: J::Request,
    ) -> Result<J::Answer, JobError> {
        self.session(job, settings, |session| Ok(session.ask(request)))?
    }
}
