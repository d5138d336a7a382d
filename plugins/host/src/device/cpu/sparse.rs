//! Runs only some envs of a batch, so that the batch can be far larger than the memory.

use std::ops::Range;

use super::execute::{self, Mode};
use crate::Result;
use crate::device::{Op, Transfer, Work};

/// The envs that run, of a batch of one size.
#[derive(Debug)]
pub(super) struct RunningEnvs {
    batch_envs: usize,
    /// They are in order, and no env is in two.
    ranges: Vec<Range<usize>>,
}

impl RunningEnvs {
    pub(super) fn new(batch_envs: usize, envs: &[usize]) -> Self {
        let mut envs: Vec<_> = envs.iter().copied().filter(|&env| env < batch_envs).collect();
        envs.sort_unstable();
        envs.dedup();
        let neighbours = envs.chunk_by(|env, next| env + 1 == *next);
        let ranges = neighbours.map(|envs| envs[0]..envs[0] + envs.len()).collect();
        Self { batch_envs, ranges }
    }

    /// The envs that run, if `envs` is the size of the batch.
    pub(super) fn among(&self, envs: usize) -> Option<&[Range<usize>]> {
        (envs == self.batch_envs).then_some(&self.ranges)
    }

    /// Makes a fill or a copy for the rows of the envs that run. Says whether `work` is such a
    /// step, with a row for each env.
    pub(super) fn run_by_rows(&self, work: &Work) -> Result<bool> {
        let rows = match work.op() {
            Op::Fill(buffer, _) => buffer.rows(),
            Op::Copy(transfer) if has_like_rows(transfer) => transfer.to().rows(),
            Op::Copy(_) | Op::Launch(_) => return Ok(false),
        };
        let Some(ranges) = self.among(rows) else { return Ok(false) };
        for rows in ranges {
            let part = Work::new(for_rows(work.op(), rows)?, None)?;
            execute::run(&part, &Mode::default())?;
        }
        Ok(true)
    }
}

/// Whether the source and any mask have the rows of the target.
fn has_like_rows(transfer: &Transfer) -> bool {
    let rows = transfer.to().rows();
    transfer.from().rows() == rows && transfer.mask().is_none_or(|mask| mask.rows() == rows)
}

/// A fill or a copy, for only these `rows`.
fn for_rows(op: &Op, rows: &Range<usize>) -> Result<Op> {
    Ok(match op {
        Op::Fill(buffer, value) => Op::Fill(buffer.view(rows.clone())?, *value),
        Op::Copy(transfer) => {
            let to = transfer.to().view(rows.clone())?;
            let from = transfer.from().view(rows.clone())?;
            let mask = transfer.mask().map(|mask| mask.view(rows.clone())).transpose()?;
            Op::Copy(Transfer::new(&to, &from, mask.as_ref())?)
        }
        Op::Launch(_) => op.clone(),
    })
}
