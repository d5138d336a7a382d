//! Built-ins, examples, mended twins and awkward correct plugins pass at any seed.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Element, Plugin};
use scrutineer::{Kit, Library, Target, from_fn};

use crate::functions::{Config, generate};
use crate::support::*;

type Build = fn(&mut Builder) -> Result<Instance>;

fn filling<T: Element>(
    b: &Builder,
    len: usize,
    element: impl Fn(&mut Rng) -> T + Send + Sync + 'static,
) -> Result<Instance> {
    let args = (b.seeds()?, b.output(Channel::new("row").shape([len]))?);
    let fill = b.per_env("fill", move |seed: &u64, row: &mut [T]| {
        let mut rng = Rng::new(*seed);
        row.fill_with(|| element(&mut rng));
    })?;
    Ok(Instance::new(move |ctx| ctx.launch(fill, Threads::per_env(1), args)))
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
    ("constant_beside", |b| {
        let ones = b.output(Channel::new("ones").shape([30]))?;
        let mut rest = filling(b, 8, Rng::normal)?;
        Ok(Instance::new(move |ctx| ctx.fill(ones, 1_u8).and(rest.generate(ctx))))
    }),
    ("integer_atomics", |b| {
        let args @ (_, bins, any) = (
            b.seeds()?,
            b.output(Channel::new("bins").shape([9]))?,
            b.output(Channel::new("any"))?,
        );
        let count = b.kernel::<tally>()?;
        Ok(Instance::new(move |ctx| {
            ctx.fill(bins, 0).and(ctx.fill(any, false))?;
            ctx.launch(count, Threads::per_env(12), args)
        }))
    }),
    ("table_made_once_in_hot_code", |b| {
        static TABLE: OnceLock<HashMap<u32, f32>> = OnceLock::new();
        let table = || TABLE.get_or_init(|| (0..99).map(|i| (i, (i as f32).sqrt())).collect());
        let mut rest = filling(b, 8, move |rng| table()[&rng.below(99)])?;
        Ok(Instance::new(move |ctx| rest.generate(black_box((ctx, table())).0)))
    }),
    ("shared_thread_pool", |b| {
        static POOL: OnceLock<rayon::ThreadPool> = OnceLock::new();
        mapping(b, |seed| sum_on(POOL.get_or_init(pool), seed))
    }),
    ("own_thread_pool", |b| {
        let pool = pool();
        mapping(b, move |seed| sum_on(&pool, seed))
    }),
    ("logs_when_cold", |b| {
        println!("building for {} envs", b.envs());
        std::fs::write("/dev/null", format!("{:?}", std::time::SystemTime::now()))
            .map_err(Error::fail)?;
        filling(b, 8, Rng::uniform)
    }),
    ("heap_in_plain_rust", |b| {
        filling(b, 8, |rng| black_box(vec![rng.uniform(); 9]).iter().sum::<f32>())
    }),
];

/// Runs `check` for each base seed, beside a thread that allocates.
fn at_seeds(count: u64, check: impl Fn(Kit) + Sync) {
    // Small seeds, as people choose, and seeds of every size.
    let seed =
        |i: u64| if i.is_multiple_of(2) { 7 * i } else { Rng::new(i).next_u64() >> (i % 64) };
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                drop(black_box(Vec::from_iter((0..50).map(|i| i.to_string()))));
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
        });

        let checks = scope.spawn(|| (0..count).for_each(|i| check(kit().seed(seed(i))))).join();
        is_over.store(true, Ordering::Relaxed);
        checks.unwrap();
    });
}

fn awkward_plugins(kit: Kit) {
    for &(name, build) in AWKWARD {
        kit.generator(&Sketch(Declaration::new(name), build)).unwrap().assert_ok();
    }
    let narrow = Sketch(Declaration::new("narrow").seed_bits(16), |b: &mut Builder| {
        mapping(b, |seed| Rng::new(seed & 0xFFFF).uniform())
    });
    let config = Config::default();
    kit.generator(&from_fn(|seed| generate(&config, seed))).unwrap().assert_ok();
    kit.plugin(Plugin::Generator(&narrow)).unwrap().assert_ok();
}

fn mended_twins(kit: Kit) {
    scrutineer_defects::all()
        .for_each(|defect| kit.plugin(defect.mended().plugin()).unwrap().assert_ok());
}

fn built_ins_and_examples(kit: Kit) {
    static WORKSHOP: OnceLock<(Workshop, Vec<Target>)> = OnceLock::new();
    let (_, targets) = WORKSHOP.get_or_init(|| {
        let workshop = Workshop::new();
        let mended =
            |file| workshop.compile(format!("plugins/defects/c/{file}.c"), file, &["MENDED"]);
        let mut libraries = vec![
            rust_library("example_plugins"),
            workshop.scatter(),
            workshop.battery(),
            workshop.grid(),
        ];
        libraries.extend(["kernels", "component", "stage", "environment"].map(mended));
        let mut targets = Target::resolve(&[] as &[&str]).unwrap();
        targets.extend(libraries.into_iter().map(Target::Library));
        (workshop, targets)
    });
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
    at_seeds(4, awkward_plugins);
}

#[test]
fn mended_twins_pass_at_a_few_seeds() {
    at_seeds(2, mended_twins);
}

#[test]
fn the_c_examples_pass_at_a_few_seeds() {
    let workshop = Workshop::new();
    let libraries = [workshop.scatter(), workshop.battery(), workshop.grid()]
        .map(|it| Library::open(it).unwrap());
    at_seeds(3, |kit| libraries.iter().for_each(|it| kit.library(it).unwrap().assert_ok()));
}

fn many() -> u64 {
    std::env::var("SCRUTINEER_SEEDS").map_or(200, |count| count.parse().unwrap())
}

#[test]
#[ignore = "takes minutes even in release"]
fn awkward_plugins_and_twins_pass_at_many_seeds() {
    at_seeds(many(), awkward_plugins);
    at_seeds(many(), mended_twins);
}

#[test]
#[ignore = "takes minutes even in release"]
fn built_ins_and_examples_pass_at_many_seeds() {
    at_seeds(many(), built_ins_and_examples);
}
