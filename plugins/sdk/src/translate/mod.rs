//! What the expansions of `#[kernel]` and `#[device]` call. It is no part of the public interface.
//!
//! The macros write CUDA C++ with holes. The traits here say which types may fill them, and how.

mod entry;
mod methods;
mod source;
mod types;

use std::marker::PhantomData;

pub use entry::{ENTRY, program};
pub use methods::{Callee, Function, Method, associated, method};
pub use source::Source;
pub use types::{Data, Type};
use types::{Number, Operand, Pattern, Reference, Referent, Sequence};

/// Takes the type of an expression from a probe that never runs.
pub struct Hole<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Hole<T> {
    #[allow(clippy::new_without_default, reason = "only expansions make one")]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    pub fn tie(&self, value: T) -> T
    where
        T: Sized,
    {
        value
    }

    pub fn tie_place(&self, _: &T) -> &mut T {
        unreachable!("a probe never runs")
    }
}

pub fn position(index: usize) -> usize {
    index
}

pub fn type_name<T: Type>(_: &Hole<T>, source: &mut Source) -> String {
    T::name(source)
}

pub fn data_name<T: Data>(source: &mut Source) -> String {
    T::name(source)
}

pub fn constant<T: Data>(value: T, source: &mut Source) -> String {
    value.literal(source)
}

/// The same for a constant that is only read in place.
pub fn table<T: Data>(value: T, source: &mut Source) -> String {
    let literal = value.literal(source);
    // Only a value that is not finite needs a call, which static data cannot have.
    if size_of::<T>() <= 16 || literal.contains("_as_") {
        literal
    } else {
        source.table::<T>(literal)
    }
}

pub fn pattern<T: Pattern>(value: T, source: &mut Source) -> String {
    value.literal(source)
}

pub fn number<T: Number>(_: &Hole<T>) {}

pub fn operand<T: Operand + ?Sized>(_: &Hole<T>) {}

pub fn reference<T: Reference>(_: &Hole<T>) {}

pub fn referent<T: Referent + ?Sized>(_: &Hole<T>) {}

pub fn sequence<T: Sequence + ?Sized>(_: &Hole<T>) {}
