//! An instruction whose modifiers are being used up.

use crate::engine::parse::syntax::{Instruction, Operand, Space};
use crate::engine::types::Type;

/// Why the emulator does not run an instruction.
pub(super) struct Refusal(pub(super) String);

pub(super) type Result<T = ()> = std::result::Result<T, Refusal>;

/// Returns a [`Refusal`] with this text.
macro_rules! refuse {
    ($($text:tt)*) => {
        return Err($crate::engine::decode::statement::Refusal(format!($($text)*)))
    };
}
pub(super) use refuse;

pub(super) struct Statement<'m> {
    pub(super) opcode: &'m str,
    /// The modifiers that have not been used, without their dots.
    modifiers: Vec<&'m str>,
    pub(super) operands: &'m [Operand],
    pub(super) scope: usize,
}

impl<'m> Statement<'m> {
    pub(super) fn of(instruction: &'m Instruction) -> Self {
        Self {
            opcode: instruction.opcode(),
            modifiers: instruction.name.split('.').skip(1).collect(),
            operands: &instruction.operands,
            scope: instruction.scope,
        }
    }

    /// Uses up the first modifier that `meaning` knows.
    pub(super) fn take_with<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, found) = modifiers.find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    /// Uses up the modifier `name`, and gives whether it was there.
    pub(super) fn take(&mut self, name: &str) -> bool {
        self.take_any(&[name]).is_some()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.modifiers.contains(&name)
    }

    /// Uses up one of these modifiers, and gives it.
    pub(super) fn take_any<'n>(&mut self, names: &[&'n str]) -> Option<&'n str> {
        self.take_with(|modifier| names.iter().copied().find(|&name| name == modifier))
    }

    /// Uses up one of these modifiers, and gives what goes with it.
    pub(super) fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take_with(|modifier| Some(choices.iter().find(|(name, _)| *name == modifier)?.1))
    }

    /// As [`choose`](Self::choose), for a choice that must be made.
    pub(super) fn require<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let Some(choice) = self.choose(choices) else {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            refuse!("it needs one of .{}", names.join(", ."));
        };
        Ok(choice)
    }

    pub(super) fn space(&mut self) -> Option<Space> {
        self.take_with(Space::named)
    }

    /// Uses up the next type, which must be one that `is_allowed`.
    pub(super) fn type_that(&mut self, is_allowed: impl Fn(Type) -> bool) -> Result<Type> {
        match self.take_with(Type::named) {
            Some(ty) if is_allowed(ty) => Ok(ty),
            _ => refuse!("its type is not supported"),
        }
    }

    /// Uses up the next type, which must not be a predicate.
    pub(super) fn value_type(&mut self) -> Result<Type> {
        self.type_that(|ty| ty != Type::PREDICATE)
    }

    pub(super) fn is_about_floats(&self) -> bool {
        self.modifiers.iter().filter_map(|name| Type::named(name)).any(Type::is_float)
    }

    /// The operands, which must be `N`.
    pub(super) fn exactly<const N: usize>(&self) -> Result<&'m [Operand; N]> {
        match self.operands.try_into() {
            Ok(operands) => Ok(operands),
            Err(_) => refuse!("its operands have a form that is not supported"),
        }
    }

    pub(super) fn require_used_up(&self) -> Result {
        match self.modifiers.first() {
            Some(modifier) => refuse!("`.{modifier}` is not supported there"),
            None => Ok(()),
        }
    }
}
