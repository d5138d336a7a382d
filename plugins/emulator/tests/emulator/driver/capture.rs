//! Capturing streams.

use super::{append_digit, undisturbed, whole_device};
use crate::cuda::*;
use crate::rig::{Buffer, enter, get, new_stream, ok};

pub(crate) const THREAD_LOCAL: u32 = 1;
const RELAXED: u32 = 2;

const UNSUPPORTED: u32 = 900;
const INVALIDATED: u32 = 901;

/// The graph of what `body` enqueues, or the status with which the capture ends.
pub(crate) fn capture(stream: Handle, body: impl FnOnce()) -> Result<Handle, u32> {
    let _guard = undisturbed();
    ok(cuStreamBeginCapture_v2(stream, THREAD_LOCAL));
    body();
    let mut graph = 0;
    match cuStreamEndCapture(stream, &mut graph) {
        0 => Ok(graph),
        status => Err(status),
    }
}

/// Enqueues a graph so many times, and destroys it.
pub(crate) fn replay(graph: Handle, stream: Handle, times: usize) {
    let executable = get(|executable| cuGraphInstantiateWithFlags(executable, graph, 0));
    ok(cuGraphDestroy(graph));
    for _ in 0..times {
        ok(cuGraphLaunch(executable, stream));
    }
    ok(cuGraphExecDestroy(executable));
}

#[test]
fn captured_work_runs_only_when_the_graph_does() {
    let (kernel, buffer) = (append_digit(), Buffer::zeros(1));
    let graph = capture(buffer.stream, || {
        assert_eq!(get(|status| cuStreamIsCapturing(buffer.stream, status)), 1);
        ok(kernel.launch([1, 1], buffer.address, 1, buffer.stream));
        ok(kernel.launch([1, 1], buffer.address, 2, buffer.stream));
    });
    assert_eq!(buffer.first(), 0);
    replay(graph.unwrap(), buffer.stream, 2);
    assert_eq!(buffer.first(), 1212);
}

#[test]
fn waiting_or_allocating_invalidates_a_capture() {
    let buffer = Buffer::zeros(1);
    let calls: [&dyn Fn() -> u32; 2] =
        [&|| cuStreamSynchronize(buffer.stream), &|| cuMemAlloc_v2(&mut 0, 4)];
    for call in calls {
        let ended = capture(buffer.stream, || {
            assert_eq!(call(), UNSUPPORTED);
            assert_eq!(get(|status| cuStreamIsCapturing(buffer.stream, status)), 2);
            assert_eq!(cuMemsetD32Async(buffer.address, 1, 1, buffer.stream), INVALIDATED);
        });
        assert_eq!(ended, Err(INVALIDATED));
        assert_eq!(buffer.first(), 0);
    }
}

#[test]
fn another_thread_or_a_relaxed_one_may_allocate() {
    let allocate = || {
        enter();
        ok(cuMemAlloc_v2(&mut 0, 4));
    };
    let ended = capture(new_stream(), || {
        std::thread::spawn(allocate).join().unwrap();
        let mut mode = RELAXED;
        ok(cuThreadExchangeStreamCaptureMode(&mut mode));
        allocate();
        ok(cuThreadExchangeStreamCaptureMode(&mut mode));
        assert_eq!(mode, RELAXED);
    });
    assert!(ended.is_ok());
}

#[test]
fn a_relaxed_capture_allows_allocating_and_may_end_on_another_thread() {
    let _guard = undisturbed();
    let stream = new_stream();
    ok(cuStreamBeginCapture_v2(stream, RELAXED));
    ok(cuMemAlloc_v2(&mut 0, 4));
    let end = move || {
        enter();
        cuStreamEndCapture(stream, &mut 0)
    };
    ok(std::thread::spawn(end).join().unwrap());
}

/// Such a capture would break any other test, so it runs in a process of its own.
#[test]
fn a_global_capture_binds_other_threads() {
    const GLOBAL: u32 = 0;
    const IS_ALONE: &str = "SCRUTINEER_TEST_IS_ALONE";
    if std::env::var_os(IS_ALONE).is_none() {
        let name = std::thread::current().name().unwrap().to_owned();
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output = alone.args([&name, "--exact"]).env(IS_ALONE, "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    let stream = new_stream();
    let allocate = || {
        enter();
        cuMemAlloc_v2(&mut 0, 4)
    };
    ok(cuStreamBeginCapture_v2(stream, GLOBAL));
    assert_eq!(std::thread::spawn(allocate).join().unwrap(), UNSUPPORTED);
    assert_eq!(cuStreamEndCapture(stream, &mut 0), INVALIDATED);
}

#[test]
fn a_stream_that_joins_a_capture_must_be_waited_for() {
    let (kernel, buffer, side) = (append_digit(), Buffer::zeros(1), new_stream());
    let event = get(|event| cuEventCreate(event, 0));
    let order = |earlier, later| {
        ok(cuEventRecord(event, earlier));
        ok(cuStreamWaitEvent(later, event, 0));
    };
    let graph = capture(buffer.stream, || {
        ok(kernel.launch([1, 1], buffer.address, 1, buffer.stream));
        order(buffer.stream, side);
        ok(kernel.launch([1, 1], buffer.address, 2, side));
        order(side, buffer.stream);
        ok(kernel.launch([1, 1], buffer.address, 3, buffer.stream));
    });
    assert_eq!(get(|status| cuStreamIsCapturing(side, status)), 0);
    replay(graph.unwrap(), buffer.stream, 1);
    assert_eq!(buffer.first(), 123);

    let unjoined = capture(buffer.stream, || {
        order(buffer.stream, side);
        ok(kernel.launch([1, 1], buffer.address, 2, side));
    });
    assert_eq!(unjoined, Err(904));
}

#[test]
fn a_capture_cannot_wait_for_work_outside_it() {
    let (buffer, outside) = (Buffer::zeros(1), new_stream());
    let event = get(|event| cuEventCreate(event, 0));
    ok(cuMemsetD32Async(buffer.address, 1, 1, outside));
    ok(cuEventRecord(event, outside));
    let ended =
        capture(buffer.stream, || assert_eq!(cuStreamWaitEvent(buffer.stream, event, 0), 905));
    assert_eq!(ended, Err(INVALIDATED));
}

#[test]
fn the_legacy_stream_cannot_be_used_while_a_blocking_one_captures() {
    let _guard = whole_device();
    let buffer = Buffer::zeros(1);
    let blocking = get(|stream| cuStreamCreate(stream, 0));
    assert_eq!(cuStreamBeginCapture_v2(LEGACY_STREAM, THREAD_LOCAL), UNSUPPORTED);
    ok(cuStreamBeginCapture_v2(blocking, THREAD_LOCAL));
    assert_eq!(cuMemsetD32Async(buffer.address, 1, 1, LEGACY_STREAM), 906);
    assert_eq!(cuStreamEndCapture(blocking, &mut 0), INVALIDATED);
}
