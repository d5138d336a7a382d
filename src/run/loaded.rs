//! Checks built-ins and libraries, each subject in a worker of its own.

use std::collections::HashMap;

use rayon::ThreadPool;
use rayon::prelude::*;
use scrutineer_checks::{Check, Coverage, Finding, Units};
use scrutineer_host::Unknown;
use scrutineer_sdk::Declaration;

use super::repeat::Origin;
use super::setup::Unready;
use super::{Case, Run};
use crate::worker::{Answer, Worker};
use crate::{CheckResult, Error, Library, Options, Report, Target};

/// A library, or the path of one and why it is of no use.
type Loading = Result<Library, (std::path::PathBuf, String)>;

impl Run<'_> {
    pub(crate) fn library(&self, library: &Library) -> Result<Report, Error> {
        self.require_fit_for_workers(library.path().is_some())?;
        self.pool()?.install(|| self.check_all(&[Ok(library.clone())]))
    }

    pub(crate) fn targets(&self, targets: &[Target]) -> Result<Report, Error> {
        if targets.is_empty() {
            return Err(Error::Usage("nothing is selected: there are no targets".to_owned()));
        }
        self.require_fit_for_workers(
            targets.iter().any(|target| matches!(target, Target::Library(_))),
        )?;
        let open = |target| match Library::of(target, self.timeout) {
            Err(Error::Load { path, cause }) => Ok(Err((path, cause))),
            other => other.map(Ok),
        };
        self.pool()?.install(|| {
            let mut loadings = in_order(targets.par_iter().map(open))?;
            refuse_taken_names(&mut loadings);
            self.check_all(&loadings)
        })
    }

    fn require_fit_for_workers(&self, has_library: bool) -> Result<(), Error> {
        self.kit.require_nothing_linked()?;
        self.require_a_check(has_library)
    }

    /// Its threads only wait for workers. Their number is that of the workers at any time.
    fn pool(&self) -> Result<ThreadPool, Error> {
        const MOST_JOBS: usize = 256;
        let jobs = self.kit.options.jobs.map_or(0, |jobs| jobs.min(MOST_JOBS));
        (rayon::ThreadPoolBuilder::new().num_threads(jobs).build())
            .map_err(|cause| Error::Worker(std::io::Error::other(cause)))
    }

    fn selects(&self, plugin: &Declaration) -> bool {
        let subjects = &self.kit.options.subjects;
        subjects.is_empty() || subjects.contains(&plugin.name)
    }

    fn check_all(&self, loadings: &[Loading]) -> Result<Report, Error> {
        let (options, all_loaded) = (&self.kit.options, loadings.iter().all(Result::is_ok));
        let plugins = loadings.iter().flatten().flat_map(Library::plugins);
        let names = plugins.clone().map(|plugin| &plugin.name);
        let is_unknown =
            |subject: &&String| all_loaded && names.clone().all(|name| name != *subject);
        if let Some(subject) = options.subjects.iter().find(is_unknown) {
            return Err(Unknown::new("plugin", subject, names).into());
        }
        options.validate_for(
            &plugins.filter(|plugin| self.selects(plugin)).collect::<Vec<_>>(),
            all_loaded,
        )?;
        self.report(
            in_order(loadings.par_iter().map(|loading| self.check_library(loading)))?.concat(),
        )
    }

    fn check_library(&self, loading: &Loading) -> Result<Vec<CheckResult>, Error> {
        let check_loading = |path: &std::path::Path, loaded| {
            self.check_loading(&path.display().to_string(), Origin::Library(path), loaded)
        };
        let library = match loading {
            Ok(library) => library,
            Err((path, cause)) => return Ok(check_loading(path, Err(cause))),
        };
        let names = library.plugins().iter().map(|plugin| plugin.name.as_str()).collect();
        let loaded = library.path().map(|path| check_loading(path, Ok(names)));
        let origin = library.path().map_or(Origin::Builtin, Origin::Plugin);
        let check = |plugin| {
            self.check_plugin(plugin, origin, |case, results| {
                self.check_case(library, case, results)
            })
        };
        let plugins =
            library.plugins().par_iter().with_max_len(1).filter(|plugin| self.selects(plugin));
        Ok(loaded.into_iter().chain(in_order(plugins.map(check))?).flatten().collect())
    }

    /// A worker that dies fails the check that it was running, and the next check gets a new one.
    /// So does the check after one that cost the worker its GPU.
    fn check_case(
        &self,
        library: &Library,
        case: &Case<'_>,
        results: &mut Vec<CheckResult>,
    ) -> Result<Coverage, Error> {
        if !self.units.entries().any(|about| self.selection.reports(&about.name)) {
            return Ok(Coverage::default());
        }
        let mut next = Some(self.start_worker(library, case)?);
        let execute = |check: &Check<Units>| {
            let restart = || {
                self.start_worker(library, case)
                    .unwrap_or_else(|it| Err(Finding::Error(it.to_string())))
            };
            let mut worker = next.take().unwrap_or_else(restart)?;
            let Answer { outcome, lost_gpu } =
                worker.run(&check.about().name).map_err(Finding::Accident)?;
            next = (!lost_gpu).then_some(Ok(worker));
            outcome
        };
        let attempt = |check: &Check<Units>, options: &Options| {
            let mut worker = self
                .start_worker(library, &Case { options: options.clone(), ..*case })
                .ok()?
                .ok()?;
            Some(
                worker
                    .run(&check.about().name)
                    .map_or_else(|it| Err(Finding::Accident(it)), |it| it.outcome),
            )
        };
        Ok(self.drive(case, results, execute, attempt))
    }

    fn start_worker(
        &self,
        library: &Library,
        case: &Case<'_>,
    ) -> Result<Result<Worker, Finding>, Error> {
        let mut worker = Worker::spawn(self.timeout)?;
        let ready = (worker
            .open(&library.source)
            .map_err(|cause| Unready::Plugin(Finding::Accident(cause))))
        .and_then(|_| worker.prepare(case.subject, &case.options, case.device));
        match ready {
            Ok(()) => Ok(Ok(worker)),
            Err(Unready::Plugin(finding)) => Ok(Err(finding)),
            Err(Unready::Usage(message)) => Err(Error::Usage(message)),
        }
    }
}

/// All the values, or the error that is first in order and not the first in time.
fn in_order<T: Send>(
    results: impl ParallelIterator<Item = Result<T, Error>>,
) -> Result<Vec<T>, Error> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// Results are told apart by their subject, so a library may not reuse a name in the same run.
fn refuse_taken_names(loadings: &mut [Loading]) {
    let builtins = loadings.iter().flatten().filter(|library| library.path().is_none());
    let mut owners: HashMap<_, _> = builtins
        .flat_map(Library::plugins)
        .map(|plugin| (plugin.name.clone(), "a built-in".to_owned()))
        .collect();
    for loading in loadings {
        let Ok(library) = loading else { continue };
        let Some(path) = library.path() else { continue };
        let names = library.plugins().iter().map(|plugin| plugin.name.clone());
        match names.clone().find_map(|name| owners.get_key_value(&name)) {
            Some((name, owner)) => {
                let cause = format!(
                    "duplicate name: `{name}` is taken by {owner}; rename it, or check them apart"
                );
                *loading = Err((path.to_owned(), cause));
            }
            None => owners.extend(names.map(|name| (name, path.display().to_string()))),
        }
    }
}
