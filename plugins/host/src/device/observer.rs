//! Lets a check take over the running of plugins' work, to look at its buffers before and after.

use std::cell::RefCell;
use std::rc::Rc;

use scopeguard::guard;

use super::{Buffer, Queue, Work};
use crate::Result;

type Observer = Rc<dyn Fn(&Submission<'_>) -> Result<()>>;

thread_local! {
    static OBSERVER: RefCell<Option<Observer>> = const { RefCell::new(None) };
}

/// Work that a plugin has enqueued on a blocking device. It runs only if the observer runs it.
pub struct Submission<'a> {
    pub(super) queue: &'a dyn Queue,
    /// What was enqueued.
    pub work: &'a Work,
    /// The [id](super::Device::id) of the device.
    pub device: u64,
}

impl Submission<'_> {
    /// Runs the work, and waits for it.
    pub fn run(&self) -> Result<()> {
        self.queue.submit(self.work.clone())?;
        self.queue.synchronize()
    }

    /// What `buffer` holds now.
    pub fn read(&self, buffer: &Buffer) -> Result<Vec<u8>> {
        let mut bytes = vec![0; buffer.byte_len()];
        self.queue.read(buffer, &mut bytes)?;
        Ok(bytes)
    }

    /// Replaces what `buffer` holds, even if the plugin may only read it.
    pub fn write(&self, buffer: &Buffer, bytes: &[u8]) -> Result<()> {
        self.queue.upload(buffer, bytes)
    }
}

/// Runs `body`, and hands to `observer` each piece of work that a plugin enqueues on this thread.
pub fn observing<T>(
    observer: impl Fn(&Submission<'_>) -> Result<()> + 'static,
    body: impl FnOnce() -> T,
) -> T {
    let outer = OBSERVER.replace(Some(Rc::new(observer)));
    let _restore = guard(outer, |outer| OBSERVER.set(outer));
    body()
}

pub(super) fn current() -> Option<Observer> {
    // A program may be dropped while its thread's locals are.
    OBSERVER.try_with(|observer| observer.borrow().clone()).ok().flatten()
}
