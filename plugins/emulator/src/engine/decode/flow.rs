//! Branches, and the ends of threads.

use super::Decoder;
use super::statement::{Result, Statement, refuse};
use crate::engine::parse::syntax::{Label, Operand};
use crate::engine::program::Action;
use crate::engine::registers::Width;
use crate::engine::types::Type;

impl<'m> Decoder<'m> {
    pub(super) fn flow(&mut self, s: &mut Statement<'_>) -> Result {
        s.take("uni");
        match s.opcode {
            "bra" => {
                let [Operand::Name(label)] = s.exactly()? else { refuse!("it names no label") };
                self.branch(s.scope, label)?;
            }
            "brx" => self.indexed_branch(s)?,
            "ret" => self.leave(),
            "exit" => self.emit(Action::Exit),
            "nanosleep" => {
                s.type_that(|ty| ty == Type::U32)?;
                self.emit(Action::Sleep);
            }
            _ => self.emit(Action::Trap),
        }
        Ok(())
    }

    /// Returns from a function, or ends the threads of an entry.
    pub(super) fn leave(&mut self) {
        self.emit(self.frame.return_row.map_or(Action::Exit, Action::Jump));
    }

    fn branch(&mut self, scope: usize, label: &str) -> Result {
        let Some(&Label::Instruction(target)) = self.frame.function.label(scope, label) else {
            refuse!("there is no label `{label}`");
        };
        // The target gets its operation once the whole function has been decoded.
        self.frame.branches.push((self.kernel.ops.len(), target));
        self.emit(Action::Branch(0));
        Ok(())
    }

    /// Jumps into a run of branches. An index that is out of range leads to a trap at its end.
    fn indexed_branch(&mut self, s: &mut Statement<'_>) -> Result {
        s.require(&[("idx", ())])?;
        let [index, Operand::Name(table)] = s.exactly()? else { refuse!("it names no table") };
        let Some(Label::Targets(labels)) = self.frame.function.label(s.scope, table) else {
            refuse!("there is no table `{table}`");
        };
        let index = self.source(index, Type::U32)?;
        let target = self.rows.temporary(Width::Narrow);
        let first_branch = self.kernel.ops.len() as u64 + 2;
        let count = labels.len() as u64;
        self.by_lane(target, [index], move |[index]| first_branch + index.min(count));
        self.emit(Action::Jump(target));
        for label in labels {
            self.branch(s.scope, label)?;
        }
        self.emit(Action::Trap);
        Ok(())
    }
}
