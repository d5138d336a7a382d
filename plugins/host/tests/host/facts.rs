//! Errors and activities carry their facts as data.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use scrutineer_host::device::{Cpu, Order, Settings};
use scrutineer_host::scope::{self, Activity};
use scrutineer_host::{Course, Device, Generation, Program, SourceProblem, Unit};
use scrutineer_host::{Error as HostError, Result as HostResult};
use scrutineer_sdk::effective_seed;
use scrutineer_sdk::prelude::*;

const SEEDS: [u64; 3] = [10, 11, 12];

/// A generator called `subject` whose `build` is this function.
struct Subject(fn(&mut Builder) -> Result<Instance>);

impl Generator for Subject {
    fn declare(&self) -> Declaration {
        Declaration::new("subject")
    }

    fn build(&self, builder: &mut Builder) -> Result<Instance> {
        self.0(builder)
    }
}

fn checking(order: Order) -> Device {
    let settings = Settings { memory_limit: Some(1 << 20), ..Settings::default() };
    Device::new(Box::new(Cpu::checking(order)), settings)
}

fn generate(device: &Device, subject: &Subject) -> HostResult<Program> {
    let mut program = Program::builder(device, &SEEDS).unit(Unit::new(subject)?).build()?;
    program.generate(Generation::REPEAT)?;
    program.stream().synchronize()?;
    Ok(program)
}

fn error_of(build: fn(&mut Builder) -> Result<Instance>) -> HostError {
    generate(&checking(Order::Tracked), &Subject(build)).unwrap_err()
}

const PANIC_LINE: u32 = line!() + 4;

#[kernel]
fn trip(thread: Thread, out: &mut u32) {
    assert!(thread.env != 2 || thread.index != 1, "it tripped");
    *out = 1;
}

fn build_tripping(builder: &mut Builder) -> Result<Instance> {
    let out = builder.output(Channel::new("out").shape([2]))?;
    let kernel = builder.kernel::<trip>()?;
    Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(2), (out,))))
}

fn assert_panic_is_placed(device: &Device) {
    let error = generate(device, &Subject(build_tripping)).unwrap_err();
    assert!(error.is_panic(), "{error}");
    let place = error.place();
    assert_eq!(place.env, Some(2));
    assert_eq!(place.kernel.as_deref(), Some("trip"));
    assert_eq!(place.site.unwrap().line, PANIC_LINE);

    let HostError::Plugin { code, .. } = &error else { panic!("{error:?}") };
    assert_eq!(code.unit.as_deref(), Some("subject"));
    let message = |env: &str| {
        format!("{code} panicked in {env}, thread 1, at {}:{PANIC_LINE}: it tripped", file!())
    };
    assert_eq!(error.to_string(), message("env 2"));
    assert_eq!(error.describe(&|env| format!("seed {}", SEEDS[env])), message("seed 12"));
}

#[test]
fn a_panic_knows_its_env_kernel_and_line() {
    assert_panic_is_placed(&Device::cpu());
}

#[test]
#[ignore = "needs NVRTC"]
fn a_panic_knows_its_env_kernel_and_line_when_emulated() {
    assert_panic_is_placed(&crate::support::emulator());
}

#[test]
#[ignore = "needs a GPU"]
fn a_panic_knows_its_env_kernel_and_line_on_real_hardware() {
    assert_panic_is_placed(&Device::cuda(0).unwrap());
}

#[test]
fn a_returned_failure_knows_its_line_and_is_no_panic() {
    let line = line!() + 1;
    let error = error_of(|_| Err(Error::fail("no luck")));
    assert!(!error.is_panic());
    assert_eq!(error.place().site.unwrap().line, line);
    assert_eq!(error.to_string(), format!("`build` failed at {}:{line}: no luck", file!()));
}

#[test]
fn the_words_of_a_message_decide_nothing() {
    let error = error_of(|_| Err(Error::Failed("panicked in env 1".to_owned())));
    assert!(!error.is_panic());
    assert_eq!(error.place().env, None);
    assert_eq!(error.describe(&|_| "a seed".to_owned()), "`build` failed: panicked in env 1");
}

#[test]
fn a_refused_allocation_is_too_large_and_names_its_buffer() {
    let error = error_of(|builder| {
        builder.scratch::<u8>("vast", 1 << 20)?;
        build_tripping(builder)
    });
    assert!(matches!(error, HostError::Call { call: "scratch", .. }), "{error}");
    assert!(matches!(error.root(), HostError::OutOfMemory { .. }));
    assert!(error.is_too_large());
    assert_eq!(error.place().buffer.as_deref(), Some("vast"));
    assert_eq!(&*error.place().site.unwrap().file, file!());
}

#[test]
fn a_refused_launch_names_its_kernel() {
    let error = error_of(|builder| {
        let out = builder.output(Channel::new("out"))?;
        let kernel = builder.kernel::<trip>()?;
        Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(0), (out,))))
    });
    assert!(matches!(error.root(), HostError::Shape(_)), "{error}");
    assert!(!error.is_too_large());
    assert_eq!(error.place().kernel.as_deref(), Some("trip"));
}

#[kernel]
fn overwrite(thread: Thread, out: &Whole<u32>) {
    out.set(5, thread.env as u32);
}

#[test]
fn a_race_knows_its_buffer_and_element() {
    let error = error_of(|builder| {
        let out = builder.output(Channel::new("out").shape([4]))?;
        let kernel = builder.kernel::<overwrite>()?;
        Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(1), (out,))))
    });
    assert!(matches!(error, HostError::Breach { .. }), "{error}");
    let place = error.place();
    assert_eq!(place.kernel.as_deref(), Some("overwrite"));
    assert_eq!(place.buffer.as_deref(), Some("out"));
    assert_eq!(place.env, Some(1));
    assert_eq!(place.element, Some(1));
}

/// A component that takes only closed loops, and requires the field `path`.
struct Follower;

impl Component for Follower {
    fn declare(&self) -> Declaration {
        Declaration::new("follower").requires(&["path"])
    }

    fn build(&self, builder: &mut Builder) -> Result<Instance> {
        builder.output(Channel::<u32>::new("progress"))?;
        Ok(Instance::new(|_| Ok(())))
    }
}

fn why_not_attached(producer: &Subject) -> SourceProblem {
    let mut course = Course::new(generate(&Device::cpu(), producer).unwrap()).unwrap();
    let error = course.attach([Unit::new(&Follower).unwrap()]).unwrap_err();
    let HostError::Source { problem, .. } = error.root() else { panic!("{error:?}") };
    problem.clone()
}

#[test]
fn an_open_path_and_a_missing_field_differ_by_type() {
    let open = why_not_attached(&Subject(|builder| {
        builder.output(Channel::<[f32; 2]>::new("path").shape([4]).open())?;
        Ok(Instance::new(|_| Ok(())))
    }));
    assert!(matches!(open, SourceProblem::OpenPath { .. }), "{open}");

    let missing = why_not_attached(&Subject(|builder| {
        builder.output(Channel::<u32>::new("other"))?;
        Ok(Instance::new(|_| Ok(())))
    }));
    assert!(matches!(missing, SourceProblem::MissingField { .. }), "{missing}");
}

#[test]
fn a_listener_hears_of_each_method_and_kernel() {
    let subject = Subject(|builder| {
        let args = (builder.seeds()?, builder.output(Channel::new("out"))?);
        let kernel = builder.per_env("echo", |seed: &u64, out: &mut u64| *out = *seed)?;
        Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(1), args)))
    });
    let heard = Rc::new(RefCell::new(Vec::new()));
    let kept = Rc::clone(&heard);
    let listener = move |activity: &Activity| kept.borrow_mut().push(activity.clone());
    let device = checking(Order::Forwards);
    scope::listen(listener, || scope::within(&"on a trial", || generate(&device, &subject)))
        .unwrap();
    let heard = heard.take();

    let methods: Vec<_> = heard
        .iter()
        .filter_map(|activity| activity.code.as_ref())
        .filter(|code| code.unit.as_deref() == Some("subject"))
        .filter_map(|code| code.method.as_deref())
        .collect();
    assert_eq!(methods, ["build", "generate"]);

    let in_last_env = heard.iter().find(|activity| activity.env == Some(2)).unwrap();
    let code = in_last_env.code.as_ref().unwrap();
    assert_eq!(code.kernel.as_deref(), Some("echo"));
    assert_eq!(code.unit.as_deref(), Some("subject"));
    let seed = effective_seed(SEEDS[2], 0);
    assert_eq!(in_last_env.to_string(), format!("{code}, for seed {seed}, on a trial"));

    assert_eq!(heard.first().unwrap().to_string(), "a run, on a trial");
    assert_eq!(heard.last().unwrap().to_string(), "");
}

/// Slow plain code that panics for every seed but 0.
fn build_slow(builder: &mut Builder) -> Result<Instance> {
    let args = (builder.seeds()?, builder.output(Channel::new("out"))?);
    let kernel = builder.per_env("slow", |seed: &u64, out: &mut u64| {
        std::thread::sleep(Duration::from_millis(2));
        assert_eq!(*seed, effective_seed(0, 0));
        *out = *seed;
    })?;
    Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(1), args)))
}

#[test]
fn slow_code_is_spread_and_fails_in_its_first_bad_env() {
    let cpu = Cpu::checking(Order::Forwards).spreading(true);
    let device = Device::new(Box::new(cpu), Settings::default());
    let unit = Unit::new(&Subject(build_slow)).unwrap();
    let mut seeds = [0; 16];
    seeds[14..].fill(1);
    let mut program = Program::builder(&device, &seeds).unit(unit).build().unwrap();
    let was_spread = Rc::new(Cell::new(false));
    let noted = Rc::clone(&was_spread);
    let listener = move |activity: &Activity| noted.set(noted.get() || activity.is_spread);
    let outcome = scope::listen(listener, || {
        program.generate(Generation::REPEAT)?;
        program.stream().synchronize()
    });
    assert_eq!(outcome.unwrap_err().place().env, Some(14));
    assert_eq!(was_spread.get(), Cpu::cores() > 1);
}
