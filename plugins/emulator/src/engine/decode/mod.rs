//! Turns an entry and the functions that it calls into operations.
//!
//! An instruction must use up all of its modifiers. One that is not understood is refused, since
//! ignoring it could give a wrong result.

/// Evaluates `$body` with `$T` as the integer type of the lanes that hold `$ty`.
macro_rules! with_integer {
    ($ty:expr, $T:ident => $body:expr) => {
        match ($ty.bits == 64, $ty.is_signed()) {
            (false, false) => with_type!($T = u32, $body),
            (false, true) => with_type!($T = i32, $body),
            (true, false) => with_type!($T = u64, $body),
            (true, true) => with_type!($T = i64, $body),
        }
    };
}

/// The same for an operation to which the sign makes no difference.
macro_rules! with_bits {
    ($ty:expr, $T:ident => $body:expr) => {
        if $ty.bits == 64 { with_type!($T = u64, $body) } else { with_type!($T = u32, $body) }
    };
}

/// The same for floats.
macro_rules! with_float {
    ($ty:expr, $T:ident => $body:expr) => {
        if $ty.bits == 64 { with_type!($T = f64, $body) } else { with_type!($T = f32, $body) }
    };
}

macro_rules! with_type {
    ($T:ident = $Type:ty, $body:expr) => {{
        type $T = $Type;
        $body
    }};
}

mod access;
mod bits;
mod calls;
mod compare;
mod convert;
mod emit;
mod float;
mod flow;
mod integer;
mod jumps;
mod operands;
mod rows;
mod statement;
mod suspects;
mod together;

use std::collections::HashMap;

use super::module::Module;
use super::parse::syntax::{Function, Instruction, Operand};
use super::program::{Action, Guard, Kernel, SourceLine};
use super::registers::{Mask, Row};
use super::types::Type;
use crate::control::{Fault, Finding, Text};
use calls::Callee;
use rows::{Lifetimes, Rows};
use statement::{Refusal, Result, Statement, refuse};
pub(super) use suspects::Suspected;

/// The most bytes of an entry's parameters, and of a thread's local memory.
const MAX_PARAMETER_BYTES: usize = 32_764;
const MAX_LOCAL_BYTES: usize = 512 << 10;

pub(super) fn decode(
    module: &Module,
    name: &str,
    entry: &Function,
) -> std::result::Result<Kernel, Box<Finding>> {
    let kernel = Kernel {
        name: name.to_owned(),
        max_threads: entry.max_threads,
        required_threads: entry.required_threads,
        written_variable: suspects::written_variable(module, entry),
        place_in_a_value: suspects::place_in_a_value(module, entry),
        ..Kernel::default()
    };
    let mut decoder = Decoder {
        module,
        kernel,
        rows: Rows::default(),
        callees: HashMap::new(),
        shared_variables: HashMap::new(),
        carry: None,
        frame: Frame::new(entry),
        instruction: None,
        guard: None,
        line: (0, 0),
    };
    match decoder.entry(entry) {
        Ok(()) => Ok(decoder.rows.finish(decoder.kernel)),
        Err(refusal) => Err(decoder.finding(&refusal)),
    }
}

struct Decoder<'m> {
    module: &'m Module,
    kernel: Kernel,
    rows: Rows,
    /// The functions that have been decoded. One that is still under way is `None`.
    callees: HashMap<&'m str, Option<Callee>>,
    /// The address of each of the module's shared variables that has been used.
    shared_variables: HashMap<&'m str, u64>,
    /// The carry flag, once an instruction has needed it.
    carry: Option<Row>,
    frame: Frame<'m>,
    instruction: Option<&'m Instruction>,
    /// The guard that the next operation gets.
    guard: Option<Guard>,
    /// The index of the next operation's file, and its line.
    line: (u32, u32),
}

/// What is known of the function that is being decoded.
struct Frame<'m> {
    function: &'m Function,
    lifetimes: Lifetimes,
    /// The row of each register that has one.
    rows: HashMap<usize, Row>,
    /// The address of each of its shared and local variables that has been used.
    addresses: HashMap<usize, u64>,
    /// The index of the local variable that holds its parameters and those of its calls.
    parameter_area: Option<usize>,
    /// The row with each lane's operation to return to. An entry has none.
    return_row: Option<Row>,
    /// Each branch's operation, with the index of the instruction that it leads to.
    branches: Vec<(usize, usize)>,
}

impl<'m> Frame<'m> {
    fn new(function: &'m Function) -> Self {
        Self {
            function,
            lifetimes: Lifetimes::default(),
            rows: HashMap::new(),
            addresses: HashMap::new(),
            parameter_area: None,
            return_row: None,
            branches: Vec::new(),
        }
    }
}

impl<'m> Decoder<'m> {
    fn entry(&mut self, entry: &'m Function) -> Result {
        for parameter in &entry.parameters {
            let &Operand::Variable(index) = parameter else { refuse!("a parameter is a register") };
            let variable = &entry.variables[index];
            let end = variable.offset + variable.bytes;
            if variable.is_unsupported || end > MAX_PARAMETER_BYTES {
                refuse!("the parameter `{}` is too large, or of an unknown type", variable.name);
            }
            self.kernel.parameters.push(variable.offset..end);
        }
        self.decode_callees_of(entry, 0)?;
        self.kernel.start = self.kernel.ops.len();
        self.frame = Frame::new(entry);
        self.body()?;
        if self.kernel.local.bytes > MAX_LOCAL_BYTES {
            refuse!("a thread has more than CUDA's 512 KiB of local memory");
        }
        Ok(())
    }

    /// Decodes the function of the present frame.
    fn body(&mut self) -> Result {
        let function = self.frame.function;
        self.instruction = None;
        if let Some(directive) = &function.unsupported {
            refuse!("it does not know `{directive}`");
        }
        self.frame.lifetimes = Lifetimes::of(function);
        let mut first_ops = Vec::with_capacity(function.instructions.len() + 1);
        for (index, instruction) in function.instructions.iter().enumerate() {
            first_ops.push(self.kernel.ops.len());
            self.instruction = Some(instruction);
            self.set_line(self.module.source_of(instruction));
            self.guarded(instruction)?;
            self.release_rows_after(index, instruction);
        }
        first_ops.push(self.kernel.ops.len());
        self.instruction = None;
        self.guard = None;
        self.set_line(SourceLine { file: "", line: function.line });
        self.leave();
        for &(op, instruction) in &self.frame.branches {
            self.kernel.ops[op].action = Action::Branch(first_ops[instruction]);
        }
        Ok(())
    }

    fn set_line(&mut self, source: SourceLine<'_>) {
        let files = &mut self.kernel.files;
        let known = files.iter().position(|file| file == source.file);
        let file = known.unwrap_or_else(|| {
            files.push(source.file.to_owned());
            files.len() - 1
        });
        self.line = (file as u32, source.line);
    }

    fn guarded(&mut self, instruction: &'m Instruction) -> Result {
        self.guard = instruction.guard.as_ref().map(|guard| self.guard_of(guard)).transpose()?;
        let mut statement = Statement::of(instruction);
        self.dispatch(&mut statement)?;
        statement.require_used_up()
    }

    fn guard_of(&mut self, operand: &Operand) -> Result<Guard> {
        let (predicate, negation) = match operand {
            Operand::Not(inner) => (&**inner, Mask::MAX),
            plain => (plain, 0),
        };
        Ok(Guard { flag: self.target(predicate, Type::PREDICATE)?.index, negation })
    }

    fn dispatch(&mut self, s: &mut Statement<'m>) -> Result {
        match s.opcode {
            "mov" => self.mov(s),
            "cvt" => self.convert(s),
            "cvta" | "isspacep" => self.convert_address(s),
            "ld" | "ldu" | "st" => self.load_or_store(s),
            "atom" | "red" => self.atomic(s),
            "prefetch" | "prefetchu" => access::ignore_prefetch(s),
            "setp" | "set" => self.compare(s),
            "selp" | "slct" => self.select(s),
            "testp" => self.classify(s),
            "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" => self.logic(s),
            "popc" | "clz" | "brev" | "bfind" | "bfe" | "bfi" | "bmsk" | "szext" => self.field(s),
            "shf" | "prmt" | "lop3" | "fns" => self.mix(s),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" => self.flow(s),
            "call" => self.call(s),
            "bar" | "barrier" => self.barrier(s),
            "membar" | "fence" => self.fence(s),
            "shfl" | "vote" | "match" | "redux" | "activemask" => self.collective(s),
            "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max"
                if s.is_about_floats() =>
            {
                self.float(s)
            }
            "fma" | "rcp" | "sqrt" | "rsqrt" | "copysign" => self.float(s),
            "sin" | "cos" | "ex2" | "lg2" | "tanh" => self.float(s),
            "add" | "sub" | "mul" | "mad" | "div" | "rem" => self.integer(s),
            "abs" | "neg" | "min" | "max" | "addc" | "subc" | "madc" => self.integer(s),
            "mul24" | "mad24" | "sad" | "dp4a" | "dp2a" => self.packed_integer(s),
            _ => refuse!("it has no such instruction"),
        }
    }

    fn finding(&self, Refusal(cause): &Refusal) -> Box<Finding> {
        let (what, source) = match self.instruction {
            Some(instruction) => (&*instruction.name, self.module.source_of(instruction)),
            None => (&*self.kernel.name, SourceLine { file: "", line: self.frame.function.line }),
        };
        Box::new(Finding {
            fault: Fault::Unsupported,
            message: Text::new(&format!("the emulator cannot run `{what}` at {source}: {cause}")),
            entry: Text::new(&self.kernel.name),
            file: Text::new(source.file),
            line: source.line,
            thread: u64::MAX,
            ..Finding::default()
        })
    }
}
