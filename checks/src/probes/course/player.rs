//! Takes one instance of a component through scripts.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use scrutineer_host::device::Event;
use scrutineer_host::{
    Action, Buffer, ChannelLayout, Course, Device, Error, Generation, Graph, Outputs, Stream, Unit,
};
use scrutineer_sdk::effective_seed;

use super::drive::Turn;
use super::script::spell;
use super::source::Source;
use super::{Moment, Move, Script, Twist};
use crate::probes::replay::not_recorded;
use crate::recipe::Recipe;
use crate::{Batch, Finding, Snapshot, Subject};

type Tamper<'s> = Box<dyn Fn(&ChannelLayout, &mut [u8]) + Send + 's>;

pub(crate) struct Player<'s> {
    subject: &'s Subject<'s>,
    /// For each kind of move, once they are recorded.
    graphs: Vec<(Discriminant<Move>, Graph)>,
    pub(crate) course: Course,
    source: Source,
    /// Where the moves are enqueued.
    pub(crate) stream: Stream,
    batch: Batch,
    epochs: Vec<u64>,
    valid: Vec<bool>,
    layouts: Vec<ChannelLayout>,
    inputs: Vec<Buffer>,
    history: Vec<Move>,
    /// Changes all envs' rows of an input before a step.
    pub(crate) tamper: Option<Tamper<'s>>,
}

impl<'s> Player<'s> {
    pub(crate) fn new(
        subject: &'s Subject<'s>,
        device: &Device,
        recipe: &Recipe,
    ) -> Result<Self, Finding> {
        let (rig, batch, mut unit) =
            (&*subject.rig, recipe.batch.clone(), subject.unit_for(recipe)?);
        if let Twist::Without(port) = &recipe.twist {
            unit.wire(port, "");
        }
        let (source, program) = Source::new(rig, device, &batch, &recipe.twist)?;
        let rows = Vec::from_iter(batch.samples().iter().map(|&sample| rig.row(sample, 0)));
        let valid = source.stage(rig, program.stream(), &rows)?;
        let mut course = Course::new(program)?;
        course.attach(rig.components.iter().cloned()).map_err(Finding::upstream)?;
        course.attach([unit]).map_err(|error| subject.with_seed(not_attached(error), &batch))?;
        let (stream, epochs) = (course.stream().clone(), vec![0; batch.envs()]);
        let (graphs, layouts, inputs, history) = Default::default();
        let mut player = Self {
            subject,
            graphs,
            course,
            source,
            stream,
            batch,
            epochs,
            valid,
            layouts,
            inputs,
            history,
            tamper: None,
        };
        player.bind_new_buffers()?;
        Ok(player)
    }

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

    pub(crate) fn bind_new_buffers(&mut self) -> Result<(), Finding> {
        let inputs =
            self.course.inputs().alloc_like(self.course.stream().device(), self.batch.envs())?;
        self.course.bind(inputs.iter().map(|(layout, buffer)| (&*layout.name, buffer)))?;
        (self.layouts, self.inputs) =
            inputs.iter().map(|(layout, buffer)| (layout.clone(), buffer.clone())).unzip();
        Ok(())
    }

    /// The next script starts again, so that the value holds for all of it.
    pub(crate) fn set_param(&mut self, name: &str, values: &[f64]) -> Result<(), Finding> {
        self.history.extend(self.history.is_empty().then_some(Move::Start));
        Ok(self.course.set_param(self.name(), name, values)?)
    }

    /// The calls so far, as a sentence.
    pub(crate) fn calls(&self) -> String {
        spell(&self.history)
    }

    pub(crate) fn usual_script(&self) -> Script {
        match self.subject.is_driven_alike {
            true => Script::start().look().steps(0..self.subject.steps),
            false => Script::usual(&self.batch, self.subject.steps),
        }
    }

    /// Makes the script's moves, and gives the frames that it reads.
    pub(crate) fn play(&mut self, Script(script): &Script) -> Result<Snapshot, Finding> {
        let moves: Arc<[_]> =
            self.history.iter().chain(script.iter().map(|(it, _)| it)).cloned().collect();
        let mut seen: Option<Snapshot> = None;
        for (next, is_read) in script {
            self.make(next)?;
            if *is_read {
                let (result, stream) = (self.result()?, &self.stream);
                let frame = match seen {
                    Some(earlier) => earlier.then(result, stream)?,
                    None => Snapshot::of(result, stream, &self.batch)?,
                };
                seen = Some(frame.at(self.moment(Arc::clone(&moves))?));
            }
        }
        Ok(seen.unwrap_or_else(|| Snapshot::empty(&self.batch)))
    }

    fn moment(&self, moves: Arc<[Move]>) -> Result<Moment, Finding> {
        let is_step = self.history.last().and_then(Move::step).is_some();
        let is_stale = self.result()?.iter().map(|(_, it)| !is_step && !it.is_writable()).collect();
        Ok(Moment {
            moves,
            made: self.history.len(),
            has_valid_source: self.valid.clone(),
            is_stale,
        })
    }

    /// Attaches another instance, so that a step is its first. Gives our result of that step, and
    /// its.
    pub(crate) fn step_beside_a_fresh_one(
        &mut self,
        step: usize,
    ) -> Result<[Snapshot; 2], Finding> {
        let name = format!("{} from step {step}", self.name());
        self.course.attach([self.subject.unit().clone().named(&name)])?;
        let ours = self.play(&Script::default().steps(step..step + 1))?;
        Ok([ours, Snapshot::of(self.course.result(&name)?, &self.stream, &self.batch)?])
    }

    /// From now on, replays a graph for each kind of move in `script`. They are recorded on a new
    /// stream, that of a step first. Gives the subject's part of what was recorded.
    pub(crate) fn record(&mut self, Script(script): &Script) -> Result<Vec<Event>, Finding> {
        self.stream = self.stream.device().stream()?;
        let (stream, mut recorded) = (self.stream.clone(), Vec::new());
        for (kind, _) in script.iter().rev().filter(|(it, _)| *it != Move::Start) {
            if self.graphs.iter().all(|(known, _)| *known != discriminant(kind)) {
                let (graph, events) =
                    stream.device().watch(|| stream.capture(|| self.enqueue(kind)));
                self.graphs.push((discriminant(kind), graph.map_err(not_recorded)?));
                recorded.extend(self.subject.own_events(events));
            }
        }
        Ok(recorded)
    }

    pub(crate) fn make(&mut self, next: &Move) -> Result<(), Finding> {
        self.history.push(next.clone());
        if self.history == [Move::Start] {
            return Ok(());
        }
        self.prepare(next)?;
        let enqueued =
            match (self.graphs.iter().find(|(kind, _)| *kind == discriminant(next)), next) {
                (Some((_, graph)), _) => self.stream.launch_graph(graph),
                // As a graph would skip it.
                (None, Move::Cycle(mask, step)) if !mask.contains(&true) => {
                    self.enqueue(&Move::Step(*step))
                }
                (None, _) => self.enqueue(next),
            };
        enqueued.and_then(|()| self.stream.device().synchronize()).map_err(|error| {
            let finding = self.subject.with_seed(error.into(), &self.batch);
            finding.reword_failure(|message| format!("{message}. {}", self.calls()))
        })
    }

    /// Uploads the mask, the source and the inputs of a move.
    fn prepare(&mut self, next: &Move) -> Result<(), Finding> {
        let (rig, envs, before) = (&*self.subject.rig, self.batch.envs(), self.epochs.clone());
        if *next == Move::Start {
            self.epochs.fill(0);
            self.course.producer_mut().set_epochs(&self.epochs)?;
            self.course.set_mask(&vec![true; envs])?;
        }
        if let Move::Set(name, value) = next {
            self.course.set_param(self.name(), name, &vec![*value; envs])?;
        }
        if let Some(mask) = next.mask() {
            self.course.set_mask(mask)?;
            let advances = u64::from(!matches!(next, Move::Reset(_)));
            self.epochs
                .iter_mut()
                .zip(mask)
                .for_each(|(epoch, &set)| *epoch += advances * u64::from(set));
        }
        let stream = self.course.stream();
        let row = |env: usize| rig.row(self.batch.samples()[env], self.epochs[env]);
        if self.epochs != before {
            self.valid = self.source.stage(rig, stream, &Vec::from_iter((0..envs).map(row)))?;
        }
        if let Some(step) = next.step() {
            let seed = |env: usize| effective_seed(self.batch.seeds()[env], self.epochs[env]);
            let turn = |env| Turn {
                step,
                seed: if self.subject.is_driven_alike { 0 } else { seed(env) },
                row: row(env),
            };
            let rows = |env| rig.turns.rows(turn(env), rig, &self.course, &self.layouts);
            let rows = (0..envs).map(rows).collect::<Result<Vec<_>, _>>()?;
            for (input, buffer) in self.inputs.iter().enumerate() {
                let mut bytes = Vec::from_iter(rows.iter().map(|rows| &*rows[input])).concat();
                self.tamper.iter().for_each(|tamper| tamper(&self.layouts[input], &mut bytes));
                stream.upload_bytes(buffer, &bytes)?;
            }
        }
        Ok(stream.synchronize()?)
    }

    fn enqueue(&mut self, next: &Move) -> scrutineer_host::Result<()> {
        let (generation, actions): (_, &[_]) = match next {
            Move::Start => (Some(Generation::REPEAT), &[Action::OnGenerate, Action::Reset]),
            Move::Set(..) => (None, &[]),
            Move::Step(_) => (None, &[Action::Step]),
            Move::Reset(_) => (None, &[Action::Reset]),
            Move::Regenerate(_) => (None, &[Action::Regenerate]),
            Move::RegenerateWithoutReset(_) => {
                (Some(Generation::ADVANCE.masked()), &[Action::OnGenerate])
            }
            Move::Cycle(..) => (None, &[Action::Regenerate, Action::Step]),
        };
        generation.map_or(Ok(()), |it| self.course.producer_mut().enqueue(&self.stream, it))?;
        actions.iter().try_for_each(|&action| self.course.enqueue(&self.stream, action))?;
        let others = self.subject.rig.components.iter().rev().map(Unit::name);
        let mut to_reset = others.filter(|_| matches!(next, Move::RegenerateWithoutReset(_)));
        to_reset.try_for_each(|other| self.course.enqueue_reset(&self.stream, other))
    }
}

/// A source that lacks what a component declares is no defect of the component's.
fn not_attached(error: Error) -> Finding {
    match &error {
        Error::Plan { problem, .. }
            if problem.starts_with("reads") || problem.starts_with("takes") =>
        {
            Finding::Error(format!(
                "{error}. Name its producer with `made_for`, or as an upstream plugin"
            ))
        }
        _ => error.into(),
    }
}
