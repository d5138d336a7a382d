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
    /// The bytes of the buffers that copies fill, whatever a mask selects.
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
/// # let device = Device::cpu();
/// # let maze = Unit::new(&scrutineer_examples::Maze)?;
/// let mut program = Program::builder(&device, &[1, 2, 3]).unit(maze).build()?;
/// let (_, first) = WorkCounts::of(&device, || program.generate(Generation::ADVANCE));
/// first.expect(Counter::Recordings, 1).expect(Counter::Allocations, 0);
///
/// let each = WorkCounts::per_iteration(&device, [3, 8], |steps| {
///     for _ in 0..steps {
///         program.generate(Generation::ADVANCE).unwrap();
///     }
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
    /// What was counted.
    pub counter: Counter,
    /// The lengths of the two passes.
    pub iterations: [usize; 2],
    /// The count in each pass.
    pub counts: [u64; 2],
}

impl WorkCounts {
    /// Runs `body` and counts.
    pub fn of<T>(device: &Device, body: impl FnOnce() -> T) -> (T, Self) {
        let counts = Arc::new(Mutex::new(Self::default()));
        let shared = Arc::clone(&counts);
        let count = move |event: Event| {
            shared.lock().count_call(&event.call);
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
        iterations: [usize; 2],
        mut pass: impl FnMut(usize),
    ) -> Result<Self, UnevenCount> {
        let [short, long] = iterations;
        assert!(
            short < long,
            "the first pass must be the shorter, but {short} is not below {long}"
        );
        pass(short);
        let ((), in_short) = Self::of(device, || pass(short));
        let ((), in_long) = Self::of(device, || pass(long));
        let extra_iterations = (long - short) as u64;
        let counters: BTreeSet<Counter> =
            in_short.0.keys().chain(in_long.0.keys()).cloned().collect();
        let mut each = Self::default();
        for counter in counters {
            let short_count = in_short.get(counter.clone());
            let long_count = in_long.get(counter.clone());
            if long_count < short_count || (long_count - short_count) % extra_iterations != 0 {
                return Err(UnevenCount { counter, iterations, counts: [short_count, long_count] });
            }
            if long_count > short_count {
                each.add(counter, (long_count - short_count) / extra_iterations);
            }
        }
        Ok(each)
    }

    /// The count of `counter`, which is 0 if there was no such work.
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

    fn count_call(&mut self, call: &Call) {
        match call {
            Call::Work(Op::Launch(launch)) => {
                self.add(Counter::Launches, 1);
                self.add(Counter::LaunchesOf(launch.kernel().name().into()), 1);
            }
            Call::Work(Op::Copy(copy)) => self.count_copy(copy.to()),
            Call::Work(Op::Fill(..)) => self.add(Counter::Fills, 1),
            Call::Upload(buffer) => self.count_copy(buffer),
            Call::Read(buffer) => {
                self.count_copy(buffer);
                self.add(Counter::Syncs, 1);
            }
            Call::Synchronize | Call::Poll { .. } => self.add(Counter::Syncs, 1),
            Call::Alloc(_) => self.add(Counter::Allocations, 1),
            Call::LoadKernel(_) => self.add(Counter::Compiles, 1),
            Call::Capture => self.add(Counter::Recordings, 1),
            Call::LaunchGraph => self.add(Counter::Replays, 1),
            _ => {}
        }
    }

    fn count_copy(&mut self, buffer: &Buffer) {
        self.add(Counter::Copies, 1);
        self.add(Counter::Bytes, buffer.byte_len() as u64);
    }

    fn add(&mut self, counter: Counter, amount: u64) {
        *self.0.entry(counter).or_default() += amount;
    }
}

impl fmt::Display for WorkCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("no work");
        }
        let counts: Vec<String> =
            self.0.iter().map(|(counter, count)| format!("{counter}: {count}")).collect();
        f.write_str(&counts.join(", "))
    }
}
