//! A heightfield in `#[kernel]`s, with a thread for each cell.

use scrutineer_sdk::prelude::*;

/// Fractal value noise, with the slope of each cell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terrain;

/// Returns smooth noise between -1 and 1, with a random value at each whole coordinate.
#[device]
fn value_noise(rng: Rng, x: f32, y: f32) -> f32 {
    let column = x as usize;
    let row = y as usize;
    let across = smoothstep(x - column as f32);
    let down = smoothstep(y - row as f32);
    let top = blend(corner(rng, column, row), corner(rng, column + 1, row), across);
    let bottom = blend(corner(rng, column, row + 1), corner(rng, column + 1, row + 1), across);
    blend(top, bottom, down)
}

/// Returns the random value at a whole coordinate. Every thread that asks gets the same value.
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

/// Sets one cell's height to a weighted mean of ever finer layers of noise.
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
    let mut sum = 0.0;
    let mut total_weight = 0.0;
    let mut weight = 1.0;
    let mut frequency = 2.0;
    for octave in 0..octaves {
        let noise = value_noise(rng.fork(octave as usize), x * frequency, y * frequency);
        sum += weight * noise;
        total_weight += weight;
        weight *= *roughness;
        frequency *= 2.0;
    }
    *height = *relief * sum / total_weight;
}

/// Measures the rise over one cell from its neighbours. At an edge, the cell stands in for the
/// missing one.
#[kernel]
fn measure_slope(thread: Thread, side: u32, heights: &[f32], slope: &mut f32) {
    let side = side as usize;
    let column = thread.index % side;
    let row = thread.index / side;
    let left = column.saturating_sub(1);
    let right = (column + 1).min(side - 1);
    let up = row.saturating_sub(1);
    let down = (row + 1).min(side - 1);
    let rise_in_x = heights[row * side + right] - heights[row * side + left];
    let rise_in_y = heights[down * side + column] - heights[up * side + column];
    let gradient = vec2(rise_in_x / (right - left) as f32, rise_in_y / (down - up) as f32);
    *slope = gradient.length();
}

impl Generator for Terrain {
    fn declare(&self) -> Declaration {
        let relief = Param::float("relief", 1.0).range(0, 100).dynamic();
        let roughness = Param::float("roughness", 0.5).range(0, 1).dynamic();
        Declaration::new("terrain")
            .summary("A heightfield of fractal noise, and its slopes")
            .param(Param::int("side", 24).range(2, 2048).doc("Cells along each side"))
            .param(Param::int("octaves", 3).range(1, 12).doc("Layers of ever finer noise"))
            .param(relief.doc("The greatest height"))
            .param(roughness.doc("The weight of each layer, relative to the one before"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let side: u32 = b.param("side")?;
        let octaves: u32 = b.param("octaves")?;
        let seeds = b.seeds()?;
        let relief = b.dynamic("relief")?;
        let roughness = b.dynamic("roughness")?;

        let shape = [side as usize, side as usize];
        let heights = b.output(Channel::new("height").shape(shape))?;
        let slopes = b.output(Channel::new("slope").shape(shape))?;

        let raise = b.kernel::<raise>()?;
        let measure_slope = b.kernel::<measure_slope>()?;
        let per_cell = Threads::per_env(heights.row_len());

        Ok(Instance::new(move |ctx| {
            ctx.launch(raise, per_cell, (side, octaves, seeds, relief, roughness, heights))?;
            ctx.launch(measure_slope, per_cell, (side, heights, slopes))
        }))
    }
}
