//! All that the driver knows, and the lock on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use super::capture::Capture;
use super::context::Contexts;
use super::event::Event;
use super::function::Function;
use super::graph::{Graph, Node};
use super::memory::Heap;
use super::module::LoadedModule;
use super::pool::Pools;
use super::queue::Stream;
use super::stream::DefaultStream;
use super::thread::ThreadId;
use super::work::Program;
use super::{Error, Result};

#[derive(Default)]
pub(super) struct Driver {
    pub(super) contexts: Contexts,
    pub(super) heap: Heap,
    pub(super) pools: Pools,
    pub(super) modules: Table<LoadedModule>,
    pub(super) functions: Table<Function>,
    pub(super) streams: Table<Stream>,
    pub(super) default_streams: BTreeMap<(ThreadId, DefaultStream), Handle>,
    /// The streams that may have work to run or a finding to report.
    pub(super) busy_streams: BTreeSet<Handle>,
    pub(super) events: Table<Event>,
    pub(super) captures: Table<Capture>,
    pub(super) graphs: Table<Graph>,
    pub(super) nodes: Table<Node>,
    pub(super) executables: Table<Arc<Program>>,
    pub(super) note_progress: Option<extern "C" fn()>,
}

pub(super) fn lock() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What C takes for a pointer to a context, a stream or the like. None is ever used twice.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Handle(pub(super) usize);

impl Handle {
    pub(super) const NULL: Self = Self(0);

    pub(super) fn fresh() -> Self {
        // No pointer of a real driver's has the top bit set.
        static NEXT: AtomicUsize = AtomicUsize::new(1 << (usize::BITS - 1));
        Self(NEXT.fetch_add(align_of::<usize>(), Ordering::Relaxed))
    }
}

/// The live things of one kind.
pub(super) struct Table<T>(BTreeMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub(super) fn add(&mut self, item: T) -> Handle {
        let handle = Handle::fresh();
        self.0.insert(handle, item);
        handle
    }

    pub(super) fn get(&self, handle: Handle) -> Result<&T> {
        self.0.get(&handle).ok_or(Error::InvalidHandle)
    }

    pub(super) fn get_mut(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or(Error::InvalidHandle)
    }

    pub(super) fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.remove(&handle).ok_or(Error::InvalidHandle)
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut()
    }
}
