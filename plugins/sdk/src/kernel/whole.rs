//! The one kernel argument through which threads can reach each other's elements.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use scrutineer_macros::prelude_methods;

use crate::data::{Element, Scalar};
use crate::raw::{SCR_TOUCH_ATOMIC, SCR_TOUCH_READ, SCR_TOUCH_WRITE, ScrSite, ScrTracker, ScrView};
use crate::translate::{Data, Referent, Source, Type};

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
    /// The index in the launch of the thread that is running.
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
        let from = self.locate(index);
        let mut value = T::default();
        let to = ptr::from_mut(&mut value).cast::<T::Lane>();
        for lane in 0..T::TYPE.lanes() {
            // SAFETY: both elements have this lane, and every stored lane is a legal value.
            unsafe {
                as_atomic!(from.add(lane), T::Lane, |cell| {
                    let bits = cell.load(Relaxed);
                    ptr::write(to.add(lane).cast(), bits);
                });
            }
        }
        self.touch(index, SCR_TOUCH_READ);
        value
    }

    /// Writes an element.
    #[inline]
    #[track_caller]
    pub fn set(&self, index: usize, value: T) {
        let to = self.locate_for_writing(index);
        let from = ptr::from_ref(&value).cast::<T::Lane>();
        for lane in 0..T::TYPE.lanes() {
            // SAFETY: both elements have this lane.
            unsafe {
                as_atomic!(to.add(lane), T::Lane, |cell| {
                    let bits = ptr::read(from.add(lane).cast());
                    cell.store(bits, Relaxed);
                });
            }
        }
        self.touch(index, SCR_TOUCH_WRITE);
    }

    #[inline]
    #[track_caller]
    fn locate(&self, index: usize) -> *mut T::Lane {
        let len = self.view.len;
        assert!(index < len, "index {index} is outside a buffer of {len} elements");
        self.view.data.cast::<T>().wrapping_add(index).cast()
    }

    #[inline]
    #[track_caller]
    fn locate_for_writing(&self, index: usize) -> *mut T::Lane {
        let element = self.locate(index);
        assert!(self.view.writable, "wrote to a read-only buffer");
        element
    }

    /// Tells the host's race tracker, if there is one, of an access.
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
        let element = self.locate_for_writing(index);
        // SAFETY: the element is in range, and is only accessed atomically.
        let old = unsafe {
            as_atomic!(element, T, |cell| {
                let changed = |bits| Some(bytemuck::cast(change(bytemuck::cast(bits))));
                // `changed` never declines, and either variant holds the bits from before.
                let (Ok(old_bits) | Err(old_bits)) = cell.fetch_update(Relaxed, Relaxed, changed);
                bytemuck::cast(old_bits)
            })
        };
        self.touch(index, SCR_TOUCH_ATOMIC);
        old
    }
}

// SAFETY: the prelude's `Whole` checks each index and each write as this one does.
unsafe impl<T: Element + Data> Type for &Whole<T> {
    fn name(source: &mut Source) -> String {
        format!("rs::Whole<{}>*", T::name(source))
    }
}

impl<T: Element + Data> Referent for Whole<T> {}

prelude_methods!([T] Whole<T>:
    len, is_empty, row_len, get, set,
    atomic_add, atomic_min, atomic_max, atomic_or, atomic_exchange, atomic_compare_exchange
);
