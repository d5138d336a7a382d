//! The driver under test. Each function gives its `CUresult`.
//!
//! Addresses on the host are passed as numbers, and a test keeps what it points to alive.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::c_char;
use std::sync::LazyLock;

use libloading::Library;
use scrutineer_emulator::control::{CONTROLS, Controls};

pub(crate) type Handle = usize;

pub(crate) const INVALID_VALUE: u32 = 1;
pub(crate) const NOT_READY: u32 = 600;
pub(crate) const NOT_SUPPORTED: u32 = 801;
pub(crate) const LEGACY_STREAM: Handle = 0;

pub(crate) fn is_emulated() -> bool {
    match std::env::var("SCRUTINEER_PTX_DEVICE").as_deref() {
        Ok("cuda") => false,
        Ok("emulated") | Err(_) => true,
        Ok(other) => panic!("SCRUTINEER_PTX_DEVICE is `{other}`: set it to `cuda` or `emulated`"),
    }
}

fn library() -> &'static Library {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        if !is_emulated() {
            // SAFETY: the system's driver is trusted.
            return unsafe { Library::new("libcuda.so.1") }.expect("a CUDA driver is installed");
        }
        let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        std::fs::write(&file, scrutineer_emulator::LIBRARY).unwrap();
        // SAFETY: it is our own library.
        unsafe { Library::new(file.path()) }.unwrap()
    });
    &LIBRARY
}

pub(crate) fn controls() -> &'static Controls {
    assert!(is_emulated(), "this test is for the emulator only: pass `--skip emulated::`");
    // SAFETY: the static has this type, and the library is never unloaded.
    unsafe { &**library().get::<*const Controls>(CONTROLS).unwrap() }
}

/// The name of an error, if the driver knows it.
pub(crate) fn error_name(status: u32) -> Option<&'static str> {
    let mut name = std::ptr::null();
    let is_known = cuGetErrorName(status, &mut name) == 0;
    // SAFETY: the driver gives a static string.
    is_known.then(|| unsafe { std::ffi::CStr::from_ptr(name) }.to_str().unwrap())
}

/// Reads pinned or managed memory.
pub(crate) fn peek(address: u64) -> u32 {
    // SAFETY: the tests pass an address in their own allocation.
    unsafe { std::ptr::with_exposed_provenance::<u32>(address as usize).read_volatile() }
}

/// A `CUgraphNodeParams` for a conditional node.
#[repr(C)]
#[derive(Default)]
pub(crate) struct ConditionalParams {
    pub(crate) node_type: u32,
    pub(crate) reserved: [u32; 3],
    pub(crate) condition: u64,
    pub(crate) condition_type: u32,
    pub(crate) body_count: u32,
    pub(crate) bodies: Option<&'static Handle>,
    pub(crate) context: Handle,
    pub(crate) rest: [u64; 26],
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub(crate) fn $name($($argument: $type),*) -> u32 {
            // SAFETY: these are the types that the documentation gives.
            unsafe {
                let function = library().get::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($name));
                function.unwrap()($($argument),*)
            }
        }
    )*};
}

functions! {
    cuInit(flags: u32);
    cuGetErrorName(status: u32, name: &mut *const c_char);
    cuGetExportTable(table: &mut usize, id: &[u8; 16]);
    cuDriverGetVersion(version: &mut i32);
    cuDeviceGet(device: &mut i32, ordinal: i32);
    cuDeviceGetCount(count: &mut i32);
    cuDeviceGetName(name: *mut u8, capacity: i32, device: i32);
    cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32);
    cuDevicePrimaryCtxRetain(context: &mut Handle, device: i32);
    cuCtxCreate_v2(context: &mut Handle, flags: u32, device: i32);
    cuCtxDestroy_v2(context: Handle);
    cuCtxGetCurrent(context: &mut Handle);
    cuCtxSetCurrent(context: Handle);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: &mut Handle);
    cuCtxSynchronize();

    cuMemAlloc_v2(address: &mut u64, bytes: usize);
    cuMemAllocAsync(address: &mut u64, bytes: usize, stream: Handle);
    cuMemAllocManaged(address: &mut u64, bytes: usize, flags: u32);
    cuMemHostAlloc(address: &mut u64, bytes: usize, flags: u32);
    cuMemHostRegister_v2(address: u64, bytes: usize, flags: u32);
    cuMemHostUnregister(address: u64);
    cuMemHostGetDevicePointer_v2(mapped: &mut u64, address: u64, flags: u32);
    cuMemFree_v2(address: u64);
    cuMemFreeAsync(address: u64, stream: Handle);
    cuMemFreeHost(address: u64);
    cuMemGetInfo_v2(free: &mut usize, total: &mut usize);
    cuMemGetAddressRange_v2(start: &mut u64, bytes: &mut usize, address: u64);
    cuPointerGetAttribute(value: &mut u64, attribute: u32, address: u64);
    cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
    cuMemcpyDtoHAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
    cuMemcpyHtoD_v2(to: u64, from: u64, bytes: usize);
    cuMemcpyDtoH_v2(to: u64, from: u64, bytes: usize);
    cuMemsetD8Async(to: u64, value: u8, count: usize, stream: Handle);
    cuMemsetD16Async(to: u64, value: u16, count: usize, stream: Handle);
    cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle);

    cuModuleLoad(module: &mut Handle, path: *const c_char);
    cuModuleLoadDataEx(module: &mut Handle, image: *const u8, count: u32, options: *const u32, values: *mut u64);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: &mut u64, bytes: &mut usize, module: Handle, name: *const c_char);
    cuFuncGetAttribute(value: &mut i32, attribute: u32, function: Handle);
    cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: &mut i32, function: Handle, threads: i32, shared: usize);
    cuOccupancyMaxPotentialBlockSize(
        blocks: &mut i32, threads: &mut i32, function: Handle, shared_of: usize, shared: usize, limit: i32
    );
    cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: Handle, each: *const u64, extra: *const u64
    );

    cuStreamCreate(stream: &mut Handle, flags: u32);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamSynchronize(stream: Handle);
    cuStreamQuery(stream: Handle);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuLaunchHostFunc(stream: Handle, function: extern "C" fn(&std::sync::atomic::AtomicU32), data: &std::sync::atomic::AtomicU32);
    cuEventCreate(event: &mut Handle, flags: u32);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventSynchronize(event: Handle);
    cuEventQuery(event: Handle);

    cuThreadExchangeStreamCaptureMode(mode: &mut u32);
    cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    cuStreamBeginCaptureToGraph(stream: Handle, graph: Handle, after: usize, edges: usize, count: usize, mode: u32);
    cuStreamEndCapture(stream: Handle, graph: &mut Handle);
    cuStreamIsCapturing(stream: Handle, status: &mut u32);
    cuStreamGetCaptureInfo_v3(
        stream: Handle, status: &mut u32, id: &mut u64, graph: &mut Handle, after: &mut usize, edges: &mut usize,
        count: &mut usize
    );
    cuStreamUpdateCaptureDependencies_v2(stream: Handle, after: &Handle, edges: usize, count: usize, flags: u32);
    cuGraphCreate(graph: &mut Handle, flags: u32);
    cuGraphDestroy(graph: Handle);
    cuGraphInstantiateWithFlags(executable: &mut Handle, graph: Handle, flags: u64);
    cuGraphLaunch(executable: Handle, stream: Handle);
    cuGraphExecDestroy(executable: Handle);
    cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: &mut usize);
    cuGraphNodeGetType(node: Handle, node_type: &mut u32);
    cuGraphMemcpyNodeGetParams(node: Handle, params: &mut [u64; 25]);
    cuGraphAddChildGraphNode(node: &mut Handle, graph: Handle, after: usize, count: usize, child: Handle);
    cuGraphChildGraphNodeGetGraph(node: Handle, child: &mut Handle);
    cuGraphConditionalHandleCreate(condition: &mut u64, graph: Handle, context: Handle, default: u32, flags: u32);
    cuGraphAddNode_v2(
        node: &mut Handle, graph: Handle, after: usize, edges: usize, count: usize, params: &mut ConditionalParams
    );
}
