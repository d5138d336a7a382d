//! Faults that need a large batch, and correct plugins that look like them.

use std::sync::atomic::{AtomicUsize, Ordering};

use scrutineer::sdk::prelude::*;
use scrutineer::{CheckResult, Status};

use crate::support::*;

const SIZES: &str = "batch_independence.sizes";
const EACH_ENV: Threads = Threads::per_env(1);
/// A buffer with so many floats in a row passes 2^32 bytes at 65,536 envs.
const WIDE_ROW: usize = 1 << 14;

fn sizes(generator: &dyn Generator) -> CheckResult {
    result(&kit().only(SIZES).generator(generator).unwrap(), SIZES).clone()
}

#[track_caller]
fn assert_is(found: &CheckResult, status: Status, message: &str) {
    assert_eq!(found.status, status, "{}", found.message);
    assert_contains(&found.message, message);
}

/// The index of an env's row, by way of a byte offset of which `mask` keeps some bits.
#[device]
fn row_start(env: usize, row_len: usize, mask: usize) -> usize {
    ((env * row_len * 4) & mask) / 4
}

#[kernel]
fn stash(thread: Thread, mask: u64, seed: &u64, scratch: &Whole<f32>) {
    let start = row_start(thread.env, scratch.row_len(), mask as usize);
    scratch.set(start, Rng::new(*seed).uniform());
}

#[kernel]
fn fetch(thread: Thread, mask: u64, scratch: &Whole<f32>, value: &mut f32) {
    *value = scratch.get(row_start(thread.env, scratch.row_len(), mask as usize));
}

fn through_scratch(row_len: usize, mask: u64) -> impl Generator {
    sketch(move |b| {
        let seeds = b.seeds()?;
        let value = b.output(Channel::new("value"))?;
        let scratch = b.scratch("scratch", row_len)?;
        let stash = b.kernel::<stash>()?;
        let fetch = b.kernel::<fetch>()?;
        Ok(Instance::new(move |ctx| {
            ctx.launch(stash, EACH_ENV, (mask, seeds, scratch))?;
            ctx.launch(fetch, EACH_ENV, (mask, scratch, value))
        }))
    })
}

#[test]
fn an_unsigned_offset_that_wraps_in_scratch_fails_within_the_limit_on_envs() {
    let wrapping = sizes(&through_scratch(WIDE_ROW, u32::MAX.into()));
    assert_is(&wrapping, Status::Fail, "with 65537 envs, as `scratch` passes 2^32 bytes");
    assert_is(&sizes(&through_scratch(WIDE_ROW, u64::MAX)), Status::Pass, "up to 262147 envs");
    let beyond_the_limit = sizes(&through_scratch(256, u32::MAX.into()));
    assert_is(&beyond_the_limit, Status::Pass, "up to 131136 envs");
}

/// The first env of each tile does the work of the whole tile.
#[kernel]
fn draw_by_tile(thread: Thread, tile: u64, seeds: &Whole<u64>, values: &Whole<f32>) {
    let tile = tile as usize;
    let place_in_tile = thread.env % tile;
    if place_in_tile == 0 {
        for env in thread.env..(thread.env + tile).min(values.len()) {
            values.set(env, Rng::new(seeds.get(env)).uniform());
        }
    }
}

fn tiled_from(least_envs: usize) -> impl Generator {
    sketch(move |b| {
        let tile: u64 = if b.envs() >= least_envs { 32 } else { 1 };
        let args = (tile, b.seeds()?, b.output(Channel::new("value"))?);
        let draw = b.kernel::<draw_by_tile>()?;
        Ok(Instance::new(move |ctx| ctx.launch(draw, EACH_ENV, args)))
    })
}

#[test]
fn envs_that_work_for_others_are_no_fault() {
    assert_is(&sizes(&tiled_from(1)), Status::Pass, "up to 4096 envs, as all of them must run");
    assert_is(&sizes(&tiled_from(2000)), Status::Pass, "up to 131136 envs");
}

#[test]
fn a_path_for_whole_warps_is_taken() {
    let vectorised = sketch(|b| {
        let salt = u64::from(b.envs().is_multiple_of(32));
        mapping(b, move |seed| seed + salt)
    });
    assert_is(&sizes(&vectorised), Status::Fail, "with 32 envs");
}

#[test]
fn all_seeds_of_a_large_output_are_run() {
    let heavy = sketch(|b| {
        b.scratch::<u8>("room", 1 << 20)?;
        mapping(b, |seed| 1.0 / (seed as f32 - 1030.0))
    });
    assert_is(&sizes(&heavy), Status::Fail, "(seed 1030)");
}

#[test]
fn a_rare_seed_that_leaves_a_value_unwritten_or_overcounts_is_found() {
    for (unwritten_seed, overcounting_seed, words) in
        [(700, 0, "(seed 700) alone, `output.finite` fails"), (0, 800, "`output.count` fails")]
    {
        let rarely_wrong = sketch(move |b| {
            let count = b.output(Channel::<u32>::new("count"))?;
            let values = b.output(Channel::new("values").shape([4]).counted_by(count, 0..=4))?;
            let args = (b.seeds()?, count, values);
            let draw =
                b.per_env("draw", move |seed: &u64, count: &mut u32, values: &mut [f32]| {
                    *count = if *seed == overcounting_seed { 5 } else { 4 };
                    if *seed != unwritten_seed {
                        values.fill(*seed as f32);
                    }
                })?;
            Ok(Instance::new(move |ctx| ctx.launch(draw, EACH_ENV, args)))
        });
        assert_is(&sizes(&rarely_wrong), Status::Fail, words);
    }
}

#[kernel]
fn load(thread: Thread, seed: &u64, table: &Whole<u64>) {
    table.set(thread.env % table.len(), *seed);
}

#[kernel]
fn look_up(thread: Thread, table: &Whole<u64>, push: &f32, value: &mut f32) {
    *value = Rng::new(table.get(thread.env % table.len())).uniform() + *push;
}

#[test]
fn a_components_table_of_3000_envs_is_found() {
    for (table_len, status, words) in
        [(Some(3000), Status::Fail, "with 3001 envs"), (None, Status::Pass, "up to 131136 envs")]
    {
        let component = part(Declaration::new("tabled"), move |b: &mut Builder| {
            let seeds = b.seeds()?;
            let push = b.bound_input(Channel::<f32>::new("push").within(0.0, 1.0))?;
            let value = b.output(Channel::new("value"))?;
            let table = b.device().alloc("table", table_len.unwrap_or(b.envs()), 1)?;
            let load = b.kernel::<load>()?;
            let look_up = b.kernel::<look_up>()?;
            Ok(Instance::new(move |ctx| {
                ctx.launch(load, EACH_ENV, (seeds, *table))?;
                ctx.launch(look_up, EACH_ENV, (*table, push, value))
            }))
        });
        let report = kit().only(SIZES).component(&component).unwrap();
        assert_is(result(&report, SIZES), status, words);
    }
}

#[test]
fn a_heap_for_each_env_limits_the_sizes() {
    static MOST_ENVS: AtomicUsize = AtomicUsize::new(0);
    let hoarding = sketch(|b| {
        MOST_ENVS.fetch_max(b.envs(), Ordering::Relaxed);
        let hoard = vec![0_u8; b.envs() << 16];
        mapping(b, move |seed| seed + u64::from(hoard[0]))
    });
    assert_is(&sizes(&hoarding), Status::Pass, "up to 4096 envs, as each has a heap of its own");
    assert_eq!(MOST_ENVS.load(Ordering::Relaxed), 4096);
}
