//! Holds a variant of the subject to the rules of other checks.

use crate::general::*;
use crate::{Check, Finding, Subject, Units};

/// Checks that are cheap on a [brief](Subject::brief) variant.
pub(crate) struct Rules<'s> {
    usual: &'s Subject<'s>,
    checks: Vec<Check<Units>>,
}

impl<'s> Rules<'s> {
    pub(crate) fn of_values(usual: &'s Subject<'s>) -> Self {
        let checks = vec![
            determinism::check(),
            output::finite::check(),
            crate::environment::bounds::check(),
            output::count::check(),
            output::padding::check(),
        ];
        Self { usual, checks }
    }

    pub(crate) fn of_values_and_work(usual: &'s Subject<'s>) -> Self {
        let mut rules = Self::of_values(usual);
        rules.checks.extend([
            memory::bounds::check(),
            memory::uninitialized::check(),
            kernel::races::check(),
            determinism_sources::check(),
            hot_path::host_sync::check(),
            hot_path::allocation::check(),
            hot_path::stream::check(),
            hot_path::capture::check(),
            hot_path::topology::check(),
        ]);
        rules
    }

    /// How `variant` breaks a rule, if it does. One that the subject breaks as it is has a finding
    /// of its own, and is not tried again.
    pub(crate) fn first_broken(&mut self, variant: &Subject<'_>) -> Option<Finding> {
        let (usual, mut broken) = (self.usual, None);
        self.checks.retain(|check| {
            let Some(finding) = broken
                .is_none()
                .then(|| check.run(variant).err())
                .flatten()
                .filter(Finding::is_failure)
            else {
                return true;
            };
            let is_new = !check.run(usual).is_err_and(|it| it.is_failure());
            broken = is_new.then(|| match finding {
                Finding::Fail(cause) => {
                    Finding::Fail(format!("`{}` fails: {cause}", check.about().name))
                }
                accident => accident,
            });
            is_new
        });
        broken
    }
}
