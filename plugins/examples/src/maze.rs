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

#[derive(Clone, Copy, PartialEq)]
struct Tile {
    row: usize,
    column: usize,
}

/// One env's tiles, row by row.
struct Grid<'a> {
    rows: usize,
    columns: usize,
    tiles: &'a mut [u8],
}

impl Grid<'_> {
    /// Returns false for a tile outside the grid.
    fn is_wall(&self, tile: Tile) -> bool {
        let is_inside = tile.row < self.rows && tile.column < self.columns;
        is_inside && self.tiles[tile.row * self.columns + tile.column] == WALL
    }

    fn open(&mut self, tile: Tile) {
        self.tiles[tile.row * self.columns + tile.column] = FLOOR;
    }

    /// Returns the rooms next to `room` that have not been carved yet.
    fn unvisited_neighbours(&self, room: Tile) -> Vec<Tile> {
        // An index that wraps below zero lands outside the grid.
        let above = Tile { row: room.row.wrapping_sub(2), ..room };
        let below = Tile { row: room.row + 2, ..room };
        let left = Tile { column: room.column.wrapping_sub(2), ..room };
        let right = Tile { column: room.column + 2, ..room };
        [above, below, left, right].into_iter().filter(|&tile| self.is_wall(tile)).collect()
    }

    /// Carves a maze by depth-first search, and returns the way from its first room to its last.
    fn carve(&mut self, seed: u64) -> Vec<Tile> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let first_room = Tile { row: 1, column: 1 };
        let last_room = Tile { row: self.rows - 2, column: self.columns - 2 };
        let mut stack = vec![first_room];
        let mut way = Vec::new();
        self.tiles.fill(WALL);
        while let Some(&room) = stack.last() {
            self.open(room);
            // The stack always holds the way from the first room to the current one.
            if room == last_room && way.is_empty() {
                way = stack.clone();
            }
            if let Some(&next) = self.unvisited_neighbours(room).choose(&mut rng) {
                let door = Tile {
                    row: (room.row + next.row) / 2,
                    column: (room.column + next.column) / 2,
                };
                self.open(door);
                stack.push(next);
            } else {
                stack.pop();
            }
        }
        way
    }
}

impl Generator for Maze {
    fn declare(&self) -> Declaration {
        Declaration::new("maze")
            .summary("A perfect maze, and the way through it")
            .param(Param::int("width", 8).range(2, 512).doc("Rooms from left to right"))
            .param(Param::int("height", 8).range(2, 512).doc("Rooms from top to bottom"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let width: usize = b.param("width")?;
        let height: usize = b.param("height")?;
        let rows = 2 * height + 1;
        let columns = 2 * width + 1;
        let min_steps = width + height - 1;
        let max_steps = width * height;

        let seeds = b.seeds()?;
        let tiles = b.output(Channel::new("tiles").shape([rows, columns]))?;
        let steps = b.output(Channel::new("steps"))?;
        let way = Channel::new("way").shape([max_steps]).counted_by(steps, min_steps..);
        let way = b.output(way.padded_with(NO_STEP))?;

        let dig = move |seed: &u64, tiles: &mut [u8], steps: &mut u32, way: &mut [[i16; 2]]| {
            let rooms = Grid { rows, columns, tiles }.carve(*seed);
            *steps = rooms.len() as u32;
            way.fill(NO_STEP);
            for (step, room) in way.iter_mut().zip(rooms) {
                *step = [room.row as i16, room.column as i16];
            }
        };
        let dig = b.per_env("dig", dig)?;

        Ok(Instance::new(move |ctx| {
            ctx.launch(dig, Threads::per_env(1), (seeds, tiles, steps, way))
        }))
    }
}
