//! The CPU backend, which follows CUDA's rules for streams and graph capture.

#[allow(unsafe_code)]
mod execute;
mod queue;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Backend, DeviceKind, Handle, Queue};
use crate::{Error, Result};
use execute::Memory;
use queue::CpuQueue;

/// The order in which a checking device runs the threads of each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// From the first thread to the last.
    Forwards,
    /// From the last thread to the first.
    Backwards,
    /// In an order drawn from this seed.
    Shuffled(u64),
}

/// The CPU as a device.
#[derive(Debug)]
pub struct Cpu {
    order: Option<Order>,
    captures: Arc<Captures>,
}

impl Cpu {
    /// Runs the threads of a launch in parallel.
    pub fn fast() -> Self {
        Self { order: None, captures: Arc::default() }
    }

    /// Runs all work on the thread that waits for it, one kernel thread at a time.
    pub fn checking(order: Order) -> Self {
        Self { order: Some(order), ..Self::fast() }
    }
}

impl Backend for Cpu {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }

    fn alloc(&self, bytes: usize) -> Result<Option<Handle>> {
        self.captures.forbid("allocating memory")?;
        Ok(Memory::zeroed(bytes).map(|memory| Arc::new(memory) as Handle))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CpuQueue::new(self.order, Arc::clone(&self.captures))))
    }
}

/// A device's open captures, which are in CUDA's global mode: a forbidden call from any thread
/// fails and invalidates them.
#[derive(Debug, Default)]
struct Captures {
    open: AtomicUsize,
    violations: AtomicUsize,
}

impl Captures {
    fn forbid(&self, action: &'static str) -> Result<()> {
        if self.open.load(Ordering::Acquire) == 0 { Ok(()) } else { Err(self.violation(action)) }
    }

    fn violation(&self, action: &'static str) -> Error {
        self.violations.fetch_add(1, Ordering::AcqRel);
        Error::DuringCapture(action)
    }
}
