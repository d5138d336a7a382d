//! Repeats a run once, with all around it changed that must not matter.

use scrutineer_host::device::emulation::{self, Unset};
use scrutineer_host::device::{Poison, Settings, Unwritten};

use super::compare::matches_baseline;
use super::heap::with_poisoned_heap;
use super::sightings::watch_calls;
use super::unset_memory::MARKERS;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;
use crate::system::calls::Family;

/// Whether the first batch gives its baseline over poisoned buffers and heap blocks, keeps within
/// them, and draws from no shared generator. If it does not, this does not say why.
pub(crate) fn survives_hostile_run(subject: &Subject<'_>) -> bool {
    // The baseline is made first, so that it is not made over the poisoned heap.
    let Ok(baseline) = subject.baseline(&subject.batches()[0]) else { return false };
    let mut is_same = false;
    let run = || {
        let got = with_poisoned_heap(subject, || play_over_poison(subject))?;
        is_same = matches_baseline(&got, &baseline);
        Ok(())
    };
    let draws = watch_calls(subject, Family::Random, |_| true, run);
    draws.is_ok_and(|draws| draws.is_empty()) && is_same
}

fn play_over_poison(subject: &Subject<'_>) -> Result<Snapshot, Finding> {
    let unwritten = Some(Unwritten::all(Poison::First));
    let settings = Settings { unwritten, audited: true, ..subject.devices.settings() };
    let device = if subject.devices.is_emulated()? {
        let marked = emulation::Settings {
            poisoned: Unset::KernelMemory,
            marker: MARKERS[0],
            ..Default::default()
        };
        subject.devices.emulating(marked, settings)?
    } else {
        subject.devices.with(settings)?
    };
    Trial::new(subject, &device, &subject.batches()[0])?.play()
}
