//! Takes one instance of a component through scripts.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use scrutineer_host::device::Event;
use scrutineer_host::{
    Action, Buffer, ChannelLayout, Course, Device, Error, Generation, Graph, Outputs, Stream, scope,
};
use scrutineer_sdk::effective_seed;

use super::drive::Turn;
use super::fixture::ComponentFixture;
use super::history::{History, Moment};
use super::recorder::Recorder;
use super::script::{Move, Script};
use super::source::{Source, SourceVariant};
use super::step_inputs::EnvContract;
use super::witness::WitnessedEnvs;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::events::own_events;
use crate::subject::naming::error_in_batch;
use crate::subject::run::unit_for;
use crate::subject::snapshot::Snapshot;

type Tamper<'s> = Box<dyn Fn(&ChannelLayout, &mut [u8]) + Send + 's>;

/// Why a component could not be put on its course.
pub(crate) enum AttachError {
    /// The host could not attach a component that runs before the subject.
    Upstream(Error),
    /// The host could not attach the subject.
    Subject(Error),
    /// Something else went wrong, such as the making of the source.
    Other(Finding),
}

impl<E: Into<Finding>> From<E> for AttachError {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}

impl AttachError {
    /// What the error means for a check of `subject` on `batch`.
    pub(crate) fn into_finding(self, subject: &Subject<'_>, batch: &Batch) -> Finding {
        match self {
            Self::Upstream(error) => Finding::upstream(error),
            // A source that lacks what a component declares is no defect of the component's.
            Self::Subject(error @ Error::Source { .. }) => Finding::Error(format!(
                "{error}. Name its producer with `made_for`, or as an upstream plugin"
            )),
            Self::Subject(error) => error_in_batch(subject, error, batch),
            Self::Other(finding) => finding,
        }
    }
}

/// One instance of a component on its course.
pub(crate) struct Player<'s> {
    pub(super) subject: &'s Subject<'s>,
    /// A graph for each kind of move, once they are recorded. They are dropped before the course.
    graphs: Vec<(Discriminant<Move>, Graph)>,
    pub(crate) course: Course,
    source: Source,
    /// Where the moves are enqueued.
    pub(crate) stream: Stream,
    pub(super) batch: Batch,
    pub(super) epochs: Vec<u64>,
    has_valid_source: Vec<bool>,
    pub(super) input_layouts: Vec<ChannelLayout>,
    pub(super) input_buffers: Vec<Buffer>,
    /// It is set for an environment whose fields fit their roles.
    pub(super) contract: Option<Arc<EnvContract>>,
    /// For each env of an environment, the action of its next step. If that is empty or missing,
    /// the env takes that of its play, or else a random one.
    pub(crate) chosen: Vec<Vec<f64>>,
    /// The actions of an environment's last step.
    pub(super) last_actions: Option<Arc<Snapshot>>,
    history: History,
    /// It is set for an interpreted environment.
    pub(super) witnessed: Option<Arc<dyn WitnessedEnvs>>,
    /// Changes all envs' rows of an input before a step.
    pub(crate) tamper: Option<Tamper<'s>>,
}

impl<'s> Player<'s> {
    /// A fresh instance on `device`.
    pub(crate) fn new(
        subject: &'s Subject<'s>,
        device: &Device,
        config: &RunConfig,
    ) -> Result<Self, Finding> {
        Self::attach(subject, device, config)
            .map_err(|error| error.into_finding(subject, &config.batch))
    }

    /// A fresh instance on a device that runs work at once.
    pub(crate) fn blocking(
        subject: &'s Subject<'s>,
        config: impl Into<RunConfig>,
    ) -> Result<Self, Finding> {
        Self::new(subject, &subject.devices.blocking()?, &config.into())
    }

    /// A fresh instance on `device`, or the host's own error for a check that expects one.
    pub(crate) fn attach(
        subject: &'s Subject<'s>,
        device: &Device,
        config: &RunConfig,
    ) -> Result<Self, AttachError> {
        let fixture = &subject.upstream.fixture;
        let batch = config.batch.clone();
        let mut unit = unit_for(subject, config)?;
        if let SourceVariant::Without(port) = &config.source {
            unit.wire(port, "");
        }
        let (source, producer) = Source::new(&fixture.recording, device, &batch, &config.source)?;
        let epochs = vec![0; batch.envs()];
        let envs = recorded_envs(fixture, &batch, &epochs);
        let has_valid_source = source.stage(&fixture.recording, producer.stream(), &envs)?;

        let mut course = Course::new(producer)?;
        course.attach(fixture.components.iter().cloned()).map_err(AttachError::Upstream)?;
        course.attach([unit]).map_err(AttachError::Subject)?;
        let mut player = Self {
            subject,
            graphs: Vec::new(),
            stream: course.stream().clone(),
            course,
            source,
            batch,
            epochs,
            has_valid_source,
            input_layouts: Vec::new(),
            input_buffers: Vec::new(),
            contract: None,
            chosen: Vec::new(),
            last_actions: None,
            history: History::default(),
            witnessed: fixture.witness.as_ref().map(|witness| (witness.take_new_envs)()),
            tamper: None,
        };
        player.bind_new_buffers()?;
        if subject.declaration().is_environment {
            // `env.episodes` reports a field that does not fit its role.
            player.contract = player.contract().ok();
        }
        Ok(player)
    }

    /// The component's name in the course.
    pub(crate) fn name(&self) -> &'s str {
        self.subject.unit().name()
    }

    pub(crate) fn result(&self) -> Result<&Outputs, Finding> {
        Ok(self.course.result(self.name())?)
    }

    /// The batch that the source is a view of, or else the source.
    pub(crate) fn produced(&self) -> &Outputs {
        self.source.larger.as_ref().unwrap_or(self.course.producer().outputs())
    }

    /// The actions of an environment's last step.
    pub(crate) fn last_actions(&self) -> Option<&Snapshot> {
        self.last_actions.as_deref()
    }

    /// The moves so far.
    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    /// Allocates a buffer for each input, and binds it in place of any earlier one.
    pub(crate) fn bind_new_buffers(&mut self) -> Result<(), Finding> {
        let device = self.course.stream().device();
        let inputs = self.course.inputs().alloc_like(device, self.batch.envs())?;
        self.course.bind(inputs.iter().map(|(layout, buffer)| (&*layout.name, buffer)))?;
        self.input_layouts = inputs.iter().map(|(layout, _)| layout.clone()).collect();
        self.input_buffers = inputs.iter().map(|(_, buffer)| buffer.clone()).collect();
        Ok(())
    }

    /// Sets each env's value of a dynamic parameter, for all of the next script.
    pub(crate) fn set_param(&mut self, name: &str, values: &[f64]) -> Result<(), Finding> {
        // Attaching ran with the old value, so the next `Start` must not be taken as done.
        if self.history.moves() == 0 {
            self.history.push(&Move::Start);
        }
        Ok(self.course.set_param(self.name(), name, values)?)
    }

    /// The script of a run for which no check has chosen another.
    pub(crate) fn usual_script(&self) -> Script {
        let schedule = self.subject.schedule;
        if schedule.is_driven_alike {
            return Script::start().look().steps(0..schedule.steps);
        }
        Script::usual(&self.batch, &schedule)
    }

    /// Makes the script's moves, and gives the frames that it reads.
    pub(crate) fn play(&mut self, script: &Script) -> Result<Snapshot, Finding> {
        let mut recorder = Recorder::new(self.subject.schedule.retention);
        self.play_into(script, &mut recorder, |_| Ok(()))?;
        Ok(recorder.finish(&self.batch))
    }

    /// Makes the script's moves. Each frame that it reads goes to `judge`, and then to `recorder`.
    pub(crate) fn play_into(
        &mut self,
        script: &Script,
        recorder: &mut Recorder,
        mut judge: impl FnMut(&Snapshot) -> Result<(), Finding>,
    ) -> Result<(), Finding> {
        for (action, is_read) in script.moves() {
            self.make(&action)?;
            if !is_read {
                continue;
            }
            let frame = self.read(recorder.latest())?;
            judge(&frame)?;
            recorder.push(frame);
        }
        Ok(())
    }

    /// Reads the result. What has not changed since an `earlier` frame is shared with that.
    pub(crate) fn read(&self, earlier: Option<&Snapshot>) -> Result<Snapshot, Finding> {
        let frame = match earlier {
            Some(earlier) => earlier.next_frame(self.result()?, &self.stream)?,
            None => Snapshot::of(self.result()?, &self.stream, &self.batch)?,
        };
        Ok(frame.with_moment(self.moment()?))
    }

    fn moment(&self) -> Result<Moment, Finding> {
        let has_just_stepped = self.history.ends_with_step();
        let is_stale = |buffer: &Buffer| !has_just_stepped && !buffer.is_writable();
        Ok(Moment {
            history: self.history.clone(),
            has_valid_source: self.has_valid_source.clone(),
            stale_fields: self.result()?.iter().map(|(_, buffer)| is_stale(buffer)).collect(),
            actions: self.last_actions.clone().filter(|_| has_just_stepped),
            witnessed: self.witnessed.as_ref().map(Arc::downgrade),
        })
    }

    /// Attaches a fresh instance, so that `step` is its first. Gives the result of that step for
    /// this instance, and then for the fresh one.
    pub(crate) fn step_beside_a_fresh_one(
        &mut self,
        step: usize,
    ) -> Result<[Snapshot; 2], Finding> {
        let name = format!("{} from step {step}", self.name());
        self.course.attach([self.subject.unit().clone().named(&name)])?;
        let ours = self.play(&Script::default().steps(step..step + 1))?;
        let fresh = Snapshot::of(self.course.result(&name)?, &self.stream, &self.batch)?;
        Ok([ours, fresh])
    }

    /// Records a graph for each kind of move in the script, which later moves replay. They are
    /// recorded on a new stream, that of a step first. Gives the subject's part of what was
    /// recorded.
    pub(crate) fn record(&mut self, script: &Script) -> Result<Vec<Event>, Finding> {
        self.stream = self.stream.device().stream()?;
        let stream = self.stream.clone();
        let mut recorded = Vec::new();
        for (action, _) in script.moves().rev() {
            let action = &action;
            if *action == Move::Start || self.graph_for(action).is_some() {
                continue;
            }
            let (graph, events) = stream.device().watch(|| stream.capture(|| self.enqueue(action)));
            self.graphs.push((discriminant(action), graph.map_err(Finding::not_recorded)?));
            recorded.extend(own_events(self.subject, events));
        }
        Ok(recorded)
    }

    fn graph_for(&self, action: &Move) -> Option<&Graph> {
        let found = self.graphs.iter().find(|(kind, _)| *kind == discriminant(action));
        found.map(|(_, graph)| graph)
    }

    /// Makes one move, and waits for it.
    pub(crate) fn make(&mut self, action: &Move) -> Result<(), Finding> {
        self.history.push(action);
        if *action == Move::Start && self.history.moves() == 1 {
            return Ok(());
        }
        self.prepare(action)?;
        let seeds = scope::Seeds::of(self.batch.seeds());
        let step = self.history.last_step();
        let ran = seeds.during(|| scope::at_step(step, || self.run(action)));
        ran.map_err(|error| self.history().add_to(error_in_batch(self.subject, error, &self.batch)))
    }

    fn run(&mut self, action: &Move) -> scrutineer_host::Result<()> {
        let enqueued = match (self.graph_for(action), action.bare_step()) {
            (Some(graph), _) => self.stream.launch_graph(graph),
            // A graph would skip a regeneration that selects no env.
            (None, Some(step)) => self.enqueue(&Move::Step(step)),
            (None, None) => self.enqueue(action),
        };
        enqueued.and_then(|()| self.stream.device().synchronize())
    }

    /// Uploads the mask, the source and the inputs of a move.
    fn prepare(&mut self, action: &Move) -> Result<(), Finding> {
        let envs = self.batch.envs();
        if action.step().is_some() {
            self.reset_ended_envs()?;
        }
        let epochs_before = self.epochs.clone();
        match action {
            Move::Start => {
                self.epochs.fill(0);
                self.course.producer_mut().set_epochs(&self.epochs)?;
                self.course.set_mask(&vec![true; envs])?;
            }
            Move::Set(name, value) => {
                self.course.set_param(self.name(), name, &vec![*value; envs])?;
            }
            Move::Step(_) => {}
            Move::Reset(mask) | Move::Save(mask) | Move::Restore(mask) => {
                self.course.set_mask(mask)?;
            }
            Move::Regenerate(mask) | Move::RegenerateWithoutReset(mask) | Move::Cycle(mask, _) => {
                self.course.set_mask(mask)?;
                for (epoch, &is_selected) in self.epochs.iter_mut().zip(mask) {
                    *epoch += u64::from(is_selected);
                }
            }
        }
        if self.epochs != epochs_before {
            self.stage_source()?;
        }
        if let Some(step) = action.step() {
            self.upload_inputs(step)?;
        }
        Ok(self.course.stream().synchronize()?)
    }

    fn stage_source(&mut self) -> Result<(), Finding> {
        let fixture = &self.subject.upstream.fixture;
        let envs = recorded_envs(fixture, &self.batch, &self.epochs);
        self.has_valid_source =
            self.source.stage(&fixture.recording, self.course.stream(), &envs)?;
        Ok(())
    }

    pub(super) fn turn(&self, env: usize, step: usize) -> Turn {
        let epoch = self.epochs[env];
        let seed = if self.subject.schedule.is_driven_alike {
            0
        } else {
            effective_seed(self.batch.seeds()[env], epoch)
        };
        let step = self.subject.schedule.input_period.map_or(step, |period| step % period);
        let sample = self.batch.samples()[env];
        Turn { step, seed, recorded_env: self.subject.upstream.fixture.recorded_env(sample, epoch) }
    }

    fn enqueue(&mut self, action: &Move) -> scrutineer_host::Result<()> {
        let Self { course, stream, subject, .. } = self;
        match action {
            Move::Start => {
                course.producer_mut().enqueue(stream, Generation::REPEAT)?;
                course.enqueue(stream, Action::OnGenerate)?;
                course.enqueue(stream, Action::Reset)
            }
            Move::Set(..) => Ok(()),
            Move::Step(_) => course.enqueue(stream, Action::Step),
            Move::Reset(_) => course.enqueue(stream, Action::Reset),
            Move::Save(_) => course.enqueue(stream, Action::Save),
            Move::Restore(_) => course.enqueue(stream, Action::Restore),
            Move::Regenerate(_) => course.enqueue(stream, Action::Regenerate),
            Move::RegenerateWithoutReset(_) => {
                course.producer_mut().enqueue(stream, Generation::ADVANCE.masked())?;
                course.enqueue(stream, Action::OnGenerate)?;
                for other in subject.upstream.fixture.components.iter().rev() {
                    course.enqueue_reset(stream, other.name())?;
                }
                Ok(())
            }
            Move::Cycle(..) => {
                course.enqueue(stream, Action::Regenerate)?;
                course.enqueue(stream, Action::Step)
            }
        }
    }
}

/// For each env of `batch`, the env of the recording that is its source at its epoch.
fn recorded_envs(fixture: &ComponentFixture<'_>, batch: &Batch, epochs: &[u64]) -> Vec<usize> {
    let samples = batch.samples().iter().zip(epochs);
    samples.map(|(&sample, &epoch)| fixture.recorded_env(sample, epoch)).collect()
}
