//! What a stream or a graph can hold, and how each kind is carried out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{ptr, slice};

use super::error::plain_finding;
use super::memory::Lease;
use super::queue::Point;
use crate::control::{Fault, Finding, Settings};
use crate::engine::{Kernel, Launch, Memory};

pub(super) type Outcome<T = ()> = Result<T, Box<Finding>>;

#[derive(Clone)]
pub(super) enum Work {
    Nothing,
    Kernel(Arc<KernelCall>),
    Copy(Transfer),
    /// A copy of what pageable memory held when it was enqueued.
    Upload {
        to: u64,
        staged: Arc<[u8]>,
    },
    Fill(Fill),
    Host(HostCall),
    Free(u64),
    /// The memory of a graph is there for as long as the graph is, so these two do nothing.
    GraphAllocation,
    GraphFree {
        _lease: Lease,
    },
    /// A wait that an event asked for.
    Wait(Point),
    /// A wait between the legacy stream and a blocking one.
    ImplicitWait(Point),
    /// The steps of a graph, from `next` on.
    Program {
        program: Arc<Program>,
        next: usize,
    },
    /// Runs `body` unless the `u32` at `condition` is 0.
    If {
        condition: u64,
        body: Arc<Program>,
    },
}

/// An instantiated graph, in an order that its edges allow.
pub(super) struct Program {
    pub(super) steps: Vec<Work>,
    pub(super) _leases: Vec<Lease>,
}

impl Program {
    pub(super) fn start(self: Arc<Self>) -> Work {
        Work::Program { program: self, next: 0 }
    }
}

pub(super) struct KernelCall {
    pub(super) kernel: Arc<Kernel>,
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) dynamic_shared_bytes: usize,
    pub(super) parameters: Vec<u8>,
    pub(super) settings: Settings,
}

impl KernelCall {
    pub(super) fn run(&self, memory: &mut Memory, note: Option<extern "C" fn()>) -> Outcome {
        let note_progress = || note.into_iter().for_each(|note| note());
        let launch = Launch {
            grid: self.grid,
            block: self.block,
            dynamic_shared_bytes: self.dynamic_shared_bytes,
            parameters: &self.parameters,
            settings: &self.settings,
            note_progress: &note_progress,
        };
        // A panic is caught here so that the stream is left in order.
        catch_unwind(AssertUnwindSafe(|| self.kernel.run(&launch, memory))).unwrap_or_else(|_| {
            let mut finding = plain_finding(Fault::Unsupported, "it hit a bug in the emulator");
            finding.tag = self.settings.tag;
            Err(finding)
        })
    }
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub(super) enum End {
    /// Memory that the driver knows, on the device or pinned.
    Known(u64),
    Pageable(u64),
}

impl End {
    pub(super) fn address(self) -> u64 {
        let (Self::Known(address) | Self::Pageable(address)) = self;
        address
    }
}

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    to: End,
    from: End,
    bytes: usize,
}

impl Transfer {
    /// # Safety
    /// A pageable end must have `bytes` bytes whenever the result is used.
    pub(super) unsafe fn new(to: End, from: End, bytes: usize) -> Self {
        Self { to, from, bytes }
    }

    /// The target, the source and the number of bytes.
    pub(super) fn parts(&self) -> (End, End, usize) {
        (self.to, self.from, self.bytes)
    }

    pub(super) fn pageable_source(&self) -> Option<&[u8]> {
        let End::Pageable(from) = self.from else { return None };
        // SAFETY: `new` was promised these bytes.
        Some(unsafe { slice::from_raw_parts(host_pointer(from), self.bytes) })
    }

    pub(super) fn run(&self, memory: &mut Memory) -> Outcome {
        let (to, from) = match (self.to, self.from) {
            (End::Known(to), End::Known(from)) => {
                let staged = live_bytes(memory, from, self.bytes)?.to_vec();
                return upload(memory, to, &staged);
            }
            (End::Known(to), End::Pageable(from)) => {
                (live_bytes(memory, to, self.bytes)?.as_mut_ptr(), host_pointer(from))
            }
            (End::Pageable(to), End::Known(from)) => {
                (host_pointer(to), live_bytes(memory, from, self.bytes)?.as_mut_ptr())
            }
            (End::Pageable(to), End::Pageable(from)) => (host_pointer(to), host_pointer(from)),
        };
        // SAFETY: a known end has just been looked up, and `new` was promised a pageable one.
        unsafe { to.copy_from(from, self.bytes) };
        Ok(())
    }
}

fn host_pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

pub(super) fn upload(memory: &mut Memory, to: u64, bytes: &[u8]) -> Outcome {
    live_bytes(memory, to, bytes.len())?.copy_from_slice(bytes);
    Ok(())
}

pub(super) fn is_set(memory: &mut Memory, condition: u64) -> Outcome<bool> {
    Ok(live_bytes(memory, condition, size_of::<u32>())?.iter().any(|&byte| byte != 0))
}

/// Bytes that were there when the work was enqueued.
fn live_bytes(memory: &mut Memory, address: u64, len: usize) -> Outcome<&mut [u8]> {
    memory.bytes(address, len).ok_or_else(|| {
        plain_finding(Fault::Stray, "a copy or a fill uses memory that was freed before it ran")
    })
}

/// Sets `count` elements of `width` bytes each.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    pub(super) to: u64,
    pub(super) value: u32,
    pub(super) width: usize,
    pub(super) count: usize,
}

impl Fill {
    pub(super) fn run(&self, memory: &mut Memory) -> Outcome {
        let bytes = live_bytes(memory, self.to, self.count * self.width)?;
        match self.width {
            1 => bytes.fill(self.value as u8),
            2 => bytes.as_chunks_mut().0.fill((self.value as u16).to_le_bytes()),
            _ => bytes.as_chunks_mut().0.fill(self.value.to_le_bytes()),
        }
        Ok(())
    }
}

/// A `CUhostFn`, whose argument is a pointer that the driver never follows.
pub(super) type HostFunction = extern "C" fn(data: usize);

#[derive(Clone, Copy)]
pub(super) struct HostCall {
    pub(super) function: HostFunction,
    pub(super) data: usize,
}
