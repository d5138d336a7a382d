//! The order of work on streams.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{append_digit, undisturbed, whole_device};
use crate::cuda::*;
use crate::rig::{Buffer, address_of, get, new_stream, ok};

const PER_THREAD_STREAM: Handle = 2;

#[test]
fn an_event_orders_two_streams() {
    let (kernel, buffer, other) = (append_digit(), Buffer::zeros(1), new_stream());
    let event = get(|event| cuEventCreate(event, 0));
    for (digit, stream, next) in
        [(1, other, buffer.stream), (2, buffer.stream, other), (3, other, buffer.stream)]
    {
        ok(kernel.launch([1, 1], buffer.address, digit, stream));
        ok(cuEventRecord(event, stream));
        ok(cuStreamWaitEvent(next, event, 0));
    }
    assert_eq!(buffer.first(), 123);
}

#[test]
fn an_event_that_was_never_recorded_holds_nothing_up() {
    let stream = new_stream();
    let event = get(|event| cuEventCreate(event, 0));
    ok(cuStreamWaitEvent(stream, event, 0));
    ok(cuEventQuery(event));
    ok(cuEventSynchronize(event));
    ok(cuStreamSynchronize(stream));
}

#[test]
fn the_legacy_stream_and_blocking_ones_wait_for_each_other() {
    let _guard = whole_device();
    let (kernel, buffer) = (append_digit(), Buffer::zeros(1));
    let blocking = get(|stream| cuStreamCreate(stream, 0));
    ok(cuMemcpyHtoD_v2(buffer.address, address_of(&1_u32), 4));
    for (digit, stream) in [
        (2, blocking),
        (3, LEGACY_STREAM),
        (4, PER_THREAD_STREAM),
        (5, LEGACY_STREAM),
        (6, blocking),
    ] {
        ok(kernel.launch([1, 1], buffer.address, digit, stream));
    }
    let mut word = 0_u32;
    ok(cuMemcpyDtoH_v2(address_of(&raw mut word), buffer.address, 4));
    assert_eq!(word, 123_456);
}

#[test]
fn all_threads_share_the_legacy_stream() {
    let _guard = whole_device();
    let (kernel, buffer) = (append_digit(), Buffer::zeros(1));
    for digit in 1..=3 {
        let launch = || {
            crate::rig::enter();
            ok(kernel.launch([1, 1], buffer.address, digit, LEGACY_STREAM));
        };
        std::thread::scope(|scope| drop(scope.spawn(launch)));
    }
    ok(cuStreamSynchronize(LEGACY_STREAM));
    assert_eq!(buffer.first(), 123);
}

#[test]
fn waiting_for_the_context_runs_each_stream() {
    let _guard = whole_device();
    let (buffer, other) = (Buffer::zeros(1), new_stream());
    ok(cuMemsetD32Async(buffer.address, 3, 1, other));
    ok(cuCtxSynchronize());
    assert_eq!(buffer.first(), 3);
}

#[test]
fn polling_ends() {
    let _guard = undisturbed();
    let (buffer, other) = (Buffer::zeros(1), new_stream());
    let event = get(|event| cuEventCreate(event, 0));
    let queries: [&dyn Fn() -> u32; 2] = [&|| cuStreamQuery(other), &|| cuEventQuery(event)];
    for (value, query) in (1..).zip(queries) {
        ok(cuMemsetD32Async(buffer.address, value, 1, other));
        ok(cuEventRecord(event, other));
        while query() == NOT_READY {}
        ok(query());
        assert_eq!(buffer.first(), value);
    }
}

#[test]
fn host_functions_run_in_order() {
    extern "C" fn double(number: &AtomicU32) {
        number.store(2 * number.load(Ordering::Relaxed), Ordering::Relaxed);
    }
    extern "C" fn increment(number: &AtomicU32) {
        number.fetch_add(1, Ordering::Relaxed);
    }
    let (stream, number) = (new_stream(), AtomicU32::new(1));
    for function in [double, increment, double] {
        ok(cuLaunchHostFunc(stream, function, &number));
    }
    ok(cuStreamSynchronize(stream));
    assert_eq!(number.into_inner(), 6);
}
