//! How long the track pipeline takes. `docs/performance.md` has the figures.

use divan::Bencher;
use divan::counter::ItemsCount;
use scrutineer::host::{Device, Generation, Pipeline, Program, Unit};
use scrutineer_track::{builtin, track};

fn main() {
    divan::main();
}

/// Each sample is a graph replay at a new epoch, and the wait for it.
fn bench(bencher: Bencher<'_, '_>, device: &Device, plugin: &str, envs: u64) {
    let mut pipeline = Pipeline::new(track()).unwrap();
    pipeline.place(Unit::new(builtin(plugin).unwrap()).unwrap()).unwrap();
    let seeds = Vec::from_iter(0..envs);
    let mut program = Program::builder(device, &seeds).pipeline(&pipeline).build().unwrap();
    program.generate(Generation::ADVANCE).unwrap();
    eprint!("[{} KiB for each env] ", device.allocated() as u64 / envs / 1024);
    bencher
        .counter(ItemsCount::new(envs))
        .bench_local(|| program.generate(Generation::ADVANCE).unwrap());
}

#[divan::bench(args = [8, 512, 4096, 65_536], sample_count = 9)]
fn bezier(bencher: Bencher<'_, '_>, envs: u64) {
    bench(bencher, &Device::cpu(), "bezier", envs);
}

#[divan::bench(args = ["hull", "polar"], sample_count = 25)]
fn others_at_512(bencher: Bencher<'_, '_>, plugin: &str) {
    bench(bencher, &Device::cpu(), plugin, 512);
}

#[divan::bench(args = ["hull", "polar", "relax.converge", "relax.none"], sample_count = 9)]
fn others_at_4096(bencher: Bencher<'_, '_>, plugin: &str) {
    bench(bencher, &Device::cpu(), plugin, 4096);
}

#[divan::bench(args = [4096, 65_536], ignore = Device::cuda(0).is_err())]
fn bezier_on_cuda(bencher: Bencher<'_, '_>, envs: u64) {
    bench(bencher, &Device::cuda(0).unwrap(), "bezier", envs);
}
