//! The plugin under test, and the ways in which checks run it.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;

use scrutineer_host::device::{Backend, Cpu, Lowering, Order, Settings};
use scrutineer_host::{Device, Error, Generation, Pipeline, Program, Unit};
use scrutineer_sdk::{Declaration, Kind};

use crate::check::skip;
use crate::probes::loops::EarlyStop;
use crate::probes::poison::Poison;
use crate::probes::trace::Trace;
use crate::{Batch, Finding, Snapshot};

/// Turns an absurd size into a quick finding instead of a machine that swaps.
const MEMORY_LIMIT: usize = 4 << 30;

/// Makes the backend of each device that a check uses.
pub type Backends = dyn Fn() -> scrutineer_host::Result<Box<dyn Backend>>;

/// The CPU as the checks use it.
pub fn checking_cpu() -> scrutineer_host::Result<Box<dyn Backend>> {
    Ok(Box::new(Cpu::checking(Order::Forwards)))
}

/// All that decides the first generation of a fresh instance.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recipe {
    pub(crate) batch: Batch,
    /// What the outputs hold beforehand, unless zeros.
    pub(crate) poison: Option<Poison>,
    /// A parameter that is set to another value for all envs.
    pub(crate) param: Option<(String, f64)>,
}

impl From<&Batch> for Recipe {
    fn from(batch: &Batch) -> Self {
        Self { batch: batch.clone(), poison: None, param: None }
    }
}

impl Recipe {
    pub(crate) fn poisoned(batch: &Batch, poison: Poison) -> Self {
        Self { poison: Some(poison), ..batch.into() }
    }
}

/// What a fresh instance gave, and how to get it again.
pub(crate) struct Baseline {
    pub(crate) recipe: Recipe,
    pub(crate) snapshot: Snapshot,
}

/// A generator or a stage with its settings, on one kind of device.
pub struct Subject<'a> {
    unit: Unit<'a>,
    pub(crate) pipeline: Option<Pipeline<'a>>,
    backend: &'a Backends,
    batches: [Batch; 2],
    regenerated: Batch,
    baselines: RefCell<Vec<Rc<Baseline>>>,
    pub(crate) trace: OnceCell<Result<Trace, Finding>>,
    pub(crate) early_stops: OnceCell<Result<Vec<EarlyStop>, Finding>>,
}

impl<'a> Subject<'a> {
    /// `unit` on devices made by `backend`, with two batches of `envs` envs, at least 2, whose
    /// consecutive seeds start at `seeds`.
    pub fn new(unit: Unit<'a>, backend: &'a Backends, envs: usize, seeds: [u64; 2]) -> Self {
        let [first, mut second] = seeds.map(|seed| Batch::consecutive(seed, envs));
        if unit.samples() > 1 {
            second = second.with_samples(1..=envs);
        }
        Self::with_batches(unit, backend, [first, second])
    }

    fn with_batches(unit: Unit<'a>, backend: &'a Backends, batches: [Batch; 2]) -> Self {
        let (regenerated, (baselines, trace, early_stops)) =
            (batches[0].at_epoch(1), Default::default());
        Self { unit, pipeline: None, backend, batches, regenerated, baselines, trace, early_stops }
    }

    /// The same as the unit of its name in `pipeline`. A stage's inputs become what runs before it there.
    pub fn in_pipeline(mut self, mut pipeline: Pipeline<'a>) -> Result<Self, Finding> {
        self.unit = pipeline.unit_mut(self.unit.name())?.clone();
        let upstream = pipeline.units().take_while(|unit| unit.name() != self.unit.name());
        let upstream = upstream.cloned().collect();
        let subject = self.after(upstream)?;
        Ok(Self { pipeline: Some(pipeline), ..subject })
    }

    /// The same with the channels of `upstream` as its inputs. They are computed once, for the seeds of both
    /// batches.
    pub fn after(self, upstream: Vec<Unit<'_>>) -> Result<Self, Finding> {
        let (mut unit, [first, second], envs) = (self.unit.clone(), &self.batches, self.envs());
        if upstream.is_empty() {
            return Ok(self);
        }
        let builder = Program::builder(&self.late_device()?, first.clone().then(second).seeds());
        let fed = builder.units(upstream).build().and_then(|mut program| {
            program.generate(Generation::REPEAT)?;
            unit.feed_from(&program)
        });
        fed.map_err(|error| match Finding::from(error) {
            Finding::Skip(reason) => Finding::Skip(format!("upstream, {reason}")),
            finding => Finding::Error(format!("what runs before it failed: {finding}")),
        })?;
        Ok(Self::with_batches(
            unit,
            self.backend,
            [first.clone(), second.with_samples(envs..2 * envs)],
        ))
    }

    /// The same batches for a unit with other settings.
    pub(crate) fn with_unit(&self, unit: Unit<'a>) -> Self {
        Self::with_batches(unit, self.backend, self.batches.clone())
    }

    /// Envs with seeds that neither batch has.
    pub(crate) fn further_batch(&self, envs: usize) -> Batch {
        Batch::consecutive(self.batches[1].seeds()[0], envs).at_epoch(1)
    }

    /// The same plugin and batches on the CPU.
    pub(crate) fn on_cpu(&self) -> Self {
        Self::with_batches(self.unit.clone(), &checking_cpu, self.batches.clone())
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
        &self.batches
    }

    /// The two batches, and the first as a regeneration leaves it. After epoch 0 a plugin sees seeds
    /// of all 64 bits, however small those that it was given.
    pub(crate) fn judged_batches(&self) -> [&Batch; 3] {
        [&self.batches[0], &self.batches[1], &self.regenerated]
    }

    /// What a fresh instance generates for `batch`.
    pub fn generate(&self, batch: &Batch) -> Result<Snapshot, Finding> {
        self.run(&batch.into())
    }

    /// A fresh instance for `batch` that has not generated yet. Its device runs work at once, so
    /// that a mistake with streams shows only in the checks that are about streams.
    pub fn program(&self, batch: &Batch) -> Result<Program, Finding> {
        self.program_on(&self.device(true, Lowering::Unrolled)?, batch)
    }

    /// "env 3 (seed 14)", or with the file that its input came from.
    pub fn name_env(&self, batch: &Batch, env: usize) -> String {
        let (seed, samples) = (batch.seeds()[env], self.unit.samples());
        let seed = self.declaration().seeded.then(|| format!("seed {seed}"));
        let input = batch.samples()[env].checked_rem(samples).map(|sample| {
            match self.unit.files().get(sample) {
                Some(file) => file.display().to_string(),
                None => format!("input sample {sample}"),
            }
        });
        match [seed, input].into_iter().flatten().collect::<Vec<_>>().join(", ") {
            given if given.is_empty() => format!("env {env}"),
            given => format!("env {env} ({given})"),
        }
    }

    /// A device on which work runs late, as on a GPU.
    pub(crate) fn late_device(&self) -> Result<Device, Finding> {
        self.device(false, Lowering::Unrolled)
    }

    /// Only the checks of bounded loops let one stop early, so that only they fail if it must not.
    pub(crate) fn device(&self, blocking: bool, lowering: Lowering) -> Result<Device, Finding> {
        let settings = Settings {
            blocking,
            fenced: true,
            memory_limit: Some(MEMORY_LIMIT),
            lowering: Some(lowering),
        };
        Ok(Device::new((self.backend)()?, settings))
    }

    pub(crate) fn program_on(&self, device: &Device, batch: &Batch) -> Result<Program, Finding> {
        build(device, batch, self.unit.clone())
    }

    pub(crate) fn run(&self, recipe: &Recipe) -> Result<Snapshot, Finding> {
        let mut unit = self.unit.clone();
        if let Some((name, value)) = &recipe.param {
            unit.set_param(name, *value)?;
        }
        let mut program = build(&self.device(true, Lowering::Unrolled)?, &recipe.batch, unit)?;
        match recipe.poison {
            Some(poison) => self.step_over(poison, &mut program, &recipe.batch),
            None => self.step(&mut program, &recipe.batch, Generation::REPEAT),
        }
    }

    /// [`run`](Self::run), done once for each recipe of the run's own batches.
    pub(crate) fn baseline(&self, recipe: impl Into<Recipe>) -> Result<Rc<Baseline>, Finding> {
        let recipe = recipe.into();
        if let Some(known) = self.baselines.borrow().iter().find(|known| known.recipe == recipe) {
            return Ok(Rc::clone(known));
        }
        let shared = recipe.param.is_none() && self.judged_batches().contains(&&recipe.batch);
        let baseline = Rc::new(Baseline { snapshot: self.run(&recipe)?, recipe });
        if shared {
            self.baselines.borrow_mut().push(Rc::clone(&baseline));
        }
        Ok(baseline)
    }

    /// The two batches, the one with more valid envs first. With none, there is nothing to compare.
    pub(crate) fn usable_batches(&self) -> Result<[&Batch; 2], Finding> {
        let [first, second] = &self.batches;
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

fn build(device: &Device, batch: &Batch, unit: Unit<'_>) -> Result<Program, Finding> {
    let lacks_inputs = unit.declaration().kind == Kind::Stage && unit.samples() == 0;
    let unknown = unit.declaration().place.as_ref().filter(|_| unit.slot().is_none());
    let unknown = unknown.map(|place| format!(" Its domain `{}` is unknown.", place.domain));
    let built = Program::builder(device, batch.seeds()).samples(batch.samples()).unit(unit).build();
    built.map_err(|error| match &error {
        Error::Call { call: "read_channel", .. } if lacks_inputs => Finding::Error(format!(
            "{error}.{} Give the stage input arrays, an upstream plugin, or samples of its own",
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
