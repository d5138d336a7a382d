//! Checks a linked plugin in this process.

use scrutineer_host::{Unknown, declaration_of};
use scrutineer_sdk::Generator;

use super::repeat::Origin;
use super::setup::{self, Unready};
use super::watchdog::Watchdog;
use super::{Case, Run};
use crate::{CheckResult, Error, Report};

impl Run<'_> {
    pub(crate) fn linked(&self, generator: &dyn Generator) -> Result<Report, Error> {
        self.require_a_check(false)?;
        let watchdog = Watchdog::start(self.timeout).map_err(Error::Worker)?;
        let plugin = match watchdog.watch("loading a plugin", || declaration_of(generator)) {
            Ok(plugin) => plugin,
            Err(cause) => {
                return Ok(Report::new(self.check_loading(
                    "linked plugin",
                    Origin::Linked,
                    Err(&cause.to_string()),
                )));
            }
        };
        let options = &self.kit.options;
        if let Some(other) = options.subjects.iter().find(|name| **name != plugin.name) {
            return Err(Unknown::new("plugin", other, [&plugin.name]).into());
        }
        options.validate_for(&[&plugin], true)?;
        let mut results = Vec::new();
        for &device in &self.devices {
            let case = Case {
                subject: &plugin.name,
                origin: Origin::Linked,
                device,
                options: options.clone(),
            };
            results.extend(self.linked_case(generator, &case, &watchdog)?);
        }
        Ok(Report::new(results))
    }

    fn linked_case(
        &self,
        generator: &dyn Generator,
        case: &Case<'_>,
        watchdog: &Watchdog,
    ) -> Result<Vec<CheckResult>, Error> {
        let Case { subject: name, device, options, .. } = case;
        let subject = match watchdog
            .watch(&format!("setting up `{name}`"), || setup::subject(generator, options))
        {
            Ok(subject) => Ok(subject),
            Err(Unready::Plugin(finding)) => Err(finding),
            Err(Unready::Usage(message)) => return Err(Error::Usage(message)),
        };
        Ok(self.check_generator(case, |check| {
            let subject = subject.as_ref().map_err(Clone::clone)?;
            let activity = format!("check `{}` of `{name}` on {device}", check.about().name);
            watchdog.watch(&activity, || check.run(subject))
        }))
    }
}
