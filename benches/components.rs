//! Times the checks and the steps of components. Run it with `cargo bench --bench components`.

#[allow(dead_code, unreachable_pub, reason = "the tests use the rest")]
#[path = "../tests/kit/support.rs"]
mod support;

use divan::{AllocProfiler, Bencher};
use scrutineer::host::{Action, Course, Device, Pipeline, Program, Unit};
use scrutineer::sdk::{Kind, Vec3, vec2};
use scrutineer::track::inputs::{BOX_POSITION, HALF_EXTENTS, POSITION};
use scrutineer::track::{BUILTINS, builtin, track};
use support::*;

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

fn main() {
    divan::main();
}

/// Returns the names of the built-in components, and of one generator to compare them with.
fn subjects() -> impl Iterator<Item = String> {
    BUILTINS
        .iter()
        .map(|plugin| plugin.declare())
        .filter(|declaration| declaration.kind == Kind::Component || declaration.name == "bezier")
        .map(|declaration| declaration.name)
}

#[divan::bench(args = subjects(), sample_count = 20)]
fn command(target: &str) {
    assert_eq!(cli(["check", target, "--device=cpu"]).status, 0);
}

/// Builds tracks with four components attached, and puts each agent just off its start line.
fn course_with_components(envs: usize) -> Course {
    let seeds: Vec<u64> = (0..envs as u64).collect();
    let pipeline = Pipeline::new(track()).unwrap();
    let tracks = Program::builder(&Device::cpu(), &seeds).pipeline(&pipeline).build().unwrap();
    let mut course = Course::new(tracks).unwrap();
    let names = ["checkpoints", "progress", "localizer", "collision.band"];
    course.attach(names.map(|name| Unit::new(builtin(name).unwrap()).unwrap())).unwrap();

    let centres = course.producer().read::<Vec3>("center").unwrap();
    let positions: Vec<Vec3> = (0..envs).map(|env| centres[[env, 1]]).collect();
    course.set_input(POSITION, &positions).unwrap();
    course.set_input(BOX_POSITION, &positions).unwrap();
    course.set_input(HALF_EXTENTS, &vec![vec2(0.03, 0.015); envs]).unwrap();
    course
}

/// Times one warm step of four components.
#[divan::bench(args = [64, 1024, 8192, 65_536], sample_count = 30, sample_size = 1)]
fn step_by_envs(bencher: Bencher, envs: usize) {
    let mut course = course_with_components(envs);
    course.run(Action::Step).unwrap();

    let device = course.stream().device().clone();
    let (_, events) = device.watch(|| course.run(Action::Step));
    assert_eq!(events.len(), 2, "a step is the launch of a graph and a wait");

    bencher.counter(envs).bench_local(|| course.run(Action::Step).unwrap());
}
