//! The functions and methods that kernels can call.

use scrutineer_macros::prelude_methods;

use super::{Hole, Source};

/// The type that `#[device]` gives the name of a function.
///
/// # Safety
/// `emit` must name C++ that does what the Rust function does, and touches nothing else.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call `{Self}`: mark the function `#[device]`"
)]
pub unsafe trait Function {
    /// Depends on each callee's `ACYCLIC`, so that recursion is a cycle that rustc refuses.
    const ACYCLIC: ();

    /// Defines the function, and gives its name in C++.
    fn emit(source: &mut Source) -> String;
}

/// A type has a method or associated function whose name hashes to `ID`.
///
/// # Safety
/// `emit` must name C++ that does what the Rust method does, and touches nothing else.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call this method of `{Self}`",
    label = "not in the subset of Rust that runs on a GPU",
    note = "mark your own `impl` with `#[device]`",
    note = "for `sin`, `cos`, `atan2`, `exp` and `ln`, and for `min` and `max` of floats, call the functions \
            of `scrutineer_sdk::math`, which give the same bits everywhere"
)]
pub unsafe trait Method<const ID: u64> {
    /// Whether the method takes its receiver by reference.
    const BORROWS: bool;

    /// Defines the method, and gives its name in C++.
    fn emit(source: &mut Source) -> String;
}

macro_rules! through_references {
    ($($reference:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        // SAFETY: it names the code that `T` vouches for.
        unsafe impl<const ID: u64, T: Method<ID> + ?Sized> Method<ID> for $reference {
            const BORROWS: bool = T::BORROWS;

            fn emit(source: &mut Source) -> String {
                T::emit(source)
            }
        }
    )*};
}
through_references!(&T, &mut T);

/// The C++ functions of a method call.
pub struct Callee {
    /// The method itself.
    pub function: String,
    /// Copies or borrows the receiver, before the arguments are evaluated.
    pub take_receiver: String,
}

/// Defines the method `ID` of the hole's type.
pub fn method<const ID: u64, T: Method<ID> + ?Sized>(_: &Hole<T>, source: &mut Source) -> Callee {
    let take_receiver = if T::BORROWS { "rs::borrow" } else { "" }.to_owned();
    Callee { function: T::emit(source), take_receiver }
}

/// Defines the associated function `ID` of `T`, and gives its name in C++.
pub fn associated<const ID: u64, T: Method<ID>>(source: &mut Source) -> String {
    T::emit(source)
}

/// Declares that the prelude has each of these methods for each of these types.
macro_rules! methods_of {
    ($($ty:ident)* => $methods:tt) => { $(methods_of!(@one $ty $methods);)* };
    (@one $ty:ident [$($method:ident)*]) => { prelude_methods!([] $ty: $($method),*); };
}

methods_of!(u8 i8 u16 i16 u32 i32 u64 i64 usize isize => [
    from min max clamp abs_diff pow wrapping_pow div_euclid rem_euclid
    wrapping_add wrapping_sub wrapping_mul wrapping_neg wrapping_shl wrapping_shr
    saturating_add saturating_sub rotate_left rotate_right count_ones leading_zeros trailing_zeros
]);
methods_of!(u8 u16 u32 u64 usize => [div_ceil is_multiple_of]);
methods_of!(i8 i16 i32 i64 isize => [abs wrapping_abs unsigned_abs signum]);
methods_of!(f32 f64 => [
    from from_bits to_bits abs signum copysign clamp sqrt recip mul_add rem_euclid
    floor ceil trunc round round_ties_even fract
    is_nan is_finite is_infinite is_sign_negative is_sign_positive
]);
prelude_methods!([T] [T]: len, is_empty, swap, fill, copy_from_slice);
prelude_methods!([T, const N: usize] [T; N]: len, is_empty, swap, fill, copy_from_slice);
