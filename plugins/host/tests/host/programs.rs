//! Programs: epochs, masks, latches, views and graphs.

use std::sync::Mutex;

use ndarray::{arr1, array};
use proptest::prelude::{Strategy, any, prop, prop_assert_eq, proptest};
use scrutineer_host::{Device, Generation, Program, Unit};
use scrutineer_sdk::effective_seed;
use scrutineer_sdk::prelude::*;

use crate::support::{assert_refused, seeded};

/// Passes on its seed, its parameter and its input, in a channel with its name.
struct Echo(&'static str);

#[kernel]
fn echo(seed: &u64, level: &i32, tag: &u16, echoed: &mut [u64; 3]) {
    *echoed = [*seed, *level as u64, *tag as u64];
}

impl Generator for Echo {
    fn declare(&self) -> Declaration {
        Declaration::new(self.0).param(Param::int("level", 1).range(0, 9).dynamic())
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let args =
            (b.seeds()?, b.dynamic("level")?, b.input("tag")?, b.output(Channel::new(self.0))?);
        let kernel = b.kernel::<echo>()?;
        Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(1), args)))
    }
}

fn unit(plugin: &Echo) -> Unit<'_> {
    let mut unit = Unit::new(plugin).unwrap();
    unit.set_input("tag", array![10_u16, 11, 12].view()).unwrap();
    unit
}

fn program(device: &Device, seeds: &[u64]) -> Program {
    Program::builder(device, seeds).unit(unit(&Echo("echo"))).build().unwrap()
}

const ENVS: usize = 5;

#[derive(Clone, Debug)]
enum Step {
    Seeds([u64; ENVS]),
    Levels([u8; ENVS]),
    Samples([u8; ENVS]),
    Generate { advance: bool, mask: Option<[bool; ENVS]>, replay: bool },
}

fn any_step() -> impl Strategy<Value = Step> {
    let generate = any::<(bool, Option<[bool; ENVS]>, bool)>()
        .prop_map(|(advance, mask, replay)| Step::Generate { advance, mask, replay });
    proptest::prop_oneof![
        1 => any::<[u64; ENVS]>().prop_map(Step::Seeds),
        1 => prop::array::uniform5(0..10_u8).prop_map(Step::Levels),
        1 => any::<[u8; ENVS]>().prop_map(Step::Samples),
        4 => generate,
    ]
}

fn apply_to_program(program: &mut Program, step: &Step) -> scrutineer_host::Result<()> {
    match *step {
        Step::Seeds(seeds) => program.set_seeds(&seeds),
        Step::Levels(levels) => program.set_param("echo", "level", &levels.map(f64::from)),
        Step::Samples(samples) => program.set_samples(&samples.map(usize::from)),
        Step::Generate { advance, mask, replay } => {
            let mut generation = if advance { Generation::ADVANCE } else { Generation::REPEAT };
            if let Some(mask) = mask {
                program.set_mask(&mask)?;
                generation = generation.masked();
            }
            if replay {
                program.generate(generation)
            } else {
                let stream = program.stream().clone();
                program.enqueue(&stream, generation)
            }
        }
    }
}

/// What a program of one [`Echo`] must hold.
struct Model {
    seeds: [u64; ENVS],
    levels: [u8; ENVS],
    samples: [u8; ENVS],
    epochs: [u64; ENVS],
    rows: [[u64; 3]; ENVS],
}

impl Model {
    fn new() -> Self {
        Self {
            seeds: [3, 4, 5, 6, 7],
            levels: [1; ENVS],
            samples: [0, 1, 2, 3, 4],
            epochs: [0; ENVS],
            rows: [[0; 3]; ENVS],
        }
    }

    fn apply(&mut self, step: &Step) {
        match *step {
            Step::Seeds(seeds) => self.seeds = seeds,
            Step::Levels(levels) => self.levels = levels,
            Step::Samples(samples) => self.samples = samples,
            Step::Generate { advance, mask, .. } => {
                for env in 0..ENVS {
                    if mask.is_none_or(|mask| mask[env]) {
                        self.generate(env, advance);
                    }
                }
            }
        }
    }

    fn generate(&mut self, env: usize, advance: bool) {
        if advance {
            self.epochs[env] += 1;
        }
        let seed = effective_seed(self.seeds[env], self.epochs[env]);
        let tag = 10 + self.samples[env] % 3;
        self.rows[env] = [seed, self.levels[env].into(), tag.into()];
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_sequence_of_calls_matches_a_plain_model(
        steps in prop::collection::vec(any_step(), 1..24),
    ) {
        let mut model = Model::new();
        let mut program = program(&Device::cpu(), &model.seeds);
        for step in &steps {
            apply_to_program(&mut program, step).unwrap();
            model.apply(step);
            let rows = program.read::<[u64; 3]>("echo").unwrap();
            prop_assert_eq!(rows, arr1(&model.rows).into_dyn());
            prop_assert_eq!(program.epochs().unwrap(), model.epochs);
        }
    }
}

#[test]
fn two_programs_fill_one_batch_through_views() {
    let device = Device::cpu();
    let mut programs = [program(&device, &[1, 2]), program(&device, &[3])];
    let batch = programs[0].outputs().alloc_like(&device, 4).unwrap();
    for (program, envs) in programs.iter_mut().zip([2..4, 0..1]) {
        program.generate(Generation::REPEAT).unwrap();
        assert_refused(program.set_outputs(batch.clone()), "use `alloc_like` and `view`");
        program.set_outputs(batch.view(envs).unwrap()).unwrap();
        program.generate(Generation::REPEAT).unwrap();
    }
    drop(programs);
    let lanes = batch.read::<u64>(&device.stream().unwrap(), "echo").unwrap();
    assert_eq!(lanes, array![[3, 1, 10], [0, 0, 0], [1, 1, 10], [2, 1, 11]].into_dyn());
}

#[test]
fn a_program_runs_each_of_its_units() {
    let first = Echo("first");
    let second = Echo("second");
    let builder = || Program::builder(&Device::cpu(), &[8]).unit(unit(&first));
    let mut program = builder().unit(unit(&second)).build().unwrap();
    program.set_param("second", "level", &[7.0]).unwrap();
    program.generate(Generation::REPEAT).unwrap();
    assert_eq!(program.read::<[u64; 3]>("first").unwrap()[0], [8, 1, 10]);
    assert_eq!(program.read::<[u64; 3]>("second").unwrap()[0], [8, 7, 10]);
    assert_refused(builder().unit(unit(&first)).build(), "`first` is in the program twice");
}

#[test]
fn a_refused_call_leaves_the_program_usable() {
    let device = Device::cpu();
    let mut program = program(&device, &[1, 2]);
    assert_refused(program.set_seeds(&[1]), "2 envs need a value each");
    assert_refused(program.set_param("echo", "level", &[3.0, 10.0]), "a whole number from 0 to 9");
    assert_refused(program.set_param("echo", "levle", &[1.0, 1.0]), "did you mean `level`?");
    assert_refused(program.read::<f32>("echo"), "holds [u64; 3], not f32");
    assert_refused(
        program.enqueue(&Device::cpu().stream().unwrap(), Generation::ADVANCE),
        "another device",
    );
    program.generate(Generation::REPEAT).unwrap();
    assert_eq!(program.read::<u64>("echo").unwrap(), array![[1, 1, 10], [2, 1, 11]].into_dyn());
    drop(program);
    assert_eq!(device.allocated(), 0);
}

#[test]
fn a_graph_that_outlives_its_program_fails_cleanly() {
    let device = Device::cpu();
    let mut program = program(&device, &[1]);
    let stream = device.stream().unwrap();
    let graph = stream.capture(|| program.enqueue(&stream, Generation::ADVANCE)).unwrap();
    drop(program);
    stream.launch_graph(&graph).unwrap();
    assert_refused(stream.synchronize(), "has been freed");
}

/// A generator that calls a function while it builds, and generates nothing.
struct Building<F>(F);

impl<F: Fn(&mut Builder) -> Result<()> + Sync> Generator for Building<F> {
    fn declare(&self) -> Declaration {
        Declaration::new("building")
            .param(Param::int("fixed", 1))
            .param(Param::float("live", 1.0).dynamic())
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        b.output(Channel::<u8>::new("first"))?;
        self.0(b)?;
        Ok(Instance::new(|_| Ok(())))
    }
}

#[track_caller]
pub(crate) fn assert_build_fails(cause: &str, build: impl Fn(&mut Builder) -> Result<()> + Sync) {
    let device = Device::cpu();
    let plugin = Building(build);
    let unit = Unit::new(&plugin).unwrap();
    assert_refused(Program::builder(&device, &[1, 2]).unit(unit).build(), cause);
    assert_eq!(device.allocated(), 0);
}

#[test]
fn mistakes_in_a_build_are_named() {
    let floats = |name| Channel::<f32>::new(name).shape([4]);
    let count = |b: &Builder| b.output(Channel::<u8>::new("count"));
    assert_build_fails("`live` is dynamic", |b| b.param::<f32>("live").map(drop));
    assert_build_fails("`fixed` is static", |b| b.dynamic::<i32>("fixed").map(drop));
    assert_build_fails("holds f32, not f64", |b| b.dynamic::<f64>("live").map(drop));
    assert_build_fails("no input `tag`", |b| b.input::<f32>("tag").map(drop));
    assert_build_fails("padding but no count", |b| {
        b.output(floats("a").padded_with(0.0)).map(drop)
    });
    assert_build_fails("one bool or integer per env", |b| {
        b.output(floats("a").validity()).map(drop)
    });
    assert_build_fails("do not fit the first axis", |b| {
        b.output(floats("a").counted_by(count(b)?, ..=5)).map(drop)
    });
    assert_build_fails("a count must be a channel", |b| {
        b.output(floats("a").counted_by(b.seeds()?, ..)).map(drop)
    });
    assert_build_fails("one integer per env", |b| {
        b.output(floats("a").counted_by(b.output(floats("b"))?, ..)).map(drop)
    });
    assert_build_fails("programs.rs", |b| {
        let _ignored = b.scratch::<u8>("", 1);
        Ok(())
    });
}

#[test]
fn a_kernel_cannot_call_the_host() {
    assert_build_fails("a kernel cannot call the host", |b| {
        let stream = b.stream();
        let kernel = b.per_env("calls", move |_: &u64| drop(stream.synchronize()))?;
        stream.launch(kernel, Threads::per_env(1), (b.seeds()?,))?;
        stream.synchronize()
    });
}

#[test]
fn handles_that_outlive_their_instance_are_refused() {
    let kept = Mutex::new(None);
    assert_build_fails("only once", |b| {
        let stream = b.stream();
        let buffer = b.scratch::<u8>("old", 1)?;
        let kernel = b.kernel::<crate::support::add>()?;
        *kept.lock().unwrap() = Some((stream, buffer, kernel));
        Err(Error::refuse("only once"))
    });
    let (stream, buffer, kernel) = kept.into_inner().unwrap().unwrap();
    assert_eq!(stream.fill(buffer, 1), Err(Error::Host));
    assert_build_fails("is a dropped instance's", |b| b.stream().fill(buffer, 1));
    assert_build_fails("not this instance's", |b| {
        b.stream().launch(kernel, Threads::per_env(1), (1, b.scratch("new", 1)?))
    });
}
