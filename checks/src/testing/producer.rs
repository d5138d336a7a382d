//! Records any producer of batches into a caller's graph.

use scrutineer_host::device::Poison;
use scrutineer_host::{Device, Generation, Outputs, Program, Result, Stream};

use crate::check::fail;
use crate::probes::compare::{first_difference, require_same_layouts};
use crate::probes::poison::fill;
use crate::probes::replay::{record, suspect};
use crate::{Batch, Finding, Snapshot};

const ENVS: usize = 8;
const FIRST_SEEDS: [u64; 2] = [11, 1009];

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
/// # use scrutineer_host::{Device, Pipeline, Program};
/// let (device, tracks) = (Device::cpu(), Pipeline::new(scrutineer_track::track())?);
/// assert_caller_capturable(&device, |seeds| {
///     Program::builder(&device, seeds).pipeline(&tracks).build()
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
    let (batches, eager) = (FIRST_SEEDS.map(|it| Batch::consecutive(it, ENVS)), device.stream()?);
    let twin = |batch: &Batch| {
        let mut twin = build(batch.seeds())?;
        poisoned(&twin.outputs(), &eager, batch, || twin.enqueue(&eager))
    };
    let wanted = [twin(&batches[0])?, twin(&batches[1])?];
    if wanted.iter().all(|it| it.layouts().count() == 0 || it.valid_envs().count() == 0) {
        fail!("it has no outputs or no valid env, so nothing can be compared");
    }
    for warm in [true, false] {
        let (mut producer, stream) = (build(batches[0].seeds())?, device.stream()?);
        if warm {
            producer.enqueue(&eager).and_then(|()| device.synchronize())?;
        }
        let (graph, events) = record(&stream, || producer.enqueue(&stream))?;
        if !events.iter().any(|event| event.call.is_recordable()) {
            fail!("it enqueues no work");
        }
        for (want, when) in wanted.iter().zip(["", "after a reseed, "]) {
            if !when.is_empty() {
                producer.reseed(want.batch().seeds())?;
            }
            let got = poisoned(&producer.outputs(), &stream, want.batch(), || {
                stream.launch_graph(&graph)
            })?;
            require_same_layouts(&got, want)?;
            let Some(found) = difference(&got, want) else { continue };
            if let Some(found) = difference(&twin(want.batch())?, want) {
                fail!("two twins with the same seeds differ, so no replay can be judged: {found}");
            }
            let message = format!("{when}a replay differs from a fresh twin: {found}");
            return Err(suspect(Finding::Fail(message), &events));
        }
    }
    Ok(())
}

/// What `run` makes of poisoned outputs.
fn poisoned(
    outputs: &Outputs,
    stream: &Stream,
    batch: &Batch,
    run: impl FnOnce() -> Result<()>,
) -> Result<Snapshot, Finding> {
    if let Some((layout, buffer)) = outputs.iter().find(|(_, buffer)| buffer.rows() != ENVS) {
        fail!("`{}` has {} rows for {ENVS} envs", layout.name, buffer.rows());
    }
    stream.device().synchronize()?;
    fill(Poison::First, outputs, stream)?;
    run().and_then(|()| stream.device().synchronize())?;
    Snapshot::of(outputs, stream, batch)
}

fn difference(got: &Snapshot, want: &Snapshot) -> Option<String> {
    want.batch().seeds().iter().enumerate().find_map(|(env, seed)| {
        let (_, difference) = first_difference(got.specified(env), want.specified(env))?;
        Some(format!("in env {env} (seed {seed}), {difference}"))
    })
}
