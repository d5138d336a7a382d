//! Calls. No function calls itself, so each needs only one set of registers and variables.

use std::ops::Range;

use super::access::Place;
use super::operands::width_of;
use super::statement::{Result, Statement, refuse};
use super::{Decoder, Frame};
use crate::engine::parse::syntax::{Function, Operand, Space};
use crate::engine::program::{AccessKind, Action, Strength};
use crate::engine::registers::{Row, Width};
use crate::engine::types::Type;

const MAX_DEPTH: usize = 200;

/// A function that has been decoded.
#[derive(Clone)]
pub(super) struct Callee {
    start: usize,
    return_row: Row,
    parameters: Vec<Slot>,
    results: Vec<Slot>,
}

/// Where a parameter or a result is.
#[derive(Clone)]
enum Slot {
    Register(Row, Type),
    /// These bytes of a thread's local memory.
    Local(Range<usize>),
}

/// The results, the function's name and the arguments of a call, unless it is an indirect one.
fn parts_of_call(operands: &[Operand]) -> Option<(&[Operand], &str, &[Operand])> {
    use Operand::{List, Name};
    match operands {
        [Name(name)] => Some((&[], name, &[])),
        [Name(name), List(arguments)] => Some((&[], name, arguments)),
        [List(results), Name(name)] => Some((results, name, &[])),
        [List(results), Name(name), List(arguments)] => Some((results, name, arguments)),
        _ => None,
    }
}

impl<'m> Decoder<'m> {
    /// Decodes each function that `caller` leads to, after those that it calls in turn.
    pub(super) fn decode_callees_of(&mut self, caller: &'m Function, depth: usize) -> Result {
        for call in caller.instructions.iter().filter(|instruction| instruction.opcode() == "call")
        {
            let Some((_, name, _)) = parts_of_call(&call.operands) else { continue };
            let Some(function) = self.module.syntax.functions.get(name) else { continue };
            self.instruction = Some(call);
            match self.callees.get(name) {
                Some(Some(_)) => continue,
                None if depth < MAX_DEPTH && !function.is_entry => {}
                _ => refuse!("it comes back to `{name}`, and recursion is not supported"),
            }
            self.callees.insert(name, None);
            self.decode_callees_of(function, depth + 1)?;
            let callee = self.decode_callee(function)?;
            self.callees.insert(name, Some(callee));
        }
        Ok(())
    }

    fn decode_callee(&mut self, function: &'m Function) -> Result<Callee> {
        let start = self.kernel.ops.len();
        let return_row = self.rows.lasting(Width::Narrow);
        self.frame = Frame { return_row: Some(return_row), ..Frame::new(function) };
        self.body()?;
        let mut slots = |operands: &[Operand]| -> Result<_> {
            operands.iter().map(|operand| self.slot(operand)).collect()
        };
        Ok(Callee {
            start,
            return_row,
            parameters: slots(&function.parameters)?,
            results: slots(&function.results)?,
        })
    }

    fn slot(&mut self, operand: &Operand) -> Result<Slot> {
        match (operand, self.variable_in(operand)) {
            (&Operand::Register(index), _) => {
                self.register(index).map(|(row, ty)| Slot::Register(row, ty))
            }
            (&Operand::Variable(index), Some(variable))
                if variable.space == Space::Parameter && !self.is_from_launch(index) =>
            {
                let area = self.parameter_area()?;
                let start = self.kernel.local.variables[area].offset + variable.offset;
                Ok(Slot::Local(start..start + variable.bytes))
            }
            _ => refuse!("an argument has a form that is not supported"),
        }
    }

    pub(super) fn call(&mut self, s: &mut Statement<'_>) -> Result {
        s.take("uni");
        let Some((results, name, arguments)) = parts_of_call(s.operands) else {
            refuse!("indirect calls are not supported");
        };
        let Some(Some(callee)) = self.callees.get(name).cloned() else {
            return self.call_built_in(name, results, arguments);
        };
        if arguments.len() != callee.parameters.len() || results.len() != callee.results.len() {
            refuse!("`{name}` has other parameters or results");
        }
        for (parameter, argument) in callee.parameters.into_iter().zip(arguments) {
            let argument = match parameter {
                Slot::Register(_, ty) => Slot::Register(self.source(argument, ty)?, ty),
                Slot::Local(_) => self.slot(argument)?,
            };
            self.pass(argument, parameter)?;
        }
        let next = self.kernel.ops.len() as u32 + 2;
        self.unary([callee.return_row; 2], move |()| next);
        self.emit(Action::Branch(callee.start));
        for (result, target) in callee.results.into_iter().zip(results) {
            let target = self.slot(target)?;
            self.pass(result, target)?;
        }
        Ok(())
    }

    fn pass(&mut self, from: Slot, to: Slot) -> Result {
        match (from, to) {
            (Slot::Register(from, _), Slot::Register(to, _)) => self.assign(to, from, false),
            (Slot::Local(from), Slot::Local(to)) if from.len() == to.len() => {
                self.emit(Action::Pass(Box::new((from, to.start))));
            }
            _ => refuse!("an argument or a result does not fit the function"),
        }
        Ok(())
    }

    /// Calls one of the functions that the driver provides.
    fn call_built_in(&mut self, name: &str, results: &[Operand], arguments: &[Operand]) -> Result {
        match (name, results, arguments) {
            // What a kernel prints is no part of a result, and is dropped.
            ("vprintf", [result], [_, _]) => {
                let place = self.place_of_argument(result)?;
                let zero = self.rows.constant(Width::Narrow, 0);
                self.emit_access(AccessKind::Store, place, Type::U32, vec![zero], Strength::Plain);
            }
            ("__assertfail", [], [text, _, line, _, _]) => {
                let rows = [self.argument(text, Type::U64)?, self.argument(line, Type::U32)?];
                self.emit(Action::FailAssertion(Box::new(rows)));
            }
            ("cudaGraphSetConditional", [], [handle, value]) => {
                let place =
                    Place { space: None, base: self.argument(handle, Type::U64)?, offset: 0 };
                let value = self.argument(value, Type::U32)?;
                self.emit_access(
                    AccessKind::Store,
                    place,
                    Type::U32,
                    vec![value],
                    Strength::Atomic,
                );
            }
            _ => refuse!("it has no function `{name}`"),
        }
        Ok(())
    }

    fn argument(&mut self, operand: &Operand, ty: Type) -> Result<Row> {
        if !matches!(operand, Operand::Variable(_)) {
            return self.source(operand, ty);
        }
        let place = self.place_of_argument(operand)?;
        let value = self.rows.temporary(width_of(ty));
        self.emit_access(AccessKind::Load, place, ty, vec![value], Strength::Plain);
        Ok(value)
    }

    fn place_of_argument(&mut self, operand: &Operand) -> Result<Place> {
        let offset = self.address_of(operand)?;
        Ok(Place { space: Some(Space::Local), base: self.rows.constant(Width::Narrow, 0), offset })
    }
}
