//! Seeds must give many different outputs, whatever else follows the seed.

use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Environment, Spaces, Transition};
use scrutineer::{CheckResult, Status, from_env, from_fn};
use serde::Serialize;

use crate::support::*;

fn tiles(key: u64) -> Vec<u8> {
    let mut rng = Rng::new(key);
    (0..64).map(|_| rng.below(4) as u8).collect()
}

/// One of `count` keys, chosen by the seed.
fn one_of(count: u32, seed: u64) -> u64 {
    Rng::new(seed).below(count).into()
}

fn judge(plugin: &dyn Generator) -> CheckResult {
    result(&kit().only("diversity").generator(plugin).unwrap(), "diversity").clone()
}

#[track_caller]
fn assert_fails(found: CheckResult, wanted: &str) {
    assert_eq!(found.status, Status::Fail, "{}", found.message);
    assert_contains(&found.message, wanted);
}

#[track_caller]
fn assert_green(found: CheckResult) {
    assert!(found.status.is_ok(), "{}", found.message);
}

/// A generator of one row of `len` bytes.
fn row_of(len: usize, fill: fn(u64, &mut [u8])) -> impl Generator {
    sketch(move |b| {
        let args = (b.seeds()?, b.output(Channel::new("row").shape([len]))?);
        let fill = b.per_env("fill", move |seed: &u64, row: &mut [u8]| fill(*seed, row))?;
        Ok(Instance::new(move |ctx| ctx.launch(fill, Threads::per_env(1), args)))
    })
}

#[test]
fn large_outputs_from_a_small_set_fail_and_the_finding_names_the_declaration() {
    for count in [2, 8, 256, 1 << 16] {
        let maps = from_fn(|seed| tiles(one_of(count, seed)));
        assert_fails(judge(&maps), "`distinct_outputs`");
        assert_eq!(judge(&maps.distinct_outputs(count.into())).status, Status::Pass);
    }
    let in_letters = |seed| tiles(one_of(8, seed)).iter().map(u8::to_string).collect::<String>();
    assert_fails(judge(&from_fn(in_letters)), "only 8 distinct outputs");
}

#[test]
fn a_declared_number_is_checked() {
    for declared in [7, 16, 1_000_000] {
        let maps = from_fn(|seed| tiles(one_of(8, seed))).distinct_outputs(declared);
        assert_fails(judge(&maps), "but gives 8 distinct outputs");
    }
}

#[test]
fn a_label_does_not_make_a_constant_level_diverse() {
    #[derive(Serialize)]
    struct Level<T> {
        label: T,
        tiles: Vec<u8>,
    }
    fn assert_ignored<T: Serialize>(label: fn(u64) -> T) {
        let with_tiles = |key: fn(u64) -> u64| {
            judge(&from_fn(move |seed| Level { label: label(seed), tiles: tiles(key(seed)) }))
        };
        assert_fails(with_tiles(|_| 1), "label in `label");
        assert_fails(with_tiles(|seed| one_of(8, seed)), "label in `label");
        assert_eq!(with_tiles(|seed| seed).status, Status::Pass);
    }
    assert_ignored(|seed| seed.wrapping_mul(3).wrapping_add(1000) as u32);
    assert_ignored(|seed| seed ^ 0x5A5A);
    assert_ignored(|seed| seed as f32 * 0.001);
    assert_ignored(seed32);
    assert_ignored(u64::to_le_bytes);
    assert_ignored(|seed| format!("level {seed}"));
    assert_ignored(|seed| format!("{:x}", seed32(seed)));
}

#[test]
fn a_label_within_a_long_array_is_ignored_too() {
    let named = row_of(10_000, |seed, row| {
        row.fill(7);
        let name = format!("level {seed}");
        row[..name.len()].copy_from_slice(name.as_bytes());
    });
    assert_eq!(judge(&named).status, Status::Fail);
    let numbered = row_of(10_000, |seed, row| {
        row.fill(7);
        row[9_999] = seed as u8;
    });
    assert_fails(judge(&numbered), "`row[9999]`");
}

#[test]
fn small_changes_and_a_shared_fallback_are_green() {
    assert_green(judge(&row_of(256, |seed, row| {
        row.fill(0);
        row[one_of(256, seed) as usize] = 1;
    })));
    assert_green(judge(&from_fn(|seed| (tiles(1), one_of(14, seed), one_of(9, !seed)))));
    assert_green(judge(&from_fn(|seed| (tiles(one_of(8, seed)), Rng::new(!seed).uniform()))));
    assert_green(judge(&from_fn(|seed| tiles(if one_of(10, !seed) == 0 { 1 } else { seed }))));
    assert_green(judge(&from_fn(tiles).seed_bits(8)));
}

#[test]
fn an_err_rejects_its_seed() {
    let never = from_fn(|seed| Err::<u8, _>(format!("no level for seed {seed}")));
    assert!(!kit().generator(&never).unwrap().is_ok());

    let level = |seed: u64, key| if one_of(4, !seed) == 0 { Ok(tiles(key)) } else { Err(seed) };
    assert_fails(judge(&from_fn(|seed| level(seed, one_of(8, seed)))), "only 8 distinct outputs");
    kit().generator(&from_fn(|seed| level(seed, seed))).unwrap().assert_ok();
}

/// An environment that starts on one of 8 maps.
struct Rooms {
    has_wind: bool,
    rng: Rng,
    steps: u32,
}

impl Environment for Rooms {
    type Observation = u8;
    type Action = u8;

    fn reset(&mut self, seed: u64, map: &mut [u8]) {
        self.rng = Rng::new(!seed);
        self.steps = 0;
        map.copy_from_slice(&tiles(one_of(8, seed)));
    }

    fn step(&mut self, action: &mut [u8], map: &mut [u8]) -> Transition {
        self.steps += 1;
        map[usize::from(action[0])] = 0;
        let reward = if self.has_wind && self.steps > 8 { self.rng.uniform() } else { 0.0 };
        Transition { reward, terminal: self.steps == 12 }
    }
}

#[test]
fn an_environment_with_few_maps_needs_their_number_unless_its_runs_differ() {
    let judge = |has_wind, declared| {
        let spaces = Spaces {
            observation: Channel::new("map").shape([64]),
            action: Channel::new("dig").within(0, 63),
            rewards: 0.0..=1.0,
            max_steps: Some(12),
        };
        let rooms = from_env(spaces, move || Rooms { has_wind, rng: Rng::new(0), steps: 0 });
        let report = kit().only("diversity").component(&rooms.distinct_outputs(declared)).unwrap();
        result(&report, "diversity").clone()
    };
    assert_fails(judge(false, 0), "only 8 distinct starts");
    assert_green(judge(false, 8));
    assert_green(judge(true, 0));
}

#[test]
fn a_c_plugin_declares_its_number_too() {
    let workshop = Workshop::new();
    let case = root().join("plugins/defects/c/cases/eight-maps.c");
    let source = std::fs::read_to_string(case).unwrap();
    let declared = source.replace(".build = build", ".build = build, .distinct_outputs = 8");
    let library = workshop.compile(workshop.write("maps.c", declared), "maps", &[]);
    let library = scrutineer::Library::open(library).unwrap();
    let report = kit().only("diversity").library(&library).unwrap();
    assert_eq!(result(&report, "diversity").status, Status::Pass, "{report}");
}
