//! A training loop on the host alone: step, then regenerate and reset the envs that are done, all
//! from one graph. Run it with `cargo run --release -p scrutineer-track --example training_loop`.

use scrutineer_host::{Action, Course, Device, Pipeline, Program, Unit};
use scrutineer_sdk::prelude::*;
use scrutineer_track::inputs::{BOX_POSITION, HALF_EXTENTS, POSITION};
use scrutineer_track::{BandCollision, Checkpoints, Progress, track};

const EACH_ENV: Threads = Threads::per_env(1);

/// Stands for the policy and the physics: it follows the centerline, drifting a little.
struct Car;

#[kernel]
fn drive(seed: &u64, count: &i32, center: &[Vec3], steps: &mut u32, position: &mut Vec3) {
    let points = (*count).max(1) as u32;
    let drift = Rng::new(*seed).range(-0.002, 0.002) * *steps as f32;
    *position = center[((*steps + points - 1) % points) as usize] + vec3(drift, 0.0, 0.0);
    *steps += 1;
}

#[kernel]
fn park(selected: &bool, steps: &mut u32, position: &mut Vec3) {
    if *selected {
        *steps = 0;
        *position = Vec3::ZERO;
    }
}

impl Component for Car {
    fn declare(&self) -> Declaration {
        Declaration::new("car").requires(&["count", "center"]).stateful()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let steps = b.scratch("steps", 1)?;
        let position = b.output(Channel::new("position"))?;
        let args = (b.seeds()?, b.read("count")?, b.read("center")?, steps, position);
        let drive_kernel = b.kernel::<drive>()?;
        let park_kernel = b.kernel::<park>()?;
        let instance = Instance::new(move |ctx| ctx.launch(drive_kernel, EACH_ENV, args));
        Ok(instance.with_reset(move |ctx, mask| {
            ctx.launch(park_kernel, EACH_ENV, (mask, steps, position))
        }))
    }
}

/// Ends an episode after a lap, off the road, or on a track that was rejected.
struct Referee;

#[kernel]
fn judge(valid: &bool, laps: &i32, off_road: &bool, done: &mut bool, finished: &mut bool) {
    *finished = *laps > 0;
    *done = *finished || *off_road || !*valid;
}

impl Component for Referee {
    fn declare(&self) -> Declaration {
        let reads = ["valid", "progress.laps", "collision.band.oob"];
        Declaration::new("referee").after("progress").after("collision.band").requires(&reads)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let done = b.output(Channel::new("done"))?;
        let finished = b.output(Channel::new("finished"))?;
        let valid = b.read("valid")?;
        let laps = b.read("progress.laps")?;
        let off_road = b.read("collision.band.oob")?;
        let kernel = b.kernel::<judge>()?;
        let args = (valid, laps, off_road, done, finished);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, EACH_ENV, args)))
    }
}

struct Totals {
    /// The episodes that ended.
    episodes: u64,
    /// The episodes that ended with a lap.
    laps: u64,
}

fn train(device: &Device, envs: usize, steps: usize) -> scrutineer_host::Result<Totals> {
    let seeds: Vec<u64> = (0..envs as u64).collect();
    let tracks = Program::builder(device, &seeds).pipeline(&Pipeline::new(track())?).build()?;
    let mut course = Course::new(tracks)?;
    course.attach([Unit::new(&Car)?, Unit::new(&Checkpoints)?, Unit::new(&Progress)?])?;
    course.attach([Unit::new(&BandCollision)?, Unit::new(&Referee)?])?;
    course.set_input(HALF_EXTENTS, &vec![vec2(0.01, 0.01); envs])?;
    let position = field_buffer(&course, "car", "position")?;
    course.bind([(POSITION, &position), (BOX_POSITION, &position)])?;

    let stream = course.stream().clone();
    let done = field_buffer(&course, "referee", "done")?;
    let graph = stream.capture(|| {
        course.enqueue(&stream, Action::Step)?;
        stream.copy(course.mask(), &done, None)?;
        course.enqueue(&stream, Action::Regenerate)
    })?;
    let mut laps = 0;
    for _ in 0..steps {
        stream.launch_graph(&graph)?;
        let finished = course.read::<bool>("referee", "finished")?;
        laps += finished.iter().filter(|&&lap| lap).count() as u64;
    }
    let episodes = course.producer().epochs()?.iter().sum();
    Ok(Totals { episodes, laps })
}

fn field_buffer(
    course: &Course,
    component: &str,
    field: &str,
) -> scrutineer_host::Result<scrutineer_host::Buffer> {
    let (_layout, buffer) = course.result(component)?.get(field)?;
    Ok(buffer.clone())
}

fn main() -> scrutineer_host::Result<()> {
    let device = Device::cuda(0).unwrap_or_else(|_| Device::cpu());
    let Totals { episodes, laps } = train(&device, 64, 300)?;
    println!("{episodes} episodes ended on {}, {laps} of them with a lap", device.kind());
    Ok(())
}

#[test]
fn episodes_end_both_ways() {
    let Totals { episodes, laps } = train(&Device::cpu(), 8, 200).unwrap();
    assert!(episodes >= 16, "{episodes} episodes");
    assert!((1..episodes).contains(&laps), "{laps} laps in {episodes} episodes");
}
