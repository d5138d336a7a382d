//! Checks that a closure's CUDA work can be recorded.

use std::cell::RefCell;
use std::ffi::c_void;
use std::fmt::Display;

use scrutineer_checks::{Check, Enqueuers, Selection};
use scrutineer_host::DeviceKind;

use crate::run::GPU;
use crate::{CheckResult, Report};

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
    let verdicts =
        registry.run(&RefCell::new(enqueue), &Selection::default()).expect("nothing is named");
    let results = verdicts.into_iter().map(|verdict| {
        let about = registry.get(&verdict.check).ok().map(Check::about);
        CheckResult::new("closure", DeviceKind::Cuda, about, verdict)
    });
    Report::new(results.collect(), Vec::new()).collected()
}
