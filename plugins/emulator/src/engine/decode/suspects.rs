//! Finds the lines of an entry that could make its result depend on more than its env.
//!
//! This reads the code and proves nothing. It serves to name a line once a result has differed.

use crate::engine::module::{Module, plain_name};
use crate::engine::parse::syntax::{Function, Instruction, Operand, Space};

/// A line that is suspected, with its file.
pub(in crate::engine) struct Suspected {
    pub(in crate::engine) file: String,
    pub(in crate::engine) line: u32,
    /// The variable that it names, if that is the reason.
    pub(in crate::engine) variable: String,
}

fn registers_in(operands: &[Operand]) -> Vec<usize> {
    let mut registers = Vec::new();
    for operand in operands {
        operand.for_each_register(&mut |register| registers.push(register));
    }
    registers
}

/// The operands that an instruction writes, and the others.
fn split(instruction: &Instruction) -> (&[Operand], &[Operand]) {
    let has_result = !matches!(instruction.operands.first(), None | Some(Operand::Address(_)));
    instruction.operands.split_at(usize::from(has_result))
}

fn address_in(instruction: &Instruction) -> Option<&Operand> {
    instruction.operands.iter().find(|operand| matches!(operand, Operand::Address(_)))
}

fn writes_memory(instruction: &Instruction) -> bool {
    ["st", "atom", "red"].contains(&instruction.opcode())
}

/// For each register, whether it goes into one of the operands that `roots` picks.
fn leading_to(entry: &Function, roots: impl Fn(&Instruction) -> Option<&Operand>) -> Vec<bool> {
    let mut leads = vec![false; entry.registers.len()];
    for instruction in entry.instructions.iter().rev() {
        let (results, sources) = split(instruction);
        let is_needed = registers_in(results).into_iter().any(|result| leads[result]);
        if is_needed && address_in(instruction).is_none() {
            registers_in(sources).into_iter().for_each(|source| leads[source] = true);
        }
        if let Some(root) = roots(instruction) {
            root.for_each_register(&mut |register| leads[register] = true);
        }
    }
    leads
}

fn name_in(operand: &Operand) -> Option<&str> {
    match operand {
        Operand::Name(name) => Some(name),
        Operand::Offset(inner, _) | Operand::Address(inner) => name_in(inner),
        _ => None,
    }
}

/// The line that names a `__device__` variable which the entry writes to.
pub(super) fn written_variable(module: &Module, entry: &Function) -> Option<Suspected> {
    let leads = leading_to(entry, |instruction| {
        address_in(instruction).filter(|_| writes_memory(instruction))
    });
    entry.instructions.iter().find_map(|instruction| {
        let name = instruction.operands.iter().find_map(name_in)?;
        let variable =
            module.syntax.variables.get(name).filter(|variable| variable.space == Space::Global)?;
        let is_for_a_write = match address_in(instruction) {
            Some(_) => writes_memory(instruction),
            None => registers_in(split(instruction).0).into_iter().any(|result| leads[result]),
        };
        let source = module.source_of(instruction);
        let variable = plain_name(&variable.name).to_owned();
        is_for_a_write.then(|| Suspected {
            file: source.file.to_owned(),
            line: source.line,
            variable,
        })
    })
}

/// What a register's value is made of.
#[derive(Clone, Copy, Default)]
struct Origin<'m> {
    has_block_index: bool,
    has_loaded_data: bool,
    /// The first instruction that took the block's index for more than finding an address.
    first_misuse: Option<&'m Instruction>,
}

/// The line at which the index of the block first goes into a value that is stored.
pub(super) fn place_in_a_value(module: &Module, entry: &Function) -> Option<Suspected> {
    let finds_address =
        leading_to(entry, |instruction| address_in(instruction).or(instruction.guard.as_ref()));
    let mut origins = vec![Origin::default(); entry.registers.len()];
    for instruction in &entry.instructions {
        let (results, sources) = split(instruction);
        let mut origin = origin_of(instruction, sources, &origins);
        if writes_memory(instruction) && origin.has_block_index {
            let source = module.outermost_source_of(origin.first_misuse.unwrap_or(instruction));
            return Some(Suspected {
                file: source.file.to_owned(),
                line: source.line,
                variable: String::new(),
            });
        }
        if address_in(instruction).is_some() {
            origin = Origin {
                has_loaded_data: !instruction.name.contains(".param"),
                ..Origin::default()
            };
        }
        for result in registers_in(results) {
            let is_misuse = origin.has_block_index && !finds_address[result];
            let first_misuse = origin.first_misuse.or(is_misuse.then_some(instruction));
            origins[result] = Origin { first_misuse, ..origin };
        }
    }
    None
}

fn origin_of<'m>(
    instruction: &Instruction,
    sources: &[Operand],
    origins: &[Origin<'m>],
) -> Origin<'m> {
    let mut origin = Origin::default();
    let mut with_index = 0;
    for operand in sources {
        let source = match operand {
            Operand::Address(_) => continue,
            Operand::Name(name) => {
                Origin { has_block_index: name.starts_with("%ctaid"), ..Origin::default() }
            }
            _ => registers_in(std::slice::from_ref(operand))
                .first()
                .map_or_else(Origin::default, |&first| origins[first]),
        };
        with_index += usize::from(source.has_block_index);
        origin.has_loaded_data |= source.has_loaded_data;
        origin.first_misuse = origin.first_misuse.or(source.first_misuse);
    }
    // These are the forms of a remainder, which gives a thread's index within its env.
    let is_remainder = match instruction.opcode() {
        "rem" | "and" => true,
        "sub" | "mad" => with_index > 1,
        _ => false,
    };
    if is_remainder && !origin.has_loaded_data {
        return Origin::default();
    }
    Origin { has_block_index: with_index > 0, ..origin }
}
