//! Follows the accesses of one launch to its `Whole` arguments, and finds the first race.

use std::collections::HashMap;
use std::ffi::c_void;
use std::{ptr, slice};

use scrutineer_sdk::abi::*;
use smallvec::SmallVec;

use crate::device::{Arg, Launch, Value, Work};
use crate::{Error, Result, Site, abi, scope};

#[derive(Clone, PartialEq)]
struct Touch {
    thread: u64,
    how: u32,
    /// What a plain write stored.
    stored: Option<Value>,
    site: Site,
}

impl Touch {
    fn races_with(&self, other: &Self) -> bool {
        self.thread != other.thread && (self.how != other.how || self.stored != other.stored)
    }
}

struct Tracker<'a> {
    work: &'a Work,
    launch: &'a Launch,
    views: &'a [ScrView],
    /// By address. Two touches of each kind are enough to conflict with any later one that can.
    touches: HashMap<usize, SmallVec<[Touch; 2]>>,
    /// The last site, by its file's address and its line.
    site: Option<((usize, u32), Site)>,
    race: Option<Error>,
}

/// # Safety
/// `views` must be those of `launch`, valid for the call.
pub(super) unsafe fn run(work: &Work, launch: &Launch, views: &[ScrView]) -> Result<()> {
    let mut tracker =
        Tracker { work, launch, views, touches: HashMap::new(), site: None, race: None };
    let raw = ScrTracker { data: ptr::from_mut(&mut tracker).cast(), touch };
    let all = &mut std::iter::once(0..launch.shape().threads());
    // SAFETY: passed on from the caller, and there is one run.
    unsafe { launch.kernel().run(work, launch.shape(), views, Some(&raw), all) }?;
    tracker.race.map_or(Ok(()), Err)
}

unsafe extern "C" fn touch(
    data: *mut c_void,
    site: ScrSite,
    thread: u64,
    slot: usize,
    index: usize,
    how: u32,
) {
    // SAFETY: `data` is the tracker of `run`, whose threads run one at a time.
    let tracker = unsafe { &mut *data.cast::<Tracker<'_>>() };
    // SAFETY: the kernel vouches for the site.
    scope::suspend(|| unsafe { tracker.note(site, thread, slot, index, how) });
}

impl Tracker<'_> {
    /// # Safety
    /// `raw` must keep the rules of the ABI.
    unsafe fn note(&mut self, raw: ScrSite, thread: u64, slot: usize, index: usize, how: u32) {
        let (Some(view), Some(Arg::Buffer(buffer))) =
            (self.views.get(slot), self.launch.args().get(slot))
        else {
            return;
        };
        if self.race.is_some() || !view.writable || index >= view.len {
            return;
        }
        let (element, key) = (buffer.element(), (raw.file.addr(), raw.line));
        let address = view.data.cast::<u8>().wrapping_add(index * element.size());
        // SAFETY: the element is within the view, and its thread is waiting for this call.
        let bytes = unsafe { slice::from_raw_parts(address, element.size()) };
        let stored = || Value::from_bytes(element, bytes);
        // SAFETY: passed on from the caller.
        let known = self
            .site
            .take()
            .filter(|it| it.0 == key)
            .unwrap_or_else(|| (key, unsafe { abi::site(raw) }));
        let site = self.site.insert(known).1.clone();
        let touch = Touch {
            thread,
            how,
            stored: (how == SCR_TOUCH_WRITE).then(stored).and_then(Result::ok),
            site,
        };
        let earlier = self.touches.entry(address.addr()).or_default();
        if let Some(other) = earlier.iter().find(|other| other.races_with(&touch)).cloned() {
            let (row, column) = (index / buffer.row_len(), index % buffer.row_len());
            let [first, second] = [other, touch].map(|it| self.describe(&it));
            let message = format!(
                "in {}, two threads race for element {column} of row {row} of `{}`: {first}, and {second}",
                self.work,
                buffer.label()
            );
            self.race = Some(self.work.breach(message, buffer, Some(row), Some(column)));
            return;
        }
        let mut alike = earlier.iter().filter(|other| other.how == how);
        match (alike.next(), alike.next()) {
            (Some(first), None) if (first.thread, first.stored) == (thread, touch.stored) => {}
            (_, None) => earlier.push(touch),
            _ => {}
        }
    }

    fn describe(&self, Touch { thread, how, stored, site }: &Touch) -> String {
        let threads = self.launch.shape().threads_per_env as u64;
        let deed = match (stored, *how) {
            (Some(value), _) => format!("stores {value:?}"),
            (None, SCR_TOUCH_READ) => "reads it".to_owned(),
            (None, _) => "updates it atomically".to_owned(),
        };
        format!("thread {} of env {} {deed} at {site}", thread % threads, thread / threads)
    }
}
