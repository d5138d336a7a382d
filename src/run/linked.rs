//! Checks a linked plugin in this process.

use std::time::Duration;

use parking_lot::ReentrantMutex;
use scrutineer_checks::{Check, Coverage, Subject, Units};
use scrutineer_host::{DeviceKind, declaration_of};
use scrutineer_sdk::{Declaration, Plugin};

use super::repeat::Origin;
use super::watchdog::Watchdog;
use super::{Case, Run, setup};
use crate::{CheckResult, Error, Options, Report};

/// Parallel tests take turns on the GPU. A plugin may rightly wait for the whole context while it
/// builds, and that would invalidate another test's capture.
pub(crate) static GPU: ReentrantMutex<()> = ReentrantMutex::new(());

impl Run<'_> {
    pub(crate) fn linked(&self, linked: Plugin<'_>) -> Result<Report, Error> {
        self.require_a_check(false)?;
        let watchdog = Watchdog::start(self.timeout).map_err(Error::Worker)?;
        let plugin = watchdog
            .watch("loading a plugin", || declaration_of(linked))
            .map_err(|it| it.to_string());
        let plan = self.plan(vec![&plugin], &plugin);
        self.kit.announce(|| {
            plan.units.iter().map(|it| it.as_ref().map_or(1, |it| self.expected(it))).sum()
        });
        let check = |plugin: &&Result<Declaration, String>| match plugin {
            Ok(plugin) => linked.lend(|| self.declared(linked, plugin, &watchdog)),
            Err(cause) => Ok(self.check_loading("linked plugin", Origin::Linked, Err(cause))),
        };
        let results = plan.units.iter().map(check).collect::<Result<_, _>>()?;
        self.report(plan, results)
    }

    fn declared(
        &self,
        linked: Plugin<'_>,
        plugin: &Declaration,
        watchdog: &Watchdog,
    ) -> Result<Vec<CheckResult>, Error> {
        let options = &self.kit.options;
        options.require_subjects_among([plugin])?;
        options.validate_for(&[plugin], true)?;
        self.check_plugin(plugin, Origin::Linked, |case, results| {
            self.linked_case(linked, case, watchdog, results)
        })
    }

    fn linked_case(
        &self,
        linked: Plugin<'_>,
        case: &Case<'_>,
        watchdog: &Watchdog,
        results: &mut Vec<CheckResult>,
    ) -> Result<Coverage, Error> {
        let Case { subject: name, device, options, .. } = case;
        let _turn = (*device == DeviceKind::Cuda).then(|| GPU.lock());
        let set_up = |options: &Options| {
            watchdog.watch(&format!("setting up `{name}`"), || {
                setup::subject(linked, &self.kit.extras, options, *device)
            })
        };
        let subject = match set_up(options) {
            Ok(subject) => Ok(subject),
            Err(unready) => Err(unready.blame()?),
        };
        let run = |check: &Check<Units>, subject: &Subject<'_>| {
            let activity = format!("check `{}` of `{name}` on {device}", check.about().name);
            watchdog.watch(&activity, || check.run(subject))
        };
        let execute = |check: &_| {
            (subject.as_ref().map_err(Clone::clone).and_then(|it| run(check, it)), Duration::ZERO)
        };
        Ok(self.drive(case, results, execute, |check, options| {
            Some(run(check, &set_up(options).ok()?))
        }))
    }
}
