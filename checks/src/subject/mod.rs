//! What a check is given: the plugin under test, and what it takes to run one.

pub(crate) mod batch;
pub(crate) mod cache;
pub(crate) mod config;
pub(crate) mod course;
pub(crate) mod devices;
pub(crate) mod document;
pub(crate) mod effort;
pub(crate) mod events;
pub(crate) mod frame_digests;
pub(crate) mod heap_run;
pub(crate) mod naming;
pub(crate) mod play;
pub(crate) mod process;
pub(crate) mod row;
pub(crate) mod run;
pub(crate) mod sample;
pub(crate) mod snapshot;
pub(crate) mod trial;
pub(crate) mod write_log;

use std::fmt;
use std::sync::Arc;

use scrutineer_host::{Generation, OnInvalid, Pipeline, Program, Site, Unit};
use scrutineer_sdk::{Declaration, Kind};

use crate::registry::{Finding, Location};
use crate::skip;
use crate::system::symbols;
use batch::Batch;
use cache::Cache;
use config::Baseline;
use course::fixture::{ComponentFixture, Surroundings};
use course::schedule::Schedule;
use devices::{Backends, Devices};
use effort::Effort;
use naming::EnvName;
use process::{Isolation, Process};
use snapshot::Snapshot;

/// Enough for a reset and a regeneration, each with a step before and after it.
const BRIEF_STEPS: usize = 4;

/// A plugin with its settings, on one kind of device.
///
/// A check of your own can compare any run with a [baseline](Self::baseline):
///
/// ```
/// use scrutineer_checks::{Batch, Check, Finding, Subject, Units};
///
/// let check = Check::<Units>::new("dice.alone", |subject: &Subject| {
///     let batch = &subject.batches()[0];
///     let baseline = subject.baseline(batch)?;
///     let rolls = baseline.snapshot().array::<u64>("roll")?;
///     if let Some(env) = rolls.iter().position(|&roll| roll > 6) {
///         let message = format!("{} rolls more than 6", subject.name_env(batch, env));
///         return Err(Finding::Fail(message).at(subject.locate_env(batch, env)));
///     }
///     // Env 0 of the new run must be like env 1 of the baseline.
///     let alone = subject.generate(&Batch::new([batch.seeds()[1]]))?;
///     subject.expect_same(&alone, &baseline, [(0, 1)], "alone, it differs")?;
///     Ok("the second env rolls the same alone".to_owned())
/// });
/// # use scrutineer_checks::internal::checking_cpu;
/// # use scrutineer_sdk::prelude::*;
/// # struct Dice;
/// # impl Generator for Dice {
/// #     fn declare(&self) -> Declaration { Declaration::new("dice") }
/// #     fn build(&self, b: &mut Builder) -> Result<Instance> {
/// #         let args = (b.seeds()?, b.output(Channel::new("roll"))?);
/// #         let roll = b.per_env("roll", |seed: &u64, roll: &mut u64| *roll = 1 + seed % 6)?;
/// #         Ok(Instance::new(move |ctx| ctx.launch(roll, Threads::per_env(1), args)))
/// #     }
/// # }
/// # let subject = Subject::new(scrutineer_host::Unit::new(&Dice)?, &checking_cpu, 4, [1, 100]);
/// assert!(check.run(&subject).is_ok());
/// # Ok::<(), scrutineer_host::Error>(())
/// ```
pub struct Subject<'a> {
    pub(crate) unit: Unit<'a>,
    /// The two batches, and the first as a regeneration leaves it.
    batches: [Batch; 3],
    /// How many seeds were tried to give the batches valid envs, or 0 if they had enough.
    pub(crate) searched_seeds: usize,
    pub(crate) devices: Devices<'a>,
    pub(crate) upstream: Upstream<'a>,
    pub(crate) schedule: Schedule,
    pub(crate) process: Process,
    pub(crate) effort: Effort,
    pub(crate) cache: Cache,
}

/// What runs before the subject or beside it.
pub(crate) struct Upstream<'a> {
    pub(crate) pipeline: Option<Pipeline<'a>>,
    /// For a stage, the seed from which each of its input samples was made.
    pub(crate) seeds: Arc<[u64]>,
    /// What a component runs on. It is empty for other plugins.
    pub(crate) fixture: Arc<ComponentFixture<'a>>,
    /// What made the inputs or the source, so that it can make those of other seeds.
    pub(crate) producer: Option<Producer<'a>>,
}

/// The plugins that make a stage's inputs or a component's source.
#[derive(Clone)]
pub(crate) enum Producer<'a> {
    OfInputs(Vec<Unit<'a>>),
    OfSource(Surroundings<'a>),
}

impl Upstream<'_> {
    pub(crate) fn has_producer(&self) -> bool {
        self.producer.is_some()
    }
}

impl<'a> Subject<'a> {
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
    /// If the plugin rejects most seeds, the kit has put valid ones among them.
    pub fn batches(&self) -> &[Batch; 2] {
        self.batches.first_chunk().expect("there are three")
    }

    /// What a fresh instance generates for `batch`. A component is taken through the run's steps,
    /// with a reset and a regeneration among them.
    pub fn generate(&self, batch: &Batch) -> Result<Snapshot, Finding> {
        run::run_fresh(self, &batch.into())
    }

    /// What a fresh instance generates for `batch`, in the form that
    /// [`expect_same`](Self::expect_same) compares with. All checks share the baselines of the
    /// run's own batches.
    pub fn baseline(&self, batch: &Batch) -> Result<Arc<Baseline>, Finding> {
        run::baseline_of(self, batch.into())
    }

    /// A fresh instance for `batch` that has not generated yet. Its device runs work at once, so
    /// that a mistake with streams shows only in the checks that are about streams.
    pub fn program(&self, batch: &Batch) -> Result<Program, Finding> {
        run::program_on(self, &self.devices.blocking()?, batch)
    }

    /// Names an env for a message: "env 3 (seed 14)", or with the file that its input came from.
    pub fn name_env(&self, batch: &Batch, env: usize) -> String {
        EnvName::new(self, batch, env).to_string()
    }

    /// Locates an env for a [`Finding`], with the seed and the file that
    /// [`name_env`](Self::name_env) names.
    pub fn locate_env(&self, batch: &Batch, env: usize) -> Location {
        EnvName::new(self, batch, env).location()
    }

    /// The pipeline that the plugin is in. With none, the check is skipped.
    pub fn pipeline(&self) -> Result<&Pipeline<'a>, Finding> {
        match (&self.upstream.pipeline, &self.declaration().place) {
            (Some(pipeline), _) => Ok(pipeline),
            (None, Some(place)) => {
                Err(Finding::unobserved(format!("the domain `{}` is unknown", place.domain)))
            }
            (None, None) => skip!("it belongs to no domain"),
        }
    }

    /// A fresh instance of `pipeline` that has generated `batch`, and its result with invalid envs
    /// kept.
    pub fn run_pipeline(
        &self,
        pipeline: &Pipeline<'_>,
        batch: &Batch,
    ) -> Result<(Program, Snapshot), Finding> {
        let mut program = Program::builder(&self.devices.late()?, batch.seeds())
            .samples(batch.samples())
            .pipeline(pipeline)
            .on_invalid(OnInvalid::Keep)
            .build()?;
        let result = run::run_generation(self, &mut program, batch, Generation::REPEAT)?;
        Ok((program, result))
    }
}

/// How the kit makes a subject.
impl<'a> Subject<'a> {
    /// `unit` on devices made by `backends`, with two batches of `envs` envs, at least 2, whose
    /// consecutive seeds start at `first_seeds`.
    #[doc(hidden)]
    pub fn new(unit: Unit<'a>, backends: &'a Backends, envs: usize, first_seeds: [u64; 2]) -> Self {
        Site::find_functions_with(symbols::definition_of);
        let [first, mut second] = first_seeds.map(|seed| Batch::consecutive(seed, envs));
        if unit.samples() > 1 {
            second = second.with_samples(1..=envs);
        }
        let fixture = ComponentFixture::new(Snapshot::empty(&first), Surroundings::default());
        Self {
            unit,
            batches: with_regenerated([first, second]),
            searched_seeds: 0,
            devices: Devices::new(backends),
            upstream: Upstream {
                pipeline: None,
                seeds: Arc::default(),
                fixture: Arc::new(fixture),
                producer: None,
            },
            schedule: Schedule::default(),
            process: Process::before_first_build(),
            effort: Effort::Full,
            cache: Cache::default(),
        }
    }

    /// Sets how much each check does. Call it before anything that runs an upstream.
    #[doc(hidden)]
    pub fn with_effort(self, effort: Effort) -> Self {
        Self { effort, ..self }
    }

    /// How much each check does.
    #[doc(hidden)]
    pub fn effort(&self) -> Effort {
        self.effort
    }

    /// The two batches, if a search for valid seeds has chosen them.
    #[doc(hidden)]
    pub fn searched_batches(&self) -> Option<&[Batch; 2]> {
        (self.searched_seeds > 0).then(|| self.batches())
    }

    /// Keeps all plugin code on the calling thread. Otherwise the large batches of slow plain code
    /// are shared among the cores.
    #[doc(hidden)]
    pub fn on_one_thread(mut self) -> Self {
        self.devices.forbid_spreading();
        self
    }

    /// Says that the subject has this process to itself.
    ///
    /// # Safety
    /// Checks may then take over `SIGSEGV` and `SIGBUS`, with a handler that allocates. Nothing
    /// else in the process may rely on those signals, and only one check may run at a time.
    #[doc(hidden)]
    #[allow(unsafe_code, reason = "it only passes a duty on to its caller")]
    pub unsafe fn isolated(mut self, isolation: Isolation) -> Self {
        self.process.isolation = Some(Arc::new(isolation));
        self
    }
}

/// The variants of a subject that built-in checks make. Each has a cache of its own, and neither
/// a pipeline nor a second process, since those would not have its settings.
impl<'a> Subject<'a> {
    fn variant(&self, unit: Unit<'a>, batches: [Batch; 2]) -> Self {
        Self {
            unit,
            batches: with_regenerated(batches),
            searched_seeds: self.searched_seeds,
            devices: self.devices,
            upstream: Upstream {
                pipeline: None,
                seeds: Arc::clone(&self.upstream.seeds),
                fixture: Arc::clone(&self.upstream.fixture),
                producer: None,
            },
            schedule: self.schedule,
            process: Process { isolation: None, ..self.process.clone() },
            effort: self.effort,
            cache: Cache::default(),
        }
    }

    /// A variant with a unit that has other settings.
    pub(crate) fn with_unit(&self, unit: Unit<'a>) -> Self {
        self.variant(unit, self.batches().clone())
    }

    /// A variant that differs in nothing yet.
    pub(crate) fn fresh(&self) -> Self {
        self.with_unit(self.unit.clone())
    }

    /// The subject once more, to be given another schedule. It shares the cache, the pipeline and
    /// the second process.
    pub(crate) fn twin(&self) -> Self {
        let mut twin = self.fresh();
        twin.upstream.pipeline.clone_from(&self.upstream.pipeline);
        twin.process = self.process.clone();
        twin.cache = self.cache.clone();
        twin
    }

    /// Makes all runs again that other checks have made.
    pub(crate) fn forget_runs(&mut self) {
        self.cache = Cache::default();
    }

    /// A variant with one batch, on which each check does its least.
    pub(crate) fn brief(&self, unit: Unit<'a>, batch: Batch) -> Self {
        let mut brief = self.variant(unit, [batch.clone(), batch]).with_effort(Effort::Brief);
        brief.schedule.set_steps(BRIEF_STEPS);
        if self.effort != Effort::Brief {
            brief.process = Process::now();
        }
        brief
    }

    /// A variant on the CPU.
    pub(crate) fn on_cpu(&self) -> Self {
        Self { devices: self.devices.on_cpu(), ..self.fresh() }
    }

    /// Shares plain code among the cores. The hooks follow only one thread, so this is for large
    /// batches whose values alone are judged.
    pub(crate) fn on_all_cores(mut self) -> Self {
        self.devices.spread();
        self
    }

    /// Replaces the batches, and forgets all that was computed for the old ones.
    pub(crate) fn set_batches(&mut self, batches: [Batch; 2]) {
        self.batches = with_regenerated(batches);
        self.forget_runs();
    }

    /// The two batches, and the first as a regeneration leaves it, as far as the effort reaches.
    ///
    /// After epoch 0 a plugin sees seeds of all 64 bits, however small those that it was given.
    pub(crate) fn judged_batches(&self) -> &[Batch] {
        match self.effort {
            Effort::Brief | Effort::Soak => &self.batches[..1],
            // A component's usual steps have a regeneration of their own.
            Effort::Full | Effort::Quick if self.is_component() => self.batches(),
            Effort::Full | Effort::Quick => &self.batches,
        }
    }

    pub(crate) fn is_component(&self) -> bool {
        self.declaration().kind == Kind::Component
    }
}

fn with_regenerated([first, second]: [Batch; 2]) -> [Batch; 3] {
    let regenerated = first.at_epoch(1);
    [first, second, regenerated]
}

impl fmt::Debug for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subject").field(&self.declaration().name).finish()
    }
}
