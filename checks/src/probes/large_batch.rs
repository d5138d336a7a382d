//! Runs a few known envs at chosen places of a batch of any size.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use scrutineer_host::device::{Call, Cpu, Event, Op, Order, Settings};
use scrutineer_host::{Action, Course, Device, Error, Generation, Outputs, Program, Stream};

use super::batches::MAX_BATCH_BYTES;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::{AttachError, Player};
use crate::subject::course::script::Move;
use crate::subject::events::plugin_events;
use crate::subject::naming::error_in_batch;
use crate::subject::run::program_on;
use crate::subject::snapshot::Snapshot;
use crate::system::sparse_memory;

/// The most device memory of a batch in which only some envs run. No GPU has much more.
pub(crate) const MAX_SPARSE_BYTES: usize = 128 << 30;
/// The second step of a component shows the state that the first has left.
const STEPS: usize = 2;

/// Which envs of a large batch run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Running {
    All,
    /// Only those at the chosen places run, on the CPU. The rows of the others take no memory.
    Chosen,
}

/// What came of one run.
pub(crate) struct Attempt {
    /// The results at the chosen places, or `None` if the plugin needs all of its envs to run.
    pub(crate) outcome: Result<Option<Snapshot>, Finding>,
    /// What plugins asked of the device.
    pub(crate) events: Vec<Event>,
}

/// Valid envs, with all that it takes to run them in another batch.
pub(crate) struct KnownEnvs<'s> {
    subject: &'s Subject<'s>,
    batch: Batch,
    /// For a component, each env's inputs at each step.
    inputs: Vec<Snapshot>,
}

/// A large batch, and the known env that each of its envs is.
struct Layout {
    batch: Batch,
    known_env: Vec<usize>,
    /// The envs that run.
    running: Vec<Range<usize>>,
}

impl<'s> KnownEnvs<'s> {
    pub(crate) fn new(subject: &'s Subject<'s>, batch: Batch) -> Result<Self, Finding> {
        let mut inputs = Vec::new();
        if subject.is_component() {
            let mut player = Player::blocking(subject, &batch)?;
            player.make(&Move::Start)?;
            // A large batch is not reset between its steps.
            while inputs.len() < STEPS && !player.envs_to_reset()?.contains(&true) {
                player.make(&Move::Step(inputs.len()))?;
                inputs.push(Snapshot::of(&player.course.inputs(), player.course.stream(), &batch)?);
            }
        }
        Ok(Self { subject, batch, inputs })
    }

    pub(crate) fn envs(&self) -> usize {
        self.batch.envs()
    }

    /// What the known envs give in a batch of their own.
    pub(crate) fn run_alone(&self) -> Result<Snapshot, Finding> {
        let places: Vec<_> = (0..self.envs()).collect();
        let layout = self.lay_out(self.envs(), &places, Running::All);
        self.play(&self.subject.devices.blocking()?, &layout, &places)
    }

    /// Runs a batch of `envs` envs, in which `places` hold the known envs in turn.
    pub(crate) fn run_among(&self, envs: usize, places: &[usize], running: Running) -> Attempt {
        let layout = self.lay_out(envs, places, running);
        let device = match running {
            Running::All => self.subject.devices.blocking(),
            Running::Chosen => Ok(self.sparse_device(envs, places)),
        };
        let device = match device {
            Ok(device) => device,
            Err(finding) => return Attempt { outcome: Err(finding), events: Vec::new() },
        };

        let needs_all = Arc::new(AtomicBool::new(false));
        let noted = Arc::clone(&needs_all);
        let guard = move |event: Event| {
            if running == Running::Chosen && needs_all_envs(&event, envs) {
                noted.store(true, Ordering::Relaxed);
                return Err(Error::Unsupported("it needs all of its envs to run".to_owned()));
            }
            Ok(())
        };
        let play = || device.listen(guard, || self.play(&device, &layout, places));
        let (played, events) = device.watch(play);
        let outcome = if needs_all.load(Ordering::Relaxed) { Ok(None) } else { played.map(Some) };
        Attempt { outcome, events: plugin_events(events) }
    }

    fn lay_out(&self, envs: usize, places: &[usize], running: Running) -> Layout {
        let mut known_env: Vec<_> = (0..self.envs()).cycle().take(envs).collect();
        for (turn, &place) in places.iter().enumerate() {
            known_env[place] = turn % self.envs();
        }
        let running = match running {
            Running::All => std::iter::once(0..envs).collect(),
            Running::Chosen => places.iter().map(|&place| place..place + 1).collect(),
        };
        Layout { batch: self.batch.pick(known_env.iter().copied()), known_env, running }
    }

    fn sparse_device(&self, envs: usize, places: &[usize]) -> Device {
        let allocate = match self.subject.process.isolation {
            Some(_) => sparse_memory::allocate_guarded,
            None => sparse_memory::allocate,
        };
        let cpu = Cpu::checking(Order::Forwards).allocating(allocate).running_only(envs, places);
        let settings = Settings {
            fenced: false,
            memory_limit: Some(MAX_SPARSE_BYTES),
            ..self.subject.devices.settings()
        };
        Device::new(Box::new(cpu), settings)
    }

    /// Generates the batch or steps it, and reads the results at `places`.
    fn play(
        &self,
        device: &Device,
        layout: &Layout,
        places: &[usize],
    ) -> Result<Snapshot, Finding> {
        let subject = self.subject;
        let failure = |error| error_in_batch(subject, error, &layout.batch);
        if !subject.is_component() {
            let mut program = program_on(subject, device, &layout.batch)?;
            let stream = program.stream().clone();
            program.enqueue(&stream, Generation::REPEAT).map_err(failure)?;
            device.synchronize().map_err(failure)?;
            return read_places(program.outputs(), &stream, &layout.batch, places);
        }
        let attached = self.attach(device, layout);
        let mut course = attached.map_err(|error| error.into_finding(subject, &layout.batch))?;
        let stream = course.stream().clone();
        for inputs in &self.inputs {
            let known_env = |env| layout.known_env[env];
            upload_rows(&stream, &course.inputs(), &layout.running, inputs, known_env)?;
            course.enqueue(&stream, Action::Step).map_err(failure)?;
            device.synchronize().map_err(failure)?;
        }
        read_places(course.result(subject.unit().name())?, &stream, &layout.batch, places)
    }

    /// Puts a component on a course, with the source of each env that runs.
    fn attach(&self, device: &Device, layout: &Layout) -> Result<Course, AttachError> {
        let fixture = &self.subject.upstream.fixture;
        let envs = layout.batch.envs();
        let mut source = Vec::new();
        for channel in fixture.recording.layouts() {
            let buffer = device.alloc(&channel.name, channel.element, envs, channel.row_len())?;
            source.push((channel.clone(), buffer));
        }
        let source: Outputs = source.into_iter().collect();
        let producer =
            Program::builder(device, layout.batch.seeds()).given(source.clone()).build()?;
        let stream = producer.stream().clone();
        let recorded_env =
            |env: usize| layout.batch.samples()[env] % fixture.recording.batch().envs();
        upload_rows(&stream, &source, &layout.running, &fixture.recording, recorded_env)?;

        let mut course = Course::new(producer)?;
        course.attach(fixture.components.iter().cloned()).map_err(AttachError::Upstream)?;
        course.attach([self.subject.unit().clone()]).map_err(AttachError::Subject)?;
        let inputs = course.inputs().alloc_like(device, envs)?;
        course.bind(inputs.iter().map(|(channel, buffer)| (&*channel.name, buffer)))?;
        Ok(course)
    }
}

/// Whether a plugin's call works on the whole of a batch of `envs` envs, and not env by env.
fn needs_all_envs(event: &Event, envs: usize) -> bool {
    if event.site.is_none() {
        return false;
    }
    let buffers = || event.call.buffers().into_iter();
    let is_large = || buffers().any(|buffer| buffer.byte_len() > MAX_BATCH_BYTES);
    match &event.call {
        Call::Work(Op::Launch(launch)) if launch.shape().envs == envs => false,
        Call::Work(Op::Launch(_)) => is_large() || buffers().any(|buffer| buffer.rows() == envs),
        Call::Work(_) => is_large() && buffers().any(|buffer| buffer.rows() != envs),
        Call::Read(buffer) => buffer.rows() == envs || buffer.byte_len() > MAX_BATCH_BYTES,
        Call::Upload(buffer) => buffer.byte_len() > MAX_BATCH_BYTES,
        _ => false,
    }
}

/// Gives each env that runs the rows that `from` has for the env that `source_env` names.
fn upload_rows(
    stream: &Stream,
    to: &Outputs,
    running: &[Range<usize>],
    from: &Snapshot,
    source_env: impl Fn(usize) -> usize,
) -> Result<(), Finding> {
    for (channel, buffer) in to.iter() {
        for envs in running {
            let mut bytes = Vec::new();
            for env in envs.clone() {
                bytes.extend_from_slice(from.row(&channel.name, source_env(env))?.bytes);
            }
            stream.upload_bytes(&buffer.view(envs.clone())?, &bytes)?;
        }
    }
    Ok(stream.synchronize()?)
}

/// The envs at `places` of the `outputs` of `batch`.
fn read_places(
    outputs: &Outputs,
    stream: &Stream,
    batch: &Batch,
    places: &[usize],
) -> Result<Snapshot, Finding> {
    let gathered = outputs.alloc_like(stream.device(), places.len())?;
    for ((_, to), (_, from)) in gathered.iter().zip(outputs.iter()) {
        for (row, &place) in places.iter().enumerate() {
            stream.copy(&to.view(row..row + 1)?, &from.view(place..place + 1)?, None)?;
        }
    }
    Snapshot::of(&gathered, stream, &batch.pick(places.iter().copied()))
}
