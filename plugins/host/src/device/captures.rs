//! What is refused while a graph is being recorded, on every kind of device.

use std::sync::atomic::{AtomicUsize, Ordering};

use scopeguard::defer;

use crate::{Error, Result};

/// A device's open captures. As in CUDA's global mode, a forbidden call from any thread fails and
/// invalidates them.
#[derive(Debug, Default)]
pub(super) struct Captures {
    open: AtomicUsize,
    violations: AtomicUsize,
}

impl Captures {
    pub(super) fn any_open(&self) -> bool {
        self.open.load(Ordering::Acquire) > 0
    }

    /// Fails if any capture is open, and then invalidates it.
    pub(super) fn forbid(&self, action: &'static str) -> Result<()> {
        if self.any_open() { Err(self.violation(action)) } else { Ok(()) }
    }

    /// Invalidates the open captures, and returns the error for the `action` that did.
    pub(super) fn violation(&self, action: &'static str) -> Error {
        self.violations.fetch_add(1, Ordering::AcqRel);
        Error::DuringCapture(action)
    }

    /// Runs `record` as an open capture.
    pub(super) fn open<T>(&self, record: impl FnOnce() -> Result<T>) -> Result<T> {
        let violations = self.violations.load(Ordering::Acquire);
        self.open.fetch_add(1, Ordering::AcqRel);
        defer! { self.open.fetch_sub(1, Ordering::AcqRel); }
        let recorded = record()?;
        if self.violations.load(Ordering::Acquire) == violations {
            Ok(recorded)
        } else {
            Err(Error::CaptureInvalidated)
        }
    }
}
