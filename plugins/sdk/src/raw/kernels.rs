//! Kernels and their launches.

use std::ffi::{c_char, c_void};

use super::*;

/// One argument that a kernel takes.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrSlot {
    /// The argument's name in messages, or null.
    pub name: *const c_char,
    /// The type of the value, or of the buffer's elements.
    pub element: ScrType,
    /// What the kernel does with the argument.
    pub access: ScrAccess,
}

/// One argument as a running kernel sees it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrView {
    /// The first element of the buffer, or the value.
    pub data: *mut c_void,
    /// The elements in the whole buffer.
    pub len: usize,
    /// The elements in each row.
    pub row_len: usize,
    /// The elements from one env's row to the next: 0 if all share one row.
    pub row_step: usize,
    /// False for seeds, parameters, inputs, tables and values.
    pub writable: bool,
}

/// Hears of each access to an `SCR_WHOLE` argument. Kernels that can report them should.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrTracker {
    /// The first argument of `touch`.
    pub data: *mut c_void,
    /// Call after `thread` accessed element `index` of argument `slot` as `how` (`SCR_TOUCH_*`).
    pub touch: unsafe extern "C" fn(
        data: *mut c_void,
        site: ScrSite,
        thread: u64,
        slot: usize,
        index: usize,
        how: u32,
    ),
}

/// A run of consecutive threads of one launch. Thread `t` is thread `t % threads_per_env` of env
/// `t / threads_per_env`. Runs of one launch may come in any order, or at the same time.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrRun {
    /// `sizeof(ScrRun)`
    pub size: usize,
    /// The host's functions. A kernel may call only `fail`, `fail_with` and `document`.
    pub host: *const ScrHost,
    /// One view for each of the kernel's slots, valid during the call.
    pub args: *const ScrView,
    /// The first thread to run.
    pub first: u64,
    /// How many threads to run.
    pub count: u64,
    /// The envs in the launch.
    pub envs: usize,
    /// The threads of each env.
    pub threads_per_env: usize,
    /// Null unless the host is tracking accesses.
    pub tracker: *const ScrTracker,
}

/// Declares a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrKernel {
    /// `sizeof(ScrKernel)`
    pub size: usize,
    /// The kernel's name in messages.
    pub name: *const c_char,
    /// The arguments that the kernel takes.
    pub slots: *const ScrSlot,
    /// The length of `slots`; at most 64.
    pub slot_count: usize,
    /// Immutable configuration, passed to `run` on any thread.
    pub data: *mut c_void,
    /// Runs threads on the CPU, or is null if the kernel runs only on CUDA.
    pub run: Option<unsafe extern "C" fn(data: *const c_void, run: *const ScrRun) -> ScrStatus>,
    /// Releases `data` after the last run. May be null. Not called if registering fails.
    pub drop: Option<unsafe extern "C" fn(data: *mut c_void, host: *const ScrHost) -> ScrStatus>,
    /// One of `SCR_CUDA_*`, or 0 if the kernel runs only on the CPU.
    pub cuda_language: u32,
    /// The kernel's code for CUDA.
    pub cuda_source: *const c_char,
    /// The name of the entry as the code has it, such as `fill` or `scan<128>`. It takes a pointer
    /// for each buffer and each value as it is, in the order of `slots`, and may take a
    /// `ScrCudaLaunch` after them.
    pub cuda_entry: *const c_char,
    /// Any of `SCR_TRACKED` and `SCR_PLAIN`.
    pub flags: u32,
    /// If `cuda_source` is null, gives that code once it is needed, on any thread. The code must
    /// live as long as the process. Use it only if the host has `fail_with`.
    pub make_cuda_source: Option<unsafe extern "C" fn() -> *const c_char>,
    /// The path of a file that holds the code for CUDA, in place of `cuda_source`, or null. This and
    /// the fields after it need a host with `SCR_HAS_CUDA_OPTIONS`.
    pub cuda_file: *const c_char,
    /// The folders in which `#include` looks, before CUDA's own.
    pub cuda_include_folders: ScrNames,
    /// Macros for the code, each as `NAME` or `NAME=VALUE`.
    pub cuda_defines: ScrNames,
    /// For an adapter's kernel, the address of the author's function that `run` calls, or null.
    /// Findings then name that function, and not the line of the launch. It is never called.
    pub function: *const c_void,
    /// Where the kernel's code is written, or zeros. Debug information gives that for `run` too.
    pub definition: ScrSite,
}

/// The optional last parameter of a CUDA entry. The entry may declare just its first fields, or all
/// of them followed by a `ScrCudaExtent` for each slot. A thread whose linear index in the grid is
/// `envs * threads_per_env` or more must do nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrCudaLaunch {
    /// The envs in the launch.
    pub envs: u64,
    /// The threads of each env.
    pub threads_per_env: u64,
    /// The device address of a `ScrCudaFault`.
    pub fault: u64,
    /// Names the launch in a fault.
    pub id: u64,
}

/// The size of one argument of a CUDA entry, as in `ScrView`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrCudaExtent {
    /// The elements in the whole buffer.
    pub len: u64,
    /// The elements in each row.
    pub row_len: u64,
    /// The elements from one env's row to the next.
    pub row_step: u64,
    /// 1 if the kernel may write to it, and else 0.
    pub writable: u64,
}

/// Where a GPU thread reports a failure, which the next wait for the device returns. It is zeroed,
/// and only the thread that atomically changes `claimed` from 0 to 1 may fill it in.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrCudaFault {
    /// Whether a thread has failed.
    pub claimed: u32,
    /// The line of `file`.
    pub line: u32,
    /// `ScrCudaLaunch.id`
    pub launch: u64,
    /// The thread's linear index in the grid.
    pub thread: u64,
    /// What the bytes 1 and 2 in `message` stand for.
    pub numbers: [u64; 2],
    /// The source file, terminated.
    pub file: [u8; 192],
    /// What went wrong, terminated.
    pub message: [u8; 192],
}

/// One argument of a launch: a buffer, or else a value.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrArg {
    /// The buffer's id; ignored if `value` is given.
    pub buffer: u64,
    /// The value, which is copied during the call, or null.
    pub value: *const c_void,
    /// The type of `value`.
    pub element: ScrType,
}

/// Describes a launch.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrLaunch {
    /// `sizeof(ScrLaunch)`
    pub size: usize,
    /// What `ScrHost.kernel` returned.
    pub kernel: u64,
    /// The envs to run: those of the batch, or 1 for work on the batch as a whole.
    pub envs: usize,
    /// The threads of each env.
    pub threads_per_env: usize,
    /// The blocks in the grid. All 0 means as many as the threads need.
    pub grid: [u32; 3],
    /// The threads in a block. All 0 leaves the choice to the host.
    pub block: [u32; 3],
    /// One for each of the kernel's slots.
    pub args: *const ScrArg,
    /// The length of `args`.
    pub arg_count: usize,
    /// The bytes of dynamic shared memory for each block. It needs a host with
    /// `SCR_HAS_CUDA_OPTIONS`.
    pub shared_bytes: usize,
}
