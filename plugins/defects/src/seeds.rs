//! Plugins that lose or share what is in their seeds.

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    casts_the_seed_to_32_bits,
    seed_passes_through_a_float,
    seed_plus_one_overflows,
    replaces_seed_zero,
    draws_from_seed_plus_index,
    bits_from_seed_plus_index,
    shuffles_a_shared_window
];

fn casts_the_seed_to_32_bits(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed_by(b, move |seed| if faulty { seed as u32 } else { seed32(seed) }.into())
}

fn seed_passes_through_a_float(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed_by(b, move |seed| if faulty { seed as f64 as u64 } else { seed })
}

fn seed_plus_one_overflows(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed_by(
        b,
        move |seed| if faulty { seed.checked_add(1).unwrap() } else { seed.wrapping_add(1) },
    )
}

fn replaces_seed_zero(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed_by(b, move |seed| if faulty { seed.max(1) } else { seed })
}

fn stream(faulty: bool, seed: u64, index: usize) -> Rng {
    if faulty { Rng::new(seed.wrapping_add(index as u64)) } else { Rng::new(seed).fork(index) }
}

fn draws_from_seed_plus_index(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, .. } = Basics::new(b)?;
    let fill = b.per_env("fill", move |seed: &u64, values: &mut [f32]| {
        values.iter_mut().enumerate().for_each(|(i, it)| *it = stream(faulty, *seed, i).uniform());
    })?;
    Ok(Instance::new(move |ctx| ctx.launch(fill, EACH_ENV, (seeds, values)))) // Blamed
}

/// Each row of a sparse map has a stream of its own.
fn bits_from_seed_plus_index(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let args = (b.seeds()?, b.output(Channel::new("walls").shape([LEN, 20]))?);
    let fill = b.per_env("fill", move |seed: &u64, walls: &mut [bool]| {
        for (i, row) in walls.chunks_mut(20).enumerate() {
            let mut rng = stream(faulty, *seed, i);
            row.fill_with(|| rng.uniform() < 0.1);
        }
    })?;
    launching(fill, EACH_ENV, args)
}

fn shuffles_a_shared_window(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let args = (b.seeds()?, b.output(Channel::new("items").shape([LEN]))?);
    let fill = b.per_env("fill", move |seed: &u64, items: &mut [u32]| {
        items.iter_mut().enumerate().for_each(|(i, it)| *it = stream(faulty, *seed, i).next_u32());
        items.sort_unstable_by_key(|&item| Rng::new(*seed).fork(item as usize).next_u32());
    })?;
    launching(fill, EACH_ENV, args)
}
