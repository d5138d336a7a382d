//! The types that kernels can use, and what they can do with each.

use super::Source;
use crate::{Element, Vec2, Vec3, Whole};

/// A type that a variable can have.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}`",
    note = "it can hold numbers of up to 64 bits, `bool`, `Vec2`, `Vec3`, `#[device]` structs, arrays, \
            tuples of up to 6, and references to these, to slices and to a `Whole`"
)]
pub trait Type {
    /// Its name in C++.
    fn name(source: &mut Source) -> String;
}

/// A [`Type`] that holds no reference.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use a `{Self}` as a constant, field, element or result",
    note = "use a number, `bool`, `Vec2`, `Vec3`, a `#[device]` struct, or an array or tuple of these"
)]
pub trait Data: Type + Copy {
    /// This value in C++, bit for bit.
    fn literal(&self, source: &mut Source) -> String;
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot convert a `{Self}`: only numbers and `bool`"
)]
pub trait Number {}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot match on a constant `{Self}`: only integers and `bool`"
)]
pub trait Pattern: Data {}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot apply an operator to a `{Self}`",
    note = "operators take numbers, `bool`, `Vec2` and `Vec3`"
)]
pub trait Operand {}

#[diagnostic::on_unimplemented(message = "a kernel cannot dereference a `{Self}`: only references")]
pub trait Reference {}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot borrow a `{Self}`",
    note = "a reference to a reference is never needed"
)]
pub trait Referent {}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot index or loop over a `{Self}`",
    note = "`for` takes a range, an array or a slice, with `iter`, `iter_mut`, `copied`, `enumerate`, `rev`, \
            `skip`, `step_by`, `take` and `zip`"
)]
pub trait Sequence {}

macro_rules! primitives {
    ($($ty:ident |$value:ident| $literal:expr),* $(,)?) => {$(
        impl Type for $ty {
            fn name(_: &mut Source) -> String {
                stringify!($ty).to_owned()
            }
        }

        impl Data for $ty {
            fn literal(&self, _: &mut Source) -> String {
                let $value = *self;
                $literal
            }
        }

        impl Operand for $ty {}
    )*};
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        primitives!($ty |value| format!("{}({}ull)", stringify!($ty), value as u64));
        impl Number for $ty {}
        impl Pattern for $ty {}
    )*};
}

fn real(value: f32) -> String {
    if value.is_finite() {
        return format!("f32({:e})", f64::from(value));
    }
    format!("__uint_as_float({:#x}u)", value.to_bits())
}

fn wide_real(value: f64) -> String {
    if value.is_finite() {
        return format!("f64({value:e})");
    }
    format!("__longlong_as_double(i64({:#x}ull))", value.to_bits())
}

integers!(bool u8 i8 u16 i16 u32 i32 u64 i64 usize isize);
primitives!(
    f32 | value | real(value),
    f64 | value | wide_real(value),
    Vec2 | value | format!("(Vec2{{{}, {}}})", real(value.x), real(value.y)),
    Vec3 | value | format!("(Vec3{{{}, {}, {}}})", real(value.x), real(value.y), real(value.z)),
);
impl Number for f32 {}
impl Number for f64 {}

impl Type for () {
    fn name(_: &mut Source) -> String {
        "rs::Unit".to_owned()
    }
}

impl Data for () {
    fn literal(&self, source: &mut Source) -> String {
        source.aggregate::<Self>(&[])
    }
}

impl<T: Data, const N: usize> Type for [T; N] {
    fn name(source: &mut Source) -> String {
        format!("rs::Array<{}, {N}>", T::name(source))
    }
}

impl<T: Data, const N: usize> Data for [T; N] {
    fn literal(&self, source: &mut Source) -> String {
        let items: Vec<_> = self.iter().map(|item| item.literal(source)).collect();
        source.aggregate::<Self>(&[format!("{{{}}}", items.join(", "))])
    }
}

macro_rules! tuples {
    ($($len:literal ($($T:ident $i:tt)+))*) => {$(
        impl<$($T: Type),+> Type for ($($T,)+) {
            fn name(source: &mut Source) -> String {
                format!("rs::Tuple{}<{}>", $len, [$($T::name(source)),+].join(", "))
            }
        }

        impl<$($T: Data),+> Data for ($($T,)+) {
            fn literal(&self, source: &mut Source) -> String {
                let members = [$(self.$i.literal(source)),+];
                source.aggregate::<Self>(&members)
            }
        }
    )*};
}
tuples!(1 (A 0) 2 (A 0 B 1) 3 (A 0 B 1 C 2) 4 (A 0 B 1 C 2 D 3) 5 (A 0 B 1 C 2 D 3 E 4) 6 (A 0 B 1 C 2 D 3 E 4 F 5));

impl<T: Data> Referent for T {}
impl<T: Data> Referent for [T] {}
impl<T: Element + Data> Referent for Whole<T> {}
impl<T: Data> Sequence for [T] {}
impl<T: Data, const N: usize> Sequence for [T; N] {}

macro_rules! references {
    ($($mutability:tt)?) => {
        impl<T: Data> Type for &$($mutability)? T {
            fn name(source: &mut Source) -> String {
                format!("{}*", T::name(source))
            }
        }

        impl<T: Data> Type for &$($mutability)? [T] {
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

impl<T: Element + Data> Type for &Whole<T> {
    fn name(source: &mut Source) -> String {
        format!("rs::Whole<{}>*", T::name(source))
    }
}
