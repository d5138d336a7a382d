//! The CPU backend, which follows CUDA's rules for streams and graph capture.

#[allow(unsafe_code)]
mod execute;
#[allow(unsafe_code)]
mod memory;
mod queue;
#[allow(unsafe_code)]
mod races;
mod sparse;
mod spread;
#[allow(unsafe_code)]
mod tiles;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::{Backend, DeviceKind, Handle, Queue};
use crate::Result;
use execute::Mode;
use memory::Memory;
pub use memory::Storage;
use queue::CpuQueue;
use sparse::RunningEnvs;

/// The order in which a checking device runs the threads of each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// From the first thread to the last.
    Forwards,
    /// From the last thread to the first.
    Backwards,
    /// From the last env to the first, with the threads of each forwards.
    EnvsBackwards,
    /// Forwards, with so many threads in each call of the kernel.
    InRunsOf(usize),
    /// In an order drawn from this seed.
    Shuffled(u64),
    /// Forwards, and a launch in which two threads race for an element fails.
    Tracked,
}

/// Gives so many bytes, if there is room.
type Allocate = fn(usize) -> Option<Box<dyn Storage>>;

/// The CPU as a device.
#[derive(Debug)]
pub struct Cpu {
    mode: Mode,
    /// Without an allocator of the user's, memory comes from the heap.
    allocate: Option<Allocate>,
}

impl Cpu {
    /// Runs the threads of a launch in parallel.
    pub fn fast() -> Self {
        Self { mode: Mode::default(), allocate: None }
    }

    /// Runs all work on the thread that waits for it, one kernel thread at a time.
    pub fn checking(order: Order) -> Self {
        Self { mode: Mode { order: Some(order), ..Mode::default() }, ..Self::fast() }
    }

    /// Lets a checking device share the envs of a plain Rust kernel among the cores, once they have
    /// proved slow.
    pub fn spreading(mut self, spreads: bool) -> Self {
        self.mode.spreads = spreads;
        self
    }

    /// Has a checking device work on only these `envs` of a batch of `batch_envs`. The rows of the
    /// others are never touched.
    #[doc(hidden)]
    pub fn running_only(mut self, batch_envs: usize, envs: &[usize]) -> Self {
        self.mode.running = Some(Arc::new(RunningEnvs::new(batch_envs, envs)));
        self
    }

    /// The cores that this process may use.
    pub fn cores() -> usize {
        // The system reads several files to find out.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        *CORES
    }

    /// Takes memory from `allocate`, and not from the heap. The device zeroes it.
    pub fn allocating(self, allocate: Allocate) -> Self {
        Self { allocate: Some(allocate), ..self }
    }
}

impl Backend for Cpu {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }

    fn alloc(&self, bytes: usize) -> Result<Option<Handle>> {
        let storage = match self.allocate {
            Some(allocate) => allocate(bytes).map(memory::zeroed),
            None => memory::on_the_heap(bytes),
        };
        Ok(storage.map(|storage| Arc::new(Memory::new(storage, bytes)) as Handle))
    }

    fn queue(&self, _: bool) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CpuQueue::new(self.mode.clone())))
    }

    fn running_envs(&self, envs: usize) -> Option<&[Range<usize>]> {
        self.mode.running.as_ref()?.among(envs)
    }
}
