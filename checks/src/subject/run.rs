//! Builds instances of the subject, and runs them.

use std::sync::Arc;

use parking_lot::Mutex;
use scrutineer_host::device::{Poison, Unwritten};
use scrutineer_host::{Device, Error, Generation, Outputs, Program, Stream, Unit, scope};
use scrutineer_sdk::Kind;

use super::Subject;
use super::batch::Batch;
use super::config::{Baseline, RunConfig};
use super::course::recorder::MAX_KEPT_BYTES;
use super::course::schedule::Retention;
use super::naming::error_in_batch;
use super::snapshot::Snapshot;
use super::trial::Trial;
use crate::registry::Finding;

const POISON_HINT: &str = "The kit had filled the outputs with markers, so look for one that is \
                           read before it is written";

/// The baselines that all checks of a subject share.
type SharedBaselines = Mutex<Vec<Arc<Baseline>>>;

/// What a fresh instance gives for `config`.
pub(crate) fn run_fresh(subject: &Subject<'_>, config: &RunConfig) -> Result<Snapshot, Finding> {
    let mut settings = subject.devices.settings();
    if subject.is_component() {
        // A component writes its result as it is attached, so the poison must be there before.
        settings.unwritten = config.poison.map(Unwritten::outputs);
    }
    let mut trial = Trial::new(subject, &subject.devices.with(settings)?, config.clone())?;
    match (&mut trial, config.poison, &config.script) {
        (Trial::Program(instance), Some(poison), _) => {
            run_over_poison(subject, poison, &mut instance.program, &config.batch)
        }
        (Trial::Course(player), _, Some(script)) => player.play(script),
        _ => trial.play(),
    }
}

/// What a fresh instance gives for `config`. The subject's own batches are run only once for each
/// poison.
pub(crate) fn baseline_of(
    subject: &Subject<'_>,
    config: RunConfig,
) -> Result<Arc<Baseline>, Finding> {
    let shared: &SharedBaselines = subject.cache.get_or_default();
    let needs_all_frames = subject.schedule.retention == Retention::AllFrames;
    let suits = |known: &&Arc<Baseline>| {
        known.config == config && (known.snapshot.has_all_frames() || !needs_all_frames)
    };
    if let Some(known) = shared.lock().iter().find(suits) {
        return Ok(Arc::clone(known));
    }
    let is_plain_run_of =
        |batch: &Batch| config == RunConfig { poison: config.poison, ..batch.into() };
    let is_shared = subject.judged_batches().iter().any(is_plain_run_of);
    let snapshot = run_fresh(subject, &config)?;
    // Many large frames are cheaper to make again than to keep.
    let is_too_large =
        subject.is_component() && needs_all_frames && snapshot.run_byte_len() > MAX_KEPT_BYTES;
    let baseline = Arc::new(Baseline { config, snapshot });
    if is_shared && !is_too_large {
        shared.lock().push(Arc::clone(&baseline));
    }
    Ok(baseline)
}

/// Lets `snapshot` stand for a run of `config`, so that no check makes that run.
pub(crate) fn share_baseline(subject: &Subject<'_>, config: RunConfig, snapshot: Snapshot) {
    let shared: &SharedBaselines = subject.cache.get_or_default();
    shared.lock().push(Arc::new(Baseline { config, snapshot }));
}

/// The subject's unit, with the parameter that `config` changes.
pub(crate) fn unit_for<'a>(subject: &Subject<'a>, config: &RunConfig) -> Result<Unit<'a>, Finding> {
    let mut unit = subject.unit.clone();
    if let Some((name, value)) = &config.param {
        unit.set_param(name, *value)?;
    }
    Ok(unit)
}

/// A fresh instance for `batch` on `device`, which has not generated yet.
pub(crate) fn program_on(
    subject: &Subject<'_>,
    device: &Device,
    batch: &Batch,
) -> Result<Program, Finding> {
    build(subject.unit.clone(), device, batch)
}

pub(super) fn build(unit: Unit<'_>, device: &Device, batch: &Batch) -> Result<Program, Finding> {
    let advice = advice_on_inputs(&unit);
    let built = Program::builder(device, batch.seeds()).samples(batch.samples()).unit(unit).build();
    built.map_err(|error| match (&error, advice) {
        (Error::Call { call: "read_channel", .. }, Some(advice)) => {
            Finding::Error(format!("{error}.{advice}")).at(error.place().into())
        }
        _ => error.into(),
    })
}

/// For a stage that was given no inputs, sentences that say how to give some.
fn advice_on_inputs(unit: &Unit<'_>) -> Option<String> {
    let plugin = unit.declaration();
    if plugin.kind != Kind::Stage || unit.samples() > 0 {
        return None;
    }
    let unknown_domain = match &plugin.place {
        Some(place) if unit.slot().is_none() => {
            format!(" Its domain `{}` is unknown.", place.domain)
        }
        _ => String::new(),
    };
    Some(format!(
        "{unknown_domain} Give the stage input arrays, an upstream plugin (`--upstream`, or \
         declare `made_for`), or samples of its own"
    ))
}

/// Gives a built program the seeds and inputs of another batch.
pub(crate) fn reseed(program: &mut Program, batch: &Batch) -> Result<(), Finding> {
    program.set_seeds(batch.seeds())?;
    Ok(program.set_samples(batch.samples())?)
}

/// Runs the hot code for one generation of `batch`, which the program already has.
pub(crate) fn run_generation(
    subject: &Subject<'_>,
    program: &mut Program,
    batch: &Batch,
    generation: Generation,
) -> Result<Snapshot, Finding> {
    let stream = program.stream().clone();
    let ran = scope::Seeds::of(batch.seeds()).during(|| {
        program.enqueue(&stream, generation).and_then(|()| stream.device().synchronize())
    });
    ran.map_err(|error| error_in_batch(subject, error, batch))?;
    Snapshot::take(program, batch)
}

/// Fills the program's outputs with `poison`, and then runs one generation of `batch`.
pub(crate) fn run_over_poison(
    subject: &Subject<'_>,
    poison: Poison,
    program: &mut Program,
    batch: &Batch,
) -> Result<Snapshot, Finding> {
    poison_program(poison, program)?;
    run_generation(subject, program, batch, Generation::REPEAT)
        .map_err(|finding| finding.reword_failure(|message| format!("{message}. {POISON_HINT}")))
}

/// Fills what the plugin writes, and what the host commits that to.
pub(crate) fn poison_program(poison: Poison, program: &Program) -> Result<(), Finding> {
    poison_outputs(poison, program.staging(), program.stream())?;
    poison_outputs(poison, program.outputs(), program.stream())
}

/// Fills each of `outputs` with the marker of its type.
pub(crate) fn poison_outputs(
    poison: Poison,
    outputs: &Outputs,
    stream: &Stream,
) -> Result<(), Finding> {
    for (layout, buffer) in outputs.iter() {
        stream.fill(buffer, poison.value(layout.element))?;
    }
    Ok(stream.synchronize()?)
}
