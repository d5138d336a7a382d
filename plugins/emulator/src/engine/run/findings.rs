//! Says which thread did something, and where.

use std::fmt;

use super::warp::{Group, Turn};
use super::{Grid, Launch, Result};
use crate::control::{Fault, Finding, Settings, Suspect, Text};
use crate::engine::decode::Suspected;
use crate::engine::program::{Kernel, SourceLine};
use crate::engine::registers::{LANES, Row};

const MAX_ASSERTION_BYTES: u64 = 300;

/// A thread at an operation. It displays as "thread 3 of block 0".
pub(super) struct Culprit<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    block: u64,
    /// The thread's linear index in its block.
    thread: usize,
    op: usize,
}

impl Culprit<'_> {
    pub(super) fn source(&self) -> SourceLine<'_> {
        self.kernel.source_of(self.op)
    }

    pub(super) fn finding(&self, fault: Fault, message: &str) -> Box<Finding> {
        let first_thread = self.block.wrapping_mul(self.launch.threads_per_block() as u64);
        Box::new(Finding {
            fault,
            message: Text::new(message),
            entry: Text::new(&self.kernel.name),
            file: Text::new(self.source().file),
            line: self.source().line,
            buffer: Text::default(),
            thread: first_thread.wrapping_add(self.thread as u64),
            tag: self.launch.settings.tag,
        })
    }
}

impl fmt::Display for Culprit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "thread {} of block {}", self.thread, self.block)
    }
}

impl Kernel {
    /// Fails if the kernel has a line of source that `settings` suspect.
    pub(super) fn require_no_suspect(&self, settings: &Settings) -> Result {
        let suspected = match settings.suspect {
            Suspect::WrittenVariable => &self.written_variable,
            Suspect::PlaceInGrid => &self.place_in_a_value,
            Suspect::Nothing | Suspect::Order => &None,
        };
        let Some(Suspected { file, line, variable }) =
            suspected.as_ref().filter(|suspected| !suspected.file.is_empty())
        else {
            return Ok(());
        };
        let source = SourceLine { file, line: *line };
        let message = match settings.suspect {
            Suspect::PlaceInGrid => format!(
                "at {source}, a thread's place in the grid goes into a value that is stored"
            ),
            _ => format!(
                "at {source}, it takes `{variable}` to write to, which keeps its value for all later launches"
            ),
        };
        Err(Box::new(Finding {
            fault: Fault::Suspect,
            message: Text::new(&message),
            entry: Text::new(&self.name),
            file: Text::new(file),
            line: *line,
            buffer: Text::new(variable),
            thread: u64::MAX,
            tag: settings.tag,
        }))
    }
}

impl<'a> Grid<'a> {
    pub(super) fn culprit(&self, block: u64, thread: usize, op: usize) -> Culprit<'a> {
        Culprit { kernel: self.kernel, launch: self.launch, block, thread, op }
    }
}

impl<'a> Turn<'_, 'a> {
    /// The first lane of `group`.
    pub(super) fn culprit(&self, group: Group) -> Culprit<'a> {
        self.grid.culprit(self.block.index, self.index * LANES + group.first_lane(), group.op)
    }

    /// A finding that says what the first lane of `group` does at its line.
    #[cold]
    fn deed(&self, group: Group, fault: Fault, deed: &str) -> Box<Finding> {
        let culprit = self.culprit(group);
        culprit.finding(fault, &format!("at {}, {culprit} {deed}", culprit.source()))
    }

    #[cold]
    pub(super) fn endless_loop(&self, here: Group) -> Box<Finding> {
        let budget = self.grid.launch.settings.budget;
        let deed = format!(
            "is still running after its block has taken {budget} steps, as in an endless loop"
        );
        self.deed(here, Fault::Endless, &deed)
    }

    #[cold]
    pub(super) fn endless_wait(&self, here: Group) -> Box<Finding> {
        self.deed(here, Fault::Endless, "waits in a loop for a change that no thread makes")
    }

    pub(super) fn trap(&self, here: Group) -> Box<Finding> {
        self.deed(here, Fault::Trap, "traps")
    }

    /// The rows have the address of the assertion's text, and its line.
    pub(super) fn failed_assertion(&mut self, rows: [Row; 2], here: Group) -> Box<Finding> {
        let [address, line] = rows.map(|row| self.storage.registers.get(row, here.first_lane()));
        let byte_at = |offset| Some(self.grid.memory.bytes(address.wrapping_add(offset), 1)?[0]);
        let text: Vec<u8> =
            (0..MAX_ASSERTION_BYTES).map_while(byte_at).take_while(|&byte| byte != 0).collect();
        let deed =
            format!("fails the assertion `{}` of line {line}", String::from_utf8_lossy(&text));
        self.deed(here, Fault::Trap, &deed)
    }
}
