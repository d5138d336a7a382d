//! Follows the accesses of one launch to its `Whole` arguments, and finds the first race.

use std::collections::HashMap;
use std::{iter, slice};

use scrutineer_sdk::abi::ScrView;
use smallvec::SmallVec;

use crate::device::{Arg, Buffer, CpuRun, Launch, Touch, TouchKind, Tracker, Value, Work};
use crate::{Error, Result, Site};

/// What one thread did to an element.
struct Record {
    thread: u64,
    kind: TouchKind,
    /// What a plain write stored.
    stored: Option<Value>,
    site: Site,
}

impl Record {
    fn races_with(&self, other: &Self) -> bool {
        self.thread != other.thread && (self.kind != other.kind || self.stored != other.stored)
    }

    fn describe(&self, threads_per_env: u64) -> String {
        let action = match self.stored {
            Some(value) => format!("stores {value:?}"),
            None if self.kind == TouchKind::Read => "reads it".to_owned(),
            None => "updates it atomically".to_owned(),
        };
        let env = self.thread / threads_per_env;
        let thread = self.thread % threads_per_env;
        format!("thread {thread} of env {env} {action} at {}", self.site)
    }
}

/// The records of one element.
#[derive(Default)]
struct History(SmallVec<[Record; 2]>);

impl History {
    /// Keeps two different records of each kind, which conflict with any later one that can.
    fn add(&mut self, record: Record) {
        let mut of_its_kind = self.0.iter().filter(|earlier| earlier.kind == record.kind);
        let is_needed = match (of_its_kind.next(), of_its_kind.next()) {
            (None, _) => true,
            (Some(only), None) => only.thread != record.thread || only.stored != record.stored,
            (Some(_), Some(_)) => false,
        };
        if is_needed {
            self.0.push(record);
        }
    }
}

struct RaceFinder<'a> {
    work: &'a Work,
    launch: &'a Launch,
    views: &'a [ScrView],
    /// The key is an element's address, since two arguments may share a buffer.
    histories: HashMap<usize, History>,
    first_race: Option<Error>,
}

/// Runs all threads of a launch forwards, and fails if two of them race.
///
/// # Safety
/// `views` must be those of `launch`, valid for the call.
pub(super) unsafe fn run(work: &Work, launch: &Launch, views: &[ScrView]) -> Result<()> {
    let mut finder =
        RaceFinder { work, launch, views, histories: HashMap::new(), first_race: None };
    let shape = launch.shape();
    let run = CpuRun { work, shape, views, tracker: Some(&mut finder) };
    // SAFETY: passed on from the caller, and there is one run.
    unsafe { launch.kernel().run(run, &mut iter::once(0..shape.threads())) }?;
    finder.first_race.map_or(Ok(()), Err)
}

impl Tracker for RaceFinder<'_> {
    fn note(&mut self, Touch { thread, slot, index, kind, site }: Touch) {
        let Some(view) = self.views.get(slot) else { return };
        let Some(Arg::Buffer(buffer)) = self.launch.args().get(slot) else { return };
        if self.first_race.is_some() || !view.writable || index >= view.len {
            return;
        }
        let element = buffer.element();
        let address = view.data.cast::<u8>().wrapping_add(index * element.size());
        let mut record = Record { thread, kind, stored: None, site };
        if kind == TouchKind::Write {
            // SAFETY: the element is within a valid view, and its thread is waiting for this call.
            let bytes = unsafe { slice::from_raw_parts(address, element.size()) };
            record.stored = Value::from_bytes(element, bytes).ok();
        }

        let history = self.histories.entry(address.addr()).or_default();
        match history.0.iter().find(|earlier| earlier.races_with(&record)) {
            Some(earlier) => {
                let error = race(self.work, self.launch, buffer, index, earlier, &record);
                self.first_race = Some(error);
            }
            None => history.add(record),
        }
    }
}

fn race(
    work: &Work,
    launch: &Launch,
    buffer: &Buffer,
    index: usize,
    first: &Record,
    second: &Record,
) -> Error {
    let threads_per_env = launch.shape().threads_per_env as u64;
    let row = index / buffer.row_len();
    let column = index % buffer.row_len();
    let message = format!(
        "in {work}, two threads race for element {column} of row {row} of `{}`: {}, and {}",
        buffer.label(),
        first.describe(threads_per_env),
        second.describe(threads_per_env)
    );
    work.breach(message, buffer, Some(row), Some(column))
}
