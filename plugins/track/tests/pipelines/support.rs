//! What the tests share: building pipelines and courses, and reading their results.

use ndarray::{ArrayD, Axis};
use scrutineer_host::{
    Buffer, ChannelLayout, Course, Device, Generation, OnInvalid, Outputs, Pipeline, Program, Unit,
};
use scrutineer_sdk::{Domain, Element, Vec2, Vec3, vec2, vec3};
use scrutineer_track::{builtin, track};

pub(crate) fn builtin_unit(name: &str) -> Unit<'static> {
    Unit::new(builtin(name).unwrap()).unwrap()
}

/// A domain's pipeline with these built-ins placed in it, and these parameters.
pub(crate) fn pipeline(
    domain: Domain,
    plugins: &[&str],
    params: &[(&str, &str)],
) -> Pipeline<'static> {
    let mut pipeline = Pipeline::new(domain).unwrap();
    for name in plugins {
        pipeline.place(builtin_unit(name)).unwrap();
    }
    for (key, value) in params {
        pipeline.set_param(key, value).unwrap();
    }
    pipeline
}

/// Generates the seeds `0..envs` on the CPU, and keeps the data of invalid envs.
pub(crate) fn generate(pipeline: &Pipeline<'_>, envs: u64) -> Program {
    let seeds: Vec<u64> = (0..envs).collect();
    let builder = Program::builder(&Device::cpu(), &seeds);
    let mut program = builder.pipeline(pipeline).on_invalid(OnInvalid::Keep).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    program
}

/// The number of envs that [`hilly_tracks`] generates.
pub(crate) const HILLY_ENVS: usize = 12;

pub(crate) fn hilly_tracks(generator: &str) -> Program {
    generate(&pipeline(track(), &[generator, "elevation.noise"], &[]), HILLY_ENVS as u64)
}

/// Cuts each env's row to its count.
pub(crate) fn without_padding<T: Element>(array: ArrayD<T>, counts: ArrayD<i32>) -> Vec<Vec<T>> {
    let rows = array.axis_iter(Axis(0)).zip(counts);
    rows.map(|(row, count)| row.iter().copied().take(count as usize).collect()).collect()
}

/// The real elements of a field in each env.
pub(crate) fn rows<T: Element>(program: &Program, field: &str) -> Vec<Vec<T>> {
    without_padding(program.read(field).unwrap(), program.read("count").unwrap())
}

/// The names of the rules that each env breaks.
pub(crate) fn broken_rules(program: &Program) -> Vec<Vec<&str>> {
    let mut envs = Vec::new();
    for mask in program.fail_masks().unwrap() {
        let broken = program.fail_bits().iter().filter(|bit| bit.mask & mask != 0);
        envs.push(broken.map(|bit| &*bit.name).collect());
    }
    envs
}

/// A point in plan view.
pub(crate) fn flat(point: Vec3) -> Vec2 {
    vec2(point.x, point.y)
}

/// Attaches built-in components. The first takes `params`, and is the source of any second.
pub(crate) fn attach(program: Program, components: &[&str], params: &[(&str, f64)]) -> Course {
    let mut units: Vec<_> = components.iter().map(|name| builtin_unit(name)).collect();
    for &(name, value) in params {
        units[0].set_param(name, value).unwrap();
    }
    if let [first, second] = &mut units[..] {
        second.set_source(first.name());
    }
    let mut course = Course::new(program).unwrap();
    course.attach(units).unwrap();
    course
}

/// Every element of a component's field, env after env.
pub(crate) fn values<T: Element>(course: &Course, component: &str, field: &str) -> Vec<T> {
    course.read(component, field).unwrap().into_iter().collect()
}

/// The variants of the road that [`square`] makes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Road {
    Closed,
    /// The edge from the last corner to the first is missing.
    Open,
    /// The road is closed, but its env is marked as invalid.
    Invalid,
}

/// One env with a road 2 wide, anticlockwise round the square whose corners are (±5, ±5).
pub(crate) fn square(road: Road) -> Program {
    let device = &Device::cpu();
    let mut fields = Vec::new();
    for (name, size) in [("center", 5.0), ("inner", 4.0), ("outer", 6.0)] {
        let corners = [(-size, -size), (size, -size), (size, size), (-size, size)];
        let (mut layout, buffer) = upload(device, name, &corners.map(|(x, y)| vec3(x, y, 0.0)));
        layout.is_open = road == Road::Open;
        fields.push((layout, buffer));
    }
    fields.push(upload(device, "arclen", &[0.0_f32, 10.0, 20.0, 30.0]));
    fields.push(upload(device, "length", &[40.0_f32]));
    fields.push(upload(device, "count", &[4]));
    let (mut layout, buffer) = upload(device, "valid", &[road != Road::Invalid]);
    layout.is_validity = true;
    fields.push((layout, buffer));
    let outputs: Outputs = fields.into_iter().collect();
    Program::builder(device, &[0]).given(outputs).build().unwrap()
}

/// Makes a field of one env that holds `row`.
fn upload<T: Element>(device: &Device, name: &str, row: &[T]) -> (ChannelLayout, Buffer) {
    let stream = device.stream().unwrap();
    let buffer = device.alloc_of::<T>(name, 1, row.len()).unwrap();
    stream.upload(&buffer, row).unwrap();
    stream.synchronize().unwrap();
    (ChannelLayout::new(name, T::TYPE, &[row.len()]), buffer)
}
