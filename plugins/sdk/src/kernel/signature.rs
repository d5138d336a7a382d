//! Tuples of kernel arguments.

use super::{Arg, Argument, Thread};
use crate::data::ElementType;
use crate::raw::{ScrAccess, ScrArg, ScrRun};

/// The tuple of 1 to 12 buffers and values that a launch passes.
///
/// # Safety
/// Each value in the result must be of its stated type and lie within `self`.
pub unsafe trait Args: 'static {
    #[doc(hidden)]
    fn lower(&self) -> impl AsRef<[ScrArg]>;
}

/// The tuple of a kernel's argument types.
///
/// # Safety
/// `items` must touch only what `SLOTS` grants to the thread.
pub unsafe trait Signature: 'static {
    /// What a launch passes.
    type Args: Args;
    /// The arguments, borrowed for one thread.
    type Items<'a>;
    #[doc(hidden)]
    type Rows;
    /// The type and access of each argument.
    const SLOTS: &'static [(ElementType, ScrAccess)];

    /// # Safety
    /// The host must have bound the arguments of `run` as `SLOTS` says, for a launch with `env`.
    #[doc(hidden)]
    unsafe fn rows(run: &ScrRun, env: usize) -> Self::Rows;

    /// # Safety
    /// The host must have given thread `index` of the rows' env to the caller alone.
    #[doc(hidden)]
    unsafe fn items(rows: &mut Self::Rows, index: usize) -> Self::Items<'_>;
}

/// A function or closure that [`Builder::per_env`](crate::Builder::per_env) can register.
#[diagnostic::on_unimplemented(
    message = "this function cannot be a kernel",
    note = "it must be a `Fn + Send + Sync + 'static` that returns nothing, and each of its 1 to \
            12 arguments must be written as `T`, `&T`, `&[T]`, `&mut T`, `&mut [T]` or `&Whole<T>`"
)]
pub trait EnvFn<S: Signature>: Send + Sync + 'static {
    /// Runs one env.
    fn call(&self, items: S::Items<'_>);
}

/// A function or closure that takes a [`Thread`] and then a kernel's arguments, as the CPU twin of
/// hand-written CUDA code does.
pub trait ThreadFn<S: Signature>: Send + Sync + 'static {
    /// Runs one thread.
    fn call(&self, thread: Thread, items: S::Items<'_>);
}

/// Calls `tuple!` for each prefix of a list of type parameters and their field numbers.
macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $next:tt $($rest:tt)*) => {
        tuple!($($done)* $next);
        tuples!([$($done)* $next] $($rest)*);
    };
}

/// Implements the traits of this file for tuples of one length.
macro_rules! tuple {
    ($(($T:ident $i:tt))+) => {
        // SAFETY: each field vouches for itself.
        unsafe impl<$($T: Arg),+> Args for ($($T,)+) {
            #[inline]
            fn lower(&self) -> impl AsRef<[ScrArg]> {
                [$(self.$i.lower()),+]
            }
        }

        // SAFETY: each field vouches for its own slot.
        unsafe impl<$($T: Argument),+> Signature for ($($T,)+) {
            type Args = ($($T::Arg,)+);
            type Items<'a> = ($($T::Item<'a>,)+);
            type Rows = ($($T::Row,)+);
            const SLOTS: &'static [(ElementType, ScrAccess)] = &[$(($T::TYPE, $T::ACCESS)),+];

            #[inline(always)]
            unsafe fn rows(run: &ScrRun, env: usize) -> Self::Rows {
                // SAFETY: passed on from the caller.
                unsafe { ($($T::row(run, $i, env),)+) }
            }

            #[inline(always)]
            unsafe fn items(rows: &mut Self::Rows, index: usize) -> Self::Items<'_> {
                // SAFETY: passed on from the caller.
                unsafe { ($($T::item(&mut rows.$i, index),)+) }
            }
        }

        callable!(EnvFn () $(($T $i))+);
        callable!(ThreadFn (thread: Thread) $(($T $i))+);
    };
}

/// Implements [`EnvFn`] or [`ThreadFn`] for functions with one number of arguments.
macro_rules! callable {
    ($Trait:ident ($($first:ident: $First:ty)?) $(($T:ident $i:tt))+) => {
        // The first bound infers the argument types. The second keeps the function from holding on
        // to them.
        impl<Function, $($T: Argument),+> $Trait<($($T,)+)> for Function
        where
            Function: Fn($($First,)? $($T),+) + for<'a> Fn($($First,)? $($T::Item<'a>),+),
            Function: Send + Sync + 'static,
        {
            #[inline(always)]
            fn call(&self, $($first: $First,)? items: <($($T,)+) as Signature>::Items<'_>) {
                #[inline(always)]
                fn apply<$($T),+>(
                    function: impl Fn($($First,)? $($T),+),
                    $($first: $First,)?
                    items: ($($T,)+),
                ) {
                    function($($first,)? $(items.$i),+)
                }
                apply(self, $($first,)? items)
            }
        }
    };
}

tuples!([] (A 0) (B 1) (C 2) (D 3) (E 4) (F 5) (G 6) (H 7) (I 8) (J 9) (K 10) (L 11));
