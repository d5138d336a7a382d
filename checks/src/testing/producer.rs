//! Records any producer of batches into a caller's graph.

use scrutineer_host::device::Poison;
use scrutineer_host::{Device, Generation, Outputs, Program, Result, Stream};

use crate::fail;
use crate::probes::compare::require_same_layouts;
use crate::probes::difference::first_difference;
use crate::probes::replay::{record, with_host_values};
use crate::registry::Finding;
use crate::subject::batch::Batch;
use crate::subject::run::poison_outputs;
use crate::subject::snapshot::Snapshot;

const ENVS: usize = 8;
/// The first seed of the batch that is recorded.
const FIRST_SEED: u64 = 11;
/// The first seed of the batch after a reseed.
const FIRST_NEW_SEED: u64 = 1009;

/// Anything that turns seeds into a batch on a device, such as a [`Program`] with work of your own
/// around it.
pub trait Producer {
    /// Enqueues the making of the batch.
    fn enqueue(&mut self, stream: &Stream) -> Result<()>;

    /// Gives each env another seed, for the work that runs from now on.
    fn reseed(&mut self, seeds: &[u64]) -> Result<()>;

    /// The buffers that hold the batch, each with a row for each env.
    fn outputs(&self) -> Outputs;
}

impl Producer for Program {
    fn enqueue(&mut self, stream: &Stream) -> Result<()> {
        Program::enqueue(self, stream, Generation::REPEAT)
    }

    fn reseed(&mut self, seeds: &[u64]) -> Result<()> {
        self.set_seeds(seeds)
    }

    fn outputs(&self) -> Outputs {
        Program::outputs(self).clone()
    }
}

/// Panics unless what `build` makes for some seeds can be recorded into a caller's graph on
/// `device`, whose replays equal running it bit for bit.
///
/// As in `capture.caller`, it is recorded on a stream that it has not seen, after a call on another
/// and as its very first call. Each graph is replayed into poisoned outputs, before and after a
/// reseed, and compared with a fresh twin.
///
/// ```
/// # use scrutineer_checks::testing::*;
/// # use scrutineer_host::{Device, Program, Unit};
/// let device = Device::cpu();
/// let maze = Unit::new(&scrutineer_examples::Maze)?;
/// assert_caller_capturable(&device, |seeds| {
///     Program::builder(&device, seeds).unit(maze.clone()).build()
/// });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[track_caller]
pub fn assert_caller_capturable<P: Producer>(device: &Device, build: impl Fn(&[u64]) -> Result<P>) {
    if let Err(finding) = judge(device, build) {
        panic!("the producer cannot go into a caller's graph: {finding}");
    }
}

fn judge<P: Producer>(device: &Device, build: impl Fn(&[u64]) -> Result<P>) -> Result<(), Finding> {
    let twins = Twins { build: &build, stream: device.stream()? };
    let original = twins.run(&Batch::consecutive(FIRST_SEED, ENVS))?;
    let reseeded = twins.run(&Batch::consecutive(FIRST_NEW_SEED, ENVS))?;
    if is_empty(&original) && is_empty(&reseeded) {
        fail!("it has no outputs or no valid env, so nothing can be compared");
    }
    for is_warm in [true, false] {
        let mut producer = build(original.batch().seeds())?;
        let stream = device.stream()?;
        if is_warm {
            producer.enqueue(&twins.stream)?;
            device.synchronize()?;
        }
        let (graph, events) = record(&stream, || producer.enqueue(&stream))?;
        if !events.iter().any(|event| event.call.is_recordable()) {
            fail!("it enqueues no work");
        }
        let require_replay = |outputs: Outputs, want: &Snapshot, when: &str| {
            let replay = || stream.launch_graph(&graph);
            let got = run_poisoned(&outputs, &stream, want.batch(), replay)?;
            require_same_layouts(&got, want)?;
            let Some(found) = difference(&got, want) else { return Ok(()) };
            twins.require_repeatable(want)?;
            let message = format!("{when}a replay differs from a fresh twin: {found}");
            Err(with_host_values(Finding::Fail(message), &events))
        };
        require_replay(producer.outputs(), &original, "")?;
        producer.reseed(reseeded.batch().seeds())?;
        require_replay(producer.outputs(), &reseeded, "after a reseed, ")?;
    }
    Ok(())
}

/// Builds fresh producers and runs them without a graph, to show what a replay should give.
struct Twins<'a, P> {
    build: &'a dyn Fn(&[u64]) -> Result<P>,
    stream: Stream,
}

impl<P: Producer> Twins<'_, P> {
    fn run(&self, batch: &Batch) -> Result<Snapshot, Finding> {
        let mut twin = (self.build)(batch.seeds())?;
        run_poisoned(&twin.outputs(), &self.stream, batch, || twin.enqueue(&self.stream))
    }

    /// Fails unless another twin gives what an `earlier` one gave.
    fn require_repeatable(&self, earlier: &Snapshot) -> Result<(), Finding> {
        let again = self.run(earlier.batch())?;
        if let Some(found) = difference(&again, earlier) {
            fail!("two twins with the same seeds differ, so no replay can be judged: {found}");
        }
        Ok(())
    }
}

fn is_empty(snapshot: &Snapshot) -> bool {
    snapshot.layouts().count() == 0 || snapshot.valid_envs().count() == 0
}

/// Poisons `outputs`, calls `run`, and reads them back.
fn run_poisoned(
    outputs: &Outputs,
    stream: &Stream,
    batch: &Batch,
    run: impl FnOnce() -> Result<()>,
) -> Result<Snapshot, Finding> {
    if let Some((layout, buffer)) = outputs.iter().find(|(_, buffer)| buffer.rows() != ENVS) {
        fail!("`{}` has {} rows for {ENVS} envs", layout.name, buffer.rows());
    }
    stream.device().synchronize()?;
    poison_outputs(Poison::First, outputs, stream)?;
    run()?;
    stream.device().synchronize()?;
    Snapshot::of(outputs, stream, batch)
}

/// The first difference between two snapshots of one batch, in words.
fn difference(got: &Snapshot, want: &Snapshot) -> Option<String> {
    for (env, seed) in want.batch().seeds().iter().enumerate() {
        if let Some(difference) = first_difference(got.specified(env), want.specified(env)) {
            return Some(format!("in env {env} (seed {seed}), {difference}"));
        }
    }
    None
}
