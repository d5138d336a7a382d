//! What a soak is asked to do, once that has been found possible, and its report.

use std::collections::HashSet;
use std::ops::Range;

use scrutineer_checks::{Selection, Sieve, Status, Yield, counted};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::Cpu;
use scrutineer_sdk::Declaration;

use super::covered::{self, Covered, Seeds};
use super::{Progress, Soak};
use crate::options::MAX_ENVS;
use crate::report::Plan;
use crate::run::{Origin, Run};
use crate::{CheckResult, Error, Kit, Options, Report};

const MOST_TASKS: usize = 1000;
const MOST_FAILURES: usize = 1000;
/// Fewer are not worth a task.
const SEEDS_OF_A_TASK: u64 = 16;

pub(super) struct Order<'a> {
    /// For this plugin, with one device and its checks by their exact names.
    pub(super) kit: Kit,
    pub(super) plugin: &'a Declaration,
    /// In the user's own patterns.
    pub(super) selection: Selection,
    pub(super) soak: &'a Soak,
    /// Those of this shard.
    pub(super) range: Range<u64>,
    plan: Plan<usize>,
}

fn refuse<T>(message: impl Into<String>) -> Result<T, Error> {
    Err(Error::Usage(message.into()))
}

fn require_within(value: usize, most: usize, what: &str) -> Result<(), Error> {
    if (1..=most).contains(&value) {
        Ok(())
    } else {
        refuse(format!("use from 1 to {most} {what}, not {value}"))
    }
}

impl<'a> Order<'a> {
    pub(super) fn new(kit: &Kit, plugin: &'a Declaration, soak: &'a Soak) -> Result<Self, Error> {
        let given = &kit.options;
        Options { envs: None, ..given.clone() }.validate()?;
        given.validate_for(&[plugin], true)?;
        require_within(given.envs.unwrap_or(1), MAX_ENVS, "envs")?;
        require_within(soak.tasks.unwrap_or(1), MOST_TASKS, "tasks")?;
        require_within(soak.most_failures, MOST_FAILURES, "failures")?;
        let (first, device) = given.first_seed_and_device("a soak")?;
        if given.quick || given.against.is_some() || !given.checks.expect_failure.is_empty() {
            return refuse(
                "a soak has no quick mode, digests or expected failures: skip a check instead",
            );
        }
        let shards = given.shard.map_or(1, |it| it.count);
        let Some(end) = first.checked_add(soak.seeds) else {
            return refuse(format!("{} seeds from {first} are past the largest seed", soak.seeds));
        };
        if soak.seeds < shards as u64 {
            return refuse(format!(
                "soak at least {}, not {}",
                counted(shards, "seed"),
                soak.seeds
            ));
        }

        let known =
            Vec::from_iter(Sieve::names().chain(kit.checks.iter().map(|it| &*it.about().name)));
        let mut checks = given.checks.resolve(&known)?;
        checks.only =
            known.iter().filter(|it| checks.reports(it)).map(|it| it.to_string()).collect();
        if !known.iter().any(|it| checks.runs(it)) {
            return refuse("nothing is selected: every check of a soak is skipped");
        }
        let devices = vec![device];
        let options = Options {
            checks,
            devices,
            seeds: Vec::new(),
            subjects: Vec::new(),
            ..given.for_plugin(plugin)
        };
        let plan =
            Plan::new(&options, (0..shards).collect(), (plugin, first, end, soak.most_failures));
        let ours = covered::part(&covered::set_of(first..end), plan.units[0], shards);
        let range = ours.first().cloned().expect("each shard has a seed");
        let kit = Kit { options: Options { shard: None, ..options }, ..kit.clone() };
        Ok(Self { kit, plugin, selection: given.checks.clone(), soak, range, plan })
    }

    pub(super) fn device(&self) -> DeviceKind {
        self.kit.options.devices[0]
    }

    /// One GPU is no faster for being shared.
    pub(super) fn local_tasks(&self) -> usize {
        self.kit
            .options
            .jobs
            .unwrap_or_else(|| if self.device() == DeviceKind::Cuda { 1 } else { Cpu::cores() })
    }

    fn remaining(&self, covered: &Covered) -> Seeds {
        covered.remaining(&covered::set_of(self.range.clone()), self.soak.most_failures)
    }

    /// Whether the failures are known that end it before its last seed.
    pub(super) fn is_decided(&self, covered: &Covered) -> bool {
        covered.failures.len() >= self.soak.most_failures && self.remaining(covered).is_empty()
    }

    /// What is left to do, for each task.
    pub(super) fn parts(&self, covered: &Covered, usual_tasks: usize) -> Vec<Seeds> {
        let (remaining, tasks) =
            (self.remaining(covered), self.soak.tasks.unwrap_or(usual_tasks).clamp(1, MOST_TASKS));
        let tasks = covered::count(&remaining).div_ceil(SEEDS_OF_A_TASK).min(tasks as u64) as usize;
        (0..tasks).map(|index| covered::part(&remaining, index, tasks)).collect()
    }

    pub(super) fn tell(&self, covered: &Covered, state: Option<&std::path::Path>) {
        let Some(listener) = &self.soak.listener else { return };
        listener(&Progress {
            tried: covered::count(&covered.tried),
            seeds: self.range.end - self.range.start,
            failures: covered.failures.len(),
            yielded: covered.tally.yielded.clone(),
            state: state.map(Into::into),
        });
    }

    /// `holes` says why seeds are missing, if any are.
    pub(super) fn report(
        self,
        origin: Origin<'_>,
        covered: &Covered,
        holes: Vec<String>,
    ) -> Result<Report, Error> {
        let (name, most, mut seen) = (&self.plugin.name, self.soak.most_failures, HashSet::new());
        let failures = covered.failures.values().take(most).flatten();
        let failures =
            Vec::from_iter(failures.filter(|it| seen.insert((&it.check, &it.repeat))).cloned());
        // The tasks' GPU need not be on this machine.
        let options =
            Options { devices: vec![DeviceKind::Cpu], envs: None, ..self.kit.options.clone() };
        let here = Kit { options, listener: None, ..self.kit.clone() };
        let mut results = Run::new(&here)?.tallied(self.plugin, origin, &covered.tally, &failures);
        results.extend(failures);
        results.extend(yield_result(name, &covered.tally.yielded));

        let (all, tried) = (covered::set_of(self.range.clone()), covered::count(&covered.tried));
        match self.range.end - self.range.start - tried {
            _ if !holes.is_empty() => {
                results.extend(holes.iter().map(|hole| CheckResult::hole(name, hole)))
            }
            0 => results.push(CheckResult {
                status: Status::Pass,
                ..CheckResult::hole(name, format!("seeds {}", covered::spell(&all)))
            }),
            untried => {
                let message = format!(
                    "stopped at {}, with {untried} seeds untried",
                    counted(most, "failing seed")
                );
                let status =
                    if self.remaining(covered).is_empty() { Status::Skip } else { Status::Error };
                results.push(CheckResult { status, ..CheckResult::hole(name, message) });
            }
        }
        let library = origin.library().map(|it| it.display().to_string());
        for result in &mut results {
            (result.device, result.library) = (self.kit.options.devices[0], library.clone());
            self.kit.listener.iter().for_each(|listener| listener(result));
        }
        let failed =
            Vec::from_iter(covered.failures.keys().take(most).map(u64::to_string)).join(", ");
        let notes = Vec::from_iter(
            (!failed.is_empty()).then(|| format!("`{name}` failed at these seeds: {failed}")),
        );
        let (report, rejected) =
            (self.plan.report(vec![results], notes)?, &covered.tally.yielded.rejected);
        let title =
            format!("Envs with each fail bit, among seeds {} of {name}", covered::spell(&all));
        Ok(if rejected.is_empty() { report } else { report.with_overview(title, || Ok(rejected)) }
            .collected())
    }
}

fn yield_result(name: &str, yielded: &Yield) -> Option<CheckResult> {
    let Yield { envs: envs @ 1.., valid, rejected, .. } = yielded else { return None };
    // Rounded down, so that 100% means all.
    let percent = (1e4 * *valid as f64 / *envs as f64).floor() / 100.0;
    let message = format!("{valid} of {envs} envs are valid ({percent}%){}", yielded.reasons());
    let counts = rejected.iter().map(|(rule, envs)| (format!("rejected.{rule}"), envs));
    let counts = [("envs".to_owned(), envs), ("valid".to_owned(), valid)].into_iter().chain(counts);
    let evidence = counts.map(|(key, count)| (key, count.to_string())).collect();
    let status = if *valid == 0 { Status::Error } else { Status::Pass };
    Some(CheckResult { evidence, ..CheckResult::plain(name, "yield", status, message) })
}
