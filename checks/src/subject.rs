//! The plugin under test, and the ways in which checks run it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use scrutineer_host::device::{Settings, Unwritten};
use scrutineer_host::{Device, Error, Generation, Pipeline, Program, Unit};
use scrutineer_sdk::{Declaration, Kind};

use crate::check::skip;
use crate::probes::course::{Episodes, Rig, Surroundings};
use crate::probes::devices::MEMORY_LIMIT;
use crate::probes::loops::EarlyStop;
use crate::probes::trace::Trace;
use crate::probes::trial::{Generating, Trial};
use crate::recipe::{Baseline, Recipe};
use crate::system::state::FloatMode;
use crate::{Backends, Batch, Finding, Isolation, Snapshot, checking_cpu};

/// Enough for a reset and a regeneration, each with a step before and after it.
const BRIEF_STEPS: usize = 4;

/// A plugin with its settings, on one kind of device.
pub struct Subject<'a> {
    pub(crate) unit: Unit<'a>,
    pub(crate) pipeline: Option<Pipeline<'a>>,
    /// For a stage, the seed from which the upstream made each of its samples.
    pub(crate) upstream_seeds: Arc<[u64]>,
    /// For components.
    pub(crate) rig: Arc<Rig<'a>>,
    pub(crate) steps: usize,
    /// The most steps that the user allows an environment.
    pub(crate) most_steps: Option<usize>,
    /// Whether all envs of a component get the same inputs and no resets.
    pub(crate) is_driven_alike: bool,
    pub(crate) is_quick: bool,
    pub(crate) backend: &'a Backends,
    pub(crate) memory_limit: usize,
    /// Whether it is one of many variants, on which each check does its least.
    pub(crate) is_brief: bool,
    /// Whether it is one batch of a soak, and only its first batch counts.
    pub(crate) is_soak: bool,
    /// Whether large batches may be [spread](Self::on_all_cores), and whether this is one that is.
    pub(crate) may_spread: bool,
    pub(crate) is_spread: bool,
    /// The mode before the plugin was first built.
    pub(crate) float_mode: FloatMode,
    pub(crate) isolation: Option<Arc<Isolation>>,
    /// The two batches, and the first as a regeneration leaves it.
    pub(crate) batches: [Batch; 3],
    pub(crate) known: Known,
}

/// What several checks need, made by the first of them.
#[derive(Default)]
pub(crate) struct Known {
    pub(crate) baselines: Mutex<Vec<Arc<Baseline>>>,
    pub(crate) trace: OnceLock<Result<Trace, Finding>>,
    pub(crate) episodes: OnceLock<Result<Episodes, Finding>>,
    pub(crate) early_stops: OnceLock<Result<Vec<EarlyStop>, Finding>>,
}

impl<'a> Subject<'a> {
    /// `unit` on devices made by `backend`, with two batches of `envs` envs, at least 2, whose
    /// consecutive seeds start at `seeds`.
    pub fn new(unit: Unit<'a>, backend: &'a Backends, envs: usize, seeds: [u64; 2]) -> Self {
        let [first, mut second] = seeds.map(|seed| Batch::consecutive(seed, envs));
        if unit.samples() > 1 {
            second = second.with_samples(1..=envs);
        }
        Self {
            unit,
            pipeline: None,
            upstream_seeds: Arc::default(),
            steps: Surroundings::USUAL_STEPS,
            most_steps: None,
            is_driven_alike: false,
            is_quick: false,
            rig: Arc::new(Rig::new(Snapshot::empty(&first), Surroundings::default())),
            backend,
            memory_limit: MEMORY_LIMIT,
            is_brief: false,
            is_soak: false,
            may_spread: true,
            is_spread: false,
            float_mode: FloatMode::now(),
            isolation: None,
            batches: with_regenerated([first, second]),
            known: Known::default(),
        }
    }

    pub(crate) fn varied(&self, unit: Unit<'a>, batches: [Batch; 2]) -> Self {
        let (rig, batches) = (Arc::clone(&self.rig), with_regenerated(batches));
        Self {
            unit,
            pipeline: None,
            upstream_seeds: Arc::clone(&self.upstream_seeds),
            rig,
            isolation: None,
            batches,
            known: Known::default(),
            ..*self
        }
    }

    /// The same batches for a unit with other settings.
    pub(crate) fn with_unit(&self, unit: Unit<'a>) -> Self {
        self.varied(unit, self.batches().clone())
    }

    /// A [brief](Self::is_brief) variant with one batch.
    pub(crate) fn brief(&self, unit: Unit<'a>, batch: Batch) -> Self {
        Self { is_brief: true, steps: BRIEF_STEPS, ..self.varied(unit, [batch.clone(), batch]) }
    }

    /// The same with all plugin code on the calling thread. Otherwise the large batches of slow
    /// plain code are shared among the cores.
    pub fn on_one_thread(self) -> Self {
        Self { may_spread: false, ..self }
    }

    /// For large batches whose values alone are judged, since the hooks follow only one thread.
    pub(crate) fn on_all_cores(self) -> Self {
        Self { is_spread: self.may_spread, ..self }
    }

    /// The same with only small batches. A check that needs large ones is skipped with
    /// [`LEFT_OUT`](Self::LEFT_OUT).
    pub fn quick(self, is_quick: bool) -> Self {
        Self { is_quick, ..self }
    }

    /// Why a check is skipped in a [quick](Self::quick) run.
    pub const LEFT_OUT: &'static str = "left out of a quick run";

    pub(crate) fn require_large_batches(&self) -> Result<(), Finding> {
        if self.is_quick { Err(Finding::Skip(Self::LEFT_OUT.to_owned())) } else { Ok(()) }
    }

    /// How many of two batches, poisons and the like a check tries.
    pub(crate) fn variety(&self) -> usize {
        if self.is_brief { 1 } else { 2 }
    }

    /// Envs with seeds that neither batch has.
    pub(crate) fn further_batch(&self, envs: usize) -> Batch {
        Batch::consecutive(self.batches[1].seeds()[0], envs).at_epoch(1)
    }

    /// The same plugin and batches on the CPU.
    pub(crate) fn on_cpu(&self) -> Self {
        Self { backend: &checking_cpu, ..self.with_unit(self.unit.clone()) }
    }

    /// What the plugin says about itself.
    pub fn declaration(&self) -> &Declaration {
        self.unit.declaration()
    }

    /// The plugin with its parameters and inputs.
    pub fn unit(&self) -> &Unit<'a> {
        &self.unit
    }

    /// The size of the run's batches.
    pub fn envs(&self) -> usize {
        self.batches[0].envs()
    }

    /// The run's two batches. Each env has another seed, and input if there are any, in the second.
    pub fn batches(&self) -> &[Batch; 2] {
        self.batches.first_chunk().expect("there are three")
    }

    /// The two batches, and the first as a regeneration leaves it. After epoch 0 a plugin sees
    /// seeds of all 64 bits, however small those that it was given. A component's usual steps have
    /// a regeneration of their own.
    pub(crate) fn judged_batches(&self) -> impl Iterator<Item = &Batch> {
        self.batches.iter().take(if self.is_brief || self.is_soak {
            1
        } else {
            3 - usize::from(self.is_component())
        })
    }

    /// What a fresh instance generates for `batch`. A component is taken through the run's steps,
    /// with a reset and a regeneration among them.
    pub fn generate(&self, batch: &Batch) -> Result<Snapshot, Finding> {
        self.run(&batch.into())
    }

    /// A fresh instance for `batch` that has not generated yet. Its device runs work at once, so
    /// that a mistake with streams shows only in the checks that are about streams.
    pub fn program(&self, batch: &Batch) -> Result<Program, Finding> {
        self.program_on(&self.blocking_device()?, batch)
    }

    /// "env 3 (seed 14)", or with the file that its input came from.
    pub fn name_env(&self, batch: &Batch, env: usize) -> String {
        let (seed, sample) =
            (batch.seeds()[env], batch.samples()[env].checked_rem(self.unit.samples()));
        let upstream_seed = sample.and_then(|it| self.upstream_seeds.get(it).copied());
        let seed_counts =
            self.declaration().seeded || self.is_component() || upstream_seed == Some(seed);
        let input = sample.filter(|_| upstream_seed != Some(seed)).map(|sample| {
            match (self.unit.files().get(sample), upstream_seed) {
                (Some(file), _) => file.display().to_string(),
                (None, Some(seed)) => format!("input from seed {seed}"),
                (None, None) => format!("input sample {sample}"),
            }
        });
        let seed = seed_counts.then(|| format!("seed {seed}"));
        match [seed, input].into_iter().flatten().collect::<Vec<_>>().join(", ") {
            given if given.is_empty() => format!("env {env}"),
            given => format!("env {env} ({given})"),
        }
    }

    pub(crate) fn program_on(&self, device: &Device, batch: &Batch) -> Result<Program, Finding> {
        self.program_for(device, &batch.into())
    }

    pub(crate) fn program_for(&self, device: &Device, recipe: &Recipe) -> Result<Program, Finding> {
        build(device, &recipe.batch, self.unit_for(recipe)?)
    }

    pub(crate) fn unit_for(&self, recipe: &Recipe) -> Result<Unit<'a>, Finding> {
        let mut unit = self.unit.clone();
        recipe.param.iter().try_for_each(|(name, value)| unit.set_param(name, *value))?;
        Ok(unit)
    }

    pub(crate) fn run(&self, recipe: &Recipe) -> Result<Snapshot, Finding> {
        let unwritten = recipe.poison.filter(|_| self.is_component()).map(Unwritten::outputs);
        let mut trial = self
            .trial(&self.device_with(Settings { unwritten, ..self.settings() })?, recipe.clone())?;
        match (&mut trial, recipe.poison, &recipe.script) {
            (Trial::Program(Generating { program, batch, .. }), Some(poison), _) => {
                self.step_over(poison, program, batch)
            }
            (Trial::Course(player), _, Some(script)) => player.play(script),
            _ => trial.play(),
        }
    }

    /// [`run`](Self::run), done once for each recipe of the run's own batches.
    pub(crate) fn baseline(&self, recipe: impl Into<Recipe>) -> Result<Arc<Baseline>, Finding> {
        let recipe = recipe.into();
        if let Some(known) = self.known.baselines.lock().iter().find(|known| known.recipe == recipe)
        {
            return Ok(Arc::clone(known));
        }
        let shared = self
            .judged_batches()
            .any(|batch| recipe == Recipe { poison: recipe.poison, ..batch.into() });
        let baseline = Arc::new(Baseline { snapshot: self.run(&recipe)?, recipe });
        if shared {
            self.known.baselines.lock().push(Arc::clone(&baseline));
        }
        Ok(baseline)
    }

    /// The two batches, the one with more valid envs first. With none, there is nothing to compare.
    pub(crate) fn usable_batches(&self) -> Result<[&Batch; 2], Finding> {
        let [first, second] = self.batches();
        let valid =
            |batch| self.baseline(batch).map(|baseline| baseline.snapshot.valid_envs().count());
        match (valid(first)?, valid(second)?) {
            (0, 0) => skip!("no env is valid"),
            (fewer, more) if fewer < more => Ok([second, first]),
            _ => Ok([first, second]),
        }
    }

    /// Runs the hot code for one generation of `batch`, which the program already has.
    pub(crate) fn step(
        &self,
        program: &mut Program,
        batch: &Batch,
        generation: Generation,
    ) -> Result<Snapshot, Finding> {
        let stream = program.stream().clone();
        let ran = program.enqueue(&stream, generation).and_then(|()| stream.device().synchronize());
        ran.map_err(|error| self.with_seed(error.into(), batch))?;
        Snapshot::take(program, batch)
    }

    /// A kernel knows only the index of the env in which it failed.
    pub(crate) fn with_seed(&self, finding: Finding, batch: &Batch) -> Finding {
        let name_the_env = |message: &str| {
            let (before, rest) = message.split_once(" in env ")?;
            let (index, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            let env = index.parse().ok().filter(|&env| env < batch.envs())?;
            Some(format!("{before} in {}{after}", self.name_env(batch, env)))
        };
        finding.reword_failure(|message| name_the_env(&message).unwrap_or(message))
    }
}

fn with_regenerated([first, second]: [Batch; 2]) -> [Batch; 3] {
    let regenerated = first.at_epoch(1);
    [first, second, regenerated]
}

fn build(device: &Device, batch: &Batch, unit: Unit<'_>) -> Result<Program, Finding> {
    let lacks_inputs = unit.declaration().kind == Kind::Stage && unit.samples() == 0;
    let unknown = unit.declaration().place.as_ref().filter(|_| unit.slot().is_none());
    let unknown = unknown.map(|place| format!(" Its domain `{}` is unknown.", place.domain));
    let built = Program::builder(device, batch.seeds()).samples(batch.samples()).unit(unit).build();
    built.map_err(|error| match &error {
        Error::Call { call: "read_channel", .. } if lacks_inputs => Finding::Error(format!(
            "{error}.{} Give the stage input arrays, an upstream plugin (`--upstream`, or declare `made_for`), or samples of its own",
            unknown.unwrap_or_default()
        )),
        _ => error.into(),
    })
}

/// Gives a built program the seeds and inputs of another batch.
pub(crate) fn reseed(program: &mut Program, batch: &Batch) -> Result<(), Finding> {
    program.set_seeds(batch.seeds())?;
    Ok(program.set_samples(batch.samples())?)
}

impl fmt::Debug for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subject").field(&self.declaration().name).finish()
    }
}
