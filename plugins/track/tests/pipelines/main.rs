//! What the track and gate pipelines compute, and the components that read them.

mod attributes;
mod collisions;
mod components;
mod gates;
mod reference;
mod tracks;

use ndarray::{ArrayD, Axis};
use scrutineer_host::{Device, Generation, OnInvalid, Pipeline, Program, Unit};
use scrutineer_sdk::{Domain, Element};
use scrutineer_track::builtin;

fn pipeline(domain: Domain, plugins: &[&str], params: &[(&str, &str)]) -> Pipeline<'static> {
    let mut pipeline = Pipeline::new(domain).unwrap();
    plugins
        .iter()
        .for_each(|name| pipeline.place(Unit::new(builtin(name).unwrap()).unwrap()).unwrap());
    params.iter().for_each(|(key, value)| pipeline.set_param(key, value).unwrap());
    pipeline
}

fn generate(pipeline: &Pipeline<'_>, envs: u64) -> Program {
    let builder = Program::builder(&Device::cpu(), &Vec::from_iter(0..envs));
    let mut program = builder.pipeline(pipeline).on_invalid(OnInvalid::Keep).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    program
}

fn real<T: Element>(array: ArrayD<T>, counts: ArrayD<i32>) -> Vec<Vec<T>> {
    let rows = array.axis_iter(Axis(0)).zip(counts);
    rows.map(|(row, count)| row.iter().copied().take(count as usize).collect()).collect()
}

/// The real elements of a field in each env.
fn rows<T: Element>(program: &Program, field: &str) -> Vec<Vec<T>> {
    real(program.read(field).unwrap(), program.read("count").unwrap())
}

/// The names of the rules that each env breaks.
fn broken(program: &Program) -> Vec<Vec<&str>> {
    let names = |mask: u32| {
        program
            .fail_bits()
            .iter()
            .filter(|bit| bit.mask & mask != 0)
            .map(|bit| &*bit.name)
            .collect()
    };
    program.fail_masks().unwrap().into_iter().map(names).collect()
}
