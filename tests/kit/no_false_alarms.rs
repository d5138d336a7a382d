//! Built-ins, examples, mended twins and awkward correct plugins pass at any seed.

use std::collections::HashMap;
use std::hint::black_box;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use scrutineer::sdk::Element;
use scrutineer::sdk::prelude::*;
use scrutineer::{Kit, Library, Target, from_fn};

use crate::expectations::C_FILES;
use crate::functions::{Config, generate};
use crate::support::*;

type Build = fn(&mut Builder) -> Result<Instance>;

/// The instance whose one output, `row`, has `len` elements that are drawn by `element`.
fn filling<T: Element>(
    b: &Builder,
    len: usize,
    element: impl Fn(&mut Rng) -> T + Send + Sync + 'static,
) -> Result<Instance> {
    let seeds = b.seeds()?;
    let rows = b.output(Channel::new("row").shape([len]))?;
    let fill = b.per_env("fill", move |seed: &u64, row: &mut [T]| {
        let mut rng = Rng::new(*seed);
        row.fill_with(|| element(&mut rng));
    })?;
    Ok(Instance::new(move |ctx| ctx.launch(fill, Threads::per_env(1), (seeds, rows))))
}

#[kernel]
fn tally(thread: Thread, seed: &u64, bins: &Whole<u32>, any: &Whole<bool>) {
    let bin = Rng::new(*seed).fork(thread.index).below(bins.row_len() as u32);
    bins.atomic_add(thread.env * bins.row_len() + bin as usize, 1);
    if bin == 0 {
        any.set(thread.env, true);
    }
}

fn pool() -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap()
}

fn sum_on(pool: &rayon::ThreadPool, seed: u64) -> u64 {
    let term = |i| Rng::new(seed).fork(i).next_u64();
    pool.install(|| (0..4_usize).into_par_iter().map(term).reduce(|| 0, u64::wrapping_add))
}

fn constant_beside(b: &mut Builder) -> Result<Instance> {
    let ones = b.output(Channel::new("ones").shape([30]))?;
    let mut rest = filling(b, 8, Rng::normal)?;
    Ok(Instance::new(move |ctx| {
        ctx.fill(ones, 1_u8)?;
        rest.generate(ctx)
    }))
}

fn integer_atomics(b: &mut Builder) -> Result<Instance> {
    let seeds = b.seeds()?;
    let bins = b.output(Channel::new("bins").shape([9]))?;
    let any = b.output(Channel::new("any"))?;
    let count = b.kernel::<tally>()?;
    Ok(Instance::new(move |ctx| {
        ctx.fill(bins, 0)?;
        ctx.fill(any, false)?;
        ctx.launch(count, Threads::per_env(12), (seeds, bins, any))
    }))
}

fn square_roots() -> &'static HashMap<u32, f32> {
    static TABLE: OnceLock<HashMap<u32, f32>> = OnceLock::new();
    TABLE.get_or_init(|| (0..99).map(|i| (i, (i as f32).sqrt())).collect())
}

fn table_made_once_in_hot_code(b: &mut Builder) -> Result<Instance> {
    let mut rest = filling(b, 8, |rng| square_roots()[&rng.below(99)])?;
    Ok(Instance::new(move |ctx| {
        black_box(square_roots());
        rest.generate(ctx)
    }))
}

fn shared_thread_pool(b: &mut Builder) -> Result<Instance> {
    static POOL: OnceLock<rayon::ThreadPool> = OnceLock::new();
    mapping(b, |seed| sum_on(POOL.get_or_init(pool), seed))
}

fn own_thread_pool(b: &mut Builder) -> Result<Instance> {
    let pool = pool();
    mapping(b, move |seed| sum_on(&pool, seed))
}

fn logs_when_cold(b: &mut Builder) -> Result<Instance> {
    println!("building for {} envs", b.envs());
    std::fs::write("/dev/null", format!("{:?}", SystemTime::now())).map_err(Error::fail)?;
    filling(b, 8, Rng::uniform)
}

/// Correct plugins that look like faulty ones, by name.
const AWKWARD: &[(&str, Build)] = &[
    ("identity", |b| mapping(b, |seed| seed)),
    ("coin", |b| mapping(b, |seed| Rng::new(seed).uniform() < 0.5)),
    ("die", |b| mapping(b, |seed| Rng::new(seed).below(6))),
    ("byte", |b| mapping(b, |seed| Rng::new(seed).below(256) as u8)),
    ("booleans", |b| filling(b, 5, |rng| rng.uniform() < 0.5)),
    ("mostly_zero", |b| {
        filling(b, 64, |rng| if rng.uniform() < 0.02 { rng.uniform() } else { 0.0 })
    }),
    ("few_values", |b| filling(b, 40, |rng| rng.below(3) as i8)),
    ("mixed_to_32_bits", |b| mapping(b, seed32)),
    ("constant_beside", constant_beside),
    ("integer_atomics", integer_atomics),
    ("table_made_once_in_hot_code", table_made_once_in_hot_code),
    ("shared_thread_pool", shared_thread_pool),
    ("own_thread_pool", own_thread_pool),
    ("logs_when_cold", logs_when_cold),
    ("heap_in_plain_rust", |b| {
        filling(b, 8, |rng| black_box(vec![rng.uniform(); 9]).iter().sum::<f32>())
    }),
];

/// Gives small seeds, as people choose, and seeds of every size in turn.
fn base_seed(index: u64) -> u64 {
    if index.is_multiple_of(2) { 7 * index } else { Rng::new(index).next_u64() >> (index % 64) }
}

fn allocate_until(is_over: &AtomicBool) {
    while !is_over.load(Ordering::Relaxed) {
        let strings: Vec<String> = (0..50).map(|number| number.to_string()).collect();
        drop(black_box(strings));
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Runs `check` for each of `count` base seeds, beside a thread that allocates.
fn at_seeds(indices: Range<u64>, check: impl Fn(Kit) + Sync) {
    let check_each_seed = || {
        for index in indices {
            check(kit().seed(base_seed(index)));
        }
    };
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| allocate_until(&is_over));
        // The checks have a thread of their own, so that the other is stopped even if they panic.
        let outcome = scope.spawn(check_each_seed).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

fn awkward_plugins(kit: Kit) {
    for &(name, build) in AWKWARD {
        kit.generator(&Sketch(Declaration::new(name), build)).unwrap().assert_ok();
    }
    let config = Config::default();
    kit.generator(&from_fn(|seed| generate(&config, seed))).unwrap().assert_ok();

    let narrow = Sketch(Declaration::new("narrow").seed_bits(16), |b: &mut Builder| {
        mapping(b, |seed| Rng::new(seed & 0xFFFF).uniform())
    });
    kit.generator(&narrow).unwrap().assert_ok();
}

fn mended_twins(kit: Kit) {
    for defect in scrutineer_defects::all() {
        kit.plugin(defect.mended().plugin()).unwrap().assert_ok();
    }
}

/// The built-ins, the examples and the mended C twins, which are built in `workshop`.
fn correct_targets(workshop: &Workshop) -> Vec<Target> {
    let mut libraries = vec![
        rust_library("example_plugins"),
        workshop.scatter(),
        workshop.battery(),
        workshop.grid(),
    ];
    // The mended twin of `loading.c` is the scatter example itself.
    for file in C_FILES.iter().filter(|file| file.name != "loading.c") {
        let source = format!("plugins/defects/c/{}", file.name);
        libraries.push(workshop.compile(source, file.name, &["MENDED"]));
    }
    let mut targets = Target::resolve(&[] as &[&str]).unwrap();
    targets.extend(libraries.into_iter().map(Target::Library));
    targets
}

fn assert_targets_pass(kit: Kit, targets: &[Target]) {
    let report = kit.targets(targets).unwrap();
    let need_a_gpu = ["bits", "pebbles"];
    for failure in report.failures() {
        assert!(
            need_a_gpu.contains(&&*failure.subject) && failure.check == "exercised",
            "{}",
            report.of(&failure.subject)
        );
    }
}

#[test]
fn awkward_plugins_pass_at_a_few_seeds() {
    at_seeds(0..4, awkward_plugins);
}

#[test]
#[ignore = "takes about a minute"]
fn at_length_mended_twins_pass_at_a_few_seeds() {
    at_seeds(0..2, mended_twins);
}

#[test]
fn the_c_examples_pass_at_a_few_seeds() {
    let workshop = Workshop::new();
    let paths = [workshop.scatter(), workshop.battery(), workshop.grid()];
    let libraries = paths.map(|path| Library::open(path).unwrap());
    at_seeds(0..3, |kit| {
        for library in &libraries {
            kit.library(library).unwrap().assert_ok();
        }
    });
}

/// The base seeds that the long tests try, by their indices. Two variables pick a part of them.
fn many_seeds() -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    number("SCRUTINEER_FIRST_SEED", 0)..number("SCRUTINEER_SEEDS", 200)
}

#[test]
#[ignore = "takes minutes even in release"]
fn awkward_plugins_and_twins_pass_at_many_seeds() {
    at_seeds(many_seeds(), awkward_plugins);
    at_seeds(many_seeds(), mended_twins);
}

#[test]
#[ignore = "takes minutes even in release"]
fn built_ins_and_examples_pass_at_many_seeds() {
    let workshop = Workshop::new();
    let targets = correct_targets(&workshop);
    at_seeds(many_seeds(), |kit| assert_targets_pass(kit, &targets));
}
