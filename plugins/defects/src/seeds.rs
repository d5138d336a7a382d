//! Plugins that lose or share what is in their seeds.

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, casts_the_seed_to_32_bits),
    defect!(Generator, seed_passes_through_a_float),
    defect!(Generator, seed_plus_one_overflows),
    defect!(Generator, replaces_seed_zero),
    defect!(Generator, draws_from_seed_plus_index),
    defect!(Generator, bits_from_seed_plus_index),
    defect!(Generator, shuffles_a_shared_window),
];

fn casts_the_seed_to_32_bits(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_key(b, move |seed| {
        let short_seed = if faulty { seed as u32 } else { seed32(seed) };
        u64::from(short_seed)
    })
}

fn seed_passes_through_a_float(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_key(b, move |seed| if faulty { seed as f64 as u64 } else { seed })
}

fn seed_plus_one_overflows(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let key = move |seed: u64| {
        if faulty { seed.checked_add(1).unwrap() } else { seed.wrapping_add(1) }
    };
    draw_with_key(b, key)
}

fn replaces_seed_zero(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_key(b, move |seed| if faulty { seed.max(1) } else { seed })
}

/// Returns the generator for one part of an env. The faulty twin adds the part's index to the seed,
/// so envs with nearby seeds share most of their generators.
fn rng_for(faulty: bool, seed: u64, index: usize) -> Rng {
    if faulty { Rng::new(seed.wrapping_add(index as u64)) } else { Rng::new(seed).fork(index) }
}

fn draws_from_seed_plus_index(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let fill = b.per_env("fill", move |seed: &u64, values: &mut [f32]| {
        for (index, value) in values.iter_mut().enumerate() {
            *value = rng_for(faulty, *seed, index).uniform();
        }
    })?;
    Ok(Instance::new(move |ctx| ctx.launch(fill, EACH_ENV, (seeds, values)))) // Blamed
}

/// Each row of a sparse map has a generator of its own.
fn bits_from_seed_plus_index(b: &mut Builder, faulty: bool) -> Result<Instance> {
    const COLUMNS: usize = 20;
    let seeds = b.seeds()?;
    let walls = b.output(Channel::new("walls").shape([LEN, COLUMNS]))?;
    let fill = b.per_env("fill", move |seed: &u64, walls: &mut [bool]| {
        for (index, row) in walls.chunks_mut(COLUMNS).enumerate() {
            let mut rng = rng_for(faulty, *seed, index);
            row.fill_with(|| rng.uniform() < 0.1);
        }
    })?;
    Ok(one_launch(fill, EACH_ENV, (seeds, walls)))
}

/// Envs with nearby seeds have mostly the same items, but each has them in an order of its own.
fn shuffles_a_shared_window(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let seeds = b.seeds()?;
    let items = b.output(Channel::new("items").shape([LEN]))?;
    let fill = b.per_env("fill", move |seed: &u64, items: &mut [u32]| {
        for (index, item) in items.iter_mut().enumerate() {
            *item = rng_for(faulty, *seed, index).next_u32();
        }
        items.sort_unstable_by_key(|&item| Rng::new(*seed).fork(item as usize).next_u32());
    })?;
    Ok(one_launch(fill, EACH_ENV, (seeds, items)))
}
