//! The functions of one loaded CUDA driver.
//!
//! cudarc has one driver for the process, and the emulator is a second. It also takes results and
//! other outputs as enums, for which a newer driver may have new values. Here they are integers.

use std::ffi::{c_char, c_void};

use cudarc::driver::sys::{
    CUDA_MEMCPY3D, CUcontext, CUdevice, CUdevice_attribute, CUfunction, CUfunction_attribute,
    CUgraph, CUgraphExec, CUgraphNode, CUjit_option, CUmodule, CUpointer_attribute, CUstream,
    CUstreamCaptureMode,
};
use libloading::Library;

use super::conditional::NodeParams;

/// A `CUresult`.
pub(super) type Status = u32;

pub(super) const SUCCESS: Status = 0;
pub(super) const NOT_SUPPORTED: Status = 801;

/// Declares [`Api`] with a method for each function. One that the library lacks is not supported.
macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Api {
            $($name: Option<unsafe extern "C" fn($($type),*) -> Status>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Api {
            /// # Safety
            /// `library` must be a CUDA driver.
            pub(super) unsafe fn of(library: &'static Library) -> Self {
                // SAFETY: these are the types that cuda.h gives, and the library is never unloaded.
                unsafe {
                    Self { $($name: library.get(stringify!($name)).ok().map(|found| *found),)* }
                }
            }

            $(
                /// # Safety
                /// As cuda.h says for this function.
                pub(super) unsafe fn $name(&self, $($parameter: $type),*) -> Status {
                    let Some(function) = self.$name else { return NOT_SUPPORTED };
                    // SAFETY: passed on from the caller.
                    unsafe { function($($parameter),*) }
                }
            )*
        }
    };
}

functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuGetErrorName(status: Status, name: *mut *const c_char);
    cuGetErrorString(status: Status, meaning: *mut *const c_char);

    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut CUdevice, ordinal: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);

    cuModuleLoadDataEx(
        module: *mut CUmodule,
        image: *const c_void,
        option_count: u32,
        options: *mut CUjit_option,
        values: *mut *mut c_void,
    );
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: i32);
    cuLaunchKernel(
        function: CUfunction,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: CUstream,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    );

    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: u32);
    cuMemHostGetDevicePointer_v2(address: *mut u64, pointer: *mut c_void, flags: u32);
    cuPointerGetAttribute(value: *mut c_void, attribute: CUpointer_attribute, address: u64);
    cuMemsetD8Async(to: u64, value: u8, count: usize, stream: CUstream);
    cuMemsetD16Async(to: u64, value: u16, count: usize, stream: CUstream);
    cuMemsetD32Async(to: u64, value: u32, count: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: CUstream);

    cuStreamCreate(stream: *mut CUstream, flags: u32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuStreamIsCapturing(stream: CUstream, status: *mut u32);

    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
    cuGraphDestroy(graph: CUgraph);
    cuGraphGetNodes(graph: CUgraph, nodes: *mut CUgraphNode, count: *mut usize);
    cuGraphNodeGetType(node: CUgraphNode, node_type: *mut u32);
    cuGraphChildGraphNodeGetGraph(node: CUgraphNode, graph: *mut CUgraph);
    cuGraphMemcpyNodeGetParams(node: CUgraphNode, copy: *mut CUDA_MEMCPY3D);

    // Conditional nodes need these, and CUDA 12.4.
    cuGraphConditionalHandleCreate(
        handle: *mut u64,
        graph: CUgraph,
        context: CUcontext,
        default: u32,
        flags: u32,
    );
    cuGraphAddNode_v2(
        node: *mut CUgraphNode,
        graph: CUgraph,
        after: *const CUgraphNode,
        edges: *const c_void,
        count: usize,
        params: *mut NodeParams,
    );
    cuStreamGetCaptureInfo_v3(
        stream: CUstream,
        status: *mut u32,
        id: *mut u64,
        graph: *mut CUgraph,
        after: *mut *const CUgraphNode,
        edges: *mut *const c_void,
        count: *mut usize,
    );
    cuStreamUpdateCaptureDependencies_v2(
        stream: CUstream,
        after: *const CUgraphNode,
        edges: *const c_void,
        count: usize,
        flags: u32,
    );
    cuStreamBeginCaptureToGraph(
        stream: CUstream,
        graph: CUgraph,
        after: *const CUgraphNode,
        edges: *const c_void,
        count: usize,
        mode: CUstreamCaptureMode,
    );
}
