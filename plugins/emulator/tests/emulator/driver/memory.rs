//! Allocating, copying and filling.

use super::append_digit;
use crate::cuda::*;
use crate::rig::{Buffer, address_of, enter, get, new_stream, ok};

const MEMORY_TYPE: u32 = 2;
const DEVICE_MAP: u32 = 2;

#[test]
fn fills_have_three_widths() {
    let buffer = Buffer::zeros(4);
    ok(cuMemsetD32Async(buffer.address, 0x0102_0304, 3, buffer.stream));
    ok(cuMemsetD16Async(buffer.address + 2, 0xAABB, 2, buffer.stream));
    ok(cuMemsetD8Async(buffer.address + 11, 0xCC, 2, buffer.stream));
    assert_eq!(buffer.read::<u32>(), [0xAABB_0304, 0x0102_AABB, 0xCC02_0304, 0xCC]);
    assert_eq!(cuMemsetD32Async(buffer.address + 2, 0, 1, buffer.stream), INVALID_VALUE);
}

#[test]
fn copies_go_each_way() {
    let (from, to) = (Buffer::of(&[1_u32, 2, 3]), Buffer::zeros(3));
    ok(cuMemcpyDtoDAsync_v2(to.address, from.address + 4, 8, to.stream));
    ok(cuMemcpyAsync(to.address + 8, address_of(&9_u32), 4, to.stream));
    assert_eq!(to.read::<u32>(), [2, 3, 9]);
    assert_eq!(cuMemcpyDtoDAsync_v2(to.address, from.address, 1 << 30, to.stream), INVALID_VALUE);
}

#[test]
fn a_copy_is_done_with_pageable_memory_when_it_returns() {
    let buffer = Buffer::zeros(1);
    let mut word = 5_u32;
    let host = address_of(&raw mut word);
    ok(cuMemcpyHtoDAsync_v2(buffer.address, host, 4, buffer.stream));
    word = 0;
    assert_eq!(word, 0);
    ok(cuMemcpyDtoHAsync_v2(host, buffer.address, 4, buffer.stream));
    assert_eq!(peek(host), 5);
}

#[test]
fn kernels_reach_pinned_registered_and_managed_memory() {
    let (kernel, stream) = (append_digit(), new_stream());
    let mut own = vec![0_u32; 4096];
    let registered = address_of(own.as_mut_ptr()).next_multiple_of(4096);
    ok(cuMemHostRegister_v2(registered, 4096, DEVICE_MAP));
    assert_eq!(cuMemHostRegister_v2(registered, 4096, DEVICE_MAP), 712);
    let pinned = get(|address| cuMemHostAlloc(address, 4, DEVICE_MAP));
    let managed = get(|address| cuMemAllocManaged(address, 4, 1));
    let mapped = |host| get(|address| cuMemHostGetDevicePointer_v2(address, host, 0));

    for (host, device) in
        [(registered, mapped(registered)), (pinned, mapped(pinned)), (managed, managed)]
    {
        ok(cuMemsetD32Async(device, 4, 1, stream));
        ok(kernel.launch([1, 1], device, 2, stream));
        ok(cuStreamSynchronize(stream));
        assert_eq!(peek(host), 42);
    }
    ok(cuMemHostUnregister(registered));
    assert_eq!(cuMemHostUnregister(registered), 713);
    ok(cuMemFreeHost(pinned));
    ok(cuMemFree_v2(managed));
}

#[test]
fn an_address_tells_where_it_is() {
    let buffer = Buffer::zeros(10);
    let pinned = get(|address| cuMemHostAlloc(address, 8, 0));
    assert_eq!(get(|value| cuPointerGetAttribute(value, MEMORY_TYPE, buffer.address + 7)), 2);
    assert_eq!(get(|value| cuPointerGetAttribute(value, MEMORY_TYPE, pinned + 7)), 1);
    assert_eq!(cuPointerGetAttribute(&mut 0, MEMORY_TYPE, address_of(&buffer)), INVALID_VALUE);
    let mut bytes = 0;
    assert_eq!(
        get(|start| cuMemGetAddressRange_v2(start, &mut bytes, buffer.address + 7)),
        buffer.address
    );
    assert_eq!(bytes, 40);
}

#[test]
fn memory_is_freed_in_the_order_of_its_stream() {
    let (kernel, result) = (append_digit(), Buffer::zeros(1));
    let scratch = get(|address| cuMemAllocAsync(address, 4, result.stream));
    ok(cuMemsetD32Async(scratch, 1, 1, result.stream));
    ok(kernel.launch([1, 1], scratch, 2, result.stream));
    ok(cuMemcpyDtoDAsync_v2(result.address, scratch, 4, result.stream));
    ok(cuMemFreeAsync(scratch, result.stream));
    assert_eq!(result.first(), 12);
}

#[test]
fn a_free_lets_earlier_work_finish() {
    let result = Buffer::zeros(1);
    let source = get(|address| cuMemAlloc_v2(address, 4));
    ok(cuMemsetD32Async(source, 8, 1, result.stream));
    ok(cuMemcpyDtoDAsync_v2(result.address, source, 4, result.stream));
    ok(cuMemFree_v2(source));
    assert_eq!(result.first(), 8);
}

#[test]
fn nothing_and_too_much_cannot_be_allocated() {
    enter();
    let total = get(|total| cuMemGetInfo_v2(&mut 0, total));
    assert_eq!(error_name(cuMemAlloc_v2(&mut 0, 2 * total)), Some("CUDA_ERROR_OUT_OF_MEMORY"));
    assert_eq!(cuMemAlloc_v2(&mut 0, 0), INVALID_VALUE);
}
