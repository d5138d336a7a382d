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

fn subjects() -> impl Iterator<Item = String> {
    let plugins = BUILTINS.iter().map(|plugin| plugin.declare());
    plugins.filter(|it| it.kind == Kind::Component || it.name == "bezier").map(|it| it.name)
}

#[divan::bench(args = subjects(), sample_count = 20)]
fn command(target: &str) {
    assert_eq!(cli(["check", target, "--device=cpu"]).status, 0);
}

/// A step of four components on tracks, with each agent just off its start line.
#[divan::bench(args = [64, 1024, 8192, 65_536], sample_count = 30, sample_size = 1)]
fn step_by_envs(bencher: Bencher, envs: usize) {
    let builder = Program::builder(&Device::cpu(), &Vec::from_iter(0..envs as u64));
    let mut course =
        Course::new(builder.pipeline(&Pipeline::new(track()).unwrap()).build().unwrap()).unwrap();
    let names = ["checkpoints", "progress", "localizer", "collision.band"];
    course.attach(names.map(|name| Unit::new(builtin(name).unwrap()).unwrap())).unwrap();
    let centres = course.producer().read::<Vec3>("center").unwrap();
    let positions = Vec::from_iter((0..envs).map(|env| centres[[env, 1]]));
    for input in [POSITION, BOX_POSITION] {
        course.set_input(input, &positions).unwrap();
    }
    course.set_input(HALF_EXTENTS, &vec![vec2(0.03, 0.015); envs]).unwrap();
    course.run(Action::Step).unwrap();
    let (_, events) = course.stream().device().clone().watch(|| course.run(Action::Step));
    assert_eq!(events.len(), 2, "a step is the launch of a graph and a wait");
    bencher.counter(envs).bench_local(|| course.run(Action::Step).unwrap());
}
