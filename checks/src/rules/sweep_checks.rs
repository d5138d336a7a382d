//! Holds a variant of the subject to the rules of other checks.

use super::{Units, determinism};
use crate::registry::{Check, Finding, SweepRole};
use crate::subject::Subject;

/// The checks that are cheap on a [brief](Subject::brief) variant.
pub(crate) struct SweepChecks<'s> {
    usual: &'s Subject<'s>,
    checks: Vec<Check<Units>>,
}

impl<'s> SweepChecks<'s> {
    /// The checks of the values that variants of `usual` give.
    pub(crate) fn of_values(usual: &'s Subject<'s>) -> Self {
        Self::with_roles(usual, &[SweepRole::Values])
    }

    /// The checks of the values that variants of `usual` give, and then those of their work.
    pub(crate) fn of_values_and_work(usual: &'s Subject<'s>) -> Self {
        Self::with_roles(usual, &[SweepRole::Values, SweepRole::Work])
    }

    fn with_roles(usual: &'s Subject<'s>, roles: &[SweepRole]) -> Self {
        let registry = Units::registry();
        let mut checks = Vec::new();
        for &role in roles {
            checks
                .extend(registry.iter().filter(|check| check.sweep_role() == Some(role)).cloned());
        }
        // What does not repeat itself may break any other rule by chance, so that is asked first.
        checks.sort_by_key(|check| check.name() != determinism::NAME);
        Self { usual, checks }
    }

    /// Says how `variant` breaks a rule, if it does. A rule that the usual subject breaks too has a
    /// finding of its own, and is not tried again.
    pub(crate) fn first_broken(&mut self, variant: &Subject<'_>) -> Option<Finding> {
        let mut index = 0;
        while let Some(check) = self.checks.get(index) {
            match failure_of(check, variant) {
                None => index += 1,
                Some(_) if failure_of(check, self.usual).is_some() => {
                    drop(self.checks.remove(index))
                }
                Some(accident) if accident.kind.is_accident() => return Some(accident),
                Some(finding) => {
                    let name = check.name();
                    return Some(finding.headed(format_args!("`{name}` fails")).caused_by(name));
                }
            }
        }
        None
    }
}

fn failure_of(check: &Check<Units>, subject: &Subject<'_>) -> Option<Finding> {
    check.run(subject).err().filter(Finding::is_failure)
}
