//! Who sees the emulated device, and what it says that it is.

use std::ffi::CStr;

use crate::cuda::*;
use crate::rig::{Buffer, Kernel, enter, get, new_stream, ok};

const NO_DEVICE: u32 = 100;
const INVALID_HANDLE: u32 = 400;

#[test]
fn only_an_admitted_thread_finds_the_device() {
    let context = enter();
    let stranger = std::thread::spawn(move || {
        assert_eq!(cuInit(0), NO_DEVICE);
        assert_eq!(cuDeviceGetCount(&mut 0), NO_DEVICE);
        assert_eq!(cuDeviceGet(&mut 0, 0), NO_DEVICE);
        assert_eq!(cuDevicePrimaryCtxRetain(&mut 0, 0), NO_DEVICE);
        assert_eq!(cuCtxCreate_v2(&mut 0, 0, 0), NO_DEVICE);
        // It may still use a handle that it was given.
        ok(cuCtxSetCurrent(context));
        ok(cuMemAlloc_v2(&mut 0, 4));
    });
    stranger.join().unwrap();
    assert!((controls().admit_thread)(false));
    assert_eq!(cuInit(0), NO_DEVICE);
    assert!(!(controls().admit_thread)(true));
    ok(cuInit(0));
}

#[test]
fn it_says_that_it_is_emulated_and_has_no_private_table() {
    enter();
    let mut name = [0; 64];
    ok(cuDeviceGetName(name.as_mut_ptr(), 64, 0));
    assert!(CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap().contains("emulated"));
    assert_eq!([75, 76].map(|part| get(|value| cuDeviceGetAttribute(value, part, 0))), [7, 5]);
    assert!(get(cuDriverGetVersion) >= 13_000);
    assert_eq!(cuGetExportTable(&mut 0, &[0; 16]), NOT_SUPPORTED);
}

#[test]
fn a_bad_handle_is_an_error() {
    let (gone, kernel) = (new_stream(), Kernel::new("", ""));
    let owns_stream = |stream| (controls().owns_stream)(std::ptr::without_provenance_mut(stream));
    assert!(owns_stream(gone));
    ok(cuStreamDestroy_v2(gone));
    for bad in [gone, kernel.function, 0x1234] {
        assert!(!owns_stream(bad));
        assert_eq!(cuStreamSynchronize(bad), INVALID_HANDLE);
        assert_eq!(kernel.launch([1, 1], 0, 0, bad), INVALID_HANDLE);
        assert_eq!(cuEventSynchronize(bad), INVALID_HANDLE);
        assert_eq!(cuModuleUnload(bad), INVALID_HANDLE);
        assert_eq!(cuGraphDestroy(bad), INVALID_VALUE);
        assert_eq!(cuMemFree_v2(bad as u64), INVALID_VALUE);
    }
}

#[test]
fn fresh_memory_is_not_zero() {
    let buffer = Buffer::zeros(1);
    let fresh = get(|address| cuMemAlloc_v2(address, 4));
    ok(cuMemcpyDtoDAsync_v2(buffer.address, fresh, 4, buffer.stream));
    assert_eq!(buffer.first(), 0xCDCD_CDCD);
}

#[test]
fn variables_are_reset_unless_the_host_has_asked_for_one() {
    let _guard = crate::driver::whole_device();
    let counter = || {
        Kernel::new(
            ".global .u32 count = 5;",
            "atom.global.add.u32 %r0, [count], 1; st.global.u32 [%mine], %r0;",
        )
    };
    let (private, shared) = (counter(), counter());
    ok(cuModuleGetGlobal_v2(&mut 0, &mut 0, shared.module, c"count".as_ptr()));
    let counts = || [&private, &shared].map(|kernel| kernel.run([1, 1], 0)[0]);
    assert_eq!([counts(), counts()], [[5, 5], [6, 6]]);
    (controls().reset_variables)();
    assert_eq!(counts(), [5, 7]);
}
