//! A maze in plain Rust, with a crate's random generator and the heap.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use scrutineer_sdk::prelude::*;

const WALL: u8 = 1;
const FLOOR: u8 = 0;
const NO_STEP: [i16; 2] = [-1, -1];

/// A maze with one path between any two rooms, and the way from its first room to its last.
///
/// Rooms are the tiles whose row and column are both odd.
#[derive(Clone, Copy, Debug, Default)]
pub struct Maze;

type Tile = [usize; 2];

/// Carves by depth-first search. When it reaches the last room, its stack is the way there.
fn carve(seed: u64, [rows, columns]: Tile, tiles: &mut [u8]) -> Vec<Tile> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let (mut stack, mut way) = (vec![[1, 1]], Vec::new());
    tiles.fill(WALL);
    while let Some(&[row, column]) = stack.last() {
        tiles[row * columns + column] = FLOOR;
        if [row, column] == [rows - 2, columns - 2] && way.is_empty() {
            way = stack.clone();
        }
        let around = [
            [row.wrapping_sub(2), column],
            [row + 2, column],
            [row, column.wrapping_sub(2)],
            [row, column + 2],
        ];
        let unvisited = |&[r, c]: &Tile| r < rows && c < columns && tiles[r * columns + c] == WALL;
        match around.into_iter().filter(unvisited).collect::<Vec<_>>().choose(&mut rng) {
            Some(&[r, c]) => {
                tiles[(row + r) / 2 * columns + (column + c) / 2] = FLOOR;
                stack.push([r, c]);
            }
            None => drop(stack.pop()),
        }
    }
    way
}

impl Generator for Maze {
    fn declare(&self) -> Declaration {
        Declaration::new("maze")
            .summary("A perfect maze, and the way through it")
            .param(Param::int("width", 8).range(2, 512).doc("Rooms from left to right"))
            .param(Param::int("height", 8).range(2, 512).doc("Rooms from top to bottom"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (width, height) = (b.param::<usize>("width")?, b.param::<usize>("height")?);
        let shape = [2 * height + 1, 2 * width + 1];
        let seeds = b.seeds()?;
        let tiles = b.output(Channel::new("tiles").shape(shape))?;
        let steps = b.output(Channel::new("steps"))?;
        let way =
            Channel::new("way").shape([width * height]).counted_by(steps, width + height - 1..);
        let way = b.output(way.padded_with(NO_STEP))?;
        let dig = move |seed: &u64, tiles: &mut [u8], steps: &mut u32, way: &mut [[i16; 2]]| {
            let rooms = carve(*seed, shape, tiles);
            *steps = rooms.len() as u32;
            way.fill(NO_STEP);
            for (step, room) in way.iter_mut().zip(rooms) {
                *step = room.map(|index| index as i16);
            }
        };
        let dig = b.per_env("dig", dig)?;
        Ok(Instance::new(move |ctx| {
            ctx.launch(dig, Threads::per_env(1), (seeds, tiles, steps, way))
        }))
    }
}
