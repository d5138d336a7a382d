//! Gives rows to registers, constants and intermediate values.
//!
//! PTX has a new register for nearly every value. Those that live only within one straight run of
//! instructions share rows, which keeps a warp's registers in the processor's cache. Only those that
//! may be read before they are written are filled when a warp starts.

use std::collections::{HashMap, HashSet};

use super::Decoder;
use super::jumps::Jumps;
use crate::engine::parse::syntax::{Function, Instruction, Label, Operand};
use crate::engine::program::{Input, Kernel};
use crate::engine::registers::{Row, Width};

#[derive(Default)]
pub(super) struct Rows {
    counts: [u32; 3],
    /// The shared rows of each width that hold nothing at present.
    spare: [Vec<Row>; 3],
    /// The shared rows that the present instruction has taken for itself.
    temporary: Vec<Row>,
    inputs: HashMap<(Width, Input), Row>,
    lasting: Vec<Row>,
}

impl Rows {
    /// A row that nothing else uses, and that holds anything until it is written.
    pub(super) fn new_row(&mut self, width: Width) -> Row {
        let count = &mut self.counts[width as usize];
        *count += 1;
        Row { width, index: *count - 1 }
    }

    /// A row that nothing else uses, and that may be read before it is written.
    pub(super) fn lasting(&mut self, width: Width) -> Row {
        let row = self.new_row(width);
        self.lasting.push(row);
        row
    }

    /// A row that is the caller's until it is released.
    pub(super) fn shared(&mut self, width: Width) -> Row {
        self.spare[width as usize].pop().unwrap_or_else(|| self.new_row(width))
    }

    /// A row for the rest of the present instruction.
    pub(super) fn temporary(&mut self, width: Width) -> Row {
        let row = self.shared(width);
        self.temporary.push(row);
        row
    }

    pub(super) fn input(&mut self, width: Width, input: Input) -> Row {
        if let Some(&row) = self.inputs.get(&(width, input)) {
            return row;
        }
        let row = self.new_row(width);
        self.inputs.insert((width, input), row);
        row
    }

    pub(super) fn constant(&mut self, width: Width, value: u64) -> Row {
        self.input(width, Input::Constant(value))
    }

    pub(super) fn finish(self, kernel: Kernel) -> Kernel {
        let inputs = self.inputs.into_iter().map(|((_, input), row)| (row, input));
        let (warp_inputs, launch_inputs) = inputs.partition(|(_, input)| input.varies_by_warp());
        let lasting_rows = self.lasting;
        Kernel { row_counts: self.counts, launch_inputs, warp_inputs, lasting_rows, ..kernel }
    }
}

/// How long each register of a function lives.
#[derive(Default)]
pub(super) struct Lifetimes(Vec<Lifetime>);

#[derive(Clone, Copy, PartialEq)]
enum Lifetime {
    Unused,
    /// It is written before it is read, within the straight run that starts at instruction `run`.
    /// The instructions `first` and `last` are the first and the last that mention it.
    Short {
        run: usize,
        first: usize,
        last: usize,
    },
    /// It is written before it is read too, but is mentioned in several runs.
    Long {
        first: usize,
        last: usize,
    },
    /// It may be read before it is written.
    FromStart,
}

impl Lifetimes {
    pub(super) fn of(function: &Function) -> Self {
        let labels = function.scopes.iter().flat_map(|scope| scope.labels.values());
        let labelled: HashSet<usize> = labels
            .filter_map(
                |label| if let Label::Instruction(index) = label { Some(*index) } else { None },
            )
            .collect();
        let mut lifetimes = vec![Lifetime::Unused; function.registers.len()];
        for outer in function.parameters.iter().chain(&function.results) {
            outer.for_each_register(&mut |register| lifetimes[register] = Lifetime::FromStart);
        }

        // A branch does not end a run. The lanes that take it need none of the run's values.
        let mut run = 0;
        for (index, instruction) in function.instructions.iter().enumerate() {
            // The function that is called uses the same shared rows.
            let is_call = instruction.opcode() == "call";
            if is_call || labelled.contains(&index) {
                run = index;
            }
            let mut mention = |register: usize, is_first_allowed: bool| {
                lifetimes[register] = match lifetimes[register] {
                    Lifetime::Unused if is_first_allowed => {
                        Lifetime::Short { run, first: index, last: index }
                    }
                    Lifetime::Short { run: its_run, first, .. } if its_run == run => {
                        Lifetime::Short { run, first, last: index }
                    }
                    Lifetime::Short { first, .. } | Lifetime::Long { first, .. } => {
                        Lifetime::Long { first, last: index }
                    }
                    _ => Lifetime::FromStart,
                };
            };
            let (written, read) = instruction.operands.split_at(certain_results(instruction));
            for operand in read.iter().chain(&instruction.guard) {
                operand.for_each_register(&mut |register| mention(register, false));
            }
            for operand in written {
                operand.for_each_register(&mut |register| mention(register, true));
            }
        }

        let jumps = Jumps::of(function);
        for lifetime in &mut lifetimes {
            if let Lifetime::Long { first, last } = *lifetime
                && !jumps.enter_only_at_start(first..=last)
            {
                *lifetime = Lifetime::FromStart;
            }
        }
        Self(lifetimes)
    }

    /// Takes the kind of row that the register needs.
    pub(super) fn row_for(&self, register: usize, width: Width, rows: &mut Rows) -> Row {
        match self.0.get(register) {
            Some(Lifetime::Short { .. }) => rows.shared(width),
            Some(Lifetime::Long { .. }) => rows.new_row(width),
            _ => rows.lasting(width),
        }
    }

    /// Whether anything may read what is written to the register.
    pub(super) fn is_read(&self, register: usize) -> bool {
        !matches!(self.0[register], Lifetime::Short { first, last, .. } if first == last)
    }

    fn ends_at(&self, register: usize, instruction: usize) -> bool {
        matches!(self.0[register], Lifetime::Short { last, .. } if last == instruction)
    }
}

/// The number of the first operands that `instruction` is sure to write.
fn certain_results(instruction: &Instruction) -> usize {
    let may_have_none =
        ["call", "bar", "barrier", "brx", "nanosleep"].contains(&instruction.opcode());
    match instruction.operands.first() {
        None | Some(Operand::Address(_)) => 0,
        Some(_) => usize::from(instruction.guard.is_none() && !may_have_none),
    }
}

impl Decoder<'_> {
    /// Frees the shared rows whose values end with the instruction at `index`.
    pub(super) fn release_rows_after(&mut self, index: usize, instruction: &Instruction) {
        for operand in instruction.operands.iter().chain(&instruction.guard) {
            operand.for_each_register(&mut |register| {
                if self.frame.lifetimes.ends_at(register, index) {
                    self.rows.temporary.extend(self.frame.rows.remove(&register));
                }
            });
        }
        for row in self.rows.temporary.drain(..) {
            self.rows.spare[row.width as usize].push(row);
        }
    }
}
