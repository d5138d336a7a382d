//! The driver's functions for captures.

use std::ffi::c_void;
use std::ptr;

use super::Mode;
use crate::driver::graph::require_plain_edges;
use crate::driver::state::Handle;
use crate::driver::{Error, Out, Status, answer, read_array, require, thread, with_driver};

// The values of `CUstreamCaptureStatus`.
const NONE: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;

const SET_DEPENDENCIES: u32 = 1;

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Status {
    answer(|| {
        let mode = mode.ok_or(Error::InvalidValue)?;
        *mode = thread::exchange_capture_mode(Mode::from_raw(*mode)?) as u32;
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Status {
    with_driver(|driver| {
        let stream = driver.resolve_stream(stream)?;
        driver.begin_capture(stream, None, &[], Mode::from_raw(mode)?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuStreamBeginCaptureToGraph(
    stream: Handle,
    graph: Handle,
    dependencies: *const Handle,
    edges: *const u64,
    count: usize,
    mode: u32,
) -> Status {
    // SAFETY: the arrays have `count` items.
    with_driver(|driver| unsafe {
        require_plain_edges(edges, count)?;
        let stream = driver.resolve_stream(stream)?;
        let frontier = read_array(dependencies, count)?;
        driver.begin_capture(stream, Some(graph), frontier, Mode::from_raw(mode)?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Status {
    with_driver(|driver| {
        let ended = driver.resolve_stream(stream).and_then(|stream| driver.end_capture(stream));
        graph.offer(ended.unwrap_or(Handle::NULL));
        ended.map(drop)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Status {
    cuStreamGetCaptureInfo_v2(stream, status, Out(None), Out(None), Out(None), Out(None))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamGetCaptureInfo_v2(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    dependencies: Out<*const Handle>,
    count: Out<usize>,
) -> Status {
    with_driver(|driver| {
        let stream = driver.resolve_stream(stream)?;
        let Some(membership) = &driver.streams.get(stream)?.capture else {
            return status.set(NONE);
        };
        let capture = driver.captures.get(membership.capture)?;
        if capture.is_invalidated {
            return status.set(INVALIDATED);
        }
        id.offer(membership.capture.0 as u64);
        graph.offer(capture.graph);
        dependencies.offer(membership.frontier.as_ptr());
        count.offer(membership.frontier.len());
        status.set(ACTIVE)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuStreamGetCaptureInfo_v3(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    dependencies: Out<*const Handle>,
    edges: Out<*const c_void>,
    count: Out<usize>,
) -> Status {
    edges.offer(ptr::null());
    cuStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, count)
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuStreamUpdateCaptureDependencies(
    stream: Handle,
    dependencies: *const Handle,
    count: usize,
    flags: u32,
) -> Status {
    // SAFETY: passed on from the caller.
    unsafe { cuStreamUpdateCaptureDependencies_v2(stream, dependencies, ptr::null(), count, flags) }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuStreamUpdateCaptureDependencies_v2(
    stream: Handle,
    dependencies: *const Handle,
    edges: *const u64,
    count: usize,
    flags: u32,
) -> Status {
    with_driver(|driver| {
        require(flags <= SET_DEPENDENCIES)?;
        // SAFETY: the arrays have `count` items. They are copied, as one may be the frontier itself.
        let nodes = unsafe {
            require_plain_edges(edges, count)?;
            read_array(dependencies, count)?.to_vec()
        };
        let stream = driver.resolve_stream(stream)?;
        let capture = driver.membership(stream)?.capture;
        let graph = driver.active_capture(capture)?.graph;
        driver.require_nodes_of(graph, &nodes)?;
        let frontier = &mut driver.membership(stream)?.frontier;
        if flags == SET_DEPENDENCIES {
            frontier.clear();
        }
        frontier.extend(nodes);
        Ok(())
    })
}
