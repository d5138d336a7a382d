//! The descriptors, memory mappings and threads that plugin code on one thread has made, and that
//! no thread has given back.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, mem};

use scrutineer_host::scope;

use super::calls::{self, Family, Sighting};

/// Tells open files apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FileId(libc::dev_t, libc::ino_t);

impl FileId {
    /// The file that `descriptor` leads to, if it is open.
    pub(super) fn of(descriptor: c_int) -> Option<Self> {
        // SAFETY: all zeros is a `stat`, and the call writes nothing else.
        unsafe {
            let mut status: libc::stat = mem::zeroed();
            let is_open = libc::fstat(descriptor, &mut status) == 0;
            is_open.then_some(Self(status.st_dev, status.st_ino))
        }
    }
}

/// What is known of a thread. Both it and the thread that starts it fill this in.
#[derive(Default)]
pub(super) struct Thread {
    /// Its `pthread_t`.
    pub(super) handle: AtomicUsize,
    /// The system's number for it, or 0 until it runs.
    pub(super) id: AtomicI32,
    pub(super) is_detached: AtomicBool,
}

impl Thread {
    fn has_ended(&self) -> bool {
        let id = self.id.load(SeqCst);
        id != 0 && !fs::exists(format!("/proc/self/task/{id}")).unwrap_or(false)
    }
}

#[derive(Clone)]
enum Handle {
    Descriptor(c_int, FileId),
    Mapping(Range<usize>),
    Thread(Arc<Thread>),
}

/// What sort of thing is still held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    Descriptor,
    Mapping,
    RunningThread,
    /// A thread keeps its stack until it is joined or detached, even after its end.
    UnjoinedThread,
}

impl Resource {
    pub(crate) const ALL: [Self; 4] =
        [Self::Descriptor, Self::Mapping, Self::RunningThread, Self::UnjoinedThread];

    /// How many the whole process has, where the system says.
    pub(crate) fn count_in_process(self) -> Option<usize> {
        let folder = match self {
            Self::Descriptor => "/proc/self/fd",
            Self::RunningThread => "/proc/self/task",
            Self::Mapping | Self::UnjoinedThread => return None,
        };
        Some(fs::read_dir(folder).ok()?.count())
    }
}

#[derive(Clone)]
struct Entry {
    account: usize,
    handle: Handle,
    origin: Sighting,
}

impl Entry {
    /// Whether it is such a `resource`, and has not been given back in a way that no hook follows.
    fn holds(&self, resource: Resource) -> bool {
        match (&self.handle, resource) {
            (Handle::Descriptor(descriptor, file), Resource::Descriptor) => {
                FileId::of(*descriptor) == Some(*file)
            }
            (Handle::Mapping(_), Resource::Mapping) => true,
            (Handle::Thread(thread), Resource::RunningThread) => !thread.has_ended(),
            (Handle::Thread(thread), Resource::UnjoinedThread) => !thread.is_detached.load(SeqCst),
            _ => false,
        }
    }
}

static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
/// Whether there are entries, so that most calls need no lock.
static HAS_ENTRIES: AtomicBool = AtomicBool::new(false);

thread_local! {
    static OPEN_ACCOUNT: Cell<Option<usize>> = const { Cell::new(None) };
}

fn with_entries<T>(work: impl FnOnce(&mut Vec<Entry>) -> T) -> T {
    calls::unwatched(|| {
        let mut entries = ENTRIES.lock().unwrap_or_else(PoisonError::into_inner);
        let result = work(&mut entries);
        HAS_ENTRIES.store(!entries.is_empty(), SeqCst);
        result
    })
}

/// Changes the entries for a hook, if there are any.
fn update(change: impl FnOnce(&mut Vec<Entry>)) {
    if HAS_ENTRIES.load(SeqCst) {
        calls::unless_nested(|| with_entries(change));
    }
}

/// What one piece of work has made. It is forgotten when this is dropped.
pub(crate) struct Holdings {
    account: usize,
}

impl Holdings {
    /// Runs `work` with a new account.
    pub(crate) fn of<T>(work: impl FnOnce() -> T) -> (Self, T) {
        static NEXT_ACCOUNT: AtomicUsize = AtomicUsize::new(0);
        let account = NEXT_ACCOUNT.fetch_add(1, SeqCst);
        let holdings = Self { account };
        (holdings, super::with_value(&OPEN_ACCOUNT, Some(account), || scope::naming(work)))
    }

    /// The call that made each `resource` that is still held.
    pub(crate) fn held(&self, resource: Resource) -> Vec<Sighting> {
        with_entries(|entries| {
            let ours = entries.iter().filter(|entry| entry.account == self.account);
            let held = ours.filter(|entry| entry.holds(resource));
            held.map(|entry| entry.origin.clone()).collect()
        })
    }
}

impl Drop for Holdings {
    fn drop(&mut self) {
        with_entries(|entries| entries.retain(|entry| entry.account != self.account));
    }
}

/// Whether what this thread makes now goes to an account.
pub(super) fn is_following() -> bool {
    OPEN_ACCOUNT.get().is_some() && scope::current().is_some()
}

fn add(function: &'static str, handle: impl FnOnce() -> Option<Handle>) {
    let Some(account) = OPEN_ACCOUNT.get().filter(|_| is_following()) else { return };
    calls::unless_nested(|| {
        if let Some(handle) = handle() {
            let origin = Sighting::here(Family::Blocking, function);
            with_entries(|entries| entries.push(Entry { account, handle, origin }));
        }
    });
}

pub(super) fn add_descriptor(function: &'static str, descriptor: c_int) {
    // A number is given out again only once it has been closed.
    let has_number =
        |entry: &Entry| matches!(entry.handle, Handle::Descriptor(old, _) if old == descriptor);
    update(|entries| entries.retain(|entry| !has_number(entry)));
    add(function, || Some(Handle::Descriptor(descriptor, FileId::of(descriptor)?)));
}

pub(super) fn add_mapping(function: &'static str, addresses: Range<usize>) {
    add(function, || Some(Handle::Mapping(addresses)));
}

/// Takes `addresses` out of the mappings, of which a part before or after them may stay.
pub(super) fn remove_mapping(addresses: Range<usize>) {
    update(|entries| {
        for entry in mem::take(entries) {
            let Handle::Mapping(mapping) = &entry.handle else {
                entries.push(entry);
                continue;
            };
            let before = mapping.start..mapping.end.min(addresses.start);
            let after = mapping.start.max(addresses.end)..mapping.end;
            for part in [before, after].into_iter().filter(|part| !part.is_empty()) {
                entries.push(Entry { handle: Handle::Mapping(part), ..entry.clone() });
            }
        }
    });
}

pub(super) fn add_thread(function: &'static str, thread: &Arc<Thread>) {
    add(function, || Some(Handle::Thread(Arc::clone(thread))));
}

/// Forgets a thread that is being joined, or that did not start.
pub(super) fn remove_thread(is_it: impl Fn(&Thread) -> bool) {
    let is_removed =
        |entry: &Entry| matches!(&entry.handle, Handle::Thread(thread) if is_it(thread));
    update(|entries| entries.retain(|entry| !is_removed(entry)));
}

pub(super) fn detach_thread(handle: usize) {
    update(|entries| {
        for entry in entries {
            if let Handle::Thread(thread) = &entry.handle
                && thread.handle.load(SeqCst) == handle
            {
                thread.is_detached.store(true, SeqCst);
            }
        }
    });
}
