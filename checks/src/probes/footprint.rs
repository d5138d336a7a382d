//! The memory that each env of a batch takes.

use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::trial::Trial;
use crate::system::ledger::Account;

/// The device memory that an instance for `batch` takes.
pub(crate) fn device_bytes(subject: &Subject<'_>, batch: &Batch) -> Result<usize, Finding> {
    let device = subject.devices.blocking()?;
    let _instance = Trial::new(subject, &device, batch)?;
    Ok(device.allocated())
}

/// The bytes that an instance holds.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub(crate) device: usize,
    /// What the plugin holds on its own heap. It is `None` if none of that was seen.
    pub(crate) heap: Option<usize>,
}

impl Footprint {
    /// The footprint of an instance for `batch`.
    fn of(subject: &Subject<'_>, batch: &Batch) -> Result<Self, Finding> {
        let device = subject.devices.blocking()?;
        let (account, instance) = Account::of(false, || Trial::new(subject, &device, batch));
        let _instance = instance?;
        let heap = account.held_bytes();
        Ok(Self { device: device.allocated(), heap: (heap > 0).then_some(heap) })
    }

    /// What one more env adds.
    pub(crate) fn per_env(subject: &Subject<'_>) -> Result<Self, Finding> {
        let batch = &subject.batches()[0];
        let one = Self::of(subject, &batch.pick([0]))?;
        let two = Self::of(subject, &batch.pick([0, 0]))?;
        let heap = two.heap.map(|heap| heap.saturating_sub(one.heap.unwrap_or(0)));
        Ok(Self { device: two.device.saturating_sub(one.device), heap })
    }

    pub(crate) fn total(self) -> usize {
        self.device + self.heap.unwrap_or(0)
    }
}
