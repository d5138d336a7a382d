//! One run: its validated options, and how verdicts become results.

pub(crate) mod devices;
mod linked;
mod loaded;
pub(crate) mod repeat;
pub(crate) mod setup;
mod shrink;
mod soaked;
mod surroundings;
pub(crate) mod watchdog;

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::report::Plan;
use scrutineer_checks::{
    About, Check, Coverage, Exhibit, Libraries, Outcome, Registry, Selection, Units, Verdict,
};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Declaration;
use serde::Serialize;

use crate::{CheckResult, Digests, Error, Kit, Options, Report};
pub(crate) use linked::GPU;
pub(crate) use loaded::in_order;
pub(crate) use repeat::Origin;
use shrink::Shrinker;
pub(crate) use shrink::named_seed;

pub(crate) struct Run<'a> {
    kit: &'a Kit,
    units: Registry<Units>,
    libraries: Registry<Libraries>,
    /// In exact names.
    selection: Selection,
    devices: Vec<DeviceKind>,
    /// Why there is no GPU among them, unless that was asked for.
    note: Option<String>,
    timeout: Duration,
}

/// The built-in checks, and the one that the options add.
pub(crate) fn registry(options: &Options) -> Result<Registry<Units>, Error> {
    let mut registry = Units::registry();
    if let Some(path) = &options.against {
        registry.add(Check::drift(Digests::open(path)?.subjects));
    }
    Ok(registry)
}

/// One subject on one device.
struct Case<'a> {
    subject: &'a str,
    /// `None` for a library.
    plugin: Option<&'a Declaration>,
    origin: Origin<'a>,
    device: DeviceKind,
    options: Options,
}

impl<'a> Run<'a> {
    pub(crate) fn new(kit: &'a Kit) -> Result<Self, Error> {
        let options = &kit.options;
        options.validate()?;
        let (mut units, libraries) = (registry(options)?, Libraries::registry());
        for check in &kit.checks {
            let name = &check.about().name;
            if units.get(name).is_ok() || libraries.get(name).is_ok() {
                return Err(Error::Usage(format!("two checks are named `{name}`: rename yours")));
            }
            units.add(check.clone());
        }
        let known: Vec<_> =
            libraries.entries().chain(units.entries()).map(|it| it.name.as_str()).collect();
        let selection = options.checks.resolve(&known)?;
        let ((devices, note), timeout) = (devices::choose(&options.devices)?, options.timeout()?);
        Ok(Self { kit, units, libraries, selection, devices, note, timeout })
    }

    /// A run that judges nothing must not be green.
    fn require_a_check(&self, has_library: bool) -> Result<(), Error> {
        let of_libraries = self.libraries.entries().filter(|_| has_library);
        if self.units.entries().chain(of_libraries).any(|about| self.selection.runs(&about.name)) {
            return Ok(());
        }
        Err(Error::Usage(
            "nothing is selected: every check that applies is left out or skipped".into(),
        ))
    }

    /// The part of these units that falls to this shard.
    fn plan<U>(&self, units: Vec<U>, identity: impl Serialize) -> Plan<U> {
        Plan::new(&self.kit.options, units, (&self.devices, identity))
    }

    fn report<U>(&self, plan: Plan<U>, results: Vec<Vec<CheckResult>>) -> Result<Report, Error> {
        plan.report(results, self.note.iter().cloned().collect())
    }

    pub(crate) fn selects(&self, plugin: &Declaration) -> bool {
        let subjects = &self.kit.options.subjects;
        subjects.is_empty() || subjects.contains(&plugin.name)
    }

    /// A plugin must not escape a check that is required by name by leaving its domain out.
    fn applies(&self, check: &Check<Units>, plugin: &Declaration) -> bool {
        self.kit.options.checks.require.contains(&check.about().name) || check.applies_to(plugin)
    }

    fn belongs(&self, check: &Check<Units>, case: &Case<'_>) -> bool {
        case.plugin.is_some_and(|plugin| self.applies(check, plugin))
            && check.belongs_on(case.device, &self.devices)
    }

    /// The names of the checks that a report of `plugin` would have.
    pub(crate) fn checks_of(&self, plugin: &Declaration) -> impl Iterator<Item = &str> {
        let names = self
            .units
            .entries()
            .map(|about| &*about.name)
            .filter(|name| self.selection.reports(name));
        names.filter(|name| self.units.get(name).is_ok_and(|check| self.applies(check, plugin)))
    }

    /// The most results that `plugin` gets if all goes well.
    pub(crate) fn expected(&self, plugin: &Declaration) -> usize {
        let checks = self.checks_of(plugin).filter_map(|name| self.units.get(name).ok());
        checks
            .map(|check| {
                self.devices.iter().filter(|&&it| check.belongs_on(it, &self.devices)).count()
            })
            .sum()
    }

    /// The same selection for one check alone.
    pub(crate) fn only(&self, check: &str) -> Selection {
        let mut selection = Selection { only: vec![check.to_owned()], ..self.selection.clone() };
        selection.require.retain(|name| name == check);
        selection
    }

    /// Checks one plugin on each device in turn, `check_case` being how.
    fn check_plugin(
        &self,
        plugin: &Declaration,
        origin: Origin<'_>,
        check_case: impl Fn(&Case<'_>, &mut Vec<CheckResult>) -> Result<Coverage, Error>,
    ) -> Result<Vec<CheckResult>, Error> {
        let (mut results, mut coverage) = (Vec::new(), Coverage::default());
        let options = self.kit.options.for_plugin(plugin);
        let mut case = Case {
            subject: &plugin.name,
            plugin: Some(plugin),
            origin,
            device: self.devices[0],
            options,
        };
        for &device in &self.devices {
            case.device = device;
            coverage += check_case(&case, &mut results)?;
        }
        results.extend(
            coverage.verdict().map(|verdict| self.result(&case, None, verdict, Exhibit::default())),
        );
        Ok(results)
    }

    /// `execute` runs a check on the case's subject, and says how long it had already been running.
    /// `attempt` runs it on a fresh subject with other options.
    fn drive(
        &self,
        case: &Case<'_>,
        results: &mut Vec<CheckResult>,
        mut execute: impl FnMut(&Check<Units>) -> (Outcome, Duration),
        attempt: impl Fn(&Check<Units>, &Options) -> Option<Outcome>,
    ) -> Coverage {
        let (smallest, exhibit) = (Cell::new(None), Cell::new(Exhibit::default()));
        let head_start = Cell::new(Duration::ZERO);
        let mut shrunk = |check: &Check<Units>| {
            let (start, (outcome, early)) = (Instant::now(), execute(check));
            head_start.set(early);
            let is_expected = self.selection.expect_failure.contains_key(&check.about().name);
            let Some(finding) = outcome.clone().err().filter(|_| !is_expected) else {
                return outcome;
            };
            // The repeat of a kit with plugins of its own can add options, but not take any away.
            let shrinker = Shrinker {
                keeps_settings: self.needs_kit(&check.about().name),
                cost: early + start.elapsed(),
            };
            let (options, finding) =
                shrinker.shrink(case.options.clone(), finding, |it| attempt(check, it));
            smallest.set(Some(options));
            Err(finding)
        };
        let execute = |check: &Check<Units>| {
            let (outcome, shown) = Exhibit::during(|| shrunk(check));
            exhibit.set(shown);
            outcome
        };
        self.units.drive(
            &self.selection,
            |check| self.belongs(check, case),
            execute,
            |mut verdict| {
                verdict.seconds += head_start.take().as_secs_f64();
                let about = self.units.get(&verdict.check).ok().map(Check::about);
                let options = smallest.take().unwrap_or_else(|| case.options.clone());
                results.push(self.result(
                    &Case { options, ..*case },
                    about,
                    verdict,
                    exhibit.take(),
                ));
            },
        )
    }

    /// What loading gave. A failure is reported whatever is selected or expected, since it leaves
    /// the plugins unjudged.
    fn check_loading(
        &self,
        subject: &str,
        origin: Origin<'_>,
        loaded: Result<Vec<&str>, &str>,
    ) -> Vec<CheckResult> {
        let options = Options { timeout: self.kit.options.timeout, ..Options::default() };
        let case = Case { subject, plugin: None, origin, device: DeviceKind::Cpu, options };
        let selection = if loaded.is_ok() { &self.selection } else { &Selection::default() };
        let mut results = Vec::new();
        // Loading is either exercised or not asked for.
        let _ = self.libraries.drive(
            selection,
            |_| true,
            |check| check.run(&loaded),
            |verdict| {
                let about = self.libraries.get(&verdict.check).ok().map(Check::about);
                results.push(self.result(&case, about, verdict, Exhibit::default()));
            },
        );
        results
    }

    /// Whether a repeat needs the caller's own kit, for its checks, arrays, plugins or domains.
    fn needs_kit(&self, check: &str) -> bool {
        !self.kit.extras.is_empty() || self.kit.checks.iter().any(|own| own.about().name == check)
    }

    fn result(
        &self,
        case: &Case<'_>,
        about: Option<&About>,
        verdict: Verdict,
        exhibit: Exhibit,
    ) -> CheckResult {
        let needs_kit = self.needs_kit(&verdict.check);
        let repeat = (about.is_some() && !verdict.status.is_ok())
            .then(|| repeat::spell(case, &verdict.check, &self.selection, needs_kit));
        let library = case.origin.library().map(Path::display).map(|path| path.to_string());
        let result = CheckResult {
            library,
            repeat,
            comparison: exhibit.comparison,
            picture: exhibit.picture,
            ..CheckResult::new(case.subject, case.device, about, verdict)
        };
        if let Some(listener) = &self.kit.listener {
            listener(&result);
        }
        result
    }
}
