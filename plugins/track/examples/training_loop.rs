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
        let (steps, position) = (b.scratch("steps", 1)?, b.output(Channel::new("position"))?);
        let args = (b.seeds()?, b.read("count")?, b.read("center")?, steps, position);
        let (advance, stop) = (b.kernel::<drive>()?, b.kernel::<park>()?);
        Ok(Instance::new(move |ctx| ctx.launch(advance, EACH_ENV, args))
            .with_reset(move |ctx, mask| ctx.launch(stop, EACH_ENV, (mask, steps, position))))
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
        let (done, finished) =
            (b.output(Channel::new("done"))?, b.output(Channel::new("finished"))?);
        let args = (
            b.read("valid")?,
            b.read("progress.laps")?,
            b.read("collision.band.oob")?,
            done,
            finished,
        );
        let decide = b.kernel::<judge>()?;
        Ok(Instance::new(move |ctx| ctx.launch(decide, EACH_ENV, args)))
    }
}

/// Gives the episodes that ended, and how many of them with a lap.
fn train(device: &Device, envs: usize, steps: usize) -> scrutineer_host::Result<(u64, usize)> {
    let seeds = Vec::from_iter(0..envs as u64);
    let mut course =
        Course::new(Program::builder(device, &seeds).pipeline(&Pipeline::new(track())?).build()?)?;
    course.attach([Unit::new(&Car)?, Unit::new(&Checkpoints)?, Unit::new(&Progress)?])?;
    course.attach([Unit::new(&BandCollision)?, Unit::new(&Referee)?])?;
    course.set_input(HALF_EXTENTS, &vec![vec2(0.01, 0.01); envs])?;
    let position = course.result("car")?.get("position")?.1.clone();
    course.bind([(POSITION, &position), (BOX_POSITION, &position)])?;

    let (stream, done) =
        (course.stream().clone(), course.result("referee")?.get("done")?.1.clone());
    let graph = stream.capture(|| {
        course.enqueue(&stream, Action::Step)?;
        stream.copy(course.mask(), &done, None)?;
        course.enqueue(&stream, Action::Regenerate)
    })?;
    let mut laps = 0;
    for _ in 0..steps {
        stream.launch_graph(&graph)?;
        laps += course.read::<bool>("referee", "finished")?.iter().filter(|&&lap| lap).count();
    }
    Ok((course.producer().epochs()?.iter().sum(), laps))
}

fn main() -> scrutineer_host::Result<()> {
    let device = Device::cuda(0).unwrap_or_else(|_| Device::cpu());
    let (episodes, laps) = train(&device, 64, 300)?;
    println!("{episodes} episodes ended on {}, {laps} of them with a lap", device.kind());
    Ok(())
}

#[test]
fn episodes_end_both_ways() {
    let (episodes, laps) = train(&Device::cpu(), 8, 200).unwrap();
    assert!(episodes >= 16 && (1..episodes as usize).contains(&laps), "{episodes} {laps}");
}
