//! Plugins whose randomness does not come from each env's seed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    table_in_hash_map_order,
    global_generator,
    ignores_seeds,
    keyed_on_env_index,
    all_read_the_first_seed,
    halves_the_seed,
    last_env_unseeded,
    degenerates_on_small_seeds,
];

#[kernel]
fn pick(thread: Thread, seed: &u64, weights: &[f32], value: &mut f32) {
    let mut rng = Rng::new(*seed).fork(thread.index);
    *value = weights[rng.below(weights.len() as u32) as usize] * rng.uniform();
}

fn table_in_hash_map_order(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let biomes: HashMap<_, _> = (1..=16).map(|i| (format!("biome {i}"), i as f32)).collect();
    let mut weights: Vec<f32> = biomes.into_values().collect();
    if !faulty {
        weights.sort_by(f32::total_cmp);
    }
    let Basics { seeds, values, .. } = Basics::new(b)?;
    launching(b.kernel::<pick>()?, EACH_VALUE, (seeds, b.table("weights", &weights)?, values))
}

/// A plugin that fills each row from the stream that `key` picks, given all seeds and the env.
fn keyed(
    b: &Builder,
    key: impl Fn(&Whole<u64>, usize) -> u64 + Send + Sync + 'static,
) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let slots = b.scratch("slots", 1)?;
    b.stream().upload(slots, &(0..b.envs() as u32).collect::<Vec<_>>())?;
    let fill = b.per_env("fill", move |seeds: &Whole<u64>, slot: &u32, values: &mut [f32]| {
        let mut rng = Rng::new(key(seeds, *slot as usize));
        values.fill_with(|| rng.uniform());
    })?;
    launching(fill, EACH_ENV, (seeds, slots, values))
}

fn global_generator(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static STATE: AtomicU64 = AtomicU64::new(0);
    keyed(
        b,
        move |seeds, env| {
            if faulty { STATE.fetch_add(1, Ordering::Relaxed) } else { seeds.get(env) }
        },
    )
}

fn ignores_seeds(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed(b, move |seeds, env| if faulty { 42 } else { seeds.get(env) })
}

fn keyed_on_env_index(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed(b, move |seeds, env| if faulty { env as u64 } else { seeds.get(env) })
}

fn all_read_the_first_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed(b, move |seeds, env| seeds.get(if faulty { 0 } else { env }))
}

fn halves_the_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    // As for a generator that wants an odd state.
    keyed(b, move |seeds, env| if faulty { seeds.get(env) | 1 } else { seeds.get(env) })
}

fn last_env_unseeded(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed(
        b,
        move |seeds, env| if env < seeds.len() - usize::from(faulty) { seeds.get(env) } else { 0 },
    )
}

fn degenerates_on_small_seeds(b: &mut Builder, faulty: bool) -> Result<Instance> {
    // The middle of the square, which is 0 for every seed under 65,536.
    keyed(
        b,
        move |seeds, env| {
            if faulty { seeds.get(env).wrapping_pow(2) >> 32 } else { seeds.get(env) }
        },
    )
}
