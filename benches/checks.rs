//! Times a full set of checks through each interface. Run it with `cargo bench --bench checks`.

#[allow(dead_code, unreachable_pub, reason = "the tests use the rest")]
#[path = "../tests/kit/support.rs"]
mod support;

use divan::Bencher;
use scrutineer::host::{Device, Generation, Program, Unit};
use scrutineer::sdk::Rng;
use scrutineer::{Library, from_fn};
use scrutineer_examples::{Maze, Terrain};
use scrutineer_track::Polar;
use support::*;

fn main() {
    divan::main();
}

#[divan::bench(args = [8, 80, 800], sample_count = 20)]
fn linked_polar_by_envs(envs: usize) {
    kit().envs(envs).generator(&Polar).unwrap().assert_ok();
}

#[divan::bench(args = [24, 76, 240], sample_count = 3)]
fn linked_terrain_by_side(side: usize) {
    kit().param("side", side).generator(&Terrain).unwrap().assert_ok();
}

#[divan::bench(sample_count = 20)]
fn linked_maze() {
    kit().generator(&Maze).unwrap().assert_ok();
}

#[divan::bench(sample_count = 20)]
fn loaded_scatter(bencher: Bencher) {
    let workshop = Workshop::new();
    let path = workshop.scatter();
    bencher.bench(|| kit().library(&Library::open(&path).unwrap()).unwrap().assert_ok());
}

#[divan::bench(sample_count = 20)]
fn loaded_grid_game(bencher: Bencher) {
    let workshop = Workshop::new();
    let path = workshop.grid();
    bencher.bench(|| kit().library(&Library::open(&path).unwrap()).unwrap().assert_ok());
}

#[divan::bench(args = [10, 100, 1000], sample_count = 10)]
fn function_by_values(values: usize) {
    let function = |seed| Vec::from_iter((0..values).map(|i| Rng::new(seed).fork(i).uniform()));
    kit().generator(&from_fn(function)).unwrap().assert_ok();
}

#[divan::bench(args = ["polar", "external", "bezier", "relax.xpbd"], sample_count = 20)]
fn command(target: &str) {
    assert_eq!(cli(["check", target, "--device=cpu"]).status, 0);
}

#[divan::bench(args = [512, 4096, 65_536], sample_count = 10)]
fn generate_polar_by_envs(bencher: Bencher, envs: u64) {
    let builder = Program::builder(&Device::cpu(), &Vec::from_iter(0..envs));
    let mut program = builder.unit(Unit::new(&Polar).unwrap()).build().unwrap();
    bencher.bench_local(|| program.generate(Generation::ADVANCE).unwrap());
}
