//! Finds in a log of writes the first work that leads to a difference.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::registry::LoggedRun;
use crate::subject::write_log::{Entry, Operand};

/// One piece of work in one of two runs.
#[derive(Clone, Copy)]
pub(super) struct Side<'l> {
    pub(super) run: LoggedRun,
    /// The place of the entry in the log.
    pub(super) index: usize,
    pub(super) entry: &'l Entry,
}

/// The same work in two runs, which writes other values in each.
pub(super) struct Divergence<'l> {
    /// The first is that with more envs, or else the run that is judged.
    pub(super) sides: [Side<'l>; 2],
    /// The operand that is written.
    pub(super) operand: usize,
    /// The bytes of its first element to differ, in the first side's buffer.
    pub(super) bytes: Range<usize>,
}

impl Divergence<'_> {
    pub(super) fn entry(&self) -> &Entry {
        self.sides[0].entry
    }

    /// The other work that last changed the env's part of `buffer` before, if any did.
    pub(super) fn last_change<'l>(&self, log: &'l [Entry], buffer: &str) -> Option<&'l Entry> {
        let Side { run, index, entry } = self.sides[0];
        let mut earlier = last_to_first(log, LoggedRun { log_len: index, ..run });
        let last = earlier.find(|&side| has_changed(side, buffer))?;
        Some(last.entry).filter(|last| !is_same_work(last, entry))
    }

    pub(super) fn buffer(&self) -> &str {
        &self.entry().operands[self.operand].label
    }
}

/// Goes back from the end of both `runs`, along the work that `channel` depends on.
pub(super) fn first<'l>(
    log: &'l [Entry],
    mut runs: [LoggedRun; 2],
    channel: &str,
) -> Option<Divergence<'l>> {
    if runs[1].envs > runs[0].envs {
        runs.reverse();
    }
    let pairs = last_to_first(log, runs[0]).zip(last_to_first(log, runs[1]));
    let mut relevant = BTreeSet::from([channel]);
    let mut earliest = None;
    for (ours, theirs) in pairs.take_while(|(ours, theirs)| is_same_work(ours.entry, theirs.entry))
    {
        let sides = [ours, theirs];
        let operands = ours.entry.operands.iter().enumerate();
        let mut written =
            operands.clone().filter(|(_, operand)| relevant.contains(&*operand.label));
        let found =
            written.find_map(|(operand, _)| Some((operand, differing_write(sides, operand)?)));
        let Some((operand, bytes)) = found else { continue };
        earliest = Some(Divergence { sides, operand, bytes });
        let differing = operands.filter(|&(operand, _)| differs_before(sides, operand));
        relevant.extend(differing.map(|(_, operand)| operand.label.as_str()));
    }
    earliest
}

fn last_to_first(log: &[Entry], run: LoggedRun) -> impl Iterator<Item = Side<'_>> {
    let entries = log[..run.log_len].iter().enumerate().rev();
    let own = entries.filter(move |(_, entry)| entry.device == run.device);
    own.map(move |(index, entry)| Side { run, index, entry })
}

fn has_changed(side: Side<'_>, buffer: &str) -> bool {
    let mut operands = side.entry.operands.iter().enumerate();
    operands.any(|(index, Operand { label, before, after, .. })| {
        let (Some(after), Some([own, _])) = (after, own_bytes([side, side], index)) else {
            return false;
        };
        label == buffer && before[own.clone()] != after[own]
    })
}

fn is_same_work(one: &Entry, other: &Entry) -> bool {
    one.name == other.name && one.operands.len() == other.operands.len()
}

/// The bytes of an operand that are the env's in each run: its row, or all of a shared buffer.
pub(super) fn own_bytes(sides: [Side<'_>; 2], operand: usize) -> Option<[Range<usize>; 2]> {
    let has_rows = sides.iter().all(|side| side.entry.operands[operand].rows == side.run.envs);
    let ranges = sides.map(|side| {
        let len = side.entry.operands[operand].before.len();
        if !has_rows {
            return 0..len;
        }
        let row_bytes = len / side.run.envs;
        side.run.env * row_bytes..(side.run.env + 1) * row_bytes
    });
    (ranges[0].len() == ranges[1].len()).then_some(ranges)
}

pub(super) fn differs_before(sides: [Side<'_>; 2], operand: usize) -> bool {
    let Some([ours, theirs]) = own_bytes(sides, operand) else { return false };
    let before = |side: usize| &sides[side].entry.operands[operand].before;
    before(0)[ours] != before(1)[theirs]
}

/// The first element that differs after the work, and that it has changed in either run. What it
/// has left alone may rightly differ, as unused scratch does.
fn differing_write(sides: [Side<'_>; 2], operand: usize) -> Option<Range<usize>> {
    let [ours, theirs] = own_bytes(sides, operand)?;
    let [our_operand, their_operand] = sides.map(|side| &side.entry.operands[operand]);
    let size = our_operand.element_bytes;
    let start = ours.start;
    let mut pairs = elements(our_operand, ours)?.zip(elements(their_operand, theirs)?);
    let index = pairs.position(|((our_old, our_new), (their_old, their_new))| {
        our_new != their_new && (our_new != our_old || their_new != their_old)
    })?;
    Some(start + index * size..start + (index + 1) * size)
}

/// Each element in `range` before and after the work, if the operand may be written.
fn elements(
    operand: &Operand,
    range: Range<usize>,
) -> Option<impl Iterator<Item = (&[u8], &[u8])>> {
    let before = operand.before[range.clone()].chunks(operand.element_bytes);
    let after = operand.after.as_ref()?[range].chunks(operand.element_bytes);
    Some(before.zip(after))
}
