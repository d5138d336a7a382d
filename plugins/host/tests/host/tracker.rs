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

/// One access that the kernel reported.
#[derive(Debug, PartialEq)]
struct Touch {
    /// The line, counted from the kernel's first statement.
    line: u32,
    thread: u64,
    index: usize,
    how: u32,
}

unsafe extern "C" fn touch(
    log: *mut c_void,
    site: ScrSite,
    thread: u64,
    _: usize,
    index: usize,
    how: u32,
) {
    // SAFETY: the test passes its log.
    let log = unsafe { &mut *log.cast::<Vec<Touch>>() };
    log.push(Touch { line: site.line - FIRST_LINE, thread, index, how });
}

#[test]
fn each_access_is_reported_with_its_thread_and_line() {
    assert_build_fails("tracked", |b| {
        track(b.as_raw().host);
        Err(Error::refuse("tracked"))
    });
}

fn track(host: *const ScrHost) {
    let mut cells = [5_u32, 6, 7];
    let mut log = Vec::<Touch>::new();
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
    let registration = Registration::of::<shift>().unwrap();
    let status = registration.hand_over(|raw| {
        // SAFETY: the run fits the kernel's one slot.
        let status = unsafe { raw.run.unwrap()(raw.data, &run) };
        // An error leaves the kernel to its registration, which frees it.
        Err::<(), _>(status)
    });
    assert_eq!(status, Err(SCR_OK));
    assert_eq!(cells, [6, 6, 6]);
    let wanted = [
        Touch { line: 0, thread: 3, index: 1, how: SCR_TOUCH_READ },
        Touch { line: 1, thread: 3, index: 2, how: SCR_TOUCH_WRITE },
        Touch { line: 2, thread: 3, index: 0, how: SCR_TOUCH_ATOMIC },
    ];
    assert_eq!(log, wanted);
}
