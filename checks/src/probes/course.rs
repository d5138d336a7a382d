//! The runs of a component that several checks make.

use std::sync::Arc;

use scrutineer_sdk::GENERATION;

use super::batches::{even_envs, usable_batches};
use super::compare::matches_baseline;
use crate::registry::Finding;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::run::baseline_of;
use crate::subject::snapshot::Snapshot;

/// What a fresh instance of a component gives for `script`.
pub(crate) fn played(
    subject: &Subject<'_>,
    batch: &Batch,
    script: Script,
) -> Result<Arc<Baseline>, Finding> {
    baseline_of(subject, RunConfig { script: Some(script), ..batch.into() })
}

/// A component's result after each of `steps`, which must rise, for one env of the first batch
/// alone and with no reset or regeneration.
pub fn stepped(subject: &Subject<'_>, env: usize, steps: &[usize]) -> Result<Snapshot, Finding> {
    let mut script = Script::start();
    let mut next = 0;
    for &step in steps {
        script = script.unseen(next..step + 1).look();
        next = step + 1;
    }
    let alone = subject.batches()[0].pick([env]);
    Player::blocking(subject, &alone)?.play(&script)
}

/// Skips the check if the component reads no source.
pub(crate) fn require_source(subject: &Subject<'_>) -> Result<(), Finding> {
    if subject.declaration().reads.fields().next().is_none() {
        skip!("it reads no source");
    }
    Ok(())
}

/// A run in which a component must reset itself.
pub(crate) struct SelfReset {
    /// It regenerates with no reset.
    pub(crate) script: Script,
    /// What the script gives with resets.
    pub(crate) want: Arc<Baseline>,
}

impl SelfReset {
    /// Skips the check unless the component claims to reset itself, and a reset would show.
    pub(crate) fn of(subject: &Subject<'_>) -> Result<Self, Finding> {
        let plugin = subject.declaration();
        if !plugin.stateful {
            skip!("not declared stateful");
        }
        if plugin.reads.fields().all(|field| field != GENERATION) {
            skip!("it does not declare that it reads `{GENERATION}`");
        }
        let [batch, _] = usable_batches(subject)?;
        let [before, after] = subject.schedule.halves();
        let with_history = Script::start().unseen(before.clone()).steps(after.clone());
        let with_history = played(subject, batch, with_history)?;
        let without_history = played(subject, batch, Script::start().steps(after.clone()))?;
        if matches_baseline(&with_history.snapshot, &without_history) {
            skip!("no env's result depended on its history");
        }

        let late = subject.schedule.late_step();
        let script_with = |regenerate: fn(Vec<bool>) -> Move| {
            Script::start()
                .unseen(before.clone())
                .then(regenerate(even_envs(batch.envs())))
                .steps(after.start..late)
                .then(regenerate(vec![true; batch.envs()]))
                .steps(late..after.end)
        };
        let want = played(subject, batch, script_with(Move::Regenerate))?;
        Ok(Self { script: script_with(Move::RegenerateWithoutReset), want })
    }
}
