//! Checks all the subjects of a run, or those of one shard, and gives the report.

use std::collections::HashMap;
use std::panic::Location;
use std::path::Path;

use scrutineer_checks::internal::{DRIFT, Scorer};
use scrutineer_checks::{AuthorLanguage, Finding, Selection};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::{Declaration, Kind, Plugin};

use super::missed::Missed;
use super::{Case, CheckPlan, KitConfig, with_notice_if_long};
use crate::error::Error;
use crate::language;
use crate::options::{Options, Origin};
use crate::report::{CheckResult, Report, ShardPlan};
use crate::runner::worker::is_under_valgrind;
use crate::runner::{Library, Loading, Runner, in_parallel};
use crate::target::Target;

const VALGRIND_NOTE: &str =
    "the plugins ran in worker processes: pass --in-process to have Valgrind report on them";

/// One thing that a run judges. Shards deal these out in turn.
enum Item<'a> {
    /// How a library loaded, with the number of its plugins.
    Library {
        path: &'a Path,
        loaded: Result<usize, Finding>,
    },
    /// A linked plugin whose declaration cannot be read.
    Malformed(Finding),
    Plugin(Box<Runner<'a>>),
    /// A recorded plugin that is gone.
    Missed {
        name: String,
        finding: Finding,
    },
}

impl<'a> Item<'a> {
    fn runner(&self) -> Option<&Runner<'a>> {
        match self {
            Self::Plugin(runner) => Some(runner),
            Self::Library { .. } | Self::Malformed(_) | Self::Missed { .. } => None,
        }
    }

    fn plugin(&self) -> Option<&Declaration> {
        self.runner().map(Runner::plugin)
    }

    fn has_loaded(&self) -> bool {
        !matches!(self, Self::Library { loaded: Err(_), .. } | Self::Malformed(_))
    }
}

/// Checks a linked plugin, for the `call` in the user's source.
pub(crate) fn check_linked(
    config: &KitConfig,
    plugin: Plugin<'_>,
    call: &'static Location<'static>,
) -> Result<Report, Error> {
    let mut plan = CheckPlan::new(config)?;
    plan.call = Some(call);
    plan.checks.require_any(false)?;
    let item = match Runner::linked(plugin, config.options.timeout()?) {
        Ok(runner) => Item::Plugin(Box::new(runner)),
        Err(error) => Item::Malformed(error.into_finding()?),
    };
    check_items(&plan, vec![item], |items| {
        items.iter().map(|item| check_item(&plan, item)).collect()
    })
}

/// Checks each plugin of a library that is open.
pub(crate) fn check_library(config: &KitConfig, library: &Library) -> Result<Report, Error> {
    let plan = CheckPlan::new(config)?;
    config.extras.require_none()?;
    plan.checks.require_any(library.path().is_some())?;
    check_loadings(&plan, &[Loading::Loaded(library.clone())])
}

/// Opens built-ins and libraries, and checks them.
pub(crate) fn check_targets(config: &KitConfig, targets: &[Target]) -> Result<Report, Error> {
    let plan = CheckPlan::new(config)?;
    if targets.is_empty() {
        return Err(Error::usage("nothing is selected: there are no targets"));
    }
    config.extras.require_none()?;
    plan.checks.require_any(targets.iter().any(|target| target.path().is_some()))?;
    let timeout = config.options.timeout()?;
    let mut loadings =
        in_parallel(config.options.jobs, targets, |target| Library::load(target, timeout))?;
    refuse_taken_names(&mut loadings);
    check_loadings(&plan, &loadings)
}

fn check_loadings(plan: &CheckPlan<'_>, loadings: &[Loading]) -> Result<Report, Error> {
    let mut items = Vec::new();
    for loading in loadings {
        match loading {
            Loading::Failed { path, finding } => {
                items.push(Item::Library { path, loaded: Err(finding.clone()) });
            }
            Loading::Loaded(library) => {
                // A built-in or a script has no file to load.
                if let Some(path) = library.file() {
                    items.push(Item::Library { path, loaded: Ok(library.plugins().len()) });
                }
                items.extend(Runner::all_of(library).into_iter().map(Box::new).map(Item::Plugin));
            }
        }
    }
    let missed = missed_recordings(plan, &items);
    let note = missed.note();
    items.extend(missed.gone.into_iter().map(|(name, finding)| Item::Missed { name, finding }));
    let options = &plan.config.options;
    // Libraries that share a process would disturb each other's checks.
    let jobs = if options.in_process { Some(1) } else { options.jobs };
    let unwatched = (is_under_valgrind() && !options.in_process).then(|| VALGRIND_NOTE.to_owned());
    let report =
        check_items(plan, items, |items| in_parallel(jobs, items, |item| check_item(plan, item)))?;
    Ok(report.with_notes(note).with_notes(unwatched))
}

/// Has `check_each` give a list of results for each of the `items` that falls to this run.
fn check_items<'a>(
    plan: &CheckPlan<'_>,
    items: Vec<Item<'a>>,
    check_each: impl FnOnce(&[Item<'a>]) -> Result<Vec<Vec<CheckResult>>, Error>,
) -> Result<Report, Error> {
    let options = &plan.config.options;
    // A shard describes the plugins of the other shards too, so that a merge can compare builds.
    let runners = items.iter().filter_map(Item::runner);
    let runners: Vec<_> =
        runners.filter(|runner| options.selects(&runner.plugin().name)).cloned().collect();
    let shard = deal_out(plan, items)?;
    let results = with_notice_if_long(options, || check_each(&shard.items))?;
    let is_all_interpreted = runners.iter().all(|runner| runner.plugin().interpreted);
    let note = plan.devices.note.clone().filter(|_| runners.is_empty() || !is_all_interpreted);
    let mut report = shard.report(results, note)?;
    for runner in runners {
        runner.describe_in(&mut report, runner.narrowing(options));
    }
    Ok(report)
}

fn missed_recordings(plan: &CheckPlan<'_>, items: &[Item<'_>]) -> Missed {
    // A library that does not load has failed already, and may hold any plugin.
    if !items.iter().all(Item::has_loaded) {
        return Missed::default();
    }
    let runners: Vec<_> = items.iter().filter_map(Item::runner).collect();
    Missed::of(plan, &runners)
}

/// Holds the options against the plugins, and keeps the items that this run is to judge.
fn deal_out<'a>(
    plan: &CheckPlan<'_>,
    mut items: Vec<Item<'a>>,
) -> Result<ShardPlan<Item<'a>>, Error> {
    let options = &plan.config.options;
    let have_all_loaded = items.iter().all(Item::has_loaded);
    if have_all_loaded {
        options.require_subjects_among(items.iter().filter_map(Item::plugin))?;
    }
    items.retain(|item| item.plugin().is_none_or(|plugin| options.selects(&plugin.name)));
    let plugins: Vec<_> = items.iter().filter_map(Item::plugin).collect();
    if have_all_loaded {
        options.validate_for(&plugins)?;
    } else {
        options.validate_param_values(&plugins)?;
    }

    let subjects: Vec<_> =
        items.iter().map(|item| (item.has_loaded(), item.plugin().cloned())).collect();
    let shard = ShardPlan::new(options, items, (&plan.devices.kinds, subjects));
    let result_count =
        |item: &Item<'_>| item.plugin().map_or(1, |plugin| plan.result_count(plugin));
    plan.config.announce_plan(|| shard.items.iter().map(result_count).sum());
    Ok(shard)
}

fn check_item(plan: &CheckPlan<'_>, item: &Item<'_>) -> Result<Vec<CheckResult>, Error> {
    match item {
        Item::Plugin(runner) => plan.check_plugin(runner),
        Item::Library { path, loaded } => {
            Ok(check_loading(plan, &path.display().to_string(), Origin::Library(path), loaded))
        }
        Item::Missed { name, finding } => {
            let result = CheckResult::of(name, DRIFT, Err(finding.clone()));
            plan.config.announce_result(&result);
            Ok(vec![result])
        }
        Item::Malformed(finding) => {
            let origin = Origin::Linked(Kind::Generator);
            Ok(check_loading(plan, "linked plugin", origin, &Err(finding.clone())))
        }
    }
}

fn check_loading(
    plan: &CheckPlan<'_>,
    subject: &str,
    origin: Origin<'_>,
    loaded: &Result<usize, Finding>,
) -> Vec<CheckResult> {
    let case = Case { subject, origin, device: DeviceKind::Cpu };
    // A failure leaves the plugins unjudged, so it is reported whatever is selected or expected.
    let everything = Selection::default();
    let selection = if loaded.is_ok() { &plan.checks.selection } else { &everything };
    let mut scorer = Scorer::new(selection);
    let mut results = Vec::new();
    for check in plan.checks.of_libraries.iter().filter(|check| selection.reports(check.name())) {
        let judgement = scorer.admit(check).and_then(|()| check.run(loaded));
        let mut result = case.result(scorer.score(check, judgement));
        if loaded.is_err() && origin.library().and_then(language::of_script).is_none() {
            result = result.with_advice(check.about(), AuthorLanguage::Rust);
        }
        if !result.status.is_ok() {
            let mut checks = plan.checks.only(check.name());
            // A failure to load is reported even if it is skipped, but a run of nothing else is refused.
            if loaded.is_err() {
                checks.skip.clear();
            }
            let timeout = plan.config.options.timeout;
            let options = Options { checks, timeout, ..Options::default() };
            let needs_kit = plan.config.repeat_needs_kit(check.name());
            result.repeat = Some(case.repeat(options, needs_kit).of_checks());
        }
        plan.config.announce_result(&result);
        results.push(result);
    }
    results
}

/// Results are told apart by their subject, so a library may not reuse a name in the same run.
fn refuse_taken_names(loadings: &mut [Loading]) {
    let mut owners = HashMap::new();
    for loading in &*loadings {
        if let Loading::Loaded(library) = loading
            && library.path().is_none()
        {
            claim_names(&mut owners, library, "a built-in");
        }
    }
    for loading in loadings {
        let Loading::Loaded(library) = loading else { continue };
        let Some(path) = library.path() else { continue };
        let taken = library.plugins().iter().find_map(|plugin| owners.get_key_value(&plugin.name));
        let Some((name, owner)) = taken else {
            claim_names(&mut owners, library, &path.display().to_string());
            continue;
        };
        let finding = Finding::Fail(format!(
            "duplicate name: `{name}` is taken by {owner}; rename it, or check them apart"
        ));
        *loading = Loading::Failed { path: path.to_owned(), finding };
    }
}

fn claim_names(owners: &mut HashMap<String, String>, library: &Library, owner: &str) {
    for plugin in library.plugins() {
        owners.insert(plugin.name.clone(), owner.to_owned());
    }
}
