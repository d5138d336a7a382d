//! A component with no state: it samples the heightfield of its source around the agent.

use std::f32::consts::TAU;

use scrutineer_sdk::Plugin;
use scrutineer_sdk::prelude::*;

/// The ground's height under the agent, and its rise at a ring of probes.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeightSensor;

/// The heightfield covers the unit square. Beyond it, the edge goes on.
#[device]
fn sample(heights: &[f32], columns: usize, at: Vec2) -> f32 {
    let rows = heights.len() / columns;
    let (x, y) =
        (at.x.clamp(0.0, 1.0) * (columns - 1) as f32, at.y.clamp(0.0, 1.0) * (rows - 1) as f32);
    let (column, row) = ((x as usize).min(columns - 2), (y as usize).min(rows - 2));
    let (cell, across, down) = (row * columns + column, x - column as f32, y - row as f32);
    let ends = vec2(heights[cell], heights[cell + columns])
        .lerp(vec2(heights[cell + 1], heights[cell + columns + 1]), across);
    ends.x + (ends.y - ends.x) * down
}

#[kernel]
fn sense_ground(columns: u32, heights: &[f32], position: &Vec2, ground: &mut f32) {
    *ground = sample(heights, columns as usize, *position);
}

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

    fn companions(&self) -> Vec<Plugin<'static>> {
        vec![Plugin::Generator(&crate::Terrain)]
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let shape = b.channel("height")?.map(|channel| channel.shape).unwrap_or_default();
        let [(2..), columns @ (2..)] = shape[..] else {
            return Err(Error::refuse("`height` needs two axes of at least 2 cells"));
        };
        let (columns, heights, reach) = (columns as u32, b.read("height")?, b.dynamic("reach")?);
        let position =
            b.bound_input(Channel::new("position").within(Vec2::ZERO, vec2(1.0, 1.0)))?;
        let ground = b.output(Channel::new("ground"))?;
        let rises = b.output(Channel::new("rise").shape([b.param("probes")?]))?;
        let (under, around) = (b.kernel::<sense_ground>()?, b.kernel::<sense_rise>()?);
        Ok(Instance::new(move |ctx| {
            ctx.launch(under, Threads::per_env(1), (columns, heights, position, ground))?;
            ctx.launch(
                around,
                Threads::per_env(rises.row_len()),
                (columns, heights, reach, position, ground, rises),
            )
        }))
    }
}
