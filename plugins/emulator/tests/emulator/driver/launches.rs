//! Modules, functions and the limits of a launch.

use std::ffi::CString;
use std::ptr;

use super::append_digit;
use crate::cuda::*;
use crate::rig::{Buffer, Kernel, address_of, enter, get, load, module_text, ok};

const NOT_FOUND: u32 = 500;
const MAX_DYNAMIC_SHARED: u32 = 8;

#[test]
fn text_that_is_not_ptx_has_a_log_with_its_line() {
    let (status, log) =
        load(b".version 8.0\n.target sm_75\n.address_size 64\n.entry ) {").unwrap_err();
    assert_eq!(error_name(status), Some("CUDA_ERROR_INVALID_PTX"));
    assert!(log.contains("line 4"), "{log}");
}

#[test]
fn a_module_loads_from_a_file() {
    enter();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, module_text("", "")).unwrap();
    let path = CString::new(file.path().to_str().unwrap()).unwrap();
    let module = get(|module| cuModuleLoad(module, path.as_ptr()));
    ok(cuModuleGetFunction(&mut 0, module, c"test".as_ptr()));
    assert_eq!(cuModuleGetFunction(&mut 0, module, c"other".as_ptr()), NOT_FOUND);
    drop(file);
    assert_eq!(error_name(cuModuleLoad(&mut 0, path.as_ptr())), Some("CUDA_ERROR_FILE_NOT_FOUND"));
}

#[test]
fn the_host_can_set_a_variable() {
    let kernel = Kernel::new(
        ".const .align 4 .u32 table[2];",
        "ld.const.u32 %r0, [table+4]; st.global.u32 [%mine], %r0;",
    );
    let mut bytes = 0;
    let table =
        get(|address| cuModuleGetGlobal_v2(address, &mut bytes, kernel.module, c"table".as_ptr()));
    assert_eq!(bytes, 8);
    let buffer = Buffer::zeros(1);
    ok(cuMemsetD32Async(table + 4, 6, 1, buffer.stream));
    ok(kernel.launch([1, 1], buffer.address, 0, buffer.stream));
    assert_eq!(buffer.first(), 6);
    assert_eq!(cuModuleGetGlobal_v2(&mut 0, &mut 0, kernel.module, c"other".as_ptr()), NOT_FOUND);
}

#[test]
fn parameters_may_come_in_one_buffer() {
    let (kernel, buffer) = (append_digit(), Buffer::zeros(1));
    let packed = [buffer.address, 7];
    let size = 12_usize;
    let extra = [1, address_of(&packed), 2, address_of(&size), 0];
    ok(cuLaunchKernel(
        kernel.function,
        1,
        1,
        1,
        1,
        1,
        1,
        0,
        buffer.stream,
        ptr::null(),
        extra.as_ptr(),
    ));
    assert_eq!(buffer.first(), 7);
}

#[test]
fn a_launch_has_limits() {
    let (kernel, buffer) = (Kernel::new("", ""), Buffer::zeros(1));
    let launch = |grid, block| kernel.launch_shaped(grid, block, 0, (0, 0), buffer.stream);
    for grid in [[0, 1, 1], [1 << 31, 1, 1], [1, 65_536, 1], [1, 1, 65_536]] {
        assert_eq!(launch(grid, [1; 3]), INVALID_VALUE, "{grid:?}");
    }
    for block in [[1, 0, 1], [1025, 1, 1], [1, 1, 65], [32, 33, 1]] {
        assert_eq!(launch([1; 3], block), INVALID_VALUE, "{block:?}");
    }
    ok(launch([1, 2, 3], [4, 4, 64]));
    ok(cuStreamSynchronize(buffer.stream));
}

#[test]
fn launch_bounds_limit_a_block() {
    for (bound, good, bad) in [(".maxntid 64, 1, 1", 33, 65), (".reqntid 64, 1, 1", 64, 32)] {
        let kernel =
            Kernel::from_text(module_text("", "").replace("value)", &format!("value) {bound}")));
        assert_eq!(get(|threads| cuFuncGetAttribute(threads, 0, kernel.function)), 64);
        assert!(kernel.try_run([1, good], &[0_u32], 0).is_ok(), "{bound}");
        assert!(kernel.try_run([1, bad], &[0_u32], 0).is_err(), "{bound}");
    }
}

#[test]
fn much_shared_memory_takes_an_opt_in() {
    let kernel = Kernel::new(
        ".extern .shared .align 4 .b8 tile[];",
        "st.volatile.shared.u32 [tile+59996], %value; ld.volatile.shared.u32 %r0, [tile+59996]; st.global.u32 [%mine], %r0;",
    );
    let buffer = Buffer::zeros(1);
    let launch =
        || kernel.launch_shaped([1; 3], [1; 3], 60_000, (buffer.address, 5), buffer.stream);
    assert_eq!(launch(), INVALID_VALUE);
    assert_eq!(cuFuncSetAttribute(kernel.function, MAX_DYNAMIC_SHARED, 1 << 20), INVALID_VALUE);
    ok(cuFuncSetAttribute(kernel.function, MAX_DYNAMIC_SHARED, 60_000));
    ok(launch());
    assert_eq!(buffer.first(), 5);
}

#[test]
fn occupancy_falls_with_shared_memory() {
    let kernel = append_digit();
    let blocks = |shared| {
        get(|blocks| {
            cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel.function, 64, shared)
        })
    };
    assert!((1..blocks(0)).contains(&blocks(40_000)));
    let threads = get(|threads| {
        cuOccupancyMaxPotentialBlockSize(&mut 0, threads, kernel.function, 0, 0, 256)
    });
    assert_eq!(threads, 256);
}
