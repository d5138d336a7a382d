//! Devices, contexts and errors.

use crate::cuda::*;
use crate::rig::{enter, get, ok};

const INVALID_CONTEXT: u32 = 201;

#[test]
fn the_device_has_the_limits_of_any_gpu() {
    enter();
    let attribute = |attribute| get(|value| cuDeviceGetAttribute(value, attribute, 0));
    assert_eq!([1, 2, 3, 4].map(attribute), [1024, 1024, 1024, 64]);
    assert_eq!([5, 6, 7].map(attribute), [i32::MAX, 65_535, 65_535]);
    assert_eq!([8, 10].map(attribute), [48 << 10, 32]);
    let count = get(cuDeviceGetCount);
    assert_eq!(error_name(cuDeviceGet(&mut 0, count)), Some("CUDA_ERROR_INVALID_DEVICE"));
}

#[test]
fn each_thread_has_a_stack_of_contexts() {
    let primary = enter();
    let own = get(|context| cuCtxCreate_v2(context, 0, 0));
    assert_eq!(get(cuCtxGetCurrent), own);
    ok(cuCtxPushCurrent_v2(primary));
    assert_eq!(get(cuCtxPopCurrent_v2), primary);
    assert_eq!(std::thread::spawn(|| get(cuCtxGetCurrent)).join().unwrap(), 0);
    ok(cuCtxDestroy_v2(own));
    assert_eq!(get(cuCtxPopCurrent_v2), primary);
    assert_eq!(cuCtxPopCurrent_v2(&mut 0), INVALID_CONTEXT);
    assert_eq!(cuMemAlloc_v2(&mut 0, 4), INVALID_CONTEXT);
}

#[test]
fn errors_have_their_documented_names() {
    assert_eq!(error_name(700), Some("CUDA_ERROR_ILLEGAL_ADDRESS"));
    assert_eq!(error_name(901), Some("CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"));
    assert_eq!(error_name(123_456), None);
}
