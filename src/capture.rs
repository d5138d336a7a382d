//! Checks that a closure's CUDA work can be recorded.

use std::cell::RefCell;
use std::ffi::c_void;
use std::fmt::Display;

use scrutineer_checks::{Enqueuers, Selection};
use scrutineer_host::DeviceKind;

use crate::Report;
use crate::run::GPU;

/// Checks that what `enqueue` puts on a `CUstream` can be recorded into a graph and replayed.
///
/// It is called once as usual and once during a capture, on streams of the first GPU's primary
/// context. It cannot see results, or work that goes partly to another stream: a plugin that
/// [adopts](crate::sdk::Builder::adopt_output) its buffers has those checked. With no GPU the
/// report is not ok.
pub fn check_capture<E: Display>(mut enqueue: impl FnMut(*mut c_void) -> Result<(), E>) -> Report {
    let (_turn, registry) = (GPU.lock(), Enqueuers::registry());
    let enqueue: Box<dyn FnMut(_) -> _> =
        Box::new(|stream| enqueue(stream).map_err(|it| it.to_string()));
    Report::of_contract(
        "closure",
        DeviceKind::Cuda,
        &registry,
        &RefCell::new(enqueue),
        &Selection::default(),
    )
    .expect("nothing is named")
}
