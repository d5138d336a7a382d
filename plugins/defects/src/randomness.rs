//! Plugins whose randomness does not come from each env's seed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, table_in_hash_map_order),
    defect!(Generator, global_generator),
    defect!(Generator, ignores_seeds),
    defect!(Generator, keyed_on_env_index),
    defect!(Generator, all_read_the_first_seed),
    defect!(Generator, halves_the_seed),
    defect!(Generator, last_env_unseeded),
    defect!(Generator, degenerates_on_small_seeds),
];

#[kernel]
fn pick(thread: Thread, seed: &u64, weights: &[f32], value: &mut f32) {
    let mut rng = Rng::new(*seed).fork(thread.index);
    let choice = rng.below(weights.len() as u32) as usize;
    *value = weights[choice] * rng.uniform();
}

fn table_in_hash_map_order(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let biomes: HashMap<_, _> = (1..=16).map(|i| (format!("biome {i}"), i as f32)).collect();
    let mut weights: Vec<f32> = biomes.into_values().collect();
    if !faulty {
        weights.sort_by(f32::total_cmp);
    }
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let pick = b.kernel::<pick>()?;
    let weights = b.table("weights", &weights)?;
    Ok(one_launch(pick, EACH_VALUE, (seeds, weights, values)))
}

/// Builds an instance that fills each env's row from `Rng::new(key)`. The mended twin's key is the
/// env's seed. The faulty twin's key is what `wrong_key` makes of all seeds and the env's index.
fn draw_with_wrong_key(
    b: &Builder,
    faulty: bool,
    wrong_key: fn(&Whole<u64>, usize) -> u64,
) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    // A `per_env` kernel is not told which env it runs for, so it reads that from a buffer.
    let slots = b.scratch("slots", 1)?;
    let env_indices: Vec<u32> = (0..b.envs() as u32).collect();
    b.stream().upload(slots, &env_indices)?;
    let fill = b.per_env("fill", move |seeds: &Whole<u64>, slot: &u32, values: &mut [f32]| {
        let env = *slot as usize;
        let key = if faulty { wrong_key(seeds, env) } else { seeds.get(env) };
        let mut rng = Rng::new(key);
        values.fill_with(|| rng.uniform());
    })?;
    Ok(one_launch(fill, EACH_ENV, (seeds, slots, values)))
}

fn global_generator(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static STATE: AtomicU64 = AtomicU64::new(0);
    draw_with_wrong_key(b, faulty, |_seeds, _env| STATE.fetch_add(1, Ordering::Relaxed))
}

fn ignores_seeds(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_wrong_key(b, faulty, |_seeds, _env| 42)
}

fn keyed_on_env_index(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_wrong_key(b, faulty, |_seeds, env| env as u64)
}

fn all_read_the_first_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_wrong_key(b, faulty, |seeds, _env| seeds.get(0))
}

/// Sets the lowest bit, as one might for a generator that needs an odd state.
fn halves_the_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_wrong_key(b, faulty, |seeds, env| seeds.get(env) | 1)
}

fn last_env_unseeded(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_wrong_key(b, faulty, |seeds, env| {
        let last_env = seeds.len() - 1;
        if env < last_env { seeds.get(env) } else { 0 }
    })
}

/// Takes the middle bits of the seed's square, which are 0 for every seed under 65,536.
fn degenerates_on_small_seeds(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_wrong_key(b, faulty, |seeds, env| seeds.get(env).wrapping_pow(2) >> 32)
}
