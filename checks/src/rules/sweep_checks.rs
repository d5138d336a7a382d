//! Holds a variant of the subject to the rules of other checks.

use super::{Units, determinism, memory};
use crate::probes::hostile_run::survives_hostile_run;
use crate::probes::trace::Trace;
use crate::registry::{Check, Finding, FindingKind, SweepRole};
use crate::subject::Subject;

/// The checks that each make one part of a hostile run, and so pass if that is survived.
const PARTS_OF_A_HOSTILE_RUN: [&str; 4] = [
    determinism::NAME,
    determinism::sources::NAME,
    memory::bounds::NAME,
    memory::uninitialized::NAME,
];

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

    /// The checks of the outputs of variants of `usual` and of their bounds, which take few runs.
    pub(crate) fn of_outputs(usual: &'s Subject<'s>) -> Self {
        let mut few = Self::of_values_and_work(usual);
        // A tracked kernel checks its own bounds.
        let are_all_tracked = Trace::of(usual)
            .is_ok_and(|trace| trace.kernels().iter().all(|kernel| kernel.is_tracked()));
        few.checks.retain(|check| {
            check.needs_poison() || (check.name() == memory::bounds::NAME && !are_all_tracked)
        });
        few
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

    /// Whether the usual subject breaks one of the rules.
    pub(crate) fn is_any_broken(&self) -> bool {
        self.checks.iter().any(|check| failure_of(check, self.usual).is_some())
    }

    /// Says how `variant` breaks a rule, if it does. A rule that the usual subject breaks too has a
    /// finding of its own, and is not tried again.
    pub(crate) fn first_broken(&mut self, variant: &Subject<'_>) -> Option<Finding> {
        let is_part = |check: &Check<Units>| PARTS_OF_A_HOSTILE_RUN.contains(&check.name());
        let saves_runs = self.checks.iter().filter(|check| is_part(check)).count() > 1;
        // The checks of a component also drive it, which one run does not.
        let has_survived = saves_runs && !variant.is_component() && survives_hostile_run(variant);
        let mut index = 0;
        while let Some(check) = self.checks.get(index) {
            if has_survived && is_part(check) {
                index += 1;
                continue;
            }
            match failure_of(check, variant) {
                None => index += 1,
                Some(_) if failure_of(check, self.usual).is_some() => {
                    drop(self.checks.remove(index))
                }
                Some(finding) if finding.kind.is_accident() || !finding.is_failure() => {
                    return Some(finding);
                }
                Some(finding) => {
                    let name = check.name();
                    return Some(finding.headed(format_args!("`{name}` fails")).caused_by(name));
                }
            }
        }
        None
    }
}

/// How the check fails, or how a fault that another check is about keeps it from judging.
fn failure_of(check: &Check<Units>, subject: &Subject<'_>) -> Option<Finding> {
    let is_fault = |finding: &Finding| finding.is_failure() || finding.kind == FindingKind::Blocked;
    check.run(subject).err().filter(is_fault)
}
