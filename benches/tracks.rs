//! Times the track pipeline. Run it with `cargo bench --bench tracks`. `docs/performance.md` has
//! the figures.

use divan::Bencher;
use divan::counter::ItemsCount;
use scrutineer::host::{Device, Generation, Pipeline, Program, Unit};
use scrutineer_track::{builtin, track};

fn main() {
    divan::main();
}

/// Times the track pipeline with `plugin` in its slot. Each sample replays the graph at a new
/// epoch, and waits for it.
fn time_pipeline(bencher: Bencher<'_, '_>, device: &Device, plugin: &str, envs: u64) {
    let mut pipeline = Pipeline::new(track()).unwrap();
    pipeline.place(Unit::new(builtin(plugin).unwrap()).unwrap()).unwrap();
    let seeds: Vec<u64> = (0..envs).collect();
    let mut program = Program::builder(device, &seeds).pipeline(&pipeline).build().unwrap();
    program.generate(Generation::ADVANCE).unwrap();
    let kib_per_env = device.allocated() as u64 / envs / 1024;
    eprint!("[{kib_per_env} KiB for each env] ");
    bencher
        .counter(ItemsCount::new(envs))
        .bench_local(|| program.generate(Generation::ADVANCE).unwrap());
}

#[divan::bench(args = [8, 512, 4096, 65_536], sample_count = 9)]
fn bezier(bencher: Bencher<'_, '_>, envs: u64) {
    time_pipeline(bencher, &Device::cpu(), "bezier", envs);
}

#[divan::bench(args = ["hull", "polar"], sample_count = 25)]
fn others_at_512(bencher: Bencher<'_, '_>, plugin: &str) {
    time_pipeline(bencher, &Device::cpu(), plugin, 512);
}

#[divan::bench(args = ["hull", "polar", "relax.converge", "relax.none"], sample_count = 9)]
fn others_at_4096(bencher: Bencher<'_, '_>, plugin: &str) {
    time_pipeline(bencher, &Device::cpu(), plugin, 4096);
}

#[divan::bench(args = [4096, 65_536], ignore = Device::cuda(0).is_err())]
fn bezier_on_cuda(bencher: Bencher<'_, '_>, envs: u64) {
    time_pipeline(bencher, &Device::cuda(0).unwrap(), "bezier", envs);
}
