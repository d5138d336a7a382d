//! Finds batches on which a bounded loop stops early.

use scrutineer_host::device::{Call, Lowering, Poison};

use crate::check::skip;
use crate::{Batch, Finding, Snapshot, Subject};

const MORE_SEEDS: usize = 64;

/// A generation in which the host's poll ended a loop.
pub(crate) struct EarlyStop {
    pub(crate) snapshot: Snapshot,
    /// "the check before iteration 3 of the loop at ..."
    pub(crate) poll: String,
}

impl Subject<'_> {
    pub(crate) fn early_stops(&self) -> Result<&[EarlyStop], Finding> {
        self.known
            .early_stops
            .get_or_init(|| self.find_early_stops())
            .as_deref()
            .map_err(Clone::clone)
    }

    /// Tries both batches and envs alone, since a batch goes on until its slowest env is done. If
    /// none stops, tries further seeds.
    fn find_early_stops(&self) -> Result<Vec<EarlyStop>, Finding> {
        if self.trace()?.calls[0].events.iter().all(|event| event.call != Call::Loop) {
            skip!("it runs no bounded loop");
        }
        let [first, second] = self.usable_batches()?;
        let alone = first.spread().map(|env| first.pick([env]));
        let mut stops = Vec::new();
        for batch in [first.clone(), second.clone()].into_iter().chain(alone) {
            stops.extend(self.early_stop(&batch)?);
        }
        let further = self.further_batch(MORE_SEEDS);
        for env in 0..MORE_SEEDS {
            if stops.is_empty() {
                stops.extend(self.early_stop(&further.pick([env]))?);
            }
        }
        if stops.is_empty() {
            skip!(
                "not exercised: the loop ran to its bound for the batches and {MORE_SEEDS} more seeds"
            );
        }
        Ok(stops)
    }

    fn early_stop(&self, batch: &Batch) -> Result<Option<EarlyStop>, Finding> {
        let device = self.device(true, Lowering::Poll)?;
        let mut program = self.program_on(&device, batch)?;
        let (snapshot, events) =
            device.watch(|| self.step_over(Poison::First, &mut program, batch));
        let stop =
            events.iter().find(|event| matches!(event.call, Call::Poll { active: false, .. }));
        let snapshot = snapshot?;
        Ok(stop.map(|poll| EarlyStop { snapshot, poll: poll.to_string() }))
    }
}
