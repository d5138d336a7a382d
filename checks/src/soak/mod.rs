//! Holds a large batch to the rules of outputs, determinism and memory, in two runs of it.
//!
//! The runs differ in all that must not matter: what memory held before, the marks around it, and
//! the order of the envs and of their threads. The checks of outputs read those same two runs.
//! Which rule a difference breaks is left to the checks themselves, on the few seeds that show it.

pub(crate) mod tally;

use scrutineer_host::device::{Cpu, Order, Poison, Settings, Unwritten};
use scrutineer_host::{Device, DeviceKind, Generation, OnInvalid, Program};
use serde::{Deserialize, Serialize};

use crate::probes::compare::{find_difference, same_envs};
use crate::probes::digests::with_digests;
use crate::probes::episodes::Episodes;
use crate::probes::heap::with_poisoned_heap;
use crate::probes::long_runs::steps_past_an_end;
use crate::probes::yields::Yield;
use crate::registry::{Check, Finding, Registry, Selection, SoakRole};
use crate::rules::{Units, construct, determinism, memory, output};
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::naming::error_in_batch;
use crate::subject::run::share_baseline;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;
use tally::{Idle, Tally};

/// A batch that passed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BatchPass {
    /// What the batch came to.
    pub tally: Tally,
    /// The most memory that a run of the batch held.
    pub bytes: usize,
}

impl BatchPass {
    /// Tallies how a check ended on a batch with so many valid envs, or gives its failure.
    fn note(
        &mut self,
        check: &str,
        valid_envs: u64,
        outcome: Result<(), Finding>,
    ) -> Result<(), BatchFailure> {
        let Err(finding) = outcome else {
            self.tally.exercised.insert(check.to_owned(), valid_envs);
            return Ok(());
        };
        let idle = if finding.is_skip() {
            Idle::Skip(finding.message)
        } else if finding.is_error() && check == output::finite::NAME {
            // One batch may have no valid env. Whether all of them have none shows at the end.
            Idle::Error(finding.message)
        } else {
            return Err(BatchFailure { check: check.to_owned(), finding });
        };
        self.tally.idle.insert(check.to_owned(), idle);
        Ok(())
    }

    fn note_memory(&mut self, bytes: usize) {
        self.bytes = self.bytes.max(bytes);
    }
}

/// Why a batch did not pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BatchFailure {
    /// The check that the batch most likely fails.
    pub check: String,
    /// What was seen.
    pub finding: Finding,
}

/// What goes wrong outside any check is a failure to run at all.
impl From<Finding> for BatchFailure {
    fn from(finding: Finding) -> Self {
        Self { check: construct::NAME.to_owned(), finding }
    }
}

impl BatchFailure {
    /// Whether the batch may only have been too large.
    pub fn is_about_size(&self) -> bool {
        self.finding.is_too_large() || self.finding.is_refusal()
    }
}

/// The checks of a soak.
#[derive(Debug)]
pub struct SoakChecks {
    /// The names of the checks that hold if both runs end.
    held_by_running: Vec<String>,
    /// The selected checks that read the two runs.
    judges: Vec<Check<Units>>,
    /// The names of the selected checks that hold if both runs give the same bytes.
    held_by_comparing: Vec<String>,
    selection: Selection,
}

impl SoakChecks {
    /// Picks the checks of `registry` by their [roles](Check::soak_role), as far as a
    /// [resolved](Selection::resolve) selection runs them.
    pub fn new(registry: &Registry<Units>, selection: &Selection) -> Self {
        let mut checks = Self {
            held_by_running: Vec::new(),
            judges: Vec::new(),
            held_by_comparing: Vec::new(),
            selection: selection.clone(),
        };
        for check in registry.iter() {
            let name = check.name().to_owned();
            match check.soak_role() {
                Some(SoakRole::Runs) => checks.held_by_running.push(name),
                _ if !selection.runs(&name) => {}
                Some(SoakRole::Judge) => checks.judges.push(check.clone()),
                Some(SoakRole::Compared) => checks.held_by_comparing.push(name),
                Some(SoakRole::Explainer) | None => {}
            }
        }
        checks
    }

    /// Judges the first batch of a subject whose effort is that of a soak.
    pub fn check_batch(&self, subject: Subject<'_>) -> Result<BatchPass, BatchFailure> {
        let subject = with_whole_episodes(subject).map_err(BatchFailure::from);
        match subject.and_then(|subject| self.judge(&subject)) {
            Err(failure) if failure.finding.is_skip() => Ok(self.all_idle(&failure.finding)),
            judged => judged,
        }
    }

    /// The pass of a batch that could not be run, since `skip` applies to it.
    fn all_idle(&self, skip: &Finding) -> BatchPass {
        let others = self.held_by_running.iter().chain(&self.held_by_comparing);
        let names = self.judges.iter().map(Check::name).chain(others.map(String::as_str));
        let idle = names.map(|name| (name.to_owned(), Idle::Skip(skip.message.clone())));
        BatchPass { tally: Tally { idle: idle.collect(), ..Tally::default() }, bytes: 0 }
    }

    fn judge(&self, subject: &Subject<'_>) -> Result<BatchPass, BatchFailure> {
        let mut pass = BatchPass::default();
        let first = self.run(subject, Poison::First, &mut pass)?;
        let second = self.run(subject, Poison::Second, &mut pass)?;
        let batch = first.batch();
        share_baseline(subject, batch.into(), first.clone());
        share_baseline(subject, RunConfig::poisoned(batch, Poison::First), first.clone());
        share_baseline(subject, RunConfig::poisoned(batch, Poison::Second), second.clone());

        let valid = first.valid_envs().count() as u64;
        for name in &self.held_by_running {
            pass.note(name, valid, Ok(()))?;
        }
        for check in self.judges.iter().filter(|check| check.applies_to(subject.declaration())) {
            pass.note(check.name(), valid, check.run(subject).map(drop))?;
        }
        let compared = self.compare(subject, &first, &second);
        for name in &self.held_by_comparing {
            pass.note(name, valid, compared.clone())?;
        }
        pass.tally.yielded = if subject.upstream.pipeline.is_some() {
            pipeline_yield(subject, &mut pass)?
        } else {
            Yield { envs: batch.envs() as u64, valid, ..Yield::default() }
        };
        Ok(pass)
    }

    fn compare(
        &self,
        subject: &Subject<'_>,
        first: &Snapshot,
        second: &Snapshot,
    ) -> Result<(), Finding> {
        if self.selection.skip.contains_key(determinism::NAME) {
            skip!("it compares runs, and `{}` is skipped", determinism::NAME);
        }
        if let Some(difference) = find_difference(subject, first, second, same_envs(first))? {
            let heading = "two runs differ, on other memory and with the envs in another order";
            return Err(difference.headed(heading));
        }
        if first.valid_envs().next().is_none() {
            skip!("no env is valid");
        }
        Ok(())
    }

    /// Runs the batch over one poison. What is not selected is not varied between the two runs, so
    /// that it causes no difference.
    fn run(
        &self,
        subject: &Subject<'_>,
        poison: Poison,
        pass: &mut BatchPass,
    ) -> Result<Snapshot, Finding> {
        let audited = poison == Poison::Second && self.selection.runs(memory::bounds::NAME);
        let settings = Settings {
            unwritten: self.memory_to_poison(poison),
            audited,
            lowering: None,
            ..subject.devices.settings()
        };
        let device = if audited && subject.devices.kind()? == DeviceKind::Cpu {
            Device::new(Box::new(Cpu::checking(Order::EnvsBackwards)), settings)
        } else {
            subject.devices.with(settings)?
        };
        // A component's messages name envs by their places, so those must stay.
        let is_reversed = audited && !subject.is_component();
        let batch = &subject.batches()[0];
        let batch = if is_reversed { &batch.reversed() } else { batch };

        let mut live = || {
            let mut trial = Trial::new(subject, &device, batch)?;
            let snapshot = trial.play()?;
            pass.note_memory(device.allocated() + device.documents().byte_len());
            trial.close().map(|()| snapshot)
        };
        let poisons_heap = audited && self.selection.runs(memory::uninitialized::NAME);
        let snapshot = if poisons_heap { with_poisoned_heap(subject, live)? } else { live()? };
        Ok(if is_reversed { snapshot.reversed() } else { snapshot })
    }

    fn memory_to_poison(&self, poison: Poison) -> Option<Unwritten> {
        if self.selection.runs(memory::uninitialized::NAME) {
            Some(Unwritten::all(poison))
        } else if self.judges.iter().any(Check::needs_poison) {
            Some(Unwritten::outputs(poison))
        } else {
            None
        }
    }
}

/// The subject, whose runs take every env of an environment past an end before any is reset.
fn with_whole_episodes(subject: Subject<'_>) -> Result<Subject<'_>, Finding> {
    if !subject.declaration().is_environment {
        return Ok(subject);
    }
    let mut variant = with_digests(&subject);
    // If the drive fails, it is unknown where the episodes end.
    Episodes::of(&variant)?;
    let steps = steps_past_an_end(&variant);
    variant.schedule.set_undisturbed_steps(steps);
    Ok(variant)
}

/// Runs the subject's whole pipeline on the batch, and counts the envs that it accepts.
fn pipeline_yield(subject: &Subject<'_>, pass: &mut BatchPass) -> Result<Yield, Finding> {
    let memory_limit = Some(subject.devices.memory_limit);
    let device = subject.devices.with(Settings { memory_limit, ..Settings::default() })?;
    let batch = &subject.batches()[0];
    let builder = Program::builder(&device, batch.seeds()).pipeline(subject.pipeline()?);
    let mut program = builder.on_invalid(OnInvalid::Keep).build()?;
    program.generate(Generation::REPEAT).map_err(|error| error_in_batch(subject, error, batch))?;
    pass.note_memory(device.allocated());
    Yield::of(&program)
}
