//! A Rust kernel, called as a host calls it, tells a tracker what it touches.

#![allow(unsafe_code, reason = "it plays the host's side of the ABI")]

use std::ffi::c_void;
use std::ptr;

use scrutineer_sdk::abi::*;
use scrutineer_sdk::kernel::Registration;
use scrutineer_sdk::{Error, Thread, Whole, kernel};

use crate::programs::assert_build_fails;

const FIRST_LINE: u32 = line!() + 4;

#[kernel]
fn shift(thread: Thread, cells: &Whole<u32>) {
    let value = cells.get(thread.index);
    cells.set(thread.index + 1, value);
    cells.atomic_add(0, 1);
}

type Touch = (u32, u64, usize, u32);

unsafe extern "C" fn touch(
    log: *mut c_void,
    site: ScrSite,
    thread: u64,
    _: usize,
    index: usize,
    how: u32,
) {
    // SAFETY: the test passes its log.
    unsafe { (*log.cast::<Vec<Touch>>()).push((site.line - FIRST_LINE, thread, index, how)) };
}

#[test]
fn each_access_is_reported_with_its_thread_and_line() {
    assert_build_fails("tracked", |b| {
        track(b.as_raw().host);
        Err(Error::refuse("tracked"))
    });
}

fn track(host: *const ScrHost) {
    let (mut cells, mut log) = ([5_u32, 6, 7], Vec::<Touch>::new());
    let view = ScrView {
        data: cells.as_mut_ptr().cast(),
        len: 3,
        row_len: 3,
        row_step: 0,
        writable: true,
    };
    let tracker = ScrTracker { data: ptr::from_mut(&mut log).cast(), touch };
    let run = ScrRun {
        size: size_of::<ScrRun>(),
        host,
        args: &view,
        first: 3,
        count: 1,
        envs: 2,
        threads_per_env: 2,
        tracker: &tracker,
    };
    // SAFETY: the run fits the kernel's one slot. The error leaves the kernel to its registration.
    let status = Registration::of::<shift>()
        .unwrap()
        .hand_over(|raw| Err::<(), _>(unsafe { raw.run.unwrap()(raw.data, &run) }));
    assert_eq!((status, cells), (Err(SCR_OK), [6, 6, 6]));
    assert_eq!(
        log,
        [(0, 3, 1, SCR_TOUCH_READ), (1, 3, 2, SCR_TOUCH_WRITE), (2, 3, 0, SCR_TOUCH_ATOMIC)]
    );
}
