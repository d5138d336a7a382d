//! Plugins whose outputs are not what they declare.

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, validity_is_a_bit_mask),
    defect!(Generator, validity_set_only_on_success),
    defect!(Generator, shape_follows_batch_size),
    defect!(Generator, normalises_a_zero_vector),
    defect!(Generator, nan_after_regenerating),
    defect!(Generator, last_tile_unwritten),
    defect!(Generator, one_lane_unwritten),
    defect!(Generator, grid_too_small),
    defect!(Generator, rejects_every_env),
    defect!(Generator, padding_left_stale),
    defect!(Generator, padding_is_zero),
    defect!(Generator, count_not_clamped),
    defect!(Generator, count_below_its_least),
    defect!(Generator, count_unwritten_on_rejection),
];

/// Builds an instance that draws values, and then has `judge` write the validity flag.
#[track_caller]
fn draw_and_judge<T: scrutineer_sdk::Element>(
    b: &Builder,
    judge: impl Fn(&[f32], &mut T) + Send + Sync + 'static,
) -> Result<Instance> {
    let basics = Basics::new(b)?;
    let valid = b.output(Channel::new("valid").validity())?;
    let judge = b.per_env("judge", move |values: &[f32], valid: &mut T| judge(values, valid))?;
    Ok(Instance::new(move |ctx| {
        basics.draw_into(ctx, basics.values)?;
        ctx.launch(judge, EACH_ENV, (basics.values, valid))
    }))
}

fn validity_is_a_bit_mask(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_judge(b, move |values, valid: &mut i32| {
        let first_passes = i32::from(values[0] > 0.2);
        let second_passes = i32::from(values[1] > 0.2);
        let mask = first_passes | (second_passes << 1);
        *valid = if faulty { mask } else { i32::from(mask != 0) };
    })
}

fn validity_set_only_on_success(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_and_judge(b, move |values, valid: &mut bool| {
        if values[0] > 0.5 {
            *valid = true;
        } else if !faulty {
            *valid = false;
        }
    })
}

fn rejects_every_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let threshold = if faulty { 1.5 } else { 0.15 };
    draw_and_judge(b, move |values, valid: &mut bool| *valid = values[0] > threshold)
}

fn shape_follows_batch_size(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let len = if faulty { (96 / b.envs()).max(1) } else { LEN };
    let values = b.output(Channel::new("values").shape([len]))?;
    let draw = b.kernel::<draw>()?;
    let seeds = b.seeds()?;
    Ok(one_launch(draw, Threads::per_env(len), (seeds, values)))
}

fn normalises_a_zero_vector(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let headings = b.output(Channel::new("headings").shape([LEN]))?;
    let aim = b.per_env("aim", move |seed: &u64, headings: &mut [Vec2]| {
        let mut rng = Rng::new(*seed);
        for heading in headings {
            let step = vec2(rng.below(3) as f32 - 1.0, rng.below(3) as f32 - 1.0);
            let length = if faulty { step.length() } else { step.length().max(1e-6) };
            *heading = step / length;
        }
    })?;
    let seeds = b.seeds()?;
    Ok(one_launch(aim, EACH_ENV, (seeds, headings)))
}

fn nan_after_regenerating(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let hash = b.per_env("hash", move |seed: &u64, value: &mut f32| {
        let phase = if faulty { *seed as f32 } else { Rng::new(*seed).range(0.0, 100.0) };
        *value = (phase * phase * phase).sin();
    })?;
    let seeds = b.seeds()?;
    let value = b.output(Channel::new("value"))?;
    Ok(one_launch(hash, EACH_ENV, (seeds, value)))
}

fn last_tile_unwritten(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let tiles = b.output(Channel::new("tiles").shape([34, 2]))?;
    let lay = b.per_env("lay", move |seed: &u64, tiles: &mut [u8]| {
        let mut rng = Rng::new(*seed);
        let written = if faulty { tiles.len() - 1 } else { tiles.len() };
        // Every byte is a legal tile, so a poison byte alone does not show that one is unwritten.
        tiles[..written].fill_with(|| rng.below(256) as u8);
    })?;
    let seeds = b.seeds()?;
    Ok(one_launch(lay, EACH_ENV, (seeds, tiles)))
}

fn one_lane_unwritten(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let position = b.output(Channel::new("position"))?;
    let written = if faulty { 2 } else { 3 };
    let place = b.per_env("place", move |seed: &u64, position: &mut [f64; 3]| {
        let mut rng = Rng::new(*seed);
        position[..written].fill_with(|| rng.uniform().into());
    })?;
    let seeds = b.seeds()?;
    Ok(one_launch(place, EACH_ENV, (seeds, position)))
}

fn grid_too_small(b: &mut Builder, faulty: bool) -> Result<Instance> {
    const BLOCK_SIZE: u32 = 7;
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let total = (b.envs() * LEN) as u32;
    let blocks = if faulty { (total / BLOCK_SIZE).max(1) } else { total.div_ceil(BLOCK_SIZE) };
    let threads = EACH_VALUE.block([BLOCK_SIZE, 1, 1]).grid([blocks, 1, 1]);
    Ok(one_launch(draw, threads, (seeds, values)))
}

const PADDING: i32 = -1;

/// Builds an instance that promises a padded list of 2 to `LEN` items for each valid env.
/// `write_list` is given the env's generator, validity flag, count and items.
#[track_caller]
fn padded_list(
    b: &Builder,
    write_list: impl Fn(&mut Rng, &mut bool, &mut u32, &mut [i32]) + Send + Sync + 'static,
) -> Result<Instance> {
    let valid = b.output(Channel::new("valid").validity())?;
    let count = b.output(Channel::new("count"))?;
    let items = Channel::new("items").shape([LEN]).counted_by(count, 2..).padded_with(PADDING);
    let items = b.output(items)?;
    let list = move |seed: &u64, valid: &mut bool, count: &mut u32, items: &mut [i32]| {
        *valid = true;
        write_list(&mut Rng::new(*seed), valid, count, items);
    };
    let list = b.per_env("list", list)?;
    let seeds = b.seeds()?;
    Ok(one_launch(list, EACH_ENV, (seeds, valid, count, items)))
}

/// Draws `count` items, or as many as fit, and returns the unused slots after them.
fn draw_items<'a>(rng: &mut Rng, count: u32, items: &'a mut [i32]) -> &'a mut [i32] {
    let (used, unused) = items.split_at_mut((count as usize).min(LEN));
    used.fill_with(|| rng.below(1 << 30) as i32);
    unused
}

fn padding_left_stale(b: &mut Builder, faulty: bool) -> Result<Instance> {
    padded_list(b, move |rng, _valid, count, items| {
        *count = 2 + rng.below(9);
        let unused = draw_items(rng, *count, items);
        if !faulty {
            unused.fill(PADDING);
        }
    })
}

fn padding_is_zero(b: &mut Builder, faulty: bool) -> Result<Instance> {
    padded_list(b, move |rng, _valid, count, items| {
        *count = 2 + rng.below(9);
        let unused = draw_items(rng, *count, items);
        unused.fill(if faulty { 0 } else { PADDING });
    })
}

fn count_not_clamped(b: &mut Builder, faulty: bool) -> Result<Instance> {
    padded_list(b, move |rng, _valid, count, items| {
        let wanted = 6 + rng.below(14);
        let unused = draw_items(rng, wanted, items);
        unused.fill(PADDING);
        *count = if faulty { wanted } else { wanted.min(LEN as u32) };
    })
}

fn count_below_its_least(b: &mut Builder, faulty: bool) -> Result<Instance> {
    padded_list(b, move |rng, valid, count, items| {
        *count = 1 + rng.below(3);
        let unused = draw_items(rng, *count, items);
        unused.fill(PADDING);
        if !faulty {
            *valid = *count >= 2;
        }
    })
}

fn count_unwritten_on_rejection(b: &mut Builder, faulty: bool) -> Result<Instance> {
    padded_list(b, move |rng, valid, count, items| {
        items.fill(PADDING);
        if !faulty {
            *count = 0;
        }
        *valid = rng.uniform() < 0.5;
        if *valid {
            *count = 2 + rng.below(9);
            draw_items(rng, *count, items);
        }
    })
}
