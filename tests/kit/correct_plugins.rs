//! No false alarms, and no pass for doing nothing.

use std::sync::OnceLock;

use proptest::prelude::{prop_assert_eq, proptest};
use scrutineer::sdk::prelude::*;
use scrutineer::{Report, Status};

use crate::support::*;

fn check(plugin: &dyn Generator) -> Report {
    kit().generator(plugin).unwrap()
}

#[track_caller]
fn assert_skipped(report: &Report, check: &str, reason: &str) {
    report.assert_ok();
    assert_eq!(result(report, check).status, Status::Skip, "{report}");
    assert_contains(&result(report, check).message, reason);
}

#[test]
fn a_minimal_plugin_passes_and_skips_what_it_does_not_declare() {
    let report = scrutineer::check_generator(&sketch(|b| mapping(b, |seed| seed)));
    assert_skipped(&report, "output.padding", "no channel declares padding");
    assert_skipped(&report, "output.count", "no channel declares a count");
    assert_skipped(&report, "params.per_env", "no dynamic parameters");
}

#[test]
fn a_coin_has_too_little_entropy_for_diversity() {
    let coin = sketch(|b| mapping(b, |seed| Rng::new(seed).uniform() < 0.5));
    assert_skipped(&check(&coin), "diversity", "too little entropy");
}

#[test]
fn an_unseeded_constant_skips_what_needs_a_change() {
    let constant =
        Sketch(Declaration::new("constant").unseeded(), |b: &mut Builder| mapping(b, |_| 7_u8));
    let report = check(&constant);
    assert_skipped(&report, "diversity", "declared unseeded");
    assert_skipped(&report, "regenerate.masked", "changed no env");
}

#[test]
fn a_value_that_equals_a_poison_is_still_written() {
    for (byte, float) in [(0x5A_u8, -12345.0_f32), (0x25, 54321.0)] {
        let unseeded = || Declaration::new("marker").unseeded();
        check(&Sketch(unseeded(), |b: &mut Builder| mapping(b, move |_| byte))).assert_ok();
        check(&Sketch(unseeded(), |b: &mut Builder| mapping(b, move |_| float))).assert_ok();
    }
}

#[test]
fn a_parameter_without_effect_is_a_skip() {
    let declaration =
        Declaration::new("idle").param(Param::float("gain", 1.0).range(0, 2).dynamic());
    let report = check(&Sketch(declaration, |b: &mut Builder| mapping(b, |seed| seed)));
    assert_skipped(&report, "params.per_env", "changing `gain` had no effect");
}

#[test]
fn a_parameter_that_acts_only_near_its_bound_is_exercised() {
    let declaration =
        Declaration::new("cliff").param(Param::float("limit", 0.0).range(0, 1).dynamic());
    let report = check(&Sketch(declaration, |b: &mut Builder| {
        let args = (b.seeds()?, b.dynamic("limit")?, b.output(Channel::new("value"))?);
        let map = b.per_env("map", |seed: &u64, limit: &f32, value: &mut u64| {
            *value = if *limit > 0.9 { *seed << 1 } else { *seed };
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(map, Threads::per_env(1), args)))
    }));
    assert_eq!(result(&report, "params.per_env").status, Status::Pass, "{report}");
}

#[test]
fn rejected_envs_and_unpadded_tails_may_hold_anything() {
    let report = check(&sketch(|b| {
        let valid = b.output(Channel::new("valid").validity())?;
        let count = b.output(Channel::new("count"))?;
        let items = b.output(Channel::new("items").shape([6, 2]).counted_by(count, 1..))?;
        let args = (b.seeds()?, valid, count, items);
        let list =
            b.per_env("list", |seed: &u64, valid: &mut u8, count: &mut i64, items: &mut [f32]| {
                let mut rng = Rng::new(*seed);
                *valid = u8::from(!seed.is_multiple_of(3));
                *count = 0;
                items[0] = f32::NAN;
                if *valid == 1 {
                    *count = 1 + i64::from(rng.below(6));
                    items[..2 * *count as usize].fill_with(|| rng.uniform());
                }
            })?;
        Ok(Instance::new(move |ctx| ctx.launch(list, Threads::per_env(1), args)))
    }));
    report.assert_ok();
    assert_eq!(result(&report, "output.count").status, Status::Pass);
}

#[test]
fn declared_non_finite_values_and_any_nan_as_padding_pass() {
    let report = check(&sketch(|b| {
        let count = b.output(Channel::new("count"))?;
        let ranges = Channel::new("ranges").shape([3]).counted_by(count, ..).padded_with(f64::NAN);
        let args = (b.seeds()?, count, b.output(ranges.allow_non_finite())?);
        let scan = b.per_env("scan", |seed: &u64, count: &mut u8, ranges: &mut [f64]| {
            *count = 2;
            ranges.copy_from_slice(&[seed32(*seed).into(), f64::INFINITY, -f64::NAN]);
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(scan, Threads::per_env(1), args)))
    }));
    report.assert_ok();
    assert_eq!(result(&report, "output.padding").status, Status::Pass);
}

#[kernel]
fn tally(thread: Thread, seed: &u64, bins: &Whole<u32>) {
    let bin = Rng::new(*seed).fork(thread.index).below(bins.row_len() as u32);
    bins.atomic_add(thread.env * bins.row_len() + bin as usize, 1);
}

#[test]
fn cold_work_atomics_and_branches_pass() {
    static THREADS: OnceLock<usize> = OnceLock::new();
    check(&sketch(|b| {
        let seeds = b.seeds()?;
        let bins = b.output(Channel::new("bins").shape([9]))?;
        let count = b.kernel::<tally>()?;
        let side = b.device().new_stream()?;
        let enabled = b.device().alloc("enabled", 1, 1)?;
        let temporary = b.device().alloc("temporary", 1, 1)?;
        side.fill(*temporary, true)?;
        side.copy(*enabled, *temporary)?;
        let threads = Threads::per_env(*THREADS.get_or_init(|| 100));
        Ok(Instance::new(move |ctx| {
            ctx.fill(bins, 0)?;
            ctx.skip_unless(*enabled, |ctx| ctx.launch(count, threads, (seeds, bins)))
        }))
    }))
    .assert_ok();
}

#[test]
fn empty_tables_and_scratch_are_legal() {
    check(&sketch(|b| {
        let obstacles = b.table::<u64>("obstacles", &[])?;
        let spare = b.scratch::<u64>("spare", 0)?;
        let args = (b.seeds()?, obstacles, spare, b.output(Channel::new("value"))?);
        let sum = b.per_env(
            "sum",
            |seed: &u64, obstacles: &[u64], spare: &mut [u64], value: &mut u64| {
                *value = *seed + obstacles.iter().chain(&*spare).sum::<u64>();
            },
        )?;
        Ok(Instance::new(move |ctx| {
            ctx.fill(spare, 1)?;
            ctx.launch(sum, Threads::per_env(1), args)
        }))
    }))
    .assert_ok();
}

#[test]
fn a_plugin_that_cannot_run_on_the_cpu_is_not_green_there() {
    let declared =
        Sketch(Declaration::new("gpu").cuda_only(), |b: &mut Builder| mapping(b, |seed| seed));
    let raw = sketch(|b| {
        b.stream().cuda_stream()?;
        mapping(b, |seed| seed)
    });
    for (report, reason) in [(check(&declared), "only on CUDA"), (check(&raw), "raw CUDA stream")] {
        assert_contains(&result(&report, "construct").message, reason);
        let failed: Vec<_> = report.failures().map(|result| &result.check).collect();
        assert_eq!(failed, ["exercised"]);
    }
}

#[test]
fn a_plugin_that_does_nothing_is_not_green() {
    let report = check(&sketch(|b| {
        b.output(Channel::<f32>::new("value"))?;
        Ok(Instance::new(|_| Ok(())))
    }));
    assert_contains(&result(&report, "output.finite").message, "No hot code writes this channel");
    assert_eq!(result(&report, "hot_path.stream").status, Status::Skip);

    let report = check(&sketch(|_| Ok(Instance::new(|_| Ok(())))));
    assert_contains(&result(&report, "construct").message, "has no output");
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn collisions_by_chance_never_fail_diversity(
        seed: u64,
        envs in 2..24_usize,
        bits in 1..12_u32,
        skew in 1..4_i32,
    ) {
        let outcomes = (1 << bits) as f32;
        let throw = move |seed| (Rng::new(seed).uniform().powi(skew) * outcomes) as u32;
        let die = sketch(move |b| mapping(b, throw));
        let report = kit().seed(seed).envs(envs).only("diversity").generator(&die).unwrap();
        prop_assert_eq!(with_status(&report, Status::Fail), Vec::<&str>::new());
    }
}
