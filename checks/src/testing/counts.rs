//! Counts of work, which unlike times are the same on every machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use scrutineer_host::device::{Call, Event, Op};
use scrutineer_host::{Buffer, Device};

/// Something that is counted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Counter {
    /// Launches of the kernel with this name.
    LaunchesOf(String),
    /// Launches of any kernel.
    Launches,
    /// Copies: on the device, to it and from it.
    Copies,
    /// The bytes of the buffers that those copies fill, whatever a mask selects.
    Bytes,
    /// Fills of a buffer.
    Fills,
    /// Buffers that are allocated.
    Allocations,
    /// Waits for the device, those of a readback and of a bounded loop among them.
    Syncs,
    /// Kernels that are registered. A GPU compiles each, or finds it in a cache.
    Compiles,
    /// Graphs that are recorded.
    Recordings,
    /// Graphs that are launched.
    Replays,
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LaunchesOf(kernel) => write!(f, "launches of `{kernel}`"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

/// What a closure asked of a device, from any thread. The work in a graph counts when it is
/// recorded, and not at each replay.
///
/// ```
/// # use scrutineer_checks::testing::*;
/// # use scrutineer_host::{Device, Generation, Program, Unit};
/// # let (device, polar) = (Device::cpu(), Unit::new(&scrutineer_track::Polar)?);
/// let mut program = Program::builder(&device, &[1, 2, 3]).unit(polar).build()?;
/// let (_, first) = WorkCounts::of(&device, || program.generate(Generation::ADVANCE));
/// first.expect(Counter::Recordings, 1).expect(Counter::Allocations, 0);
///
/// let each = WorkCounts::per_iteration(&device, [3, 8], |steps| {
///     (0..steps).for_each(|_| program.generate(Generation::ADVANCE).unwrap());
/// })?;
/// assert_eq!(each.to_string(), "syncs: 1, replays: 1");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkCounts(BTreeMap<Counter, u64>);

/// A count that does not grow by a whole number for each iteration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the count of {counter} is uneven: {} in {} iterations and {} in {}. Look for work that only \
     some iterations do",
    counts[0], iterations[0], counts[1], iterations[1]
)]
#[non_exhaustive]
pub struct UnevenCount {
    /// Which count.
    pub counter: Counter,
    /// The lengths of the two passes.
    pub iterations: [usize; 2],
    /// The count in each.
    pub counts: [u64; 2],
}

impl WorkCounts {
    /// Runs `body` and counts.
    pub fn of<T>(device: &Device, body: impl FnOnce() -> T) -> (T, Self) {
        let counts = Arc::new(Mutex::new(Self::default()));
        let shared = Arc::clone(&counts);
        let count = move |event: Event| {
            shared.lock().add(&event.call);
            Ok(())
        };
        let result = device.listen(count, body);
        (result, std::mem::take(&mut counts.lock()))
    }

    /// The exact work of one iteration, from a `pass` of each of two lengths, so that what a pass
    /// does once cancels. A short pass before them, for what only the first does, is not counted.
    ///
    /// # Panics
    /// Unless the first length is the shorter.
    #[track_caller]
    pub fn per_iteration(
        device: &Device,
        iterations @ [short, long]: [usize; 2],
        mut pass: impl FnMut(usize),
    ) -> Result<Self, UnevenCount> {
        assert!(
            short < long,
            "the first pass must be the shorter, but {short} is not below {long}"
        );
        pass(short);
        let (passes, more) =
            (iterations.map(|it| Self::of(device, || pass(it)).1), (long - short) as u64);
        let mut each = Self::default();
        for counter in BTreeSet::from_iter(passes.iter().flat_map(|it| it.0.keys())) {
            let (counter, counts) =
                (counter.clone(), passes.each_ref().map(|it| it.get(counter.clone())));
            match counts[1].checked_sub(counts[0]).filter(|growth| growth % more == 0) {
                None => return Err(UnevenCount { counter, iterations, counts }),
                Some(growth) => each.0.extend((growth > 0).then_some((counter, growth / more))),
            }
        }
        Ok(each)
    }

    /// One count.
    pub fn get(&self, counter: Counter) -> u64 {
        self.0.get(&counter).copied().unwrap_or(0)
    }

    /// Panics with all counts, unless this one is exactly `count`.
    #[track_caller]
    pub fn expect(&self, counter: Counter, count: u64) -> &Self {
        let got = self.get(counter.clone());
        assert!(got == count, "the count of {counter} is {got}, not {count} ({self})");
        self
    }

    fn add(&mut self, call: &Call) {
        use Counter::*;
        let copy = |to: &Buffer| vec![(Copies, 1), (Bytes, to.byte_len())];
        let counted = match call {
            Call::Work(Op::Launch(it)) => {
                vec![(Launches, 1), (LaunchesOf(it.kernel().name().into()), 1)]
            }
            Call::Work(Op::Copy(it)) => copy(it.to()),
            Call::Work(Op::Fill(..)) => vec![(Fills, 1)],
            Call::Upload(buffer) => copy(buffer),
            Call::Read(buffer) => [copy(buffer), vec![(Syncs, 1)]].concat(),
            Call::Synchronize | Call::Poll { .. } => vec![(Syncs, 1)],
            Call::Alloc(_) => vec![(Allocations, 1)],
            Call::LoadKernel(_) => vec![(Compiles, 1)],
            Call::Capture => vec![(Recordings, 1)],
            Call::LaunchGraph => vec![(Replays, 1)],
            _ => Vec::new(),
        };
        for (counter, more) in counted {
            *self.0.entry(counter).or_default() += more as u64;
        }
    }
}

impl fmt::Display for WorkCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each =
            Vec::from_iter(self.0.iter().map(|(counter, count)| format!("{counter}: {count}")));
        f.write_str(&if each.is_empty() { "no work".to_owned() } else { each.join(", ") })
    }
}
