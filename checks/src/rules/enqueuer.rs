//! The contract of a closure that enqueues CUDA work on a stream that it is given.

use std::cell::RefCell;
use std::ffi::c_void;

use scrutineer_host::device::Settings;
use scrutineer_host::{Device, Error, Stream};

use crate::fail;
use crate::probes::replay::record;
use crate::registry::{Check, Contract, Finding, Judgement, Pass, Registry, counted};
use crate::subject::devices::Backends;

const REPLAYS: usize = 2;

/// The contract of a closure that enqueues work on a `CUstream`.
#[derive(Clone, Copy, Debug)]
pub struct Enqueuers;

type Enqueue<'a> = RefCell<Box<dyn FnMut(*mut c_void) -> Result<(), String> + 'a>>;

impl Contract for Enqueuers {
    type Subject<'a> = Enqueue<'a>;
}

impl Enqueuers {
    /// The built-in checks, on a device that `backends` makes.
    pub fn registry(backends: &'static Backends) -> Registry<Self> {
        [check(backends)].into_iter().collect()
    }
}

fn check(backends: &'static Backends) -> Check<Enqueuers> {
    Check::with_evidence("capture.caller", move |enqueue: &Enqueue<'_>| run(enqueue, backends))
        .rule("The closure's work can be recorded into a caller's graph, and replayed.")
        .reach("A graph that holds some work, and two replays of it.")
        .cure(
            "Enqueue only on the stream that is given. Do not wait, allocate, copy with the host \
             or call back into it.",
        )
}

fn run(enqueue: &Enqueue<'_>, backends: &Backends) -> Judgement {
    let device = match backends() {
        Ok(backend) => Device::new(backend, Settings::default()),
        Err(Error::Absent(reason)) => return Err(Finding::unobserved(reason.to_string())),
        Err(error) => return Err(error.into()),
    };
    let warm_up = device.stream()?;
    let stream = device.stream()?;

    // The first call may load kernels.
    call(enqueue, &warm_up)?;
    warm_up.synchronize()?;

    let (graph, _) = record(&stream, || call(enqueue, &stream))?;
    let nodes = graph.cuda_nodes().unwrap_or(0);
    if nodes == 0 {
        fail!("the graph is empty, so the closure enqueues nothing, or on another stream");
    }
    for _ in 0..REPLAYS {
        stream.launch_graph(&graph)?;
        stream.synchronize()?;
    }
    let note = format!("a graph of {} replays", counted(nodes, "node"));
    Ok(Pass::new(note).with_count("nodes", nodes))
}

fn call(enqueue: &Enqueue<'_>, stream: &Stream) -> Result<(), Error> {
    let mut closure = enqueue.borrow_mut();
    closure(stream.cuda_stream()?)
        .map_err(|cause| Error::Invalid(format!("the closure failed: {cause}")))
}
