//! The host's functions.

use std::ffi::{c_char, c_void};

use super::*;

/// Enqueues work on the stream of `ctx`.
pub type ScrBody =
    Option<unsafe extern "C" fn(data: *mut c_void, ctx: *const ScrContext) -> ScrStatus>;

/// Enqueues work for the envs whose `SCR_BOOL` in `mask` is set.
pub type ScrMaskedBody = Option<
    unsafe extern "C" fn(data: *mut c_void, ctx: *const ScrContext, mask: ScrBuffer) -> ScrStatus,
>;

/// Describes a loop that may stop once no env is active.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrLoop {
    /// `sizeof(ScrLoop)`
    pub size: usize,
    /// The most iterations.
    pub iterations: usize,
    /// The iterations that always run.
    pub first_check: usize,
    /// The iterations between one check and the next.
    pub check_every: usize,
    /// A buffer of one `SCR_BOOL` for each env. An env whose flag is 0 must not change again.
    pub active: u64,
    /// Enqueues one iteration on the stream of `ctx`.
    pub body: Option<
        unsafe extern "C" fn(
            data: *mut c_void,
            ctx: *const ScrContext,
            iteration: usize,
        ) -> ScrStatus,
    >,
    /// The first argument of `body`.
    pub data: *mut c_void,
}

/// Why and where plugin code failed. What is not known stays zero.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrFailure {
    /// `sizeof(ScrFailure)`
    pub size: usize,
    /// What went wrong, without the facts that the other fields give.
    pub message: *const c_char,
    /// The line that failed. Its `file` is null if that is not known.
    pub site: ScrSite,
    /// In a kernel, the launch's threads per env. If it is 0, `env` and `thread` are ignored.
    pub threads_per_env: usize,
    /// The env of the kernel thread that failed.
    pub env: usize,
    /// The index of that thread within its env.
    pub thread: usize,
    /// Whether the code panicked or failed an assertion, and did not return an error by choice.
    pub panicked: bool,
}

/// The host's functions. Pointers passed to them are read during the call and not kept.
///
/// The host remembers an instance's first failed call. It refuses the calls that follow, and
/// reports the failure when the plugin returns, whatever status the plugin gives.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrHost {
    /// The newest ABI version that the host knows.
    pub abi_version: u32,
    /// `sizeof(ScrHost)`
    pub size: usize,
    /// Says why the plugin is about to return `SCR_FAILED` or `SCR_REFUSED` on this thread.
    pub fail: unsafe extern "C" fn(message: *const c_char),

    /// Gives each env's `uint64_t` seed. Only during `build`.
    pub seeds: unsafe extern "C" fn(ctx: *const ScrContext, site: ScrSite) -> ScrBuffer,
    /// Gives a static parameter's value. Only during `build`.
    pub param: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        name: *const c_char,
        value: *mut f64,
    ) -> ScrStatus,
    /// Gives each env's value of a dynamic parameter, as `SCR_F32`, `SCR_I32` or `SCR_BOOL`
    /// according to its kind. Only during `build`.
    pub dynamic: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        name: *const c_char,
        element: ScrType,
    ) -> ScrBuffer,
    /// Gives each env's row of an input. Only during `build`.
    pub input: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        name: *const c_char,
        element: ScrType,
    ) -> ScrBuffer,
    /// Declares an output channel and gives the buffer to write it to. Only during `build`.
    pub output: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        channel: *const ScrChannel,
    ) -> ScrBuffer,
    /// Gives `row_len` elements per env, freed with the instance. Only during `build`.
    pub scratch: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        name: *const c_char,
        element: ScrType,
        row_len: usize,
    ) -> ScrBuffer,
    /// Gives one read-only row, copied from `data` and freed with the instance. Only during
    /// `build`.
    pub table: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        name: *const c_char,
        element: ScrType,
        data: *const c_void,
        len: usize,
    ) -> ScrBuffer,

    /// Registers a kernel for the life of the instance. Returns its id, or 0. Cold.
    pub kernel: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        kernel: *const ScrKernel,
    ) -> u64,
    /// Allocates a buffer that the plugin must `free`. Cold.
    pub alloc: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        name: *const c_char,
        element: ScrType,
        rows: usize,
        row_len: usize,
    ) -> ScrBuffer,
    /// Waits for the device, then frees a buffer from `alloc`. Cold.
    pub free: unsafe extern "C" fn(ctx: *const ScrContext, site: ScrSite, buffer: u64) -> ScrStatus,
    /// Creates a stream for the life of the instance. Returns its id, or 0. Cold.
    pub stream: unsafe extern "C" fn(ctx: *const ScrContext, site: ScrSite) -> u64,
    /// Waits for the stream, or for all streams if `whole_device`. Cold.
    pub synchronize: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        whole_device: bool,
    ) -> ScrStatus,
    /// Copies `bytes` bytes, a whole buffer, from the host in stream order. Cold.
    pub upload: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        buffer: u64,
        data: *const c_void,
        bytes: usize,
    ) -> ScrStatus,
    /// Waits for the stream and copies `bytes` bytes, a whole buffer, to the host. Cold.
    pub read: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        buffer: u64,
        data: *mut c_void,
        bytes: usize,
    ) -> ScrStatus,
    /// Records what `body` enqueues as a graph of this instance. Returns its id, or 0. Cold.
    pub capture: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        body: ScrBody,
        data: *mut c_void,
    ) -> u64,
    /// Enqueues a graph from `capture`. Cold.
    pub launch_graph:
        unsafe extern "C" fn(ctx: *const ScrContext, site: ScrSite, graph: u64) -> ScrStatus,

    /// Enqueues a kernel.
    pub launch: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        launch: *const ScrLaunch,
    ) -> ScrStatus,
    /// Enqueues a copy between two buffers of one type and size.
    pub copy: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        to: u64,
        from: u64,
    ) -> ScrStatus,
    /// Enqueues setting every element of a buffer to `value`.
    pub fill: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        buffer: u64,
        element: ScrType,
        value: *const c_void,
    ) -> ScrStatus,
    /// Enqueues `body`. A graph skips it when `flag`, one `SCR_BOOL`, is 0. Outside a graph it
    /// always runs, so it must change nothing when the flag is 0.
    pub skip_unless: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        flag: u64,
        body: ScrBody,
        data: *mut c_void,
    ) -> ScrStatus,

    /// Gives `SCR_DEVICE_CPU` or `SCR_DEVICE_CUDA`. The emulator counts as CUDA.
    pub device: unsafe extern "C" fn(ctx: *const ScrContext, site: ScrSite) -> u32,
    /// Gives the `CUstream` of `ctx`, and makes the device's primary context current on this
    /// thread. Ask again in each call and each body. On the CPU, the plugin is skipped.
    pub cuda_stream: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        stream: *mut *mut c_void,
    ) -> ScrStatus,
    /// Gives a buffer's `CUdeviceptr`, which lasts as long as the buffer, or 0. On the CPU, the
    /// plugin is skipped.
    pub cuda_pointer:
        unsafe extern "C" fn(ctx: *const ScrContext, site: ScrSite, buffer: u64) -> u64,

    /// Gives a stage the latest version of the channel that a port leads to, or a component a field
    /// of its source, read-only. Only during `build`.
    pub read_channel: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        port: *const c_char,
        element: ScrType,
    ) -> ScrBuffer,
    /// Describes the channel that `port` leads to or, if that is null, channel number `index` of
    /// those that there are to read. Only during `build`.
    pub describe: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        port: *const c_char,
        index: usize,
        info: *mut ScrChannelInfo,
    ) -> ScrStatus,
    /// Claims a bit of the pipeline's fail mask. Returns it as a mask, or 0. Only during `build`.
    pub fail_bit:
        unsafe extern "C" fn(ctx: *const ScrContext, site: ScrSite, name: *const c_char) -> u32,
    /// Enqueues a loop. The host may stop it once no env is active, or run every iteration.
    pub bounded_loop: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        bounded: *const ScrLoop,
    ) -> ScrStatus,

    /// Gives a component an input that the simulator binds, read-only. Unless `fallback` is null,
    /// the input holds that element everywhere until it is bound. Only during `build`.
    pub bound_input: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        channel: *const ScrChannel,
        fallback: *const c_void,
    ) -> ScrBuffer,
    /// Puts the source's field `port` in a component's result as `name`. Only during `build`.
    pub alias: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        name: *const c_char,
        port: *const c_char,
    ) -> ScrStatus,
    /// Gives the gradient of a loss in a buffer of floats: for `backward` to read if that is an
    /// output, and else to write. Only during `build`.
    pub gradient:
        unsafe extern "C" fn(ctx: *const ScrContext, site: ScrSite, buffer: u64) -> ScrBuffer,
    /// Copies a value of any size, in CBOR, and gives the number that stands for it in an
    /// `SCR_DOCUMENT` channel, or 0. Equal bytes get equal numbers. Unlike the other functions, it
    /// may be called from a kernel on the CPU.
    pub document: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        data: *const c_void,
        bytes: usize,
    ) -> u64,
    /// Declares an output if `is_output`, and else scratch, in the plugin's own memory at
    /// `address`. That memory must be on the instance's device, have no work pending, be used for
    /// no other buffer, and last until `drop`. Only during `build`.
    pub adopt: unsafe extern "C" fn(
        ctx: *const ScrContext,
        site: ScrSite,
        channel: *const ScrChannel,
        address: u64,
        is_output: bool,
    ) -> ScrBuffer,

    /// Says why and where the plugin is about to return `SCR_FAILED` on this thread. Call `fail`
    /// instead if the host's `size` ends before this field.
    pub fail_with: unsafe extern "C" fn(failure: *const ScrFailure),

    /// Any of `SCR_HAS_*`. A host whose `size` ends before this field has none of them.
    pub features: u64,
}
