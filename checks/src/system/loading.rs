//! Prepares a worker for its library, and notes what loading that does to the process.

use std::hint::black_box;
use std::sync::Arc;
use std::{fmt, mem, ptr};

use serde::{Deserialize, Serialize};

use super::state::{Change, ProcessState};
use super::{calls, clock, floats};

/// Sets one process apart from others, by its date and by where things lie in its memory. The
/// system moves addresses only by whole pages, and under a debugger not at all.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Variation(pub usize);

/// Readies this process for the one library that it is for.
pub fn prepare_for_library(variation: Option<Variation>) {
    calls::prepare_worker();
    if let Some(variation) = variation {
        variation.apply();
    }
}

/// Runs `load`, which opens that library.
pub fn load_without_traps<T>(load: impl FnOnce() -> T) -> T {
    let library = load();
    // Traps would crash the kit's own arithmetic, and so fail checks that are not about them.
    floats::turn_traps_off();
    library
}

impl Variation {
    fn apply(self) {
        let Self(index) = self;
        clock::move_process_ahead(index);
        // Blocks of many sizes also use up those that the allocator has kept for reuse.
        for size in (1..=index + 1).flat_map(|_| (16..1024).step_by(48)) {
            mem::forget(black_box(Vec::<u8>::with_capacity(size)));
        }
        let len = (index + 1) * (68 << 10);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: the call makes a new mapping, which moves the later ones and is never used.
        unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_NONE, flags, -1, 0) };
    }
}

/// What loading a library did to a worker.
#[derive(Clone)]
pub struct LoadingEffects {
    pub(crate) changes: Vec<Change>,
    /// The state in which the plugins were first run.
    pub(crate) state_after: Arc<ProcessState>,
}

impl LoadingEffects {
    /// As [`load_without_traps`], and notes what changes meanwhile.
    pub fn of<T>(load: impl FnOnce() -> T) -> (T, Self) {
        let before = ProcessState::now();
        let (library, after) = load_without_traps(|| (load(), ProcessState::now()));
        let changes = after.changes_since(&before);
        (library, Self { changes, state_after: Arc::new(after.with_present_float_mode()) })
    }
}

impl fmt::Debug for LoadingEffects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadingEffects").field("changes", &self.changes).finish_non_exhaustive()
    }
}
