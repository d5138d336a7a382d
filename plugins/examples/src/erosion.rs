//! A stage that belongs to no domain: it rewrites the heightfield of whatever runs before it.

use std::path::PathBuf;

use scrutineer_sdk::prelude::*;

/// Thermal erosion: soil slides down any slope that is steeper than `talus`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Erosion;

/// Moves soil between a cell and its four neighbours.
///
/// Each thread works out both what its cell gains and what it loses, so it writes no other cell.
#[kernel]
fn slide(thread: Thread, columns: u32, talus: &f32, heights: &[f32], eroded: &mut f32) {
    let columns = columns as usize;
    let cell = thread.index;
    let column = cell % columns;
    // At an edge, the cell stands in for its missing neighbour, so no soil moves that way.
    let left = if column > 0 { cell - 1 } else { cell };
    let right = if column + 1 < columns { cell + 1 } else { cell };
    let above = if cell >= columns { cell - columns } else { cell };
    let below = if cell + columns < heights.len() { cell + columns } else { cell };
    *eroded = heights[cell];
    for neighbour in [left, right, above, below] {
        let rise = heights[neighbour] - heights[cell];
        let excess = rise - rise.clamp(-*talus, *talus);
        *eroded += 0.125 * excess;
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

    /// Supplies rough ground as the input, for when nothing runs before the stage.
    fn read_inputs(&self, _files: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        // There are 5 heightfields, each of 12 by 16 cells.
        let shape = [5, 12, 16];
        let mut rng = Rng::new(0);
        let mut heights = vec![0.0; shape.iter().product()];
        heights.fill_with(|| rng.uniform());
        rows.add("height", &shape, &heights)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let heights = b.read::<f32>("height")?;
        let shape = b.channel("height")?.map(|channel| channel.shape).unwrap_or_default();
        let [_rows, columns] = shape[..] else {
            return Err(Error::refuse("`height` needs two axes"));
        };
        let columns = columns as u32;
        let eroded = b.output(Channel::new("height").shape(shape))?;
        let halfway = b.scratch("halfway", heights.row_len())?;
        let rounds: u32 = b.param("rounds")?;
        let talus = b.dynamic("talus")?;

        let slide = b.kernel::<slide>()?;
        let per_cell = Threads::per_env(heights.row_len());

        Ok(Instance::new(move |ctx| {
            // A slide cannot work in place, so a round goes to `halfway` and from there to
            // `eroded`.
            for round in 0..rounds {
                let start = if round == 0 { heights } else { eroded };
                ctx.launch(slide, per_cell, (columns, talus, start, halfway))?;
                ctx.launch(slide, per_cell, (columns, talus, halfway, eroded))?;
            }
            Ok(())
        }))
    }
}
