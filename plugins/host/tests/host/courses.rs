//! Courses: order, inputs, actions and refusals.

use proptest::prelude::*;
use scrutineer_host::device::Call;
use scrutineer_host::{Action, Course, Device, Generation, Program, Unit};
use scrutineer_sdk::effective_seed;
use scrutineer_sdk::prelude::*;

use crate::support::*;

const EACH_ENV: Threads = Threads::per_env(1);
const SEEDS: [u64; 3] = [10, 20, 30];

/// A generator whose field `level` is the seed.
struct Levels;

impl Generator for Levels {
    fn declare(&self) -> Declaration {
        Declaration::new("levels")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let seeds = b.seeds()?;
        let level = b.output(Channel::new("level"))?;
        Ok(Instance::new(move |ctx| ctx.copy(level, seeds)))
    }
}

#[kernel]
fn accumulate(gain: &u64, level: &mut u64) {
    *level = level.wrapping_add(*gain);
}

#[kernel]
fn restart(selected: &bool, start: &u64, level: &mut u64) {
    if *selected {
        *level = *start;
    }
}

/// A component whose field `level` starts as its source's, and each step adds the input `gain`.
struct Sum(Declaration);

impl Component for Sum {
    fn declare(&self) -> Declaration {
        self.0.clone().requires(&["level"]).stateful().param(Param::flag("fails", false))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let source = b.read("level")?;
        let gain = b.bound_input(Channel::new("gain"))?;
        let start = b.scratch("start", 1)?;
        let level = b.output(Channel::new("level"))?;
        if b.param("fails")? {
            b.bound_input(Channel::<f32>::new("extra"))?;
            return Err(Error::refuse("as asked"));
        }
        let add = b.kernel::<accumulate>()?;
        let set = b.kernel::<restart>()?;
        Ok(Instance::new(move |ctx| ctx.launch(add, EACH_ENV, (gain, level)))
            .with_on_generate(move |ctx, mask| ctx.launch(set, EACH_ENV, (mask, source, start)))
            .with_reset(move |ctx, mask| ctx.launch(set, EACH_ENV, (mask, start, level))))
    }
}

fn sum(declaration: Declaration) -> Unit<'static> {
    let plugin: &'static Sum = Box::leak(Box::new(Sum(declaration)));
    Unit::new(plugin).unwrap()
}

fn named(name: &str) -> Unit<'static> {
    sum(Declaration::new(name))
}

fn course(device: &Device) -> Course {
    let program = Program::builder(device, &SEEDS).unit(Unit::new(&Levels).unwrap()).build();
    let mut course = Course::new(program.unwrap()).unwrap();
    course.attach([named("sum")]).unwrap();
    course
}

fn levels(course: &Course, component: &str) -> Vec<u64> {
    course.read(component, "level").unwrap().into_iter().collect()
}

fn component_names(course: &Course) -> Vec<&str> {
    course.components().collect()
}

#[track_caller]
fn assert_steps(course: &mut Course) {
    let before = levels(course, "sum");
    course.set_input("gain", &[1_u64, 2, 3]).unwrap();
    course.run(Action::Step).unwrap();
    assert_eq!(levels(course, "sum"), [before[0] + 1, before[1] + 2, before[2] + 3]);
}

/// What a simulator gives for one training step of three envs.
#[derive(Clone, Debug)]
struct Turn {
    gains: [u64; 3],
    done: [bool; 3],
}

fn any_turn() -> impl Strategy<Value = Turn> {
    any::<([u64; 3], [bool; 3])>().prop_map(|(gains, done)| Turn { gains, done })
}

/// Replays one graph of a whole training step, beside a model of it.
fn follow_a_model(device: &Device, turns: &[Turn]) {
    let mut course = course(device);
    let stream = device.stream().unwrap();
    course.set_input("gain", &[0_u64; 3]).unwrap();
    let training_step = || {
        course.enqueue(&stream, Action::Step)?;
        course.enqueue(&stream, Action::Regenerate)
    };
    let graph = stream.capture(training_step).unwrap();
    let mut model = SEEDS;
    let mut epochs = [0; 3];
    for Turn { gains, done } in turns {
        course.set_input("gain", gains).unwrap();
        course.set_mask(done).unwrap();
        stream.launch_graph(&graph).unwrap();
        stream.synchronize().unwrap();
        for env in 0..3 {
            if done[env] {
                epochs[env] += 1;
                model[env] = effective_seed(SEEDS[env], epochs[env]);
            } else {
                model[env] = gains[env].wrapping_add(model[env]);
            }
        }
        assert_eq!(levels(&course, "sum"), model);
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn one_graph_steps_and_regenerates(turns in prop::collection::vec(any_turn(), 1..12)) {
        follow_a_model(&Device::cpu(), &turns);
    }
}

on_cuda_devices!(one_graph_steps_and_regenerates_on_cuda);

fn one_graph_steps_and_regenerates_on_cuda(device: &Device) {
    let masks = [[false; 3], [true, false, true], [false; 3], [true; 3]];
    let turns = masks.map(|done| Turn { gains: [1, 2, 3], done });
    follow_a_model(device, &turns);
    let elsewhere = device.alloc_of::<u64>("gains", 3, 1).unwrap();
    assert_refused(course(&Device::cpu()).bind([("gain", &elsewhere)]), "on another device");
}

#[test]
fn a_graph_skips_the_producer_unless_an_env_is_selected() {
    let mut course = course(&Device::cpu());
    let staged = course.producer().staging().get("level").unwrap().1.clone();
    course.stream().upload(&staged, &[7_u64; 3]).unwrap();
    course.run(Action::Regenerate).unwrap();
    assert_eq!(course.stream().read::<u64>(&staged).unwrap(), [7; 3]);
    course.set_mask(&[false, true, false]).unwrap();
    course.run(Action::Regenerate).unwrap();
    assert_eq!(levels(&course, "sum"), [10, effective_seed(20, 1), 30]);
}

#[test]
fn components_run_after_those_that_they_read_and_reset_before_them() {
    let device = Device::cpu();
    let mut course = course(&device);
    assert_steps(&mut course);
    let last = sum(Declaration::new("last").after("middle"));
    let middle = sum(Declaration::new("middle").source("sum"));
    course.attach([last, middle, named("free")]).unwrap();
    assert_eq!(component_names(&course), ["sum", "middle", "last", "free"]);
    assert_eq!(levels(&course, "sum"), [11, 22, 33]);
    assert_eq!(levels(&course, "middle"), [11, 22, 33]);
    assert!(course.source_of("last").unwrap().get("middle.level").is_ok());

    let stream = course.stream().clone();
    let (_, events) = device.watch(|| course.enqueue(&stream, Action::Reset).unwrap());
    let mut called = Vec::new();
    for event in &events {
        if let Call::Enter { component, .. } = &event.call {
            called.push(component.as_str());
        }
    }
    assert_eq!(called, ["free", "last", "middle", "sum"]);
}

#[test]
fn a_bad_input_is_refused_and_the_course_stays_usable() {
    let device = Device::cpu();
    let mut course = course(&device);
    let missing = "the input `gain` of `sum` is missing";
    assert_refused(course.run(Action::Step), missing);
    assert_refused(course.bind([]), missing);
    let good = device.alloc_of::<u64>("good", 3, 1).unwrap();
    let freed = device.alloc_of::<u64>("old", 3, 1).unwrap();
    device.free(&freed).unwrap();
    for (name, bad, wanted) in [
        (
            "gain",
            device.alloc_of::<u64>("a", 2, 1),
            "`gain` needs 3 rows of 1 u64, but got `a` (2 rows",
        ),
        ("gain", device.alloc_of::<u64>("b", 3, 2), "but got `b` (3 rows of 2 u64)"),
        ("gain", device.alloc_of::<f64>("c", 3, 1), "but got `c` (3 rows of 1 f64)"),
        ("gain", Device::cpu().alloc_of::<u64>("d", 3, 1), "on another device"),
        ("gain", Ok(freed), "has been freed"),
        ("gian", Ok(good.clone()), "did you mean `gain`?"),
    ] {
        assert_refused(course.bind([("gain", &good), (name, &bad.unwrap())]), wanted);
        assert_refused(course.run(Action::Step), missing);
    }
    assert_refused(course.set_input("gain", &[1_u64]), "needs 3 rows of 1 u64, but got 1 u64");
    assert_steps(&mut course);

    course.bind([("gain", &good)]).unwrap();
    course.stream().upload(&good, &[100_u64; 3]).unwrap();
    course.run(Action::Step).unwrap();
    assert_eq!(levels(&course, "sum"), [111, 122, 133]);
    let stream = course.stream().clone();
    course.close().unwrap();
    assert_eq!(stream.read::<u64>(&good).unwrap(), [100; 3]);
}

#[test]
fn a_bad_component_is_refused_and_the_course_stays_usable() {
    let mut course = course(&Device::cpu());
    let reading = |name, other| sum(Declaration::new(name).source(other));
    let mut failing = named("failing");
    failing.set_param("fails", 1.0).unwrap();
    for (units, wanted) in [
        (vec![named("sum")], "`sum` is in the course twice"),
        (vec![named("a"), named("a")], "`a` is in the course twice"),
        (vec![reading("a", "a")], "`a` is in a cycle: it reads `a`."),
        (
            vec![reading("tail", "a"), reading("a", "b"), reading("b", "a")],
            "`a` is in a cycle: it reads `b`, which reads `a`.",
        ),
        (vec![reading("a", "sun")], "did you mean `sum`?"),
        (vec![sum(Declaration::new("a").requires(&["levl"]))], "did you mean `level`?"),
        (vec![Unit::new(&Levels).unwrap()], "`levels` is a generator"),
        (vec![named("fine"), failing], "as asked"),
    ] {
        assert_refused(course.attach(units), wanted);
        assert_eq!(component_names(&course), ["sum"]);
        assert_steps(&mut course);
    }
    course.set_mask(&[true; 3]).unwrap();
    course.run(Action::Regenerate).unwrap();
    assert_refused(
        Program::builder(&Device::cpu(), &[1]).unit(named("sum")).build(),
        "attach it to a `Course`",
    );
}

#[test]
fn wires_give_components_inputs_of_their_own() {
    let mut course = course(&Device::cpu());
    let mut other = named("other");
    other.wire("gain", "other gain");
    course.attach([other]).unwrap();
    course.set_input("other gain", &[5_u64; 3]).unwrap();
    assert_steps(&mut course);
    assert_eq!(levels(&course, "other"), [15, 25, 35]);
}

#[test]
fn a_reseed_counts_as_a_generation_and_moved_outputs_are_noticed() {
    let mut course = course(&Device::cpu());
    let generations = |course: &Course| {
        let source = course.source_of("sum").unwrap();
        source.read::<u64>(course.stream(), GENERATION).unwrap()
    };
    let before = generations(&course);
    course.set_mask(&[true, false, false]).unwrap();
    course.producer_mut().generate(Generation::REPEAT.masked()).unwrap();
    let added: Vec<u64> = (generations(&course) - before).into_iter().collect();
    assert_eq!(added, [1, 0, 0]);

    let moved = course.producer().outputs().alloc_like(course.stream().device(), 3).unwrap();
    course.producer_mut().set_outputs(moved).unwrap();
    assert_refused(course.run(Action::Reset), "the producer's outputs have changed");
}
