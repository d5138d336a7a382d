//! Checks that a closure's CUDA work can be recorded.

use std::cell::RefCell;
use std::ffi::c_void;
use std::fmt::Display;

use scrutineer_checks::internal::{Coverage, Enqueuers};
use scrutineer_checks::{Selection, Verdict};
use scrutineer_host::DeviceKind;

use crate::report::{CheckResult, Report};
use crate::runner::{devices, using_device};

const SUBJECT: &str = "closure";

/// Checks that what `enqueue` puts on a `CUstream` can be recorded into a graph and replayed.
///
/// It is called once as usual and once during a capture, on streams of the first GPU's primary
/// context. It cannot see results, or work that goes partly to another stream: a plugin that
/// [adopts](crate::sdk::Builder::adopt_output) its buffers has those checked. With no GPU the
/// streams are the emulator's, and the report says `emulated`. The closure must then make all that
/// it uses on the device in its first call, since only this thread sees the emulator, and only then.
pub fn check_capture<E: Display>(mut enqueue: impl FnMut(*mut c_void) -> Result<(), E>) -> Report {
    let enqueue: Box<dyn FnMut(_) -> _> =
        Box::new(|stream| enqueue(stream).map_err(|error| error.to_string()));
    let subject = RefCell::new(enqueue);
    let device = if devices::has_gpu() { DeviceKind::Cuda } else { DeviceKind::Emulated };
    let checks = Enqueuers::registry(devices::backends(device));
    let run = || Report::of_contract(SUBJECT, device, &checks, &subject, &Selection::default());
    match using_device(device, run) {
        Ok(report) => report.expect("the default selection names no check"),
        Err(finding) => {
            let verdict = Verdict::new(Coverage::CHECK, Err(finding));
            Report::new(vec![CheckResult::new(SUBJECT, device, verdict)], Vec::new()).collected()
        }
    }
}
