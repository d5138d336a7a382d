//! Plugins whose outputs are not what they declare.

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    validity_is_a_bit_mask,
    validity_set_only_on_success,
    shape_follows_batch_size,
    normalises_a_zero_vector,
    nan_after_regenerating,
    last_tile_unwritten,
    one_lane_unwritten,
    grid_too_small,
    rejects_every_env,
    padding_left_stale,
    padding_is_zero,
    count_not_clamped,
    count_below_its_least,
    count_unwritten_on_rejection,
];

/// A plugin that draws values, and then has `judge` write the validity flag.
fn judged<T: scrutineer_sdk::Element>(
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
    judged(b, move |values, valid: &mut i32| {
        let passed = i32::from(values[0] > 0.2) | i32::from(values[1] > 0.2) << 1;
        *valid = if faulty { passed } else { i32::from(passed != 0) };
    })
}

fn validity_set_only_on_success(b: &mut Builder, faulty: bool) -> Result<Instance> {
    judged(b, move |values, valid: &mut bool| {
        if values[0] > 0.5 {
            *valid = true;
        } else if !faulty {
            *valid = false;
        }
    })
}

fn rejects_every_env(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let threshold = if faulty { 1.5 } else { 0.15 };
    judged(b, move |values, valid: &mut bool| *valid = values[0] > threshold)
}

fn shape_follows_batch_size(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let len = if faulty { 96 / b.envs() } else { LEN }.max(1);
    let values = b.output(Channel::new("values").shape([len]))?;
    launching(b.kernel::<draw>()?, Threads::per_env(len), (b.seeds()?, values))
}

fn normalises_a_zero_vector(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let headings = b.output(Channel::new("headings").shape([LEN]))?;
    let aim = b.per_env("aim", move |seed: &u64, headings: &mut [Vec2]| {
        let mut rng = Rng::new(*seed);
        headings.fill_with(|| {
            let step = vec2(rng.below(3) as f32 - 1.0, rng.below(3) as f32 - 1.0);
            step / if faulty { step.length() } else { step.length().max(1e-6) }
        });
    })?;
    launching(aim, EACH_ENV, (b.seeds()?, headings))
}

fn last_tile_unwritten(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let tiles = b.output(Channel::new("tiles").shape([34, 2]))?;
    let lay = b.per_env("lay", move |seed: &u64, tiles: &mut [u8]| {
        let (mut rng, end) = (Rng::new(*seed), tiles.len() - usize::from(faulty));
        // Every byte is a legal tile, the poisons among them.
        tiles[..end].fill_with(|| rng.below(256) as u8);
    })?;
    launching(lay, EACH_ENV, (b.seeds()?, tiles))
}

fn one_lane_unwritten(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let position = b.output(Channel::new("position"))?;
    let place = b.per_env("place", move |seed: &u64, position: &mut [f64; 3]| {
        let mut rng = Rng::new(*seed);
        position[..if faulty { 2 } else { 3 }].fill_with(|| rng.uniform().into());
    })?;
    launching(place, EACH_ENV, (b.seeds()?, position))
}

fn grid_too_small(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let Basics { seeds, values, draw } = Basics::new(b)?;
    let threads = (b.envs() * LEN) as u32;
    let blocks = if faulty { (threads / 7).max(1) } else { threads.div_ceil(7) };
    launching(draw, EACH_VALUE.block([7, 1, 1]).grid([blocks, 1, 1]), (seeds, values))
}

/// A plugin with 2 to `LEN` real items, padded with -1, which `list` writes.
fn listing(
    b: &Builder,
    list: impl Fn(&mut Rng, &mut bool, &mut u32, &mut [i32]) + Send + Sync + 'static,
) -> Result<Instance> {
    let valid = b.output(Channel::new("valid").validity())?;
    let count = b.output(Channel::new("count"))?;
    let items =
        b.output(Channel::new("items").shape([LEN]).counted_by(count, 2..).padded_with(-1))?;
    let list = b.per_env(
        "list",
        move |seed: &u64, valid: &mut bool, count: &mut u32, items: &mut [i32]| {
            *valid = true;
            list(&mut Rng::new(*seed), valid, count, items);
        },
    )?;
    launching(list, EACH_ENV, (b.seeds()?, valid, count, items))
}

/// Draws up to `count` items, and returns the slots after them.
fn draw_items<'a>(rng: &mut Rng, count: u32, items: &'a mut [i32]) -> &'a mut [i32] {
    let (real, rest) = items.split_at_mut((count as usize).min(LEN));
    real.fill_with(|| rng.below(1 << 30) as i32);
    rest
}

fn padding_left_stale(b: &mut Builder, faulty: bool) -> Result<Instance> {
    listing(b, move |rng, _, count, items| {
        *count = 2 + rng.below(9);
        let rest = draw_items(rng, *count, items);
        if !faulty {
            rest.fill(-1);
        }
    })
}

fn padding_is_zero(b: &mut Builder, faulty: bool) -> Result<Instance> {
    listing(b, move |rng, _, count, items| {
        *count = 2 + rng.below(9);
        draw_items(rng, *count, items).fill(if faulty { 0 } else { -1 });
    })
}

fn count_not_clamped(b: &mut Builder, faulty: bool) -> Result<Instance> {
    listing(b, move |rng, _, count, items| {
        let wanted = 6 + rng.below(14);
        draw_items(rng, wanted, items).fill(-1);
        *count = if faulty { wanted } else { wanted.min(LEN as u32) };
    })
}

fn count_below_its_least(b: &mut Builder, faulty: bool) -> Result<Instance> {
    listing(b, move |rng, valid, count, items| {
        *count = 1 + rng.below(3);
        draw_items(rng, *count, items).fill(-1);
        *valid = faulty || *count >= 2;
    })
}

fn count_unwritten_on_rejection(b: &mut Builder, faulty: bool) -> Result<Instance> {
    listing(b, move |rng, valid, count, items| {
        items.fill(-1);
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

fn nan_after_regenerating(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let hash = b.per_env("hash", move |seed: &u64, value: &mut f32| {
        let phase = if faulty { *seed as f32 } else { Rng::new(*seed).range(0.0, 100.0) };
        *value = (phase * phase * phase).sin();
    })?;
    launching(hash, EACH_ENV, (b.seeds()?, b.output(Channel::new("value"))?))
}
