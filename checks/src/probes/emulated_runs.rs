//! Runs the batches in which the emulator looks for faults of CUDA code.

use scrutineer_host::device::{Settings, emulation};

use super::batches::{further_batch, is_too_many};
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::effort::Effort;
use crate::subject::trial::Trial;

/// With a thread for each env, these fill several warps and start a second block.
const MANY_ENVS: usize = 257;
/// Tracking races takes many times the memory that a launch touches.
const MAX_BYTES: usize = 16 << 20;

/// Plays the subject's batches and a larger one under `emulation`. Gives the envs of the largest.
pub(crate) fn play_each_batch(
    subject: &Subject<'_>,
    emulation: emulation::Settings,
) -> Result<usize, Finding> {
    let device = subject.devices.emulating(emulation, subject.devices.settings())?;
    for batch in &subject.batches()[..subject.effort.variety()] {
        Trial::new(subject, &device, batch)?.play()?;
    }
    let is_long_run = subject.schedule.undisturbed_steps.is_some();
    if subject.effort != Effort::Full || is_long_run || subject.envs() >= MANY_ENVS {
        return Ok(subject.envs());
    }

    let batch = further_batch(subject, MANY_ENVS);
    let brief = subject.brief(subject.unit().clone(), batch.clone());
    let settings = Settings { memory_limit: Some(MAX_BYTES), ..brief.devices.settings() };
    let device = brief.devices.emulating(emulation, settings)?;
    match Trial::new(&brief, &device, &batch).and_then(|mut trial| trial.play()) {
        Ok(_) => Ok(MANY_ENVS),
        Err(finding) if is_too_many(&finding) => Ok(subject.envs()),
        Err(finding) => Err(finding.when(format_args!("with {MANY_ENVS} envs"))),
    }
}
