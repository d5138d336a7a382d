//! Times soaks and guards beside plain generation. Run it with `cargo bench --bench soak`.

use divan::Bencher;
use scrutineer::host::{Device, Generation, Pipeline, Program, Unit};
use scrutineer::sdk::Plugin;
use scrutineer::testing::Guard;
use scrutineer::track::{Polar, builtin, track};
use scrutineer::{Kit, Soak, Target};
use scrutineer_examples::{Maze, Terrain};

const SUBJECTS: [&str; 3] = ["bezier", "maze", "terrain"];
const BATCH_SIZE: u64 = 512;

fn main() {
    divan::main();
}

/// A plugin, and the number of its seeds that take about a second.
struct Workload {
    plugin: Plugin<'static>,
    seeds: u64,
}

fn workload(name: &str) -> Workload {
    match name {
        "maze" => Workload { plugin: Plugin::Generator(&Maze), seeds: 512 * BATCH_SIZE },
        "terrain" => Workload { plugin: Plugin::Generator(&Terrain), seeds: 128 * BATCH_SIZE },
        _ => Workload { plugin: builtin(name).unwrap(), seeds: 32 * BATCH_SIZE },
    }
}

/// Generates every seed by replaying one graph on all cores. `bezier` runs in its pipeline.
#[divan::bench(args = SUBJECTS, sample_count = 3)]
fn plain_generation(name: &str) {
    let Workload { plugin, seeds } = workload(name);
    let device = Device::cpu();
    let builder = Program::builder(&device, &[0; BATCH_SIZE as usize]);
    let tracks = Pipeline::new(track()).unwrap();
    let builder = if name == "bezier" {
        builder.pipeline(&tracks)
    } else {
        builder.unit(Unit::new(plugin).unwrap())
    };
    let mut program = builder.build().unwrap();
    for first in (0..seeds).step_by(BATCH_SIZE as usize) {
        let batch: Vec<u64> = (first..first + BATCH_SIZE).collect();
        program.set_seeds(&batch).unwrap();
        program.generate(Generation::REPEAT).unwrap();
    }
}

#[divan::bench(args = SUBJECTS, sample_count = 3)]
fn linked_soak(name: &str) {
    let Workload { plugin, seeds } = workload(name);
    Kit::new().soak(plugin, &Soak::new(seeds)).unwrap().assert_ok();
}

#[divan::bench(sample_count = 3)]
fn soak_of_bezier_in_tasks() {
    let soak = Soak::new(workload("bezier").seeds);
    Kit::new().soak_target(&Target::Builtin("bezier".into()), &soak).unwrap().assert_ok();
}

/// Times one generation with and without a guard, to show what the guard costs.
#[divan::bench(args = [(false, 8), (true, 8), (false, 512), (true, 512)], min_time = 3)]
fn generation_of_polar(bencher: Bencher, (is_guarded, envs): (bool, u64)) {
    let device = Device::cpu();
    let seeds: Vec<u64> = (0..envs).collect();
    let polar = Unit::new(&Polar).unwrap();
    let mut program = Program::builder(&device, &seeds).unit(polar).build().unwrap();
    let stream = program.stream().clone();
    let guard = Guard::all(program.stream());
    bencher.bench_local(|| {
        let mut enqueue = || program.enqueue(&stream, Generation::REPEAT);
        if is_guarded {
            guard.strict(enqueue).unwrap();
        } else {
            enqueue().unwrap();
        }
        stream.synchronize().unwrap();
    });
}
