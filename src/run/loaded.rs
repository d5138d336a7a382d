//! Checks built-ins and libraries, each subject in a worker of its own.

use std::collections::HashMap;
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use scrutineer_checks::{Check, Coverage, Finding, Outcome, Units};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::Cpu;
use scrutineer_sdk::Declaration;

use super::repeat::Origin;
use super::{Case, Run};
use crate::worker::{Ran, Worker, is_overrun};
use crate::{CheckResult, Error, Library, Options, Report, Target};

/// A library, or the path of one and why it is of no use.
type Loading = Result<Library, (std::path::PathBuf, String)>;

impl Run<'_> {
    pub(crate) fn library(&self, library: &Library) -> Result<Report, Error> {
        self.require_fit_for_workers(library.path().is_some())?;
        self.kit.options.pool()?.install(|| self.check_all(&[Ok(library.clone())]))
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
        self.kit.options.pool()?.install(|| {
            let mut loadings = in_order(targets.par_iter().map(open))?;
            refuse_taken_names(&mut loadings);
            self.check_all(&loadings)
        })
    }

    fn require_fit_for_workers(&self, has_library: bool) -> Result<(), Error> {
        self.kit.require_nothing_linked()?;
        self.require_a_check(has_library)
    }

    fn check_all(&self, loadings: &[Loading]) -> Result<Report, Error> {
        let (options, all_loaded) = (&self.kit.options, loadings.iter().all(Result::is_ok));
        let plugins = loadings.iter().flatten().flat_map(Library::plugins);
        if all_loaded {
            options.require_subjects_among(plugins.clone())?;
        }
        options.validate_for(
            &plugins.filter(|plugin| self.selects(plugin)).collect::<Vec<_>>(),
            all_loaded,
        )?;
        let mut units = Vec::new();
        for loading in loadings {
            units.push((loading, None));
            let plugins = loading.iter().flat_map(Library::plugins).filter(|it| self.selects(it));
            units.extend(plugins.map(|plugin| (loading, Some(plugin))));
        }
        // A built-in is not loaded, and would leave one shard in two with nothing to do.
        units.retain(|(loading, plugin)| {
            plugin.is_some() || !loading.as_ref().is_ok_and(|it| it.path().is_none())
        });
        let identity =
            Vec::from_iter(units.iter().map(|&(loading, plugin)| (loading.is_ok(), plugin)));
        let plan = self.plan(units, identity);
        self.kit.announce(|| {
            plan.units.iter().map(|(_, plugin)| plugin.map_or(1, |it| self.expected(it))).sum()
        });
        let results = plan
            .units
            .par_iter()
            .with_max_len(1)
            .map(|&(loading, plugin)| self.check_unit(loading, plugin));
        let results = in_order(results)?;
        self.report(plan, results)
    }

    /// One plugin of a library, or with none its loading.
    fn check_unit(
        &self,
        loading: &Loading,
        plugin: Option<&Declaration>,
    ) -> Result<Vec<CheckResult>, Error> {
        let (path, loaded) = match (loading, plugin) {
            (Err((path, cause)), _) => (&**path, Err(&**cause)),
            (Ok(library), None) => (
                library.path().expect("only a file is loaded"),
                Ok(library.plugins().iter().map(|it| &*it.name).collect()),
            ),
            (Ok(library), Some(plugin)) => {
                let origin = Origin::of(library);
                return self.check_plugin(plugin, origin, |case, results| {
                    self.check_case(library, case, results)
                });
            }
        };
        Ok(self.check_loading(&path.display().to_string(), Origin::Library(path), loaded))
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
        let start = |options: &Options, on_one_thread| {
            Worker::ready(library, self.timeout, |it| {
                it.prepare(case.subject, options, case.device, on_one_thread)
            })
        };
        let is_crash =
            |it: &Outcome| matches!(it, Err(Finding::Accident(death)) if !is_overrun(death));
        // Of several threads, the breadcrumb cannot say which one crashed.
        let exactly = |outcome: Outcome, check: &str, options: &Options| match &outcome {
            Err(death) if is_crash(&outcome) && death.to_string().contains(Cpu::SPREAD) => {
                let again = start(options, true)
                    .ok()
                    .and_then(Result::ok)
                    .map(|mut it| it.run(check).outcome);
                again.filter(is_crash).unwrap_or(outcome)
            }
            _ => outcome,
        };
        let attempt = |check: &Check<Units>, options: &Options| {
            let (mut worker, name) = (start(options, false).ok()?.ok()?, &check.about().name);
            Some(exactly(worker.run(name).outcome, name, options))
        };
        let lengthy = self.lengthy(case);
        thread::scope(|threads| {
            let begin_lengthy = || {
                let mut worker = start(&case.options, false).ok()?.ok()?;
                lengthy.iter().for_each(|check| worker.begin(check));
                Some(worker)
            };
            let mut starting = (!lengthy.is_empty()).then(|| threads.spawn(begin_lengthy));
            let (mut next, mut second) = (Some(start(&case.options, false)?), None);
            let execute = |check: &Check<Units>| {
                let name = &*check.about().name;
                if lengthy.contains(&name) {
                    second = starting.take().and_then(|it| it.join().ok()?).or(second.take());
                    if let Some(mut worker) = second.take() {
                        let Ran { outcome, is_spent, head_start } = worker.finish();
                        second = (!is_spent).then_some(worker);
                        return (exactly(outcome, name, &case.options), head_start);
                    }
                }
                let restart = || {
                    start(&case.options, false)
                        .unwrap_or_else(|it| Err(Finding::Error(it.to_string())))
                };
                let outcome = next.take().unwrap_or_else(restart).and_then(|mut worker| {
                    let Ran { outcome, is_spent, .. } = worker.run(name);
                    next = (!is_spent).then_some(Ok(worker));
                    exactly(outcome, name, &case.options)
                });
                (outcome, Duration::ZERO)
            };
            Ok(self.drive(case, results, execute, attempt))
        })
    }

    /// The checks for a second worker, in their order. It is used however busy the cores are, so
    /// that no verdict depends on that.
    fn lengthy(&self, case: &Case<'_>) -> Vec<&str> {
        let checks = self.units.entries().filter_map(|about| self.units.get(&about.name).ok());
        let checks =
            checks.filter(|it| self.belongs(it, case) && self.selection.runs(&it.about().name));
        let (lengthy, others): (Vec<_>, Vec<_>) = checks.partition(|it| it.is_lengthy());
        let is_worth_it = !others.is_empty() && case.device == DeviceKind::Cpu;
        lengthy.into_iter().filter(|_| is_worth_it).map(|it| &*it.about().name).collect()
    }
}

/// All the values, or the error that is first in order and not the first in time.
pub(crate) fn in_order<T: Send>(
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
