//! A stage that belongs to no domain: it rewrites the heightfield of whatever runs before it.

use std::path::PathBuf;

use scrutineer_sdk::prelude::*;

/// Thermal erosion: soil slides down any slope that is steeper than `talus`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Erosion;

/// Each cell works out both what it gains and what it loses, so threads write only their own.
#[kernel]
fn slide(thread: Thread, columns: u32, talus: &f32, heights: &[f32], eroded: &mut f32) {
    let (cell, columns) = (thread.index, columns as usize);
    let column = cell % columns;
    let neighbours = [
        if column > 0 { cell - 1 } else { cell },
        if column + 1 < columns { cell + 1 } else { cell },
        if cell >= columns { cell - columns } else { cell },
        if cell + columns < heights.len() { cell + columns } else { cell },
    ];
    *eroded = heights[cell];
    for neighbour in neighbours {
        let rise = heights[neighbour] - heights[cell];
        *eroded += 0.125 * (rise - rise.clamp(-*talus, *talus));
    }
}

impl Stage for Erosion {
    fn declare(&self) -> Declaration {
        let talus = Param::float("talus", 0.02).range(0, 1).dynamic();
        Declaration::new("erosion")
            .summary("Thermal erosion of the channel `height`")
            .unseeded()
            .param(Param::int("rounds", 3).range(1, 1000).doc("Rounds of two slides"))
            .param(talus.doc("The steepest rise over one cell that holds"))
    }

    /// Rough ground, for when nothing runs before the stage.
    fn read_inputs(&self, _: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        let mut rng = Rng::new(0);
        rows.add("height", &[5, 12, 16], &Vec::from_iter((0..5 * 12 * 16).map(|_| rng.uniform())))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let heights = b.read::<f32>("height")?;
        let shape = b.channel("height")?.map(|channel| channel.shape).unwrap_or_default();
        let [_, columns] = shape[..] else { return Err(Error::refuse("`height` needs two axes")) };
        let eroded = b.output(Channel::new("height").shape(shape))?;
        let halfway = b.scratch("halfway", heights.row_len())?;
        let (rounds, talus) = (b.param::<u32>("rounds")?, b.dynamic("talus")?);
        let (step, per_cell) = (b.kernel::<slide>()?, Threads::per_env(heights.row_len()));
        Ok(Instance::new(move |ctx| {
            for round in 0..rounds {
                let from = if round == 0 { heights } else { eroded };
                ctx.launch(step, per_cell, (columns as u32, talus, from, halfway))?;
                ctx.launch(step, per_cell, (columns as u32, talus, halfway, eroded))?;
            }
            Ok(())
        }))
    }
}
