//! A component with no state: it samples the heightfield of its source around the agent.

use std::f32::consts::TAU;

use scrutineer_sdk::Plugin;
use scrutineer_sdk::prelude::*;

use crate::terrain::Terrain;

/// The ground's height under the agent, and its rise at a ring of probes.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeightSensor;

/// Returns the height at `point`, interpolated between the four cells around it.
///
/// The heightfield covers the unit square. A point outside it gets the height of the nearest edge.
#[device]
fn sample(heights: &[f32], columns: usize, point: Vec2) -> f32 {
    let rows = heights.len() / columns;
    let x = point.x.clamp(0.0, 1.0) * (columns - 1) as f32;
    let y = point.y.clamp(0.0, 1.0) * (rows - 1) as f32;
    let column = (x as usize).min(columns - 2);
    let row = (y as usize).min(rows - 2);
    let top_left = row * columns + column;
    let bottom_left = top_left + columns;

    let across = x - column as f32;
    let down = y - row as f32;
    let top = blend(heights[top_left], heights[top_left + 1], across);
    let bottom = blend(heights[bottom_left], heights[bottom_left + 1], across);
    blend(top, bottom, down)
}

#[device]
fn blend(from: f32, to: f32, t: f32) -> f32 {
    from + (to - from) * t
}

#[kernel]
fn sense_ground(columns: u32, heights: &[f32], position: &Vec2, ground: &mut f32) {
    *ground = sample(heights, columns as usize, *position);
}

/// Measures how far the ground at one probe is above the ground under the agent.
#[kernel]
fn sense_rise(
    thread: Thread,
    columns: u32,
    heights: &[f32],
    reach: &f32,
    position: &Vec2,
    ground: &f32,
    rise: &mut f32,
) {
    let angle = TAU * thread.index as f32 / thread.count as f32;
    let probe = *position + vec2(math::cos(angle), math::sin(angle)) * *reach;
    *rise = sample(heights, columns as usize, probe) - *ground;
}

impl Component for HeightSensor {
    fn declare(&self) -> Declaration {
        Declaration::new("height_sensor")
            .summary("Samples the field `height` around the agent")
            .made_for("terrain")
            .requires(&["height"])
            .param(Param::int("probes", 8).range(1, 1024).doc("Probes in the ring"))
            .param(Param::float("reach", 0.1).range(0, 1).dynamic().doc("The ring's radius"))
    }

    /// Brings along the source that `made_for` names, so that the sensor can be checked alone.
    fn companions(&self) -> Vec<Plugin<'static>> {
        vec![Plugin::Generator(&Terrain)]
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let shape = b.channel("height")?.map(|channel| channel.shape).unwrap_or_default();
        let columns = match shape[..] {
            [rows, columns] if rows >= 2 && columns >= 2 => columns as u32,
            _ => return Err(Error::refuse("`height` needs two axes of at least 2 cells")),
        };
        let heights = b.read("height")?;
        let reach = b.dynamic("reach")?;
        let position =
            b.bound_input(Channel::new("position").within(Vec2::ZERO, vec2(1.0, 1.0)))?;
        let ground = b.output(Channel::new("ground"))?;
        let probes = b.param("probes")?;
        let rises = b.output(Channel::new("rise").shape([probes]))?;

        let sense_ground = b.kernel::<sense_ground>()?;
        let sense_rise = b.kernel::<sense_rise>()?;
        let per_probe = Threads::per_env(probes);

        Ok(Instance::new(move |ctx| {
            ctx.launch(sense_ground, Threads::per_env(1), (columns, heights, position, ground))?;
            ctx.launch(sense_rise, per_probe, (columns, heights, reach, position, ground, rises))
        }))
    }
}
