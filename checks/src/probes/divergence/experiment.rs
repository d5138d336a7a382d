//! Finds out what a launch reads, by running it again on buffers that are changed one at a time.
//!
//! That works for a kernel in any language, and on any device.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;

use scrutineer_host::device::{Submission, observing};
use scrutineer_host::{Buffer, Error};

use super::search::{Divergence, Side, differs_before, own_bytes};

/// Why a launch writes other values in two runs.
#[derive(Clone)]
pub(super) enum Reading {
    /// It reads what this buffer, which the plugin may write, happened to hold.
    Unset(String),
    /// It reads a part of this input that the runs differ in.
    Input(String),
    /// It reads the rows of other envs in this buffer.
    OtherEnvs(String),
    /// The buffers do not decide what it writes.
    Unrepeatable,
}

impl Reading {
    pub(super) fn buffer(&self) -> Option<&str> {
        match self {
            Self::Unset(buffer) | Self::Input(buffer) | Self::OtherEnvs(buffer) => Some(buffer),
            Self::Unrepeatable => None,
        }
    }
}

/// Other contents for one operand.
struct Change {
    operand: usize,
    bytes: Vec<u8>,
    /// Whether it is to the env's own row, and not to those of the others.
    is_to_own_row: bool,
}

/// All that is tried on one launch.
struct Experiment {
    name: String,
    changes: Vec<Change>,
    /// The element that is looked at after each run.
    operand: usize,
    bytes: Range<usize>,
}

/// `run_check` must enqueue the same work as when the log was kept. It is cut short at the launch.
pub(super) fn find_reading(
    divergence: &Divergence<'_>,
    run_check: impl FnOnce(),
) -> Option<Reading> {
    let experiment = Experiment::new(divergence);
    let place = divergence.sides[0].index;
    let submitted = Cell::new(0);
    let reading = Rc::new(OnceCell::new());
    let found = Rc::clone(&reading);
    let observe = move |submission: &Submission<'_>| {
        let index = submitted.replace(submitted.get() + 1);
        if index < place {
            return submission.run();
        }
        if index == place && submission.work.to_string() == experiment.name {
            found.get_or_init(|| experiment.make(submission));
        }
        Err(Error::Invalid("the experiment is over".to_owned()))
    };
    observing(observe, run_check);
    reading.get().cloned().flatten()
}

impl Experiment {
    fn new(divergence: &Divergence<'_>) -> Self {
        let sides = divergence.sides;
        let operands = 0..divergence.entry().operands.len();
        let own_rows = operands.clone().filter_map(|operand| as_in_other_run(sides, operand));
        let other_rows = operands.filter_map(|operand| all_like_own_row(sides[0], operand));
        Self {
            name: divergence.entry().name.clone(),
            changes: own_rows.chain(other_rows).collect(),
            operand: divergence.operand,
            bytes: divergence.bytes.clone(),
        }
    }

    fn make(&self, submission: &Submission<'_>) -> Option<Reading> {
        let buffers: Vec<_> = submission.work.op().buffers().map(|(buffer, _)| buffer).collect();
        let contents = buffers.iter().map(|buffer| submission.read(buffer).ok());
        let contents: Vec<_> = contents.collect::<Option<_>>()?;
        let written_after = |change: Option<&Change>| {
            for (buffer, bytes) in buffers.iter().zip(&contents) {
                submission.write(buffer, bytes).ok()?;
            }
            if let Some(change) = change {
                submission.write(buffers[change.operand], &change.bytes).ok()?;
            }
            submission.run().ok()?;
            let written = submission.read(buffers[self.operand]).ok()?;
            written.get(self.bytes.clone()).map(<[u8]>::to_vec)
        };
        let usual = written_after(None)?;
        if written_after(None)? != usual {
            return Some(Reading::Unrepeatable);
        }
        let matters =
            |change: &&Change| written_after(Some(change)).is_some_and(|got| got != usual);
        let change = self.changes.iter().find(matters)?;
        Some(change.reading(buffers[change.operand]))
    }
}

impl Change {
    fn reading(&self, buffer: &Buffer) -> Reading {
        let label = buffer.label().to_owned();
        if !self.is_to_own_row {
            Reading::OtherEnvs(label)
        } else if buffer.is_writable() {
            Reading::Unset(label)
        } else {
            Reading::Input(label)
        }
    }
}

/// Gives the env what it had in the other run, if that differs.
fn as_in_other_run(sides: [Side<'_>; 2], operand: usize) -> Option<Change> {
    let [ours, theirs] = own_bytes(sides, operand).filter(|_| differs_before(sides, operand))?;
    let mut bytes = sides[0].entry.operands[operand].before.clone();
    bytes[ours].copy_from_slice(&sides[1].entry.operands[operand].before[theirs]);
    Some(Change { operand, bytes, is_to_own_row: true })
}

/// Gives every env the row of the one that differs. Unlike a marker, that cannot lead a kernel astray.
fn all_like_own_row(side: Side<'_>, operand: usize) -> Option<Change> {
    let [own, _] = own_bytes([side, side], operand)?;
    let before = &side.entry.operands[operand].before;
    let bytes = before[own.clone()].repeat(before.len().checked_div(own.len())?);
    (bytes != *before).then_some(Change { operand, bytes, is_to_own_row: false })
}
