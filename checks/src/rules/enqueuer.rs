//! The contract of a closure that enqueues CUDA work on a stream that it is given.

use std::cell::RefCell;
use std::ffi::c_void;

use scrutineer_host::{Device, Error, Stream};

use crate::fail;
use crate::probes::replay::record;
use crate::registry::{Check, Contract, Finding, Outcome, Registry, counted};

/// The contract of a closure that enqueues work on a `CUstream`.
#[derive(Clone, Copy, Debug)]
pub struct Enqueuers;

type Enqueue<'a> = RefCell<Box<dyn FnMut(*mut c_void) -> Result<(), String> + 'a>>;

impl Contract for Enqueuers {
    type Subject<'a> = Enqueue<'a>;
}

impl Enqueuers {
    /// The built-in checks.
    pub fn registry() -> Registry<Self> {
        Registry::from_iter([Check::new("capture.caller", run)
            .rule("The closure's work can be recorded into a caller's graph, and replayed.")
            .cure(
            "Enqueue only on the stream that is given. Do not wait, allocate, copy with the host \
             or call back into it.",
        )])
    }
}

fn run(enqueue: &Enqueue<'_>) -> Outcome {
    let device = Device::cuda(0).map_err(|it| Finding::Skip(it.to_string()))?;
    let call = |stream: &Stream| {
        enqueue.borrow_mut()(stream.cuda_stream()?)
            .map_err(|it| Error::Invalid(format!("the closure failed: {it}")))
    };
    // The first call may load kernels.
    let (first, stream) = (device.stream()?, device.stream()?);
    call(&first).and_then(|()| first.synchronize())?;
    let (graph, _) = record(&stream, || call(&stream))?;
    let Some(nodes @ 1..) = graph.cuda_nodes() else {
        fail!("the graph is empty, so the closure enqueues nothing, or on another stream");
    };
    (0..2).try_for_each(|_| stream.launch_graph(&graph).and_then(|()| stream.synchronize()))?;
    Ok(format!("a graph of {} replays", counted(nodes, "node")))
}
