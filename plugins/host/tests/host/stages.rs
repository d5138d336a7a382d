//! The planner, the commit, bounded loops and segments.

use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::array;
use scrutineer_host::device::{Call, Cpu, Lowering, Settings, Value};
use scrutineer_host::{Device, Error, Generation, OnInvalid, Pipeline, Program, Unit};
use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{Domain, Slot};

use crate::support::assert_refused;

const EACH: Threads = Threads::per_env(1);
const SEEDS: [u64; 3] = [3, 4, 6];

/// Writes the seed to `a.value`, twice it to `a.twice`, and a row of which one element is real.
struct Source;

impl Generator for Source {
    fn declare(&self) -> Declaration {
        Declaration::new("source")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let value = b.output(Channel::new("a.value"))?;
        let twice = b.output(Channel::new("a.twice"))?;
        let count = b.output(Channel::new("a.count"))?;
        let row = b.output(Channel::new("a.row").shape([2]).counted_by(count, ..))?;
        let write = b.per_env("write", |seed: &u64, value: &mut f32, twice: &mut f32| {
            *value = *seed as f32;
            *twice = 2.0 * *value;
        })?;
        let args = (b.seeds()?, value, twice);
        Ok(Instance::new(move |ctx| {
            ctx.fill(count, 1)?;
            ctx.fill(row, 7.0_f32)?;
            ctx.launch(write, EACH, args)
        }))
    }
}

type Build = fn(&mut Builder) -> Result<Instance>;

/// A stage that is made of two functions.
struct Sketch {
    declare: fn() -> Declaration,
    build: Build,
}

impl Sketch {
    /// A stage called `sketch` that declares nothing else.
    const fn plain(build: Build) -> Self {
        Self { declare: || Declaration::new("sketch"), build }
    }
}

impl Stage for Sketch {
    fn declare(&self) -> Declaration {
        (self.declare)()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        (self.build)(b)
    }
}

/// Ends a build with an instance that does nothing, unless its last `call` failed.
fn idle_after<T>(call: Result<T>) -> Result<Instance> {
    call?;
    Ok(Instance::new(|_| Ok(())))
}

/// Replaces `a.count`, and so leaves `a.row` behind.
fn recount(b: &mut Builder) -> Result<Instance> {
    b.read::<i32>("a.count")?;
    idle_after(b.output(Channel::<i32>::new("a.count")))
}

fn claim_one_bit_twice(b: &mut Builder) -> Result<Instance> {
    b.fail_bit("x")?;
    idle_after(b.fail_bit("x"))
}

fn add_one(b: &mut Builder, from: &str, to: &str) -> Result<Instance> {
    let args = (b.read(from)?, b.output(Channel::new(to))?);
    let add = b.per_env("add", |from: &f32, to: &mut f32| *to = from + 1.0)?;
    Ok(Instance::new(move |ctx| ctx.launch(add, EACH, args)))
}

const INCREMENT: Sketch = Sketch::plain(|b| add_one(b, "a.value", "a.value"));

const JUDGE: Sketch = Sketch { declare: || Declaration::new("judge"), build: reject_odd_values };

fn reject_odd_values(b: &mut Builder) -> Result<Instance> {
    let bit = b.fail_bit("odd")?;
    let args = (
        b.read("a.value")?,
        b.output(Channel::new("why"))?,
        b.output(Channel::new("ok").validity())?,
    );
    let judge = b.per_env("judge", move |value: &f32, why: &mut u32, ok: &mut bool| {
        *why = *value as u32 % 2 * bit;
        *ok = *why == 0;
    })?;
    Ok(Instance::new(move |ctx| ctx.launch(judge, EACH, args)))
}

fn domain() -> Domain {
    Domain::new("tiny")
        .channels::<f32>(&["a.typed"])
        .slot(Slot::new("source", &Source, &["a.*"]))
        .slot(Slot::new("middle", &INCREMENT, &["a.*"]))
        .slot(Slot::new("judge", &JUDGE, &["why", "ok"]))
        .field("value", "a.value")
        .field("row", "a.row")
        .field("valid", "ok")
        .diagnostic("why", "why")
}

fn unit(stage: &Sketch) -> Unit<'_> {
    Unit::new(stage).unwrap()
}

/// A program of [`Source`] and then `units`.
fn chain(device: &Device, units: Vec<Unit<'_>>) -> scrutineer_host::Result<Program> {
    Program::builder(device, &SEEDS).unit(Unit::new(&Source)?).units(units).build()
}

fn values(program: &Program, after: &str) -> Vec<f32> {
    program.tap::<f32>("a.value", Some(after)).unwrap().into_iter().collect()
}

#[test]
fn each_write_is_a_version_that_can_be_tapped_and_ports_can_be_rewired() {
    let mut rewired = unit(&INCREMENT).named("rewired");
    rewired.wire("a.value", "a.twice");
    let units = vec![unit(&INCREMENT), unit(&INCREMENT).named("again"), rewired];
    let mut program = chain(&Device::cpu(), units).unwrap();
    program.generate(Generation::REPEAT).unwrap();
    assert_eq!(values(&program, "source"), [3.0, 4.0, 6.0]);
    assert_eq!(values(&program, "sketch"), [4.0, 5.0, 7.0]);
    assert_eq!(program.read::<f32>("a.value").unwrap(), array![5.0, 6.0, 8.0].into_dyn());
    assert_eq!(program.read::<f32>("a.twice").unwrap(), array![7.0, 9.0, 13.0].into_dyn());
    assert!(program.taps(None).unwrap().iter().all(|(_, buffer)| !buffer.is_writable()));
}

#[test]
fn a_wrong_plan_names_the_stage_and_the_channel() {
    let cases: [(Build, &str); 9] = [
        (|b| add_one(b, "a.valeu", "a.new"), "channel or input `a.valeu`: did you mean `a.value`?"),
        (|b| add_one(b, "a.value", "a.twice"), "writes `a.twice` over that of `source`"),
        (|b| idle_after(b.read::<i32>("a.value")), "reads `a.value` as i32, but it holds f32"),
        (
            |b| add_one(b, "a.row", "a.row"),
            "rewrites `a.row` as f32 of shape [], but that of `source` is f32 of shape [2]",
        ),
        (
            |b| add_one(b, "a.value", "b.value"),
            "writes `b.value`, but the slot `middle` may write only `a.*`",
        ),
        (
            |b| idle_after(b.output(Channel::<u8>::new("a.typed"))),
            "writes `a.typed` as u8, but the domain's is f32",
        ),
        (
            |b| idle_after(b.output(Channel::<u8>::new("a.valid").exported())),
            "puts `a.valid` in the result, but that has a field `valid`",
        ),
        (claim_one_bit_twice, "claims `sketch`'s fail bit `x`"),
        (
            recount,
            "puts `a.row` in the result, but `sketch` has since replaced its count `a.count`",
        ),
    ];
    for (build, wanted) in cases {
        let stage = Sketch::plain(build);
        let mut pipeline = Pipeline::new(domain()).unwrap();
        pipeline.place_in("middle", unit(&stage)).unwrap();
        let built = Program::builder(&Device::cpu(), &SEEDS).pipeline(&pipeline).build();
        let refusal = built.unwrap_err().to_string();
        assert!(refusal.contains(wanted), "{refusal}");
        assert!(refusal.contains("`sketch`"), "{refusal}");
    }

    let recount = Sketch::plain(recount);
    let late_read = Sketch::plain(|b| idle_after(b.read::<f32>("a.row")));
    let mut miswired = unit(&INCREMENT);
    miswired.wire("a.val", "a.twice");
    for (units, wanted) in [
        (
            vec![unit(&recount), unit(&late_read).named("late")],
            "`late` reads `a.row`, but `sketch` has since",
        ),
        (vec![miswired], "`sketch` has a wire to `a.twice`, but there is no port `a.val`"),
        (vec![unit(&INCREMENT), unit(&INCREMENT)], "`sketch` is in the program twice"),
    ] {
        assert_refused(chain(&Device::cpu(), units), wanted);
    }
    let pipeline = Pipeline::new(domain().field("lost", "a.lost")).unwrap();
    let refusal = Program::builder(&Device::cpu(), &SEEDS).pipeline(&pipeline).build().unwrap_err();
    assert_eq!(refusal.to_string(), "`tiny` needs `a.lost` for its result, but no stage writes it");
}

#[test]
fn invalid_envs_are_poisoned_unless_kept_and_only_when_selected() {
    let pipeline = Pipeline::new(domain()).unwrap();
    let builder = || Program::builder(&Device::cpu(), &SEEDS).pipeline(&pipeline);
    let mut kept = builder().on_invalid(OnInvalid::Keep).build().unwrap();
    kept.generate(Generation::REPEAT).unwrap();
    assert_eq!(kept.read::<f32>("value").unwrap(), array![4.0, 5.0, 7.0].into_dyn());

    let mut program = builder().build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    assert_eq!(program.read::<f32>("value").unwrap(), array![4.0, 0.0, 0.0].into_dyn());
    assert_eq!(program.fail_masks().unwrap(), [0, 1 << 16, 1 << 16]);
    let rows = program.read::<f32>("row").unwrap();
    assert_eq!(rows[[0, 1]], 7.0);
    assert!(rows.iter().skip(2).all(|value| value.is_nan()));

    // Env 2 is invalid but not selected, so it must keep this value.
    let (_, output) = program.outputs().get("value").unwrap();
    program.stream().fill(output, Value::of(9.0_f32)).unwrap();
    program.set_seeds(&[2, 1, 8]).unwrap();
    program.set_mask(&[true, true, false]).unwrap();
    program.generate(Generation::REPEAT.masked()).unwrap();
    assert_eq!(program.read::<f32>("value").unwrap(), array![0.0, 2.0, 9.0].into_dyn());
}

static COUNTDOWN_STEPS: AtomicUsize = AtomicUsize::new(0);

const COUNTDOWN: Sketch =
    Sketch { declare: || Declaration::new("sketch").bounded(), build: count_down_to_zero };

fn count_down_to_zero(b: &mut Builder) -> Result<Instance> {
    let from = b.read("a.value")?;
    let to = b.output(Channel::new("a.value"))?;
    let active = b.scratch("active", 1)?;
    let step = b.per_env("step", |value: &mut f32, active: &mut bool| {
        COUNTDOWN_STEPS.fetch_add(1, Ordering::Relaxed);
        *value -= f32::from(*active);
        *active = *value > 0.0;
    })?;
    let bounds = Loop { iterations: 20, first_check: 1, check_every: 3 };
    Ok(Instance::new(move |ctx| {
        ctx.copy(to, from)?;
        ctx.fill(active, true)?;
        ctx.bounded_loop(bounds, active, |ctx, _| ctx.launch(step, EACH, (to, active)))
    }))
}

#[test]
fn a_bounded_loop_stops_early_in_two_lowerings_and_gives_one_result_in_all() {
    // The slowest env needs 6 iterations, and the checks come before 1, 4 and 7.
    for (lowering, recorded, iterations, polls) in [
        (None, false, 7, 3),
        (None, true, 7, 0),
        (Some(Lowering::Conditional), false, 20, 0),
        (Some(Lowering::Unrolled), true, 20, 0),
    ] {
        let settings = Settings { lowering, ..Settings::default() };
        let device = Device::new(Box::new(Cpu::fast()), settings);
        let mut program = chain(&device, vec![unit(&COUNTDOWN)]).unwrap();
        let stream = program.stream().clone();
        let (ran, events) = device.watch(|| {
            if recorded {
                program.generate(Generation::REPEAT)
            } else {
                program.enqueue(&stream, Generation::REPEAT)
            }
        });
        ran.unwrap();
        assert_eq!(values(&program, "sketch"), [0.0; 3]);
        assert_eq!(COUNTDOWN_STEPS.swap(0, Ordering::Relaxed), iterations * SEEDS.len());
        let polled = events.iter().filter(|event| matches!(event.call, Call::Poll { .. }));
        assert_eq!(polled.count(), polls);
    }
}

const ON_THE_HOST: Sketch = Sketch {
    declare: || Declaration::new("sketch").host_driven(),
    build: multiply_by_ten_on_the_host,
};

fn multiply_by_ten_on_the_host(b: &mut Builder) -> Result<Instance> {
    let from = b.read::<f32>("a.value")?;
    let to = b.output(Channel::new("a.value"))?;
    Ok(Instance::new(move |ctx| {
        let products: Vec<f32> = ctx.read(from)?.iter().map(|value| value * 10.0).collect();
        ctx.upload(to, &products)
    }))
}

#[test]
fn host_driven_stages_run_between_graphs_and_refuse_to_be_recorded() {
    let units =
        || vec![unit(&ON_THE_HOST).named("one"), unit(&ON_THE_HOST).named("two"), unit(&INCREMENT)];
    let device = Device::cpu();
    let mut program = chain(&device, units()).unwrap();
    let segments: Vec<_> = program
        .segments()
        .into_iter()
        .map(|segment| (segment.units, segment.is_host_driven))
        .collect();
    assert_eq!(segments, [(0..1, false), (1..3, true), (3..4, false)]);

    for (seeds, captures) in [([1, 2, 3], 2), ([7, 8, 9], 0)] {
        program.set_seeds(&seeds).unwrap();
        let (ran, events) = device.watch(|| program.generate(Generation::REPEAT));
        ran.unwrap();
        let count = |call: Call| events.iter().filter(|event| event.call == call).count();
        assert_eq!(count(Call::Capture), captures);
        assert_eq!(count(Call::LaunchGraph), 2);
        assert_eq!(values(&program, "sketch"), seeds.map(|seed| seed as f32 * 100.0 + 1.0));
    }

    let stream = device.stream().unwrap();
    let refusal = Error::NotCapturable(vec!["one".into(), "two".into()]);
    let recorded = stream.capture(|| program.enqueue(&stream, Generation::ADVANCE));
    assert_eq!(recorded.unwrap_err(), refusal);
    assert_eq!(program.epochs().unwrap(), [0; 3]);
    let builder = Program::builder(&device, &SEEDS).units(units());
    assert_eq!(builder.require_capturable().build().unwrap_err(), refusal);
}
