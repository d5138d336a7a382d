//! Holds the subject to the rules at one setting.

use scrutineer_host::device::Poison;

use super::setting::{Change, describe};
use crate::probes::compare::in_situation;
use crate::probes::footprint::device_bytes;
use crate::probes::valid_seeds::Search;
use crate::registry::{Finding, FindingKind};
use crate::rules::sweep_checks::SweepChecks;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::run::baseline_of;

const ENVS: usize = 2;
/// A setting gets all checks if it takes at most this many times the usual memory.
const MAX_MEMORY_GROWTH: usize = 8;
/// A setting gets all checks if it takes this many bytes, however little the usual one takes.
const MIN_MEMORY_LIMIT: usize = 256 << 10;
/// A larger setting gets the checks of its outputs if one env takes at most this many bytes.
const LARGE_MEMORY_LIMIT: usize = 32 << 20;
/// A search for a setting's valid envs ends after at least so many rejected seeds in a row.
const MIN_PATIENCE: usize = 128;

/// How much a setting is checked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// All the checks of a sweep, on two envs.
    All,
    /// The checks of outputs and of bounds, on one env. That is for a costly setting.
    Outputs,
}

/// What became of a setting that broke no rule.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tried {
    Held,
    /// The rules held for rejected envs, and no valid one was found.
    NoValidEnv,
    Refused,
    /// The setting selects code for another device.
    Unsupported,
    TooLarge,
}

/// Judges settings of one subject.
pub(super) struct Judge<'s> {
    subject: &'s Subject<'s>,
    /// What each setting is a variant of. It holds the state of the process before the first.
    brief: Subject<'s>,
    all_checks: SweepChecks<'s>,
    output_checks: SweepChecks<'s>,
    batch: Batch,
    memory_limit: usize,
}

impl<'s> Judge<'s> {
    pub(super) fn new(subject: &'s Subject<'s>) -> Result<Self, Finding> {
        let first_batch = &subject.batches()[0];
        let baseline = subject.baseline(first_batch)?;
        // Valid envs are taken first, and the batch's first envs make up for a lack of them.
        let batch = first_batch.pick(baseline.snapshot.valid_envs().chain(0..ENVS).take(ENVS));
        let usual_memory = device_bytes(subject, &batch)?;
        Ok(Self {
            subject,
            brief: subject.brief(subject.unit().clone(), batch.clone()),
            all_checks: SweepChecks::of_values_and_work(subject),
            output_checks: SweepChecks::of_outputs(subject),
            batch,
            memory_limit: (MAX_MEMORY_GROWTH * usual_memory).max(MIN_MEMORY_LIMIT),
        })
    }

    /// Holds the subject with `setting` to the rules.
    pub(super) fn judge(&mut self, setting: &[Change<'_>], depth: Depth) -> Result<Tried, Finding> {
        in_situation(situation(setting), || {
            let (tried, variant) = self.prepare(setting, depth)?;
            let checks = match depth {
                Depth::All => &mut self.all_checks,
                Depth::Outputs => &mut self.output_checks,
            };
            let has_run = matches!(tried, Tried::Held | Tried::NoValidEnv);
            match has_run.then(|| checks.first_broken(&variant)).flatten() {
                Some(finding) => Err(named(setting, finding)),
                None => Ok(tried),
            }
        })
    }

    /// Whether `setting` runs and gives a valid env. No check is run.
    pub(super) fn can_judge(&self, setting: &[Change<'_>]) -> Result<bool, Finding> {
        let (tried, _) = in_situation(situation(setting), || self.prepare(setting, Depth::All))?;
        Ok(tried == Tried::Held)
    }

    /// The subject with `setting`, on valid envs if it has any, and what came of its first run.
    fn prepare(
        &self,
        setting: &[Change<'_>],
        depth: Depth,
    ) -> Result<(Tried, Subject<'s>), Finding> {
        let batch = match depth {
            Depth::All => self.batch.clone(),
            Depth::Outputs => self.batch.pick([0]),
        };
        let mut variant = self.variant(setting, depth, batch.clone())?;
        // The checks of outputs share this run.
        let first_run = match baseline_of(&variant, RunConfig::poisoned(&batch, Poison::First)) {
            Ok(first_run) => first_run,
            Err(finding) => {
                let Some(tried) = declined(&finding) else { return Err(named(setting, finding)) };
                return Ok((tried, variant));
            }
        };
        if first_run.snapshot.valid_envs().next().is_some() {
            return Ok((Tried::Held, variant));
        }
        if variant.is_component() {
            return Ok((Tried::NoValidEnv, variant));
        }

        let patience = MIN_PATIENCE.max(2 * self.subject.searched_seeds);
        let found = Search::new(&variant, 1).with_patience(patience).run()?.envs;
        if found.envs() == 0 {
            return Ok((Tried::NoValidEnv, variant));
        }
        let batch = found.then(&batch).pick(0..batch.envs());
        variant.set_batches([batch.clone(), batch]);
        Ok((Tried::Held, variant))
    }

    fn variant(
        &self,
        setting: &[Change<'_>],
        depth: Depth,
        batch: Batch,
    ) -> Result<Subject<'s>, Finding> {
        let mut unit = self.subject.unit().clone();
        for change in setting {
            unit.set_param(&change.param.name, change.value)?;
        }
        let mut variant = self.brief.brief(unit, batch);
        // A flag or a choice cannot be moved in, so it gets all the memory that there is.
        if !setting.iter().all(Change::is_discrete) {
            let limit = match depth {
                Depth::All => self.memory_limit,
                Depth::Outputs => self.memory_limit.max(LARGE_MEMORY_LIMIT),
            };
            variant.devices.memory_limit = limit.min(variant.devices.memory_limit);
        }
        Ok(variant)
    }
}

fn situation(setting: &[Change<'_>]) -> String {
    format!("with {}", describe(setting))
}

/// Names the setting in an error, since `in_situation` does so only in a failure.
fn named(setting: &[Change<'_>], finding: Finding) -> Finding {
    if finding.is_failure() {
        return finding;
    }
    finding.reword(|cause| format!("{}, {cause}", situation(setting)))
}

/// What became of a setting whose run gave `finding`, if that is no fault.
fn declined(finding: &Finding) -> Option<Tried> {
    match finding.upstream_kind.unwrap_or(finding.kind) {
        FindingKind::Refused => Some(Tried::Refused),
        FindingKind::TooLarge => Some(Tried::TooLarge),
        FindingKind::NothingToCheck => Some(Tried::Unsupported),
        _ => None,
    }
}
