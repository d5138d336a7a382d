//! Runs what comes before the subject, once.

use std::sync::Arc;

use scrutineer_host::{Generation, OnInvalid, Pipeline, Program, ProgramBuilder, Unit};
use scrutineer_sdk::Kind;

use crate::registry::Finding;
use crate::subject::batch::Batch;
use crate::subject::course::fixture::{ComponentFixture, Surroundings};
use crate::subject::effort::Effort;
use crate::subject::snapshot::Snapshot;
use crate::subject::{Producer, Subject};

/// Makes the subject the unit of its name in `pipeline`. A stage's inputs become what runs before
/// it there.
pub fn in_pipeline<'a>(
    mut subject: Subject<'a>,
    mut pipeline: Pipeline<'a>,
) -> Result<Subject<'a>, Finding> {
    subject.unit = pipeline.unit_mut(subject.unit.name())?.clone();
    let earlier = pipeline.units().take_while(|unit| unit.name() != subject.unit.name());
    let earlier = earlier.cloned().collect();
    let mut subject = after_upstream(subject, earlier)?;
    subject.upstream.pipeline = Some(pipeline);
    Ok(subject)
}

/// Gives the subject the channels of `upstream` as its inputs. They are computed once, for the
/// seeds of both batches.
pub fn after_upstream<'a>(
    mut subject: Subject<'a>,
    upstream: Vec<Unit<'a>>,
) -> Result<Subject<'a>, Finding> {
    if upstream.is_empty() {
        return Ok(subject);
    }
    let is_seeded = upstream.iter().any(is_seeded);
    let program = produce(&subject, |builder| builder.units(upstream.iter().cloned()))?;
    subject.unit.feed_from(&program).map_err(Finding::upstream)?;
    subject.upstream.seeds =
        if is_seeded { both_batches(&subject).seeds().into() } else { Arc::default() };
    subject.upstream.producer = Some(Producer::OfInputs(upstream));
    use_produced_samples(&mut subject);
    Ok(subject)
}

/// Puts a component on a course. The producer runs once, for the seeds of both batches.
pub fn among<'a>(
    mut subject: Subject<'a>,
    surroundings: Surroundings<'a>,
) -> Result<Subject<'a>, Finding> {
    let program = produce(&subject, |builder| with_source(builder, &surroundings))?;
    subject.upstream.producer = Some(Producer::OfSource(surroundings.clone()));
    use_produced_samples(&mut subject);

    let default_steps = Surroundings::DEFAULT_STEPS;
    subject.schedule.max_steps = surroundings.steps;
    subject.schedule.steps = match surroundings.steps {
        Some(max_steps) if subject.declaration().is_environment => max_steps.min(default_steps),
        Some(steps) => steps,
        None => default_steps,
    };
    let recording = Snapshot::take(&program, &both_batches(&subject))?;
    subject.upstream.fixture = Arc::new(ComponentFixture::new(recording, surroundings));
    Ok(subject)
}

/// The subject on other batches. Any producer runs again, for their seeds.
pub fn on_batches<'a>(subject: &Subject<'a>, batches: [Batch; 2]) -> Result<Subject<'a>, Finding> {
    let mut moved = subject.fresh();
    moved.process = subject.process.clone();
    moved.upstream.pipeline.clone_from(&subject.upstream.pipeline);
    // A producer gives a sample to each place, whichever samples the envs then take.
    moved.set_batches(batches.clone().map(|batch| Batch::new(batch.seeds().iter().copied())));
    moved = match subject.upstream.producer.clone() {
        Some(Producer::OfInputs(units)) => after_upstream(moved, units)?,
        Some(Producer::OfSource(surroundings)) => among(moved, surroundings)?,
        None => moved,
    };
    moved.set_batches(batches);
    Ok(moved)
}

/// A program of the subject's producer, and of the subject too if it is a stage. It is `None` if no
/// seed can change what that gives.
pub(super) fn upstream_and_subject(subject: &Subject<'_>) -> Result<Option<Program>, Finding> {
    let builder = Program::builder(&subject.devices.blocking()?, subject.batches()[0].seeds());
    match &subject.upstream.producer {
        Some(Producer::OfInputs(upstream)) => {
            let units = upstream.iter().chain([subject.unit()]);
            if !units.clone().any(is_seeded) {
                return Ok(None);
            }
            Ok(Some(builder.units(units.cloned()).build()?))
        }
        Some(Producer::OfSource(surroundings)) => {
            let in_pipeline = surroundings.pipeline.iter().flat_map(Pipeline::units);
            if !in_pipeline.chain(&surroundings.units).any(is_seeded) {
                return Ok(None);
            }
            with_source(builder, surroundings).build().map(Some).map_err(Finding::upstream)
        }
        None => Ok(None),
    }
}

fn is_seeded(unit: &Unit<'_>) -> bool {
    unit.declaration().seeded
}

/// Adds the units that make a component's source.
fn with_source<'u>(
    mut builder: ProgramBuilder<'u>,
    surroundings: &Surroundings<'u>,
) -> ProgramBuilder<'u> {
    if let Some(pipeline) = &surroundings.pipeline {
        builder = builder.pipeline(pipeline);
    }
    let is_producer = |unit: &&Unit<'_>| unit.declaration().kind != Kind::Component;
    let units = surroundings.units.iter().filter(is_producer).cloned();
    builder.units(units).on_invalid(OnInvalid::Keep)
}

/// Builds the program that `add_units` describes, and generates with it.
fn produce<'u>(
    subject: &Subject<'_>,
    add_units: impl FnOnce(ProgramBuilder<'u>) -> ProgramBuilder<'u>,
) -> Result<Program, Finding> {
    // A component's regenerations take the rows of the second batch, even in a soak.
    let needs_second = subject.effort != Effort::Soak || subject.is_component();
    let batch = if needs_second { both_batches(subject) } else { subject.batches()[0].clone() };
    let builder = Program::builder(&subject.devices.late()?, batch.seeds());
    let mut program = add_units(builder).build().map_err(Finding::upstream)?;
    program.generate(Generation::REPEAT).map_err(Finding::upstream)?;
    Ok(program)
}

fn both_batches(subject: &Subject<'_>) -> Batch {
    let [first, second] = subject.batches();
    first.clone().then(second)
}

/// Makes each env's sample its place in what [`produce`] gives.
fn use_produced_samples(subject: &mut Subject<'_>) {
    let envs = subject.envs();
    let [first, second] = subject.batches();
    subject.set_batches([first.clone(), second.with_samples(envs..2 * envs)]);
}
