//! One kernel argument: how it is passed at launch, and how a thread gets its part.

use std::ptr::{self, NonNull};
use std::slice;

use super::Whole;
use crate::data::{Buffer, Element, ElementType, Scalar, Vec2, Vec3};
use crate::raw::*;

/// What a launch passes for one argument: a [`Buffer`] or a value.
///
/// # Safety
/// A value in the result must be of its stated type and lie within `self`.
pub unsafe trait Arg: Copy + 'static {
    #[doc(hidden)]
    fn lower(&self) -> ScrArg;
}

// SAFETY: it passes no value.
unsafe impl<T: Element> Arg for Buffer<T> {
    #[inline]
    fn lower(&self) -> ScrArg {
        ScrArg { buffer: self.raw.id, value: ptr::null(), element: T::TYPE.code() }
    }
}

// SAFETY: it passes itself.
unsafe impl<T: Element> Arg for T {
    #[inline]
    fn lower(&self) -> ScrArg {
        ScrArg { buffer: 0, value: ptr::from_ref(self).cast(), element: T::TYPE.code() }
    }
}

/// A type that a kernel can take.
///
/// # Safety
/// `item` must touch only what `ACCESS` grants to the thread, as elements of type `TYPE`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "take `T`, `&T`, `&[T]`, `&mut T`, `&mut [T]` or `&Whole<T>`, where `T` is `bool`, a \
            fixed-width integer, a float or a small vector"
)]
pub unsafe trait Argument: 'static {
    /// What a launch passes for the argument.
    type Arg: Arg;
    /// The argument, borrowed for one thread.
    type Item<'a>;
    /// What the threads of one env share.
    #[doc(hidden)]
    type Row;
    /// The type of the argument's elements.
    const TYPE: ElementType;
    /// What the kernel may do with the argument.
    const ACCESS: ScrAccess;

    /// # Safety
    /// The host must have bound `slot` of `run` as `TYPE` and `ACCESS`, for a launch with `env`.
    #[doc(hidden)]
    unsafe fn row(run: &ScrRun, slot: usize, env: usize) -> Self::Row;

    /// # Safety
    /// The host must have given thread `index` of the row's env to the caller alone.
    #[doc(hidden)]
    unsafe fn item(row: &mut Self::Row, index: usize) -> Self::Item<'_>;
}

/// A stretch of elements in one env's row of a buffer.
#[doc(hidden)]
pub struct RawSlice<T> {
    data: *mut T,
    len: usize,
}

/// One env's way to a whole buffer.
#[doc(hidden)]
pub struct WholeRow<T> {
    whole: Whole<T>,
    /// The index in the launch of the env's thread 0.
    first_thread: u64,
}

/// # Safety
/// The host must have bound `slot` of `run` to elements of type `T`, for a launch with `env`.
#[inline(always)]
unsafe fn env_row<T>(run: &ScrRun, slot: usize, env: usize) -> RawSlice<T> {
    // SAFETY: the run has a view for each slot.
    let view = unsafe { &*run.args.add(slot) };
    // SAFETY: the view has a row for `env`.
    let data = unsafe { view.data.cast::<T>().add(env * view.row_step) };
    RawSlice { data, len: view.row_len }
}

/// Makes arguments of types that are passed by value. Generic parameters go in the brackets.
macro_rules! value_arguments {
    ($([$($generics:tt)*] $value:ty),* $(,)?) => {$(
        // SAFETY: it reads one element.
        unsafe impl<$($generics)*> Argument for $value where Self: Element {
            type Arg = Self;
            type Item<'a> = Self;
            type Row = Self;
            const TYPE: ElementType = <Self as Element>::TYPE;
            const ACCESS: ScrAccess = SCR_VALUE;

            #[inline(always)]
            unsafe fn row(run: &ScrRun, slot: usize, _: usize) -> Self {
                // SAFETY: a value is a view of one element.
                unsafe { *env_row(run, slot, 0).data }
            }

            #[inline(always)]
            unsafe fn item(row: &mut Self, _: usize) -> Self {
                *row
            }
        }
    )*};
}
value_arguments!(
    [] bool, [] u8, [] i8, [] u16, [] i16, [] u32, [] i32, [] u64, [] i64, [] f32, [] f64,
    [] Vec2, [] Vec3, [T: Scalar, const N: usize] [T; N],
);

// SAFETY: it reads the row's one element, which no thread of the launch may write.
unsafe impl<T: Element> Argument for &'static T {
    type Arg = Buffer<T>;
    type Item<'a> = &'a T;
    type Row = T;
    const TYPE: ElementType = T::TYPE;
    const ACCESS: ScrAccess = SCR_READ_ONE;

    #[inline(always)]
    unsafe fn row(run: &ScrRun, slot: usize, env: usize) -> T {
        // SAFETY: the host checked that the row has one element.
        unsafe { *env_row(run, slot, env).data }
    }

    #[inline(always)]
    unsafe fn item(row: &mut T, _: usize) -> &T {
        row
    }
}

// SAFETY: it reads the env's row, which no thread of the launch may write.
unsafe impl<T: Element> Argument for &'static [T] {
    type Arg = Buffer<T>;
    type Item<'a> = &'a [T];
    type Row = RawSlice<T>;
    const TYPE: ElementType = T::TYPE;
    const ACCESS: ScrAccess = SCR_READ_ROW;

    #[inline(always)]
    unsafe fn row(run: &ScrRun, slot: usize, env: usize) -> Self::Row {
        // SAFETY: passed on from the caller.
        unsafe { env_row(run, slot, env) }
    }

    #[inline(always)]
    unsafe fn item(row: &mut Self::Row, _: usize) -> &[T] {
        // SAFETY: the row lies within the buffer.
        unsafe { slice::from_raw_parts(row.data, row.len) }
    }
}

// SAFETY: each thread gets a different element, and no other argument is bound to the buffer.
unsafe impl<T: Element> Argument for &'static mut T {
    type Arg = Buffer<T>;
    type Item<'a> = &'a mut T;
    type Row = *mut T;
    const TYPE: ElementType = T::TYPE;
    const ACCESS: ScrAccess = SCR_WRITE_ONE;

    #[inline(always)]
    unsafe fn row(run: &ScrRun, slot: usize, env: usize) -> *mut T {
        // SAFETY: passed on from the caller.
        unsafe { env_row(run, slot, env).data }
    }

    #[inline(always)]
    unsafe fn item(row: &mut *mut T, index: usize) -> &mut T {
        // SAFETY: the host checked that the row has an element for each thread.
        unsafe { &mut *row.add(index) }
    }
}

// SAFETY: each thread gets a different share, and no other argument is bound to the buffer.
unsafe impl<T: Element> Argument for &'static mut [T] {
    type Arg = Buffer<T>;
    type Item<'a> = &'a mut [T];
    type Row = RawSlice<T>;
    const TYPE: ElementType = T::TYPE;
    const ACCESS: ScrAccess = SCR_WRITE_ROW;

    #[inline(always)]
    unsafe fn row(run: &ScrRun, slot: usize, env: usize) -> Self::Row {
        // SAFETY: passed on from the caller.
        let row = unsafe { env_row(run, slot, env) };
        RawSlice { data: row.data, len: row.len / run.threads_per_env }
    }

    #[inline(always)]
    unsafe fn item(first_share: &mut Self::Row, index: usize) -> &mut [T] {
        let RawSlice { data, len } = *first_share;
        // SAFETY: the shares of all threads fit in the row.
        unsafe { slice::from_raw_parts_mut(data.add(index * len), len) }
    }
}

// SAFETY: a `Whole` checks each index and makes each access atomically.
unsafe impl<T: Element> Argument for &'static Whole<T> {
    type Arg = Buffer<T>;
    type Item<'a> = &'a Whole<T>;
    type Row = WholeRow<T>;
    const TYPE: ElementType = T::TYPE;
    const ACCESS: ScrAccess = SCR_WHOLE;

    #[inline(always)]
    unsafe fn row(run: &ScrRun, slot: usize, env: usize) -> Self::Row {
        let tracker = NonNull::new(run.tracker.cast_mut());
        // SAFETY: the view and the tracker outlive the run, and so the row.
        let whole = unsafe { Whole::new(*run.args.add(slot), slot, tracker) };
        WholeRow { whole, first_thread: (env * run.threads_per_env) as u64 }
    }

    #[inline(always)]
    unsafe fn item(row: &mut Self::Row, index: usize) -> &Whole<T> {
        row.whole.thread = row.first_thread + index as u64;
        &row.whole
    }
}
