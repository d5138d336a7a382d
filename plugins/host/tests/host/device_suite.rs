//! What every device must do.

use std::fmt::Debug;

use scrutineer_host::device::Value;
use scrutineer_host::{Device, Error, Result};
use scrutineer_sdk::{Element, Thread, Whole, kernel, math};

use crate::support::*;

fn work_on_one_stream_runs_in_order(device: &Device) {
    let counter = Counter::new(device);
    let copy = device.alloc_of::<u32>("copy", 1, 1).unwrap();
    counter.stream.fill(&counter.cell, Value::of(5_u32)).unwrap();
    counter.add(2).unwrap();
    counter.stream.copy(&copy, &counter.cell, None).unwrap();
    counter.stream.upload(&counter.cell, &[100_u32]).unwrap();
    for _ in 0..3000 {
        counter.add(1).unwrap();
    }
    assert_eq!(counter.stream.read::<u32>(&copy).unwrap(), [7]);
    assert_eq!(counter.get(), 3100);
}

fn fills_and_masked_copies_work_for_any_element(device: &Device) {
    let stream = device.stream().unwrap();
    let to = device.alloc_of::<[i16; 3]>("to", 4, 5).unwrap();
    let from = device.alloc_of::<[i16; 3]>("from", 4, 5).unwrap();
    let mask = device.alloc_of::<bool>("mask", 3, 1).unwrap();
    stream.fill(&from, Value::of([1_i16, -2, 3])).unwrap();
    stream.upload(&mask, &[true, false, true]).unwrap();
    stream.copy(&to.view(1..4).unwrap(), &from.view(0..3).unwrap(), Some(&mask)).unwrap();
    let rows = [[0; 3], [1, -2, 3], [0; 3], [1, -2, 3]].map(|element| [element; 5]);
    assert_eq!(stream.read::<[i16; 3]>(&to).unwrap(), rows.concat());
}

fn a_capture_runs_nothing_and_replays_its_values(device: &Device) {
    let counter = Counter::new(device);
    let mut calls = 0;
    let graph = counter.stream.capture(|| {
        calls += 1;
        counter.add(calls * 10)
    });
    assert_eq!(counter.get(), 0);
    let other = device.stream().unwrap();
    for stream in [&counter.stream, &other] {
        stream.launch_graph(graph.as_ref().unwrap()).unwrap();
        stream.synchronize().unwrap();
    }
    assert_eq!(counter.get(), 20);
    assert_eq!(calls, 1);
}

fn work_on_another_stream_escapes_a_capture(device: &Device) {
    let counter = Counter::new(device);
    let other = device.stream().unwrap();
    let add_on_both = || {
        counter.add(1)?;
        counter.add_on(&other, 100)
    };
    let graph = counter.stream.capture(add_on_both).unwrap();
    device.synchronize().unwrap();
    assert_eq!(counter.get(), 100);
    counter.stream.launch_graph(&graph).unwrap();
    assert_eq!(counter.get(), 101);
}

fn a_forbidden_call_fails_and_invalidates_the_capture(device: &Device) {
    let counter = Counter::new(device);
    let Counter { stream, cell, .. } = &counter;
    let graph = stream.capture(|| counter.add(1)).unwrap();
    let spare = device.alloc_of::<u8>("spare", 1, 1).unwrap();
    let forbidden: [(&str, &dyn Fn() -> Result<()>); 8] = [
        ("stream sync", &|| stream.synchronize()),
        ("device sync", &|| device.synchronize()),
        ("readback", &|| stream.read::<u32>(cell).map(drop)),
        ("upload", &|| stream.upload(cell, &[1_u32])),
        ("allocation", &|| device.alloc_of::<u8>("late", 1, 1).map(drop)),
        ("free", &|| device.free(&spare)),
        ("graph launch", &|| stream.launch_graph(&graph)),
        ("nested capture", &|| stream.capture(|| Ok(())).map(drop)),
    ];
    for (name, call) in forbidden {
        let recorded = stream.capture(|| {
            counter.add(1)?;
            assert!(matches!(call(), Err(Error::DuringCapture(_))), "{name}");
            Ok(())
        });
        assert_eq!(recorded.err(), Some(Error::CaptureInvalidated), "{name}");
        assert_eq!(counter.get(), 0, "after the {name}, the stream works and nothing ran");
    }
}

fn a_branch_is_taken_on_the_device_in_a_graph_and_always_outside(device: &Device) {
    let counter = Counter::new(device);
    let stream = &counter.stream;
    let outer = device.alloc_of::<bool>("outer", 1, 1).unwrap();
    let inner = device.alloc_of::<bool>("inner", 1, 1).unwrap();
    let branches = || {
        stream.skip_unless(&outer, || {
            counter.add(1)?;
            stream.skip_unless(&inner, || counter.add(10))
        })?;
        counter.add(100)
    };
    branches().unwrap();
    assert_eq!(counter.get(), 111);
    let graph = stream.capture(branches).unwrap();
    let cases = [(false, true, 100), (true, false, 101), (true, true, 111), (false, false, 100)];
    for (takes_outer, takes_inner, added) in cases {
        stream.fill(&counter.cell, Value::of(0_u32)).unwrap();
        stream.upload(&outer, &[takes_outer]).unwrap();
        stream.upload(&inner, &[takes_inner]).unwrap();
        stream.launch_graph(&graph).unwrap();
        assert_eq!(counter.get(), added);
    }
}

fn a_graph_that_outlives_a_buffer_fails(device: &Device) {
    let counter = Counter::new(device);
    let graph = counter.stream.capture(|| counter.add(1)).unwrap();
    counter.add(1).unwrap();
    device.free(&counter.cell).expect("work that is already queued finishes first");
    let replayed = counter.stream.launch_graph(&graph).and_then(|()| counter.stream.synchronize());
    assert_refused(replayed, "uses `cell`, which has been freed");
}

#[kernel]
fn pick(thread: Thread, table: &[u32], value: &mut u32) {
    *value = table[thread.env * thread.index];
}

fn a_kernels_failure_is_reported_by_the_next_wait(device: &Device) {
    let stream = device.stream().unwrap();
    let table = device.alloc_of::<u32>("table", 1, 6).unwrap();
    let values = device.alloc_of::<u32>("values", 4, 3).unwrap();
    launch::<pick>(&stream, shape(4, 3), vec![buffer(&table), buffer(&values)]).unwrap();
    let message = stream.synchronize().unwrap_err().to_string();
    assert!(message.contains("the launch of `pick` panicked in env 3, thread 2, at "), "{message}");
    stream.synchronize().expect("the stream is usable again");
}

#[kernel]
pub(crate) fn gather(
    thread: Thread,
    counts: &Whole<u64>,
    signed: &Whole<i32>,
    floats: &Whole<f64>,
) {
    counts.atomic_add(0, 1);
    counts.atomic_or(1, 1 << (thread.index % 64));
    if counts.atomic_compare_exchange(2, 0, 7) == 0 {
        counts.atomic_add(3, 1);
    }
    counts.atomic_add(5, counts.atomic_exchange(4, 2));
    signed.atomic_min(0, -(thread.index as i32));
    signed.atomic_max(1, thread.env as i32);
    floats.atomic_add(0, 0.5);
    floats.atomic_min(1, -(thread.env as f64));
}

fn atomics_lose_no_update(device: &Device) {
    let stream = device.stream().unwrap();
    let counts = device.alloc_of::<u64>("counts", 1, 6).unwrap();
    let signed = device.alloc_of::<i32>("signed", 1, 2).unwrap();
    let floats = device.alloc_of::<f64>("floats", 1, 2).unwrap();
    let args = vec![buffer(&counts), buffer(&signed), buffer(&floats)];
    launch::<gather>(&stream, shape(50, 200), args).unwrap();
    assert_eq!(stream.read::<u64>(&counts).unwrap(), [10_000, u64::MAX, 7, 1, 2, 19_998]);
    assert_eq!(stream.read::<i32>(&signed).unwrap(), [-199, 49]);
    assert_eq!(stream.read::<f64>(&floats).unwrap(), [5_000.0, -49.0]);
}

fn a_branch_with_no_work_can_be_recorded(device: &Device) {
    let counter = Counter::new(device);
    let stream = &counter.stream;
    let flag = device.alloc_of::<bool>("flag", 1, 1).unwrap();
    stream.upload(&flag, &[true]).unwrap();
    let graph = stream.capture(|| {
        stream.skip_unless(&flag, || Ok(()))?;
        counter.add(1)
    });
    stream.launch_graph(&graph.unwrap()).unwrap();
    assert_eq!(counter.get(), 1);
}

fn a_fill_sets_just_its_rows_whatever_its_pattern(device: &Device) {
    fn assert_fills<T: Element + PartialEq + Debug>(device: &Device, element: T, zero: T) {
        let stream = device.stream().unwrap();
        let rows = device.alloc_of::<T>("rows", 3, 3).unwrap();
        stream.fill(&rows.view(1..2).unwrap(), Value::of(element)).unwrap();
        assert_eq!(stream.read::<T>(&rows).unwrap(), [[zero; 3], [element; 3], [zero; 3]].concat());
    }
    assert_fills(device, 7_u8, 0);
    assert_fills(device, 0x0102_u16, 0);
    assert_fills(device, [1_u8, 2, 1, 2], [0; 4]);
    assert_fills(device, [1_u8, 2, 3], [0; 3]);
    assert_fills(device, 1.5_f32, 0.0);
    assert_fills(device, [1.5_f32; 3], [0.0; 3]);
    assert_fills(device, -1_i64, 0);
    assert_fills(device, 1.5_f64, 0.0);
}

#[kernel]
fn select_zeros(zero: f32, wide_zero: f64, narrow: &mut [f32], wide: &mut [f64]) {
    narrow[0] = if zero < 0.0 { zero } else { 0.0 };
    narrow[1] = if zero > 0.0 { zero } else { 0.0 };
    narrow[2] = if zero >= 0.0 { zero } else { 0.0 };
    narrow[3] = math::min(0.0, zero);
    narrow[4] = math::max(zero, 0.0);
    narrow[5] = zero.clamp(0.0, 1.0);
    wide[0] = if wide_zero < 0.0 { wide_zero } else { 0.0 };
    wide[1] = wide_zero.clamp(0.0, 1.0);
}

fn a_comparison_selects_the_zero_that_rust_does(device: &Device) {
    let stream = device.stream().unwrap();
    let narrow = device.alloc_of::<f32>("narrow", 1, 6).unwrap();
    let wide = device.alloc_of::<f64>("wide", 1, 2).unwrap();
    let args = vec![value(-0.0_f32), value(-0.0_f64), buffer(&narrow), buffer(&wide)];
    launch::<select_zeros>(&stream, shape(1, 1), args).unwrap();
    let narrow = stream.read::<f32>(&narrow).unwrap().into_iter().map(f32::is_sign_negative);
    assert_eq!(narrow.collect::<Vec<_>>(), [false, false, true, false, true, true]);
    let wide = stream.read::<f64>(&wide).unwrap().into_iter().map(f64::is_sign_negative);
    assert_eq!(wide.collect::<Vec<_>>(), [false, true]);
}

#[kernel]
pub(crate) fn total(
    thread: Thread,
    tiny: f32,
    floats: &Whole<f32>,
    wide: &Whole<i64>,
    bits: &Whole<u32>,
) {
    floats.atomic_add(0, tiny);
    floats.atomic_add(1, 0.25);
    floats.atomic_min(2, -0.0);
    floats.atomic_max(3, thread.index as f32);
    floats.atomic_exchange(4, -2.0);
    wide.atomic_min(0, -(thread.index as i64));
    wide.atomic_max(1, -1);
    bits.atomic_max(0, u32::MAX - thread.index as u32);
}

fn atomics_keep_subnormals_and_signs(device: &Device) {
    let stream = device.stream().unwrap();
    let floats = device.alloc_of::<f32>("floats", 1, 5).unwrap();
    let wide = device.alloc_of::<i64>("wide", 1, 2).unwrap();
    let bits = device.alloc_of::<u32>("bits", 1, 1).unwrap();
    let args = vec![value(f32::from_bits(1)), buffer(&floats), buffer(&wide), buffer(&bits)];
    launch::<total>(&stream, shape(1, 100), args).unwrap();
    let floats = stream.read::<f32>(&floats).unwrap().into_iter().map(f32::to_bits);
    let expected = [f32::from_bits(100), 25.0, 0.0, 99.0, -2.0].map(f32::to_bits);
    assert_eq!(floats.collect::<Vec<_>>(), expected);
    assert_eq!(stream.read::<i64>(&wide).unwrap(), [-99, 0]);
    assert_eq!(stream.read::<u32>(&bits).unwrap(), [u32::MAX]);
}

on_every_device!(
    work_on_one_stream_runs_in_order
    fills_and_masked_copies_work_for_any_element
    a_fill_sets_just_its_rows_whatever_its_pattern
    a_capture_runs_nothing_and_replays_its_values
    work_on_another_stream_escapes_a_capture
    a_forbidden_call_fails_and_invalidates_the_capture
    a_branch_is_taken_on_the_device_in_a_graph_and_always_outside
    a_branch_with_no_work_can_be_recorded
    a_graph_that_outlives_a_buffer_fails
    a_kernels_failure_is_reported_by_the_next_wait
    a_comparison_selects_the_zero_that_rust_does
    atomics_lose_no_update
    atomics_keep_subnormals_and_signs
);
