//! Finds the rows and the addresses that operands stand for.

use super::Decoder;
use super::statement::{Result, Statement, refuse};
use crate::engine::memory::PARAMETER_BASE;
use crate::engine::module::plain_name;
use crate::engine::parse::syntax::{Operand, Space, Variable};
use crate::engine::program::{Input, Layout, Span, VARIABLE_BITS};
use crate::engine::registers::{LANES, Row, Width};
use crate::engine::types::{Kind, Type};

/// Shared and local addresses have 32 bits, and each variable takes its own range of them.
const MAX_VARIABLES: usize = (1 << (32 - VARIABLE_BITS)) - 1;
const MAX_VARIABLE_BYTES: usize = 1 << (VARIABLE_BITS - 1);

pub(super) fn width_of(ty: Type) -> Width {
    match ty {
        Type { kind: Kind::Predicate, .. } => Width::Flag,
        Type { bits: 64, .. } => Width::Wide,
        _ => Width::Narrow,
    }
}

fn special_register(name: &str) -> Option<Input> {
    let lane_mask = |below, own, above| Input::LaneMask { below, own, above };
    let (name, side) = name.split_once('.').unwrap_or((name, ""));
    let side = ["x", "y", "z"].iter().position(|&letter| letter == side);
    Some(match (name, side) {
        ("%tid", Some(side)) => Input::Thread(side),
        ("%ntid", Some(side)) => Input::BlockSide(side),
        ("%ctaid", Some(side)) => Input::Block(side),
        ("%nctaid", Some(side)) => Input::GridSide(side),
        ("%laneid", None) => Input::Lane,
        ("%warpid", None) => Input::Warp,
        ("%dynamic_smem_size", None) => Input::DynamicSharedBytes,
        ("%lanemask_eq", None) => lane_mask(false, true, false),
        ("%lanemask_lt", None) => lane_mask(true, false, false),
        ("%lanemask_le", None) => lane_mask(true, true, false),
        ("%lanemask_gt", None) => lane_mask(false, false, true),
        ("%lanemask_ge", None) => lane_mask(false, true, true),
        ("WARP_SZ", None) => Input::Constant(LANES as u64),
        _ => return None,
    })
}

/// Adds a variable to `layout`, and gives its index.
pub(super) fn add_variable(layout: &mut Layout, name: &str, bytes: usize) -> Result<usize> {
    if layout.variables.len() == MAX_VARIABLES || bytes > MAX_VARIABLE_BYTES {
        refuse!("`{name}` is larger than CUDA allows, or one variable too many");
    }
    // The race tracker takes a word of the layout for a word of the variable.
    let offset = layout.bytes.next_multiple_of(4);
    layout.variables.push(Span { name: plain_name(name).to_owned(), offset, bytes });
    layout.bytes = offset + bytes;
    Ok(layout.variables.len() - 1)
}

impl<'m> Decoder<'m> {
    /// The row of a register, and its declared type.
    pub(super) fn register(&mut self, index: usize) -> Result<(Row, Type)> {
        let Some(ty) = self.frame.function.registers[index] else {
            refuse!("a register has a type that is not supported");
        };
        let new_row = || self.frame.lifetimes.row_for(index, width_of(ty), &mut self.rows);
        Ok((*self.frame.rows.entry(index).or_insert_with(new_row), ty))
    }

    /// The row that a result of type `ty` goes to.
    pub(super) fn target(&mut self, operand: &Operand, ty: Type) -> Result<Row> {
        let row = self.target_of_at_least(operand, ty)?;
        if row.width != width_of(ty) {
            refuse!("its result does not fit its register");
        }
        Ok(row)
    }

    /// As [`target`](Self::target), for a load or a conversion, whose register may be wider.
    pub(super) fn target_of_at_least(&mut self, operand: &Operand, ty: Type) -> Result<Row> {
        match *operand {
            Operand::Ignored => Ok(self.rows.temporary(width_of(ty))),
            Operand::Register(_) => self.stored_source(operand, ty),
            _ => refuse!("its result goes to something other than a register"),
        }
    }

    /// A row whose low bits hold `operand` as `ty`. It may be wider.
    pub(super) fn stored_source(&mut self, operand: &Operand, ty: Type) -> Result<Row> {
        let width = width_of(ty);
        if let Some(bits) = operand.literal(ty) {
            let bits = if width == Width::Flag { u64::from(bits != 0) } else { ty.extend(bits) };
            return Ok(self.rows.constant(width, bits));
        }
        match operand {
            &Operand::Register(index) => {
                let (row, declared) = self.register(index)?;
                if declared.bits < ty.bits || (row.width == Width::Flag) != (width == Width::Flag) {
                    refuse!("a register does not fit its type");
                }
                Ok(row)
            }
            Operand::Not(inner) if width == Width::Flag => {
                let flag = self.stored_source(inner, ty)?;
                let negated = self.rows.temporary(width);
                self.on_flags([negated, flag, flag], |a, _| !a);
                Ok(negated)
            }
            Operand::Name(name) if special_register(name).is_some() => {
                Ok(self.rows.input(width, special_register(name).expect("it was just found")))
            }
            _ => {
                let address = self.address_of(operand)?;
                Ok(self.rows.constant(width, address))
            }
        }
    }

    /// A row of the width of `ty` that holds `operand`. A value of under 32 bits is extended.
    pub(super) fn source(&mut self, operand: &Operand, ty: Type) -> Result<Row> {
        let mut row = self.stored_source(operand, ty)?;
        if row.width != width_of(ty) {
            let narrow = self.rows.temporary(Width::Narrow);
            self.assign(narrow, row, false);
            row = narrow;
        }
        let needs_extending = matches!(operand, Operand::Register(_));
        Ok(if needs_extending { self.extended(row, ty) } else { row })
    }

    /// A row that holds the `ty` in the low bits of `row`, extended to at least 32 bits.
    pub(super) fn extended(&mut self, row: Row, ty: Type) -> Row {
        if !matches!(ty.bits, 8 | 16) {
            return row;
        }
        let extended = self.rows.temporary(Width::Narrow);
        let unused = 32 - ty.bits;
        if ty.is_signed() {
            self.unary([extended, row], move |a: i32| a << unused >> unused);
        } else {
            self.unary([extended, row], move |a: u32| a << unused >> unused);
        }
        extended
    }

    /// The rows of all operands, which have these types. The first is the result.
    pub(super) fn typed<const N: usize>(
        &mut self,
        s: &Statement<'_>,
        types: [Type; N],
    ) -> Result<[Row; N]> {
        let operands = s.exactly::<N>()?;
        let mut rows = [self.target(&operands[0], types[0])?; N];
        for index in 1..N {
            rows[index] = self.source(&operands[index], types[index])?;
        }
        Ok(rows)
    }

    /// The rows of all operands, which have one type. The first is the result.
    pub(super) fn alike<const N: usize>(
        &mut self,
        s: &Statement<'_>,
        ty: Type,
    ) -> Result<[Row; N]> {
        self.typed(s, [ty; N])
    }

    /// The rows of a result such as `d` or `d|p`.
    pub(super) fn target_and_flag(&mut self, operand: &Operand, ty: Type) -> Result<[Row; 2]> {
        let (value, flag) = match operand {
            Operand::Pair(pair) => (&pair[0], &pair[1]),
            single => (single, &Operand::Ignored),
        };
        Ok([self.target(value, ty)?, self.target(flag, Type::PREDICATE)?])
    }

    /// The address of a variable within its own space.
    pub(super) fn address_of(&mut self, operand: &Operand) -> Result<u64> {
        match operand {
            Operand::Offset(base, offset) => {
                Ok(self.address_of(base)?.wrapping_add_signed(*offset))
            }
            &Operand::Variable(index) => self.address_in_function(index),
            Operand::Name(name) => self.address_in_module(name),
            _ => refuse!("an operand has a form that is not supported"),
        }
    }

    /// The variable that an operand such as `a` or `a+4` names, if it names one.
    pub(super) fn variable_in(&self, operand: &Operand) -> Option<&'m Variable> {
        match operand {
            Operand::Offset(base, _) => self.variable_in(base),
            &Operand::Variable(index) => Some(&self.frame.function.variables[index]),
            Operand::Name(name) => self.module.syntax.variables.get(&**name),
            _ => None,
        }
    }

    /// Whether the function's variable with this index is a parameter that a launch gives.
    pub(super) fn is_from_launch(&self, index: usize) -> bool {
        let function = self.frame.function;
        function.is_entry && index < function.parameters.len()
    }

    fn address_in_function(&mut self, index: usize) -> Result<u64> {
        let variable = &self.frame.function.variables[index];
        if variable.space == Space::Parameter {
            let start = match self.is_from_launch(index) {
                true => PARAMETER_BASE,
                false => Layout::address_of(self.parameter_area()?),
            };
            return Ok(start + variable.offset as u64);
        }
        if let Some(&address) = self.frame.addresses.get(&index) {
            return Ok(address);
        }
        let address = self.place(variable)?;
        self.frame.addresses.insert(index, address);
        Ok(address)
    }

    /// The index of the local variable that holds the function's parameters and those of its calls.
    pub(super) fn parameter_area(&mut self) -> Result<usize> {
        if let Some(index) = self.frame.parameter_area {
            return Ok(index);
        }
        let bytes = self.frame.function.parameter_bytes;
        let index = add_variable(&mut self.kernel.local, "the parameters of a call", bytes)?;
        Ok(*self.frame.parameter_area.insert(index))
    }

    fn address_in_module(&mut self, name: &str) -> Result<u64> {
        if let Some(addresses) = self.module.variable(name) {
            return Ok(addresses.start);
        }
        if let Some(&address) = self.shared_variables.get(name) {
            return Ok(address);
        }
        match self.module.syntax.variables.get(name) {
            Some(variable) if variable.space == Space::Shared => {
                let address = self.place(variable)?;
                self.shared_variables.insert(&variable.name, address);
                Ok(address)
            }
            _ => refuse!("`{name}` is not supported"),
        }
    }

    /// Gives a shared or a local variable its address.
    fn place(&mut self, variable: &Variable) -> Result<u64> {
        let Variable { name, bytes, .. } = variable;
        let kernel = &mut self.kernel;
        let index = match (variable.space, kernel.dynamic_shared) {
            _ if variable.is_unsupported => refuse!("the type of `{name}` is not supported"),
            (Space::Local, _) => add_variable(&mut kernel.local, name, *bytes)?,
            _ if !variable.is_external => add_variable(&mut kernel.shared, name, *bytes)?,
            // All arrays whose size a launch gives are the same memory.
            (_, Some(index)) => index,
            (_, None) => *kernel.dynamic_shared.insert(add_variable(&mut kernel.shared, name, 0)?),
        };
        Ok(Layout::address_of(index))
    }
}
