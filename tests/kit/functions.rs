//! Any seeded function, through `from_fn`, and quick runs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use noise::{NoiseFn, Perlin};
use proptest::prelude::*;
use scrutineer::host::{Device, Generation, Program, Unit};
use scrutineer::sdk::{Generator, IntoPlugin, Plugin, Rng, seed32};
use scrutineer::{Library, Status, check_generator, from_fn};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Default)]
pub(crate) struct Config {
    pub(crate) more_entities: usize,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entity {
    pub(crate) x: u32,
    kind: Kind,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    Coin,
    Door(u8),
    Slope(i8, i8),
    Guard { speed: f32 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Level {
    heights: Vec<f64>,
    walls: HashSet<(u8, u8)>,
    names: HashMap<String, Option<u128>>,
    pub(crate) entities: Vec<Entity>,
}

struct Xorshift(u32);

impl Xorshift {
    fn below(&mut self, bound: u32) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        self.0 % bound
    }
}

/// Draws sets of walls until one leaves the origin free.
fn draw_walls(rng: &mut Xorshift) -> HashSet<(u8, u8)> {
    loop {
        let walls: HashSet<_> = (0..12).map(|_| (rng.below(6) as u8, rng.below(6) as u8)).collect();
        if !walls.contains(&(0, 0)) {
            return walls;
        }
    }
}

fn draw_entity(rng: &mut Xorshift) -> Entity {
    let x = rng.below(1000);
    let kind = match rng.below(4) {
        0 => Kind::Coin,
        1 => Kind::Door(rng.below(9) as u8),
        2 => Kind::Slope(-1, 2),
        _ => Kind::Guard { speed: rng.below(10) as f32 / 10.0 },
    };
    Entity { x, kind }
}

/// A correct level generator whose seed has only 32 bits.
fn generate_32(config: &Config, seed: u32) -> Level {
    let mut rng = Xorshift(seed32(seed.into()).max(1));
    let perlin = Perlin::new(seed);
    let walls = draw_walls(&mut rng);
    let count = 4 + rng.below(4) as usize + config.more_entities;
    Level {
        entities: (0..count).map(|_| draw_entity(&mut rng)).collect(),
        heights: (0..16).map(|i| perlin.get([0.37 * f64::from(i), 0.5])).collect(),
        names: (0..5).map(|i| (format!("room {i}"), (i > 0).then_some(u128::MAX - i))).collect(),
        walls,
    }
}

/// A correct level generator, as a game would have it.
pub(crate) fn generate(config: &Config, seed: u64) -> Level {
    generate_32(config, seed32(seed))
}

/// A faulty level generator, which lists entities in the order of a hash map.
fn in_map_order(seed: u64) -> Level {
    let mut level = generate(&Config::default(), seed);
    let places = level.entities.drain(3..).map(|entity| entity.x).chain(1000..1009);
    let by_place: HashMap<_, _> = places.map(|x| (x, Kind::Coin)).collect();
    level.entities.extend(by_place.into_iter().map(|(x, kind)| Entity { x, kind }));
    level
}

#[test]
fn the_order_of_a_hash_map_is_found_with_its_seed_path_and_line() {
    let line = line!() + 1;
    let report = check_generator(&from_fn(in_map_order));
    assert_eq!(with_status(&report, Status::Fail), ["determinism"], "{report}");
    let found = result(&report, "determinism");
    assert_eq!(found.subject, "in_map_order");
    for wanted in ["(seed 0), `entities[", "].x` is ", &format!("{}:{line}", file!())] {
        assert_contains(&found.message, wanted);
    }
}

#[test]
fn a_function_of_32_bits_needs_only_its_seed_width() {
    let config = Config::default();
    let narrow = from_fn(|seed| generate_32(&config, seed.try_into().unwrap())).seed_bits(32);
    let report = check_generator(&narrow);
    report.assert_ok();
    for check in [
        "output.finite",
        "diversity",
        "seeds.edges",
        "seeds.overlap",
        "batch_independence.sizes",
        "memory.leaks",
    ] {
        assert_eq!(result(&report, check).status, Status::Pass, "{report}");
    }
    let report = check_generator(&from_fn(|seed| generate_32(&config, seed as u32)));
    assert_eq!(with_status(&report, Status::Fail), ["seeds.edges"]);
}

/// What `determinism` says of a function that gives `first` and then always `later`.
fn difference<T: Serialize + Sync>(first: T, later: T) -> Option<String> {
    let calls = AtomicUsize::new(0);
    let changing =
        from_fn(|_| if calls.fetch_add(1, Ordering::Relaxed) == 0 { &first } else { &later });
    let report = kit().only("determinism").generator(&changing).unwrap();
    report.failures().next().map(|failure| failure.message.clone())
}

#[test]
fn a_difference_of_any_kind_is_named_by_its_path() {
    use serde_json::json;
    for (first, later, wanted) in [
        (json!(1), json!(2), "`value` is 2, not 1"),
        (json!([0.0]), json!([-0.0]), "`value[0]` is -0.0, not 0.0"),
        (json!({"a": [1]}), json!({"a": [1, {"b": null}]}), r#"`a[1]` is {"b": none}, not absent"#),
        (json!({"a b": {"c": "x"}}), json!({"a b": {}}), r#"`value["a b"].c` is absent, not "x""#),
        (json!([]), json!({}), "`value` is {}, not []"),
    ] {
        assert_contains(&difference(first, later).unwrap(), wanted);
    }
    let keyed = |value| BTreeMap::from([((1, 2), value)]);
    assert_contains(
        &difference(keyed(0.1_f32), keyed(0.2)).unwrap(),
        "`value[[1, 2]]` is 0.2, not 0.1",
    );
    assert_contains(&difference(String::new(), "é".repeat(999)).unwrap(), "é…, not");
    assert_eq!(difference(f32::NAN, f32::NAN), None);
}

/// A key of a map, and the members of its set.
type Row = (i16, Vec<u8>);

fn any_row() -> impl Strategy<Value = Row> {
    (any::<i16>(), prop::collection::vec(any::<u8>(), 0..9))
}

/// Puts the rows in a map of sets, whose order differs from call to call.
fn hashed(rows: &[Row]) -> HashMap<i16, HashSet<u8>> {
    rows.iter().map(|(key, members)| (*key, members.iter().copied().collect())).collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_order_of_maps_and_sets_is_no_difference_but_that_of_lists_is(
        mut rows in prop::collection::vec(any_row(), 2..12),
    ) {
        rows.sort();
        rows.dedup_by_key(|(key, _)| *key);
        prop_assert_eq!(difference(hashed(&rows), hashed(&rows)), None);
        let forwards: Vec<_> = rows.iter().collect();
        let backwards: Vec<_> = rows.iter().rev().collect();
        prop_assert_eq!(difference(forwards, backwards).is_some(), rows.len() > 1);
    }
}

#[test]
fn values_that_are_not_finite_shifted_or_not_serialisable_fail() {
    let far = |seed: u64| BTreeMap::from([("distances", [seed as f32, f32::INFINITY])]);
    let finite = |plugin: &dyn Generator| kit().only("output.finite").generator(plugin).unwrap();
    assert_contains(
        &result(&finite(&from_fn(far)), "output.finite").message,
        "`distances[1]` is inf",
    );
    finite(&from_fn(far).allow_non_finite()).assert_ok();

    let entity = |seed| Entity { x: Rng::new(seed).next_u32(), kind: Kind::Coin };
    let shifted =
        from_fn(|seed: u64| (0..9).map(|i| entity(seed.wrapping_add(i))).collect::<Vec<_>>());
    let report = kit().generator(&shifted).unwrap();
    assert_eq!(with_status(&report, Status::Fail), ["seeds.overlap"]);
    assert_contains(&result(&report, "seeds.overlap").message, "`value[].x` of seed");

    let before_the_epoch = from_fn(|_| std::time::UNIX_EPOCH - Duration::from_secs(1));
    let report = kit().generator(&before_the_epoch).unwrap();
    assert_contains(&result(&report, "construct").message, "the result cannot be serialised");
}

#[test]
fn what_a_function_borrows_is_reached_only_while_it_is_lent() {
    let offset = 7;
    let function = from_fn(|seed| seed + offset);
    let plugin: Plugin<'_> = (&function).into_plugin();
    let mut program =
        Program::builder(&Device::cpu(), &[1]).unit(Unit::new(plugin).unwrap()).build().unwrap();
    plugin.lend(|| program.generate(Generation::REPEAT)).unwrap();
    let number = program.read::<u64>("value").unwrap()[0];
    assert_eq!(*program.stream().device().documents().get(number).unwrap(), [8]);
    let error = program.generate(Generation::REPEAT).unwrap_err();
    assert_contains(&error.to_string(), "only within `Plugin::lend`");
}

const HANG: &str = "for seed 321: it hangs";

#[test]
fn a_linked_function_that_never_returns_is_named_with_the_seed() {
    const IS_CHILD: &str = "SCRUTINEER_TEST_HANGS";
    if std::env::var_os(IS_CHILD).is_some() {
        let stuck = from_fn(|seed| {
            if seed == 321 {
                std::thread::sleep(Duration::MAX);
            }
            seed
        });
        let _ = kit()
            .only("batch_independence.sizes")
            .timeout(Duration::from_secs(2))
            .generator(&stuck);
    }
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    let ran = Ran::of(this_test.arg("a_linked_function_that_never_returns").env(IS_CHILD, "1"));
    assert_eq!(ran.status, 1);
    assert_contains(&ran.stderr, HANG);
}

#[test]
fn a_loaded_function_gets_its_path_and_the_seed_that_hangs() {
    let source = r#"
        use scrutineer_sdk::from_fn;
        use std::collections::HashSet;

        fn stuck(seed: u64) -> u64 {
            while std::hint::black_box(seed) == 321 {}
            seed
        }

        fn unordered(seed: u64) -> Vec<u64> {
            let set: HashSet<u64> = (0..20).map(|i| seed ^ i).collect();
            set.into_iter().collect()
        }

        scrutineer_sdk::export!(from_fn(stuck), from_fn(unordered));
    "#;
    let project = Project::new("functions", r#"scrutineer-sdk.features = ["serde"]"#, source);
    succeed(&mut project.cargo("build"));
    let library =
        Library::open(Project::target().join("debug").join(library_file("functions"))).unwrap();
    let kit =
        kit().only("determinism").only("batch_independence.sizes").timeout(Duration::from_secs(2));
    let report = kit.library(&library).unwrap();
    assert_contains(&result(&report.of("stuck"), "batch_independence.sizes").message, HANG);
    assert_contains(&result(&report.of("unordered"), "determinism").message, "(seed 11), `value[");
}

#[test]
fn a_quick_run_has_only_small_batches_and_names_what_it_left_out() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let counted = sketch(|b| {
        let envs = b.envs();
        mapping(b, move |seed| {
            assert!(envs <= 16);
            CALLS.fetch_add(1, Ordering::Relaxed);
            seed
        })
    });
    let report = kit().quick().generator(&counted).unwrap();
    report.assert_ok();
    assert_eq!(
        report.notes(),
        ["this quick run left out `batch_independence.sizes`, `seeds.edges`, `seeds.overlap`"]
    );
    assert!(CALLS.load(Ordering::Relaxed) < 600, "{CALLS:?}");
    assert!(!kit().quick().require("seeds.overlap").generator(&counted).unwrap().is_ok());
    assert!(!kit().quick().generator(&from_fn(in_map_order)).unwrap().is_ok());
    assert_contains(&cli(["check", "polar", "--quick"]).stdout, "this quick run left out");
}

/// Asserts that `plugin` fails `check` and no other, with a message that contains `wanted`.
#[track_caller]
fn assert_fails_only(plugin: &dyn Generator, check: &str, wanted: &str) {
    let report = kit().generator(plugin).unwrap();
    let failed: Vec<_> = report.failures().map(|failure| &failure.check).collect();
    assert_eq!(failed, [check]);
    assert_contains(&result(&report, check).message, wanted);
}

#[test]
fn rare_seeds_are_found_and_a_field_that_echoes_the_seed_hides_nothing() {
    let rarely_unordered =
        from_fn(
            |seed| {
                if seed == 700 { in_map_order(seed) } else { generate(&Config::default(), seed) }
            },
        );
    assert_fails_only(
        &rarely_unordered,
        "batch_independence.sizes",
        "breaks `determinism`: in env 689 (seed 700), `entities[",
    );
    let rarely_infinite = from_fn(|seed| (seed, 1.0 / (seed as f32 - 700.0)));
    assert_fails_only(
        &rarely_infinite,
        "batch_independence.sizes",
        "(seed 700), `value[1]` is inf",
    );
    let echoing = from_fn(|seed| BTreeMap::from([("seed", seed), ("rooms", 3)]));
    assert_fails_only(&echoing, "diversity", "no env's output changed");
}
