//! The plugin under test, and the ways in which checks run it.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;

use scrutineer_host::device::{Backend, Cpu, Lowering, Order, Settings};
use scrutineer_host::{
    Device, Error, Generation, OnInvalid, Pipeline, Program, ProgramBuilder, Unit,
};
use scrutineer_sdk::{Declaration, Kind};

use crate::check::skip;
use crate::probes::course::{Rig, Surroundings, Turns};
use crate::probes::loops::EarlyStop;
use crate::probes::trace::Trace;
use crate::probes::trial::Trial;
use crate::recipe::{Baseline, Recipe};
use crate::{Batch, Finding, Snapshot};

/// Turns an absurd size into a quick finding instead of a machine that swaps.
const MEMORY_LIMIT: usize = 4 << 30;

const USUAL: Settings = Settings {
    blocking: true,
    fenced: true,
    memory_limit: Some(MEMORY_LIMIT),
    lowering: Some(Lowering::Unrolled),
    outputs: None,
    scratch: None,
};

/// Makes the backend of each device that a check uses.
pub type Backends = dyn Fn() -> scrutineer_host::Result<Box<dyn Backend>>;

/// The CPU as the checks use it.
pub fn checking_cpu() -> scrutineer_host::Result<Box<dyn Backend>> {
    Ok(Box::new(Cpu::checking(Order::Forwards)))
}

/// A plugin with its settings, on one kind of device.
pub struct Subject<'a> {
    unit: Unit<'a>,
    pub(crate) pipeline: Option<Pipeline<'a>>,
    /// For components.
    pub(crate) rig: Rc<Rig<'a>>,
    pub(crate) turns: Turns,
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
        let rig = Rig::new(Snapshot::empty(&first), Surroundings::default());
        Self::of(unit, Rc::new(rig), backend, [first, second])
    }

    fn of(unit: Unit<'a>, rig: Rc<Rig<'a>>, backend: &'a Backends, batches: [Batch; 2]) -> Self {
        let (regenerated, (turns, baselines, trace, early_stops)) =
            (batches[0].at_epoch(1), Default::default());
        Self {
            unit,
            pipeline: None,
            rig,
            turns,
            backend,
            batches,
            regenerated,
            baselines,
            trace,
            early_stops,
        }
    }

    /// The same as the unit of its name in `pipeline`. A stage's inputs become what runs before it
    /// there.
    pub fn in_pipeline(mut self, mut pipeline: Pipeline<'a>) -> Result<Self, Finding> {
        self.unit = pipeline.unit_mut(self.unit.name())?.clone();
        let upstream = pipeline.units().take_while(|unit| unit.name() != self.unit.name());
        let upstream = upstream.cloned().collect();
        let subject = self.after(upstream)?;
        Ok(Self { pipeline: Some(pipeline), ..subject })
    }

    /// The same with the channels of `upstream` as its inputs. They are computed once, for the
    /// seeds of both batches.
    pub fn after(self, upstream: Vec<Unit<'_>>) -> Result<Self, Finding> {
        if upstream.is_empty() {
            return Ok(self);
        }
        let (mut unit, program) = (self.unit.clone(), self.produce(|it| it.units(upstream))?);
        unit.feed_from(&program).map_err(Finding::upstream)?;
        Ok(Self::of(unit, Rc::clone(&self.rig), self.backend, self.sampled_batches()))
    }

    /// The same component on a course. The producer runs once, for the seeds of both batches.
    pub fn among(self, surroundings: Surroundings<'a>) -> Result<Self, Finding> {
        let units = surroundings.units.iter().filter(|it| it.declaration().kind != Kind::Component);
        let program = self.produce(|builder| {
            let builder = surroundings.pipeline.iter().fold(builder, ProgramBuilder::pipeline);
            builder.units(units.cloned()).on_invalid(OnInvalid::Keep)
        })?;
        let [first, second] = self.sampled_batches();
        let rig = Rig::new(Snapshot::take(&program, &first.clone().then(&second))?, surroundings);
        Ok(Self::of(self.unit, Rc::new(rig), self.backend, [first, second]))
    }

    fn produce<'u>(
        &self,
        fill: impl FnOnce(ProgramBuilder<'u>) -> ProgramBuilder<'u>,
    ) -> Result<Program, Finding> {
        let [first, second] = &self.batches;
        let built =
            fill(Program::builder(&self.late_device()?, first.clone().then(second).seeds()))
                .build();
        let generated = built.and_then(|mut it| it.generate(Generation::REPEAT).map(|()| it));
        generated.map_err(Finding::upstream)
    }

    /// The batches, with each env's sample as its place in what `produce` gives.
    fn sampled_batches(&self) -> [Batch; 2] {
        let envs = self.envs();
        [self.batches[0].clone(), self.batches[1].with_samples(envs..2 * envs)]
    }

    /// The same batches for a unit with other settings.
    pub(crate) fn with_unit(&self, unit: Unit<'a>) -> Self {
        Self::of(unit, Rc::clone(&self.rig), self.backend, self.batches.clone())
    }

    /// Envs with seeds that neither batch has.
    pub(crate) fn further_batch(&self, envs: usize) -> Batch {
        Batch::consecutive(self.batches[1].seeds()[0], envs).at_epoch(1)
    }

    /// The same plugin and batches on the CPU.
    pub(crate) fn on_cpu(&self) -> Self {
        Self::of(self.unit.clone(), Rc::clone(&self.rig), &checking_cpu, self.batches.clone())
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

    /// The two batches, and the first as a regeneration leaves it. After epoch 0 a plugin sees
    /// seeds of all 64 bits, however small those that it was given. A component's usual steps have
    /// a regeneration of their own.
    pub(crate) fn judged_batches(&self) -> impl Iterator<Item = &Batch> {
        self.batches.iter().chain((!self.is_component()).then_some(&self.regenerated))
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
        let (seed, samples) = (batch.seeds()[env], self.unit.samples());
        let seed =
            (self.declaration().seeded || self.is_component()).then(|| format!("seed {seed}"));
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

    /// A device that runs work at once.
    pub(crate) fn blocking_device(&self) -> Result<Device, Finding> {
        self.device(true, Lowering::Unrolled)
    }

    /// Only the checks of bounded loops let one stop early, so that only they fail if it must not.
    pub(crate) fn device(&self, blocking: bool, lowering: Lowering) -> Result<Device, Finding> {
        self.device_with(Settings { blocking, lowering: Some(lowering), ..USUAL })
    }

    fn device_with(&self, settings: Settings) -> Result<Device, Finding> {
        Ok(Device::new((self.backend)()?, settings))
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
        let outputs = recipe.poison.filter(|_| self.is_component());
        let mut trial =
            self.trial(&self.device_with(Settings { outputs, ..USUAL })?, recipe.clone())?;
        match (&mut trial, recipe.poison, &recipe.script) {
            (Trial::Program(_, program, batch), Some(poison), _) => {
                self.step_over(poison, program, batch)
            }
            (Trial::Course(player), _, Some(script)) => player.play(script),
            _ => trial.play(),
        }
    }

    /// [`run`](Self::run), done once for each recipe of the run's own batches.
    pub(crate) fn baseline(&self, recipe: impl Into<Recipe>) -> Result<Rc<Baseline>, Finding> {
        let recipe = recipe.into();
        if let Some(known) = self.baselines.borrow().iter().find(|known| known.recipe == recipe) {
            return Ok(Rc::clone(known));
        }
        let shared = self
            .judged_batches()
            .any(|batch| recipe == Recipe { poison: recipe.poison, ..batch.into() });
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
