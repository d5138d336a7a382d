//! The emulator's own functions.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::state::{self, Driver, Handle};
use super::thread;
use crate::control::{Controls, Name};

#[cfg_attr(as_driver, unsafe(no_mangle))]
static SCRUTINEER_EMULATOR_CONTROLS: Controls = Controls {
    admit_thread: thread::admit,
    admit_process: thread::admit_all,
    configure: thread::configure,
    describe,
    take_finding: thread::take_finding,
    reset_variables,
    on_progress,
    owns_stream,
};

/// Runs a control. It has no way to report a panic, which must not reach C.
fn control<T: Default>(body: impl FnOnce(&mut Driver) -> T) -> T {
    catch_unwind(AssertUnwindSafe(|| body(&mut state::lock()))).unwrap_or_default()
}

extern "C" fn describe(address: u64, bytes: usize, label: &Name) {
    control(|driver| driver.heap.memory.describe(address, bytes, label.as_str()));
}

extern "C" fn reset_variables() {
    control(Driver::reset_variables);
}

extern "C" fn on_progress(note: extern "C" fn()) {
    control(|driver| driver.note_progress = Some(note));
}

extern "C" fn owns_stream(stream: *mut c_void) -> bool {
    control(|driver| driver.streams.get(Handle(stream.addr())).is_ok())
}
