//! Reads literals, and the declarations of variables.

use super::ParseError;
use super::syntax::{Operand, Pointer, Space, Variable};
use super::tokens::{Tokens, integer};
use crate::engine::types::Type;

const MAX_VARIABLE_BYTES: usize = 1 << 32;

/// Reads a number, if one is next.
pub(super) fn literal(tokens: &mut Tokens<'_>) -> Result<Option<Operand>, ParseError> {
    let is_negative = tokens.take_if("-");
    let word = tokens.peek();
    if !is_negative && !word.starts_with(|first: char| first.is_ascii_digit()) {
        return Ok(None);
    }
    let value = match word.split_at_checked(2) {
        Some(("0f" | "0F", bits)) => {
            u32::from_str_radix(bits, 16).ok().map(f32::from_bits).map(Operand::Single)
        }
        Some(("0d" | "0D", bits)) => {
            u64::from_str_radix(bits, 16).ok().map(f64::from_bits).map(Operand::Double)
        }
        _ => integer(word).map(Operand::Integer).or_else(|| word.parse().ok().map(Operand::Double)),
    };
    let value = value.ok_or_else(|| tokens.unexpected("a number"))?;
    tokens.take();
    Ok(Some(match value {
        Operand::Integer(value) if is_negative => Operand::Integer(value.wrapping_neg()),
        Operand::Single(value) if is_negative => Operand::Single(-value),
        Operand::Double(value) if is_negative => Operand::Double(-value),
        value => value,
    }))
}

/// Reads `+4`, `+-4` or `-4`, if one is next.
pub(super) fn addend(tokens: &mut Tokens<'_>) -> Result<Option<i64>, ParseError> {
    if !tokens.take_if("+") && tokens.peek() != "-" {
        return Ok(None);
    }
    match literal(tokens)? {
        Some(Operand::Integer(addend)) => Ok(Some(addend as i64)),
        _ => Err(tokens.unexpected("an integer")),
    }
}

/// What stands between a variable's space and its name.
pub(super) struct Attributes {
    /// It is `None` for a type that the emulator lacks.
    pub(super) ty: Option<Type>,
    pub(super) lanes: usize,
    alignment: usize,
}

impl Attributes {
    pub(super) fn read(tokens: &mut Tokens<'_>) -> Result<Self, ParseError> {
        let mut attributes = Self { ty: None, lanes: 1, alignment: 1 };
        let mut is_about_pointee = false;
        while let Some(name) = tokens.peek().strip_prefix('.') {
            tokens.take();
            match name {
                "align" if is_about_pointee => drop(tokens.number()?),
                "align" => attributes.alignment = tokens.number()?.clamp(1, 1024) as usize,
                "ptr" => is_about_pointee = true,
                "attribute" => tokens.skip_past(")")?,
                "v2" => attributes.lanes = 2,
                "v4" => attributes.lanes = 4,
                _ => attributes.ty = attributes.ty.or(Type::named(name)),
            }
        }
        Ok(attributes)
    }

    /// Reads the name of one variable, with its dimensions and its first value.
    pub(super) fn variable(
        &self,
        tokens: &mut Tokens<'_>,
        space: Space,
    ) -> Result<Variable, ParseError> {
        let element_bytes = self.ty.map_or(1, Type::bytes) * self.lanes;
        let mut variable = Variable {
            name: tokens.name()?.to_owned(),
            space,
            bytes: element_bytes,
            alignment: self.alignment.max(element_bytes),
            is_external: false,
            is_unsupported: self.ty.is_none(),
            initial: Vec::new(),
            pointers: Vec::new(),
            offset: 0,
        };
        let mut dimensions = 0;
        while tokens.take_if("[") {
            let len = if tokens.peek() == "]" { 0 } else { tokens.number()? };
            variable.bytes = variable.bytes.saturating_mul(len as usize);
            dimensions += 1;
            tokens.expect("]")?;
        }
        if variable.bytes > MAX_VARIABLE_BYTES {
            return Err(tokens.error(format!("`{}` has over 4 GiB", variable.name)));
        }
        if tokens.take_if("=") {
            read_first_value(tokens, self.ty.unwrap_or(Type::U32), &mut variable)?;
            // The rows of a nested list may be short, which the values alone do not show.
            variable.is_unsupported |= dimensions > 1 && variable.initial.len() != variable.bytes;
            variable.bytes = variable.bytes.max(variable.initial.len());
        }
        Ok(variable)
    }
}

fn read_first_value(
    tokens: &mut Tokens<'_>,
    ty: Type,
    variable: &mut Variable,
) -> Result<(), ParseError> {
    let mut depth = 0_usize;
    loop {
        while tokens.take_if("{") {
            depth += 1;
        }
        read_element(tokens, ty, variable)?;
        while depth > 0 && tokens.take_if("}") {
            depth -= 1;
        }
        if depth == 0 {
            return Ok(());
        }
        tokens.expect(",")?;
    }
}

/// Reads a number, an address such as `generic(a)+4`, or a byte of one such as `0xFF00(a)`.
fn read_element(
    tokens: &mut Tokens<'_>,
    ty: Type,
    variable: &mut Variable,
) -> Result<(), ParseError> {
    let mut value = 0;
    let mut mask = None;
    if let Some(number) = literal(tokens)? {
        value = number.literal(ty).ok_or_else(|| tokens.error("a value has the wrong type"))?;
        if !tokens.take_if("(") {
            variable.initial.extend(&value.to_le_bytes()[..ty.bytes()]);
            return Ok(());
        }
        mask = Some(std::mem::take(&mut value));
    }
    let is_generic = tokens.take_if("generic") && tokens.take_if("(");
    let target = tokens.name()?.to_owned();
    if is_generic {
        tokens.expect(")")?;
    }
    let addend = addend(tokens)?.unwrap_or(0);
    if mask.is_some() {
        tokens.expect(")")?;
    }
    let start = variable.initial.len();
    let shift = mask.map_or(0, |mask| mask.trailing_zeros() % 64);
    variable.pointers.push(Pointer { target, addend, at: start..start + ty.bytes(), shift });
    variable.initial.extend(&value.to_le_bytes()[..ty.bytes()]);
    Ok(())
}
