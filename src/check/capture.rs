//! Checks that a closure's CUDA work can be recorded.

use std::cell::RefCell;
use std::ffi::c_void;
use std::fmt::Display;

use scrutineer_checks::Selection;
use scrutineer_checks::internal::Enqueuers;
use scrutineer_host::DeviceKind;

use crate::report::Report;
use crate::runner::with_gpu_lock;

/// Checks that what `enqueue` puts on a `CUstream` can be recorded into a graph and replayed.
///
/// It is called once as usual and once during a capture, on streams of the first GPU's primary
/// context. It cannot see results, or work that goes partly to another stream: a plugin that
/// [adopts](crate::sdk::Builder::adopt_output) its buffers has those checked. With no GPU the
/// report is not ok.
pub fn check_capture<E: Display>(mut enqueue: impl FnMut(*mut c_void) -> Result<(), E>) -> Report {
    let enqueue: Box<dyn FnMut(_) -> _> =
        Box::new(|stream| enqueue(stream).map_err(|error| error.to_string()));
    let subject = RefCell::new(enqueue);
    let checks = Enqueuers::registry();
    let report = with_gpu_lock(|| {
        Report::of_contract("closure", DeviceKind::Cuda, &checks, &subject, &Selection::default())
    });
    report.expect("the default selection names no check")
}
