//! The branches within a function.

use std::ops::RangeInclusive;

use crate::engine::parse::syntax::{Function, Label, Operand};

/// A way from one instruction to another, by their indices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Jump {
    to: usize,
    from: usize,
}

/// The jumps of a function, in the order of their targets.
pub(super) struct Jumps(Vec<Jump>);

impl Jumps {
    pub(super) fn of(function: &Function) -> Self {
        let mut jumps = Vec::new();
        for (from, instruction) in function.instructions.iter().enumerate() {
            let Some(Operand::Name(name)) = instruction.operands.last() else { continue };
            let label = |name: &str| function.label(instruction.scope, name);
            let labels = match (instruction.opcode(), label(name)) {
                ("bra", own) => vec![own],
                ("brx", Some(Label::Targets(names))) => names.iter().map(|n| label(n)).collect(),
                _ => continue,
            };
            for label in labels {
                if let Some(&Label::Instruction(to)) = label {
                    jumps.push(Jump { to, from });
                }
            }
        }
        jumps.sort_unstable();
        Self(jumps)
    }

    /// Whether a thread can come to any of these `instructions` only by way of the first.
    pub(super) fn enter_only_at_start(&self, instructions: RangeInclusive<usize>) -> bool {
        let first = self.0.partition_point(|jump| jump.to <= *instructions.start());
        let mut arriving = self.0[first..].iter().take_while(|jump| jump.to <= *instructions.end());
        arriving.all(|jump| instructions.contains(&jump.from))
    }
}
