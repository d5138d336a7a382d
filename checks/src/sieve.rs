//! Holds a large batch to the rules of outputs, determinism and memory, in two runs of it.
//!
//! The runs differ in all that must not matter: what memory held before, the marks around it, and
//! the order of the envs and of their threads. The checks of outputs read those same two runs.
//! Which rule a difference breaks is left to the checks themselves, on the few seeds that show it.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use scrutineer_host::device::{Cpu, Order, Poison, Settings, Unwritten};
use scrutineer_host::{Device, DeviceKind, Generation, OnInvalid, Program};
use serde::{Deserialize, Serialize};

use crate::check::{fail, skip};
use crate::probes::compare::same_envs;
use crate::recipe::{Baseline, Recipe};
use crate::{Check, Finding, Selection, Snapshot, Subject, Units, Yield};

/// The checks that run as they are.
const JUDGES: [&str; 6] = [
    "output.finite",
    "output.padding",
    "output.count",
    "env.bounds",
    "env.episodes",
    "output.closed",
];
/// Those for which comparing the two runs stands.
const COMPARED: [&str; 3] = ["determinism", "memory.bounds", "memory.uninitialized"];
/// Those that can also be what a difference or an accident means.
const EXPLAINERS: [&str; 4] =
    ["output.accepted", "batch_independence", "kernel.order", "kernel.races"];
const CONSTRUCT: &str = "construct";

/// The checks of a soak.
#[derive(Debug)]
pub struct Sieve {
    judges: Vec<Check<Units>>,
    selection: Selection,
}

/// What the batches that passed came to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// Of the plugin's pipeline, if it has one.
    pub yielded: Yield,
    /// For each check that passed, the valid envs in the batches in which it did.
    pub exercised: BTreeMap<String, u64>,
    /// For each check that found nothing to judge in a batch, why.
    pub idle: BTreeMap<String, Finding>,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.yielded += other.yielded;
        other
            .exercised
            .into_iter()
            .for_each(|(check, envs)| *self.exercised.entry(check).or_default() += envs);
        self.idle.extend(other.idle);
    }
}

/// A batch that passed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sifted {
    /// What it came to.
    pub tally: Tally,
    /// The most memory that a run of it held.
    pub bytes: usize,
}

/// Why a batch did not pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suspicion {
    /// The check that it most likely fails.
    pub check: String,
    /// What was seen.
    pub finding: Finding,
}

impl From<Finding> for Suspicion {
    fn from(finding: Finding) -> Self {
        Self { check: CONSTRUCT.to_owned(), finding }
    }
}

impl Suspicion {
    /// Whether the batch may only have been too large.
    pub fn is_about_size(&self) -> bool {
        self.finding.is_lack_of_memory() || self.finding.is_refusal()
    }
}

impl Subject<'_> {
    /// The same as one batch for a [`Sieve`]. Call it before anything that runs an upstream.
    pub fn soaking(self) -> Self {
        Self { is_soak: true, ..self }
    }
}

impl Sieve {
    /// The names of the built-in checks that a soak makes.
    pub fn names<'n>() -> impl Iterator<Item = &'n str> {
        [CONSTRUCT].into_iter().chain(JUDGES).chain(COMPARED)
    }

    /// The names of other checks, which a batch that does not pass may turn out to fail.
    pub fn explainers<'n>() -> impl Iterator<Item = &'n str> {
        EXPLAINERS.into_iter()
    }

    /// The built-in checks and the user's `own`, as far as a [resolved](Selection::resolve)
    /// selection runs them.
    pub fn new(own: &[Check<Units>], selection: &Selection) -> Self {
        let registry = Units::registry();
        let judges = JUDGES.iter().filter_map(|name| registry.get(name).ok()).chain(own);
        let judges = judges.filter(|check| selection.runs(&check.about().name)).cloned().collect();
        Self { judges, selection: selection.clone() }
    }

    /// Judges the first batch of a [soaking](Subject::soaking) subject.
    pub fn sift(&self, mut subject: Subject<'_>) -> Result<Sifted, Suspicion> {
        subject.steps = subject.steps_past_an_end(0);
        let mut sifted = Sifted::default();
        match self.judge(&subject, &mut sifted) {
            Err(Suspicion { finding: reason @ Finding::Skip(_), .. }) => {
                let judges = self.judges.iter().map(|check| &*check.about().name);
                let idle =
                    Self::names().chain(judges).map(|name| (name.to_owned(), reason.clone()));
                Ok(Sifted { tally: Tally { idle: idle.collect(), ..Tally::default() }, bytes: 0 })
            }
            judged => judged.map(|()| sifted),
        }
    }

    fn judge(
        &self,
        subject: &Subject<'_>,
        Sifted { tally, bytes }: &mut Sifted,
    ) -> Result<(), Suspicion> {
        let [first, second] = [Poison::First, Poison::Second];
        let (got, want) = (self.run(subject, first, bytes)?, self.run(subject, second, bytes)?);
        let batch = got.batch();
        let runs = [
            (batch.into(), &got),
            (Recipe::poisoned(batch, first), &got),
            (Recipe::poisoned(batch, second), &want),
        ];
        let known = runs.map(|(recipe, run)| Arc::new(Baseline { recipe, snapshot: run.clone() }));
        subject.known.baselines.lock().extend(known);

        let valid = got.valid_envs().count() as u64;
        let mut note = |check: &str, outcome: Result<(), Finding>| {
            match outcome {
                Ok(()) => _ = tally.exercised.insert(check.to_owned(), valid),
                // Whether no batch at all had anything to judge shows at the end.
                Err(idle @ Finding::Error(_)) if check == JUDGES[0] => {
                    _ = tally.idle.insert(check.to_owned(), idle)
                }
                Err(idle @ Finding::Skip(_)) => _ = tally.idle.insert(check.to_owned(), idle),
                Err(finding) => return Err(Suspicion { check: check.to_owned(), finding }),
            }
            Ok(())
        };
        note(CONSTRUCT, Ok(()))?;
        for check in self.judges.iter().filter(|it| it.applies_to(subject.declaration())) {
            note(&check.about().name, check.run(subject).map(drop))?;
        }
        let compared = self.compare(subject, &got, &want);
        for check in COMPARED.into_iter().filter(|it| self.selection.runs(it)) {
            note(check, compared.clone())?;
        }
        tally.yielded = match &subject.pipeline {
            Some(_) => pipeline_yield(subject, bytes)?,
            None => Yield { envs: batch.envs() as u64, valid, ..Yield::default() },
        };
        Ok(())
    }

    fn compare(
        &self,
        subject: &Subject<'_>,
        got: &Snapshot,
        want: &Snapshot,
    ) -> Result<(), Finding> {
        if self.selection.skip.contains_key(COMPARED[0]) {
            skip!("it compares runs, and `determinism` is skipped");
        }
        if let Some(difference) = subject.difference(got, want, same_envs(got))? {
            fail!(
                "two runs differ, on other memory and with the envs in another order: {difference}"
            );
        }
        if got.valid_envs().next().is_none() {
            skip!("no env is valid");
        }
        Ok(())
    }

    /// What is not selected is not varied, so that it causes no difference.
    fn run(
        &self,
        subject: &Subject<'_>,
        poison: Poison,
        bytes: &mut usize,
    ) -> Result<Snapshot, Finding> {
        let runs = |check| self.selection.runs(check);
        let unwritten = match runs("memory.uninitialized") {
            true => Some(Unwritten::all(poison)),
            false => JUDGES[..3].iter().any(|it| runs(it)).then(|| Unwritten::outputs(poison)),
        };
        let audited = poison == Poison::Second && runs("memory.bounds");
        let settings = Settings { unwritten, audited, lowering: None, ..subject.settings() };
        let device = match audited && subject.device_kind()? == DeviceKind::Cpu {
            true => Device::new(Box::new(Cpu::checking(Order::EnvsBackwards)), settings),
            false => subject.device_with(settings)?,
        };
        // A component's messages name envs by their places.
        let (batch, is_reversed) = (&subject.batches()[0], audited && !subject.is_component());
        let batch = if is_reversed { &batch.pick((0..batch.envs()).rev()) } else { batch };
        let mut trial = subject.trial(&device, batch)?;
        let snapshot = trial.play()?;
        *bytes = (*bytes).max(device.allocated() + device.documents().byte_len());
        trial.close()?;
        Ok(if is_reversed { snapshot.reversed() } else { snapshot })
    }
}

fn pipeline_yield(subject: &Subject<'_>, bytes: &mut usize) -> Result<Yield, Finding> {
    let settings = Settings { memory_limit: Some(subject.memory_limit), ..Settings::default() };
    let (device, batch) = (subject.device_with(settings)?, &subject.batches()[0]);
    let builder = Program::builder(&device, batch.seeds()).pipeline(subject.pipeline()?);
    let mut program = builder.on_invalid(OnInvalid::Keep).build()?;
    program.generate(Generation::REPEAT).map_err(|error| subject.with_seed(error.into(), batch))?;
    *bytes = (*bytes).max(device.allocated());
    Yield::of(&program)
}
