//! What the expansions of `#[kernel]` and `#[device]` call. It is no part of the public interface.
//!
//! The macros write CUDA C++ with holes. The traits here say which types may fill them, and how.
//!
//! The GPU runs that text unchecked, so safe code cannot implement a trait that gives any of it:
//!
//! ```compile_fail,E0200
//! # use scrutineer_sdk::translate::*;
//! # struct Forged;
//! impl Function for Forged {
//!     const ACYCLIC: () = ();
//!     fn emit(_: &mut Source) -> String { "any code".into() }
//! }
//! ```
//!
//! ```compile_fail,E0200
//! # use scrutineer_sdk::translate::*;
//! # struct Forged;
//! impl Method<0> for Forged {
//!     const BORROWS: bool = false;
//!     fn emit(_: &mut Source) -> String { "any code".into() }
//! }
//! ```
//!
//! ```compile_fail,E0200
//! # use scrutineer_sdk::translate::*;
//! # struct Forged;
//! impl Type for Forged {
//!     fn name(_: &mut Source) -> String { "any code".into() }
//! }
//! ```
//!
//! ```compile_fail,E0200
//! # use scrutineer_sdk::translate::*;
//! # #[derive(Clone, Copy)] struct Forged;
//! # unsafe impl Type for Forged { fn name(_: &mut Source) -> String { String::new() } }
//! impl Data for Forged {
//!     fn literal(&self, _: &mut Source) -> String { "any code".into() }
//! }
//! ```

mod methods;
mod source;
mod types;

use std::marker::PhantomData;

pub use methods::{Callee, Function, Method, associated, method};
pub use source::Source;
pub use types::{Data, Type};
use types::{Number, Pattern, Reference, Sequence};
pub(crate) use types::{Operand, Referent};

/// A constant of at most this many bytes is written out where it is used, and not as a table.
const MAX_INLINE_BYTES: usize = 16;

/// Takes the type of an expression from a probe that never runs.
pub struct Hole<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Hole<T> {
    #[allow(clippy::new_without_default, reason = "only expansions make one")]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    /// Gives the hole the type of `value`.
    pub fn tie(&self, value: T) -> T
    where
        T: Sized,
    {
        value
    }

    /// Gives the hole the type of a place, without moving from it.
    pub fn tie_place(&self, _: &T) -> &mut T {
        unreachable!("a probe never runs")
    }
}

/// Requires an index to be a `usize`.
pub fn position(index: usize) -> usize {
    index
}

/// The C++ name of the hole's type.
pub fn type_name<T: Type>(_: &Hole<T>, source: &mut Source) -> String {
    T::name(source)
}

/// The C++ name of a type that holds no reference.
pub fn data_name<T: Data>(source: &mut Source) -> String {
    T::name(source)
}

/// The C++ for a constant.
pub fn constant<T: Data>(value: T, source: &mut Source) -> String {
    value.literal(source)
}

/// The C++ for a constant that is only read in place. A large one becomes static data.
pub fn table<T: Data>(value: T, source: &mut Source) -> String {
    let literal = value.literal(source);
    // A float that is not finite is written as a call, which static data cannot have.
    let has_call = literal.contains("_as_");
    if size_of::<T>() <= MAX_INLINE_BYTES || has_call {
        literal
    } else {
        source.table::<T>(literal)
    }
}

/// The C++ for a constant in a pattern.
pub fn pattern<T: Pattern>(value: T, source: &mut Source) -> String {
    value.literal(source)
}

/// Requires the hole's type to be one that `as` can convert.
pub fn number<T: Number>(_: &Hole<T>) {}

/// Requires the hole's type to be one that operators take.
pub fn operand<T: Operand + ?Sized>(_: &Hole<T>) {}

/// Requires the hole's type to be one that can be dereferenced.
pub fn reference<T: Reference>(_: &Hole<T>) {}

/// Requires the hole's type to be one that can be borrowed.
pub fn referent<T: Referent + ?Sized>(_: &Hole<T>) {}

/// Requires the hole's type to be one that can be indexed or looped over.
pub fn sequence<T: Sequence + ?Sized>(_: &Hole<T>) {}
