//! Runs the operations that need only a warp's registers and a known buffer, which most are.
//!
//! This is the emulator's innermost loop. It is kept small so that its state stays in the
//! processor's registers.

use super::access::LastWindows;
use super::warp::Group;
use crate::engine::program::{Action, Op};
use crate::engine::registers::Registers;

/// How far a group has come.
pub(super) struct Stretch {
    /// The first operation that it has not run.
    pub(super) next: usize,
    pub(super) steps: usize,
}

/// Runs `group` until it passes the end of `ops`, or comes to one that is not simple.
#[inline(never)]
pub(super) fn run_simple_ops(
    ops: &[Op],
    group: Group,
    registers: &mut Registers,
    windows: &LastWindows,
) -> Stretch {
    let mut next = group.op;
    let mut skipped = 0;
    registers.activate(group.lanes);
    loop {
        next += run_unguarded_computations(ops.get(next..).unwrap_or_default(), registers);
        let Some(op) = ops.get(next) else { break };
        let active = op.picks(registers.active(), registers);
        match &op.action {
            _ if active == 0 => {}
            // Most branches take the whole group a little way ahead.
            &Action::Branch(target) if active == registers.active() && target > next => {
                skipped += target - (next + 1);
                next = target;
                continue;
            }
            Action::Access(access) => {
                let Some(direct) = &access.direct else { break };
                if let Some(next_word) = direct.next_word
                    && next + 1 < ops.len()
                    && windows.load_pair(direct, next_word, registers, active)
                {
                    next += 1;
                } else if !windows.transfer(direct, registers, active) {
                    break;
                }
            }
            _ => break,
        }
        next += 1;
    }
    Stretch { next, steps: next - group.op - skipped }
}

/// Runs such operations from the start of `ops`, and gives their number.
#[inline(always)]
fn run_unguarded_computations(ops: &[Op], registers: &mut Registers) -> usize {
    let mut rest = ops;
    while let [Op { guard: None, action: Action::Compute(compute) }, after @ ..] = rest {
        compute(registers);
        rest = after;
    }
    ops.len() - rest.len()
}
