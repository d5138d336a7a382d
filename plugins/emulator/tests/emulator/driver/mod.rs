//! What the driver does that a GPU's driver does too.

pub(crate) mod capture;
mod devices;
mod graphs;
mod launches;
mod memory;
mod streams;

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::rig::Kernel;

/// Turns each word into `10 * word + value`, so that the digits show the order of launches.
pub(crate) fn append_digit() -> Kernel {
    Kernel::new(
        "",
        "ld.global.u32 %r0, [%mine]; mad.lo.u32 %r0, %r0, 10, %value; st.global.u32 [%mine], %r0;",
    )
}

static DEVICE: RwLock<()> = RwLock::new(());

/// Keeps out the tests that wait for the whole device, which runs work early and breaks captures.
pub(crate) fn undisturbed() -> RwLockReadGuard<'static, ()> {
    DEVICE.read().unwrap_or_else(PoisonError::into_inner)
}

/// Lets a test wait for the whole device.
pub(crate) fn whole_device() -> RwLockWriteGuard<'static, ()> {
    DEVICE.write().unwrap_or_else(PoisonError::into_inner)
}
