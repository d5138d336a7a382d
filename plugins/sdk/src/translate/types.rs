//! The types that kernels can use, and what they can do with each.

use super::Source;

/// A type that a variable can have.
///
/// # Safety
/// `name` must give a C++ type that stands for `Self`, and no other code.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}`",
    note = "it can hold numbers of up to 64 bits, `bool`, `Vec2`, `Vec3`, `#[device]` structs, arrays, \
            tuples of up to 6, and references to these, to slices and to a `Whole`"
)]
pub unsafe trait Type {
    /// The type's name in C++.
    fn name(source: &mut Source) -> String;
}

/// A [`Type`] that holds no reference.
///
/// # Safety
/// `literal` must give a C++ expression for the value, and no other code.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use a `{Self}` as a constant, field, element or result",
    note = "use a number, `bool`, `Vec2`, `Vec3`, a `#[device]` struct, or an array or tuple of these"
)]
pub unsafe trait Data: Type + Copy {
    /// This value in C++, bit for bit.
    fn literal(&self, source: &mut Source) -> String;
}

/// A type that `as` can convert.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot convert a `{Self}`: only numbers and `bool`"
)]
pub trait Number {}

/// A type whose constants can be patterns.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot match on a constant `{Self}`: only integers and `bool`"
)]
pub trait Pattern: Data {}

/// A type that operators take.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot apply an operator to a `{Self}`",
    note = "operators take numbers, `bool`, `Vec2` and `Vec3`"
)]
pub trait Operand {}

/// A type that can be dereferenced.
#[diagnostic::on_unimplemented(message = "a kernel cannot dereference a `{Self}`: only references")]
pub trait Reference {}

/// A type that can be borrowed.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot borrow a `{Self}`",
    note = "a reference to a reference is never needed"
)]
pub trait Referent {}

/// A type that can be indexed or looped over.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot index or loop over a `{Self}`",
    note = "`for` takes a range, an array or a slice, with `iter`, `iter_mut`, `copied`, `enumerate`, `rev`, \
            `skip`, `step_by`, `take` and `zip`"
)]
pub trait Sequence {}

/// Makes numbers of types that the prelude defines under their Rust names.
macro_rules! numbers {
    ($($ty:ident)*) => {$(
        // SAFETY: the prelude's type of this name has the same size and values.
        unsafe impl Type for $ty {
            fn name(_: &mut Source) -> String {
                stringify!($ty).to_owned()
            }
        }

        impl Number for $ty {}
        impl Operand for $ty {}
    )*};
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        numbers!($ty);

        // SAFETY: the conversion in C++ keeps the low bits, which are the value's.
        unsafe impl Data for $ty {
            fn literal(&self, _: &mut Source) -> String {
                format!("{}({}ull)", stringify!($ty), *self as u64)
            }
        }

        impl Pattern for $ty {}
    )*};
}

integers!(bool u8 i8 u16 i16 u32 i32 u64 i64 usize isize);
numbers!(f32 f64);

// SAFETY: both forms are an `f32` with the value's bits.
unsafe impl Data for f32 {
    fn literal(&self, _: &mut Source) -> String {
        if self.is_finite() {
            format!("f32({:e})", f64::from(*self))
        } else {
            format!("__uint_as_float({:#x}u)", self.to_bits())
        }
    }
}

// SAFETY: both forms are an `f64` with the value's bits.
unsafe impl Data for f64 {
    fn literal(&self, _: &mut Source) -> String {
        if self.is_finite() {
            format!("f64({self:e})")
        } else {
            format!("__longlong_as_double(i64({:#x}ull))", self.to_bits())
        }
    }
}

// SAFETY: the prelude's `Unit` holds nothing.
unsafe impl Type for () {
    fn name(_: &mut Source) -> String {
        "rs::Unit".to_owned()
    }
}

// SAFETY: the literal has no members.
unsafe impl Data for () {
    fn literal(&self, source: &mut Source) -> String {
        source.aggregate::<Self>(&[])
    }
}

// SAFETY: the prelude's `Array` holds `N` items of the type that `T` vouches for.
unsafe impl<T: Data, const N: usize> Type for [T; N] {
    fn name(source: &mut Source) -> String {
        format!("rs::Array<{}, {N}>", T::name(source))
    }
}

// SAFETY: each item vouches for its own literal.
unsafe impl<T: Data, const N: usize> Data for [T; N] {
    fn literal(&self, source: &mut Source) -> String {
        let items: Vec<_> = self.iter().map(|item| item.literal(source)).collect();
        let braced_items = format!("{{{}}}", items.join(", "));
        source.aggregate::<Self>(&[braced_items])
    }
}

/// Takes rows of a length, and of the type parameter and number of each field.
macro_rules! tuples {
    ($($len:literal ($($T:ident $i:tt)+))*) => {$(
        // SAFETY: the prelude's tuple holds the types that the fields vouch for.
        unsafe impl<$($T: Type),+> Type for ($($T,)+) {
            fn name(source: &mut Source) -> String {
                let members = [$($T::name(source)),+];
                format!("rs::Tuple{}<{}>", $len, members.join(", "))
            }
        }

        // SAFETY: each field vouches for its own literal.
        unsafe impl<$($T: Data),+> Data for ($($T,)+) {
            fn literal(&self, source: &mut Source) -> String {
                let members = [$(self.$i.literal(source)),+];
                source.aggregate::<Self>(&members)
            }
        }
    )*};
}
tuples!(
    1 (A 0)
    2 (A 0 B 1)
    3 (A 0 B 1 C 2)
    4 (A 0 B 1 C 2 D 3)
    5 (A 0 B 1 C 2 D 3 E 4)
    6 (A 0 B 1 C 2 D 3 E 4 F 5)
);

impl<T: Data> Referent for T {}
impl<T: Data> Referent for [T] {}
impl<T: Data> Sequence for [T] {}
impl<T: Data, const N: usize> Sequence for [T; N] {}

macro_rules! references {
    ($($mutability:tt)?) => {
        // SAFETY: a pointer stands for a reference.
        unsafe impl<T: Data> Type for &$($mutability)? T {
            fn name(source: &mut Source) -> String {
                format!("{}*", T::name(source))
            }
        }

        // SAFETY: the prelude's `Slice` holds a pointer and a length.
        unsafe impl<T: Data> Type for &$($mutability)? [T] {
            fn name(source: &mut Source) -> String {
                format!("rs::Slice<{}>", T::name(source))
            }
        }

        impl<T: Operand + Data> Operand for &$($mutability)? T {}
        impl<T: ?Sized> Reference for &$($mutability)? T {}
        impl<T: Sequence + Referent + ?Sized> Sequence for &$($mutability)? T {}
    };
}
references!();
references!(mut);
