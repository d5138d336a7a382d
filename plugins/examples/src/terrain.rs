//! A heightfield in `#[kernel]`s, with a thread for each cell.

use scrutineer_sdk::prelude::*;

/// Fractal value noise, with the slope of each cell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terrain;

/// Smooth noise between -1 and 1, with a random value at each whole coordinate.
#[device]
fn value_noise(rng: Rng, x: f32, y: f32) -> f32 {
    let (column, row) = (x as usize, y as usize);
    let (across, down) = (smoothstep(x - column as f32), smoothstep(y - row as f32));
    let top = blend(corner(rng, column, row), corner(rng, column + 1, row), across);
    let bottom = blend(corner(rng, column, row + 1), corner(rng, column + 1, row + 1), across);
    blend(top, bottom, down)
}

#[device]
fn corner(rng: Rng, column: usize, row: usize) -> f32 {
    rng.fork((row << 16) | column).range(-1.0, 1.0)
}

#[device]
fn smoothstep(t: f32) -> f32 {
    t * t * (3.0 - 2.0 * t)
}

#[device]
fn blend(from: f32, to: f32, t: f32) -> f32 {
    from + (to - from) * t
}

#[kernel]
fn raise(
    thread: Thread,
    side: u32,
    octaves: u32,
    seed: &u64,
    relief: &f32,
    roughness: &f32,
    height: &mut f32,
) {
    let x = (thread.index % side as usize) as f32 / side as f32;
    let y = (thread.index / side as usize) as f32 / side as f32;
    let rng = Rng::new(*seed);
    let (mut sum, mut total_weight) = (0.0, 0.0);
    let (mut weight, mut frequency) = (1.0, 2.0);
    for octave in 0..octaves {
        sum += weight * value_noise(rng.fork(octave as usize), x * frequency, y * frequency);
        total_weight += weight;
        weight *= *roughness;
        frequency *= 2.0;
    }
    *height = *relief * sum / total_weight;
}

/// The rise over one cell, from the neighbours on each side that exist.
#[kernel]
fn measure_slope(thread: Thread, side: u32, heights: &[f32], slope: &mut f32) {
    let side = side as usize;
    let (column, row) = (thread.index % side, thread.index / side);
    let (left, right) = (column.saturating_sub(1), (column + 1).min(side - 1));
    let (up, down) = (row.saturating_sub(1), (row + 1).min(side - 1));
    let across = (heights[row * side + right] - heights[row * side + left]) / (right - left) as f32;
    let along = (heights[down * side + column] - heights[up * side + column]) / (down - up) as f32;
    *slope = vec2(across, along).length();
}

impl Generator for Terrain {
    fn declare(&self) -> Declaration {
        Declaration::new("terrain")
            .summary("A heightfield of fractal noise, and its slopes")
            .param(Param::int("side", 24).range(2, 2048).doc("Cells along each side"))
            .param(Param::int("octaves", 3).range(1, 12).doc("Layers of ever finer noise"))
            .param(Param::float("relief", 1.0).range(0, 100).dynamic().doc("The greatest height"))
            .param(
                Param::float("roughness", 0.5)
                    .range(0, 1)
                    .dynamic()
                    .doc("A layer's weight over the last"),
            )
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (side, octaves) = (b.param::<u32>("side")?, b.param("octaves")?);
        let (seeds, relief, roughness) =
            (b.seeds()?, b.dynamic("relief")?, b.dynamic("roughness")?);
        let heights = b.output(Channel::new("height").shape([side as usize; 2]))?;
        let slopes = b.output(Channel::new("slope").shape([side as usize; 2]))?;
        let (raise_cells, measure) = (b.kernel::<raise>()?, b.kernel::<measure_slope>()?);
        let per_cell = Threads::per_env(heights.row_len());
        Ok(Instance::new(move |ctx| {
            ctx.launch(raise_cells, per_cell, (side, octaves, seeds, relief, roughness, heights))?;
            ctx.launch(measure, per_cell, (side, heights, slopes))
        }))
    }
}
