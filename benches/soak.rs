//! Times soaks and guards beside plain generation. Run it with `cargo bench --bench soak`.

use divan::Bencher;
use scrutineer::host::{Device, Generation, Pipeline, Program, Unit};
use scrutineer::sdk::{Generator, Plugin};
use scrutineer::testing::Guard;
use scrutineer::track::{Polar, builtin, track};
use scrutineer::{Kit, Soak, Target};
use scrutineer_examples::{Maze, Terrain};

const SUBJECTS: [&str; 3] = ["bezier", "maze", "terrain"];
const BATCH: u64 = 512;

fn main() {
    divan::main();
}

/// The plugin, and how many seeds of it take about a second.
fn subject(name: &str) -> (Plugin<'static>, u64) {
    match name {
        "maze" => (Plugin::Generator(&Maze as &dyn Generator), 512 * BATCH),
        "terrain" => (Plugin::Generator(&Terrain), 128 * BATCH),
        _ => (builtin(name).unwrap(), 32 * BATCH),
    }
}

/// On all cores, through its pipeline if it has one, from one graph.
#[divan::bench(args = SUBJECTS, sample_count = 3)]
fn plain_generation(name: &str) {
    let ((plugin, seeds), device) = (subject(name), Device::cpu());
    let (builder, tracks) =
        (Program::builder(&device, &[0; BATCH as usize]), Pipeline::new(track()).unwrap());
    let builder = if name == "bezier" {
        builder.pipeline(&tracks)
    } else {
        builder.unit(Unit::new(plugin).unwrap())
    };
    let mut program = builder.build().unwrap();
    for first in (0..seeds).step_by(BATCH as usize) {
        program.set_seeds(&Vec::from_iter(first..first + BATCH)).unwrap();
        program.generate(Generation::REPEAT).unwrap();
    }
}

#[divan::bench(args = SUBJECTS, sample_count = 3)]
fn linked_soak(name: &str) {
    let (plugin, seeds) = subject(name);
    Kit::new().soak(plugin, &Soak::new(seeds)).unwrap().assert_ok();
}

#[divan::bench(sample_count = 3)]
fn soak_of_bezier_in_tasks() {
    let soak = Soak::new(subject("bezier").1);
    Kit::new().soak_target(&Target::Builtin("bezier".into()), &soak).unwrap().assert_ok();
}

/// Whether it is guarded, and its envs.
#[divan::bench(args = [(false, 8), (true, 8), (false, 512), (true, 512)], min_time = 3)]
fn generation_of_polar(bencher: Bencher, (is_guarded, envs): (bool, u64)) {
    let device = Device::cpu();
    let builder = Program::builder(&device, &Vec::from_iter(0..envs));
    let mut program = builder.unit(Unit::new(&Polar).unwrap()).build().unwrap();
    let (stream, guard) = (program.stream().clone(), Guard::all(program.stream()));
    bencher.bench_local(|| {
        let mut enqueue = || program.enqueue(&stream, Generation::REPEAT);
        if is_guarded { guard.strict(enqueue) } else { enqueue() }
            .and_then(|()| stream.synchronize())
            .unwrap();
    });
}
