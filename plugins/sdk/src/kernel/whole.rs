//! The one kernel argument through which threads can reach each other's elements.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::abi::{SCR_TOUCH_ATOMIC, SCR_TOUCH_READ, SCR_TOUCH_WRITE, ScrSite, ScrTracker, ScrView};
use crate::{Element, Scalar};

/// A whole buffer, for scattered reads and writes. Element `i` of env `e` is at
/// `e * row_len() + i`.
///
/// Every method panics on an index out of range, and those that write panic on a read-only buffer.
/// A race gives an unspecified value, never undefined behaviour.
#[derive(Debug)]
pub struct Whole<T> {
    view: ScrView,
    slot: usize,
    tracker: Option<NonNull<ScrTracker>>,
    pub(super) thread: u64,
    element: PhantomData<T>,
}

/// Runs `$body` with `$cell` as the atomic integer that is as wide as the lane at `$lane`.
macro_rules! as_atomic {
    ($lane:expr, $T:ty, |$cell:ident| $body:expr) => {
        match size_of::<$T>() {
            1 => as_atomic!(@as AtomicU8, $lane, $cell, $body),
            2 => as_atomic!(@as AtomicU16, $lane, $cell, $body),
            4 => as_atomic!(@as AtomicU32, $lane, $cell, $body),
            _ => as_atomic!(@as AtomicU64, $lane, $cell, $body),
        }
    };
    (@as $Atomic:ty, $lane:expr, $cell:ident, $body:expr) => {{
        let $cell = <$Atomic>::from_ptr($lane.cast());
        $body
    }};
}

impl<T: Element> Whole<T> {
    /// # Safety
    /// `view` must hold `T`s that are only accessed atomically, and it and `tracker` must outlive
    /// the result.
    pub(super) unsafe fn new(
        view: ScrView,
        slot: usize,
        tracker: Option<NonNull<ScrTracker>>,
    ) -> Self {
        Self { view, slot, tracker, thread: 0, element: PhantomData }
    }

    /// The elements in all rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.view.len
    }

    /// Whether its rows have no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.view.len == 0
    }

    /// The elements in each row.
    #[inline]
    pub fn row_len(&self) -> usize {
        self.view.row_len
    }

    /// Reads an element.
    #[inline]
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        let (from, mut value) = (self.locate(index, false), T::default());
        let to = ptr::from_mut(&mut value).cast::<T::Lane>();
        for lane in 0..T::TYPE.lanes() {
            // SAFETY: both elements have this lane, and every stored lane is a legal value.
            unsafe {
                as_atomic!(from.add(lane), T::Lane, |cell| ptr::write(
                    to.add(lane).cast(),
                    cell.load(Relaxed)
                ));
            }
        }
        self.touch(index, SCR_TOUCH_READ);
        value
    }

    /// Writes an element.
    #[inline]
    #[track_caller]
    pub fn set(&self, index: usize, value: T) {
        let (to, from) = (self.locate(index, true), ptr::from_ref(&value).cast::<T::Lane>());
        for lane in 0..T::TYPE.lanes() {
            // SAFETY: both elements have this lane.
            unsafe {
                as_atomic!(to.add(lane), T::Lane, |cell| cell
                    .store(ptr::read(from.add(lane).cast()), Relaxed));
            }
        }
        self.touch(index, SCR_TOUCH_WRITE);
    }

    #[inline]
    #[track_caller]
    fn locate(&self, index: usize, write: bool) -> *mut T::Lane {
        let len = self.view.len;
        assert!(index < len, "index {index} is outside a buffer of {len} elements");
        assert!(!write || self.view.writable, "wrote to a read-only buffer");
        self.view.data.cast::<T>().wrapping_add(index).cast()
    }

    #[inline]
    #[track_caller]
    fn touch(&self, index: usize, how: u32) {
        if let Some(tracker) = self.tracker {
            // SAFETY: the tracker outlives `self`.
            unsafe {
                let ScrTracker { data, touch } = tracker.read();
                touch(data, ScrSite::caller(), self.thread, self.slot, index, how);
            }
        }
    }
}

/// A number that [`Whole`] can update atomically: 32 or 64 bits wide.
pub trait Atomic: Scalar + bytemuck::Pod + PartialOrd {
    /// The sum, which wraps for integers.
    #[doc(hidden)]
    fn plus(self, other: Self) -> Self;
}

macro_rules! atomics {
    ($($number:ty: $add:path),*) => {$(
        impl Atomic for $number {
            #[inline]
            fn plus(self, other: Self) -> Self {
                $add(self, other)
            }
        }
    )*};
}
atomics!(
    u32: u32::wrapping_add, i32: i32::wrapping_add, u64: u64::wrapping_add, i64: i64::wrapping_add,
    f32: std::ops::Add::add, f64: std::ops::Add::add
);

/// Each of these returns the value that the element had before.
impl<T: Atomic> Whole<T> {
    /// Adds `value`. Integers wrap; a sum of floats depends on the order of the threads.
    #[inline]
    #[track_caller]
    pub fn atomic_add(&self, index: usize, value: T) -> T {
        self.update(index, |old| old.plus(value))
    }

    /// Stores `value` if it is less than the element.
    #[inline]
    #[track_caller]
    pub fn atomic_min(&self, index: usize, value: T) -> T {
        self.update(index, |old| if value < old { value } else { old })
    }

    /// Stores `value` if it is greater than the element.
    #[inline]
    #[track_caller]
    pub fn atomic_max(&self, index: usize, value: T) -> T {
        self.update(index, |old| if value > old { value } else { old })
    }

    /// Stores `value`.
    #[inline]
    #[track_caller]
    pub fn atomic_exchange(&self, index: usize, value: T) -> T {
        self.update(index, |_| value)
    }

    /// Stores `value` if the element equals `expected`.
    #[inline]
    #[track_caller]
    pub fn atomic_compare_exchange(&self, index: usize, expected: T, value: T) -> T {
        self.update(index, |old| if old == expected { value } else { old })
    }

    /// Sets the bits of `value` in an integer.
    #[inline]
    #[track_caller]
    pub fn atomic_or(&self, index: usize, value: T) -> T
    where
        T: std::ops::BitOr<Output = T>,
    {
        self.update(index, |old| old | value)
    }

    #[inline]
    #[track_caller]
    fn update(&self, index: usize, change: impl Fn(T) -> T) -> T {
        let at = self.locate(index, true);
        // SAFETY: the element is in range, and is only accessed atomically.
        let old = unsafe {
            as_atomic!(at, T, |cell| {
                let changed = |bits| Some(bytemuck::cast(change(bytemuck::cast(bits))));
                bytemuck::cast(
                    cell.fetch_update(Relaxed, Relaxed, changed).unwrap_or_else(|bits| bits),
                )
            })
        };
        self.touch(index, SCR_TOUCH_ATOMIC);
        old
    }
}
