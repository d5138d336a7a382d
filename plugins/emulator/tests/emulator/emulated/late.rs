//! Work runs late, and a finding goes to whoever waits for it.

use std::sync::atomic::{AtomicU32, Ordering};

use scrutineer_emulator::control::Settings;

use super::take_finding;
use crate::cuda::*;
use crate::driver::capture::{capture, replay};
use crate::driver::{append_digit, undisturbed, whole_device};
use crate::rig::{Buffer, Kernel, enter, get, new_stream, ok};

const TRAPPED: u32 = 710;

#[test]
fn only_the_work_that_is_waited_for_runs() {
    let _guard = undisturbed();
    let (kernel, buffer, other) = (append_digit(), Buffer::zeros(1), new_stream());
    let event = get(|event| cuEventCreate(event, 0));
    ok(kernel.launch([1, 1], buffer.address, 1, other));
    ok(cuEventRecord(event, other));
    ok(kernel.launch([1, 1], buffer.address, 2, other));
    assert_eq!(buffer.first(), 0);
    ok(cuEventSynchronize(event));
    assert_eq!(cuStreamQuery(other), NOT_READY);
    assert_eq!(buffer.first(), 1);
    ok(cuStreamDestroy_v2(other));
    assert_eq!(buffer.first(), 12);
}

#[test]
fn a_finding_drops_later_work_and_is_returned_once() {
    let (kernel, trap, buffer) = (append_digit(), Kernel::new("", "trap;"), Buffer::zeros(1));
    ok(kernel.launch([1, 1], buffer.address, 1, buffer.stream));
    ok(trap.launch([1, 1], 0, 0, buffer.stream));
    ok(kernel.launch([1, 1], buffer.address, 2, buffer.stream));
    assert_eq!(take_finding(), None);
    assert_eq!(cuStreamSynchronize(buffer.stream), TRAPPED);
    assert!(take_finding().is_some());
    assert_eq!(take_finding(), None);
    ok(kernel.launch([1, 1], buffer.address, 3, buffer.stream));
    assert_eq!(buffer.first(), 13);
}

#[test]
fn a_finding_travels_through_an_event_even_if_its_stream_is_gone() {
    let (trap, buffer) = (Kernel::new("", "trap;"), Buffer::zeros(1));
    for is_destroyed in [false, true] {
        let (first, event) = (new_stream(), get(|event| cuEventCreate(event, 0)));
        ok(trap.launch([1, 1], 0, 0, first));
        ok(cuEventRecord(event, first));
        ok(cuStreamWaitEvent(buffer.stream, event, 0));
        ok(cuMemsetD32Async(buffer.address, 1, 1, buffer.stream));
        if is_destroyed {
            ok(cuStreamDestroy_v2(first));
        }
        assert_eq!(cuStreamSynchronize(buffer.stream), TRAPPED);
        ok(cuEventSynchronize(event));
        assert_eq!(buffer.first(), 0);
    }
}

#[test]
fn another_threads_wait_for_the_device_leaves_a_finding_to_its_owner() {
    let _guard = whole_device();
    let trap = Kernel::new("", "trap;");
    ok(trap.launch([1, 1], 0, 0, LEGACY_STREAM));
    let bystander = std::thread::spawn(|| {
        enter();
        [cuStreamSynchronize(LEGACY_STREAM), cuCtxSynchronize()]
    });
    assert_eq!(bystander.join().unwrap(), [0, 0]);
    assert_eq!(cuCtxSynchronize(), TRAPPED);
}

#[test]
fn a_launch_keeps_the_settings_with_which_it_was_enqueued_or_recorded() {
    let (trap, stream) = (Kernel::new("", "trap;"), new_stream());
    let set_tag = |tag| (controls().configure)(&Settings { tag, ..Settings::PLAIN });
    let found_tag = || {
        assert_eq!(cuStreamSynchronize(stream), TRAPPED);
        take_finding().unwrap().tag
    };
    set_tag(1);
    let graph = capture(stream, || ok(trap.launch([1, 1], 0, 0, stream))).unwrap();
    set_tag(2);
    ok(trap.launch([1, 1], 0, 0, stream));
    set_tag(3);
    assert_eq!(found_tag(), 2);
    replay(graph, stream, 1);
    assert_eq!(found_tag(), 1);
}

#[test]
fn a_host_function_holds_up_no_other_thread() {
    extern "C" fn use_the_driver(result: &AtomicU32) {
        let by_another_thread = std::thread::spawn(|| Buffer::of(&[1000_u32]).first());
        result.store(by_another_thread.join().unwrap() + cuInit(0), Ordering::Relaxed);
    }
    let _guard = undisturbed();
    let (stream, result) = (new_stream(), AtomicU32::new(0));
    ok(cuLaunchHostFunc(stream, use_the_driver, &result));
    ok(cuStreamSynchronize(stream));
    // The function itself is not permitted to call the driver.
    assert_eq!(result.into_inner(), 1000 + 800);
}
