//! The types and constants that cross the ABI.
//!
//! Doc comments here become the comments of the C header.

use std::ffi::{c_char, c_void};

/// The version of the ABI that this header describes.
pub const SCR_ABI_VERSION: u32 = 1;

/// Whether a call succeeded.
pub type ScrStatus = i32;
/// The call succeeded.
pub const SCR_OK: ScrStatus = 0;
/// The call failed.
pub const SCR_FAILED: ScrStatus = 1;
/// The plugin declines this setting or these files.
pub const SCR_REFUSED: ScrStatus = 2;

/// An element type: a scalar, plus 256 for each lane after the first (2 to 4 numbers).
pub type ScrType = u32;
/// One byte, 0 or 1.
pub const SCR_BOOL: ScrType = 1;
/// `uint8_t`
pub const SCR_U8: ScrType = 2;
/// `int8_t`
pub const SCR_I8: ScrType = 3;
/// `uint16_t`
pub const SCR_U16: ScrType = 4;
/// `int16_t`
pub const SCR_I16: ScrType = 5;
/// `uint32_t`
pub const SCR_U32: ScrType = 6;
/// `int32_t`
pub const SCR_I32: ScrType = 7;
/// `uint64_t`
pub const SCR_U64: ScrType = 8;
/// `int64_t`
pub const SCR_I64: ScrType = 9;
/// `float`
pub const SCR_F32: ScrType = 10;
/// `double`
pub const SCR_F64: ScrType = 11;

/// How a kernel uses one argument.
pub type ScrAccess = u32;
/// A value, copied at launch.
pub const SCR_VALUE: ScrAccess = 1;
/// Reads the only element of this env's row.
pub const SCR_READ_ONE: ScrAccess = 2;
/// Reads this env's row.
pub const SCR_READ_ROW: ScrAccess = 3;
/// Reads and writes this thread's element: the row has one for each thread.
pub const SCR_WRITE_ONE: ScrAccess = 4;
/// Reads and writes this thread's equal share of the env's row.
pub const SCR_WRITE_ROW: ScrAccess = 5;
/// May touch any element, so threads can race.
pub const SCR_WHOLE: ScrAccess = 6;

/// The kind of a parameter's value. Every value travels as a double.
pub type ScrParamKind = u32;
/// A whole number of magnitude at most 2^53.
pub const SCR_PARAM_INT: ScrParamKind = 1;
/// A finite number.
pub const SCR_PARAM_FLOAT: ScrParamKind = 2;
/// 0 or 1.
pub const SCR_PARAM_FLAG: ScrParamKind = 3;
/// An index into the parameter's choices.
pub const SCR_PARAM_CHOICE: ScrParamKind = 4;

/// Parameter flag: each env has its own value, which may change between calls.
pub const SCR_DYNAMIC: u32 = 1;
/// Parameter flag: `min` applies.
pub const SCR_HAS_MIN: u32 = 2;
/// Parameter flag: `max` applies.
pub const SCR_HAS_MAX: u32 = 4;

/// Channel flag: NaN and infinity are legal values.
pub const SCR_NON_FINITE: u32 = 1;
/// Channel flag: this is the validity channel, 1 for a usable env and 0 for a rejected one.
pub const SCR_VALIDITY: u32 = 2;

/// Plugin kind: turns seeds into channels.
pub const SCR_GENERATOR: u32 = 1;
/// Plugin flag: the output does not depend on the seeds.
pub const SCR_UNSEEDED: u32 = 1;
/// Plugin flag: it does not run on the CPU.
pub const SCR_NO_CPU: u32 = 2;
/// Plugin flag: it does not run on CUDA.
pub const SCR_NO_CUDA: u32 = 4;

/// Device: the CPU.
pub const SCR_DEVICE_CPU: u32 = 1;
/// Device: an NVIDIA GPU.
pub const SCR_DEVICE_CUDA: u32 = 2;

/// A kernel's CUDA code is CUDA C++, which NVRTC compiles.
pub const SCR_CUDA_C: u32 = 1;
/// A kernel's CUDA code is PTX.
pub const SCR_CUDA_PTX: u32 = 2;
/// A kernel's CUDA code is C++ that must give the bits of its CPU code, so no operation is fused.
pub const SCR_CUDA_EXACT: u32 = 3;

/// Tracked access: a plain read.
pub const SCR_TOUCH_READ: u32 = 1;
/// Tracked access: a plain write.
pub const SCR_TOUCH_WRITE: u32 = 2;
/// Tracked access: an atomic update.
pub const SCR_TOUCH_ATOMIC: u32 = 3;

/// A line of the plugin's source.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrSite {
    /// The file's name, not terminated; read only during the call.
    pub file: *const c_char,
    /// The length of `file` in bytes.
    pub file_len: u32,
    /// The line, from 1.
    pub line: u32,
}

/// One instance's way to the host, and one stream. It may be copied, kept for the life of the
/// instance and used from any thread, but not from a kernel. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrContext {
    /// The host's functions, which live as long as the process.
    pub host: *const ScrHost,
    /// Names the instance.
    pub instance: u64,
    /// The stream that work is enqueued on.
    pub stream: u64,
    /// The number of envs in the batch.
    pub envs: usize,
}

/// Names device memory: `rows` rows of `row_len` elements. Only a kernel sees an address.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScrBuffer {
    /// 0 for no buffer, which a failed call returns.
    pub id: u64,
    /// The number of envs, or 1 for a row that all envs share.
    pub rows: usize,
    /// The elements in each row.
    pub row_len: usize,
}

/// Declares an output channel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrChannel {
    /// `sizeof(ScrChannel)`
    pub size: usize,
    /// Unique among the plugin's channels.
    pub name: *const c_char,
    /// The type of each element.
    pub element: ScrType,
    /// Any of `SCR_NON_FINITE` and `SCR_VALIDITY`.
    pub flags: u32,
    /// The `rank` lengths of one env's row-major array.
    pub shape: *const usize,
    /// 0 for one element per env; at most 8.
    pub rank: usize,
    /// An earlier integer channel that says how much of the first axis is real, or none.
    pub count: ScrBuffer,
    /// The least count of a valid env.
    pub min_count: usize,
    /// The greatest count; 0 means the length of the first axis.
    pub max_count: usize,
    /// The element that fills the slots past the count, or null if they are unspecified.
    pub padding: *const c_void,
}

/// One argument that a kernel takes.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrSlot {
    /// Its name in messages, or null.
    pub name: *const c_char,
    /// The type of the value, or of the buffer's elements.
    pub element: ScrType,
    /// What the kernel does with it.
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
    /// The host's functions. A kernel may call only `fail`.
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
    /// Its name in messages.
    pub name: *const c_char,
    /// The arguments that it takes.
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
    /// Its code for CUDA.
    pub cuda_source: *const c_char,
    /// The unmangled name of the entry in that code. It takes a pointer for each buffer and each
    /// value as it is, in the order of `slots`, and may take a `ScrCudaLaunch` after them.
    pub cuda_entry: *const c_char,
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
}

/// Enqueues work on the stream of `ctx`.
pub type ScrBody =
    Option<unsafe extern "C" fn(data: *mut c_void, ctx: *const ScrContext) -> ScrStatus>;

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
    /// Gives one read-only row, copied from `data` and freed with the instance. Only during `build`.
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

    /// Gives `SCR_DEVICE_CPU` or `SCR_DEVICE_CUDA`.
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
}

/// Declares a parameter.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrParam {
    /// `sizeof(ScrParam)`, which is also the stride of an array of them.
    pub size: usize,
    /// Unique among the plugin's parameters.
    pub name: *const c_char,
    /// What it does, or null.
    pub doc: *const c_char,
    /// The kind of its value.
    pub kind: ScrParamKind,
    /// Any of `SCR_DYNAMIC`, `SCR_HAS_MIN` and `SCR_HAS_MAX`.
    pub flags: u32,
    /// The value unless the user sets another.
    pub default_value: f64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The names of the choices, for `SCR_PARAM_CHOICE`.
    pub choices: *const *const c_char,
    /// The length of `choices`.
    pub choice_count: usize,
}

/// The user's files, and where to put the input rows read from them.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrInputs {
    /// `sizeof(ScrInputs)`
    pub size: usize,
    /// The host's functions. Only `fail` may be called.
    pub host: *const ScrHost,
    /// The files. With none, the plugin gives rows of its own.
    pub paths: *const *const c_char,
    /// The length of `paths`.
    pub path_count: usize,
    /// The first argument of `add`.
    pub sink: *mut c_void,
    /// Copies an input: a row-major array whose first axis has one entry for each sample.
    pub add: unsafe extern "C" fn(
        sink: *mut c_void,
        name: *const c_char,
        element: ScrType,
        shape: *const usize,
        rank: usize,
        data: *const c_void,
    ) -> ScrStatus,
}

/// What `build` returns. The host zeroes it and sets `size` first. It is used from one thread at a
/// time, not always the same one.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrInstance {
    /// `sizeof(ScrInstance)`
    pub size: usize,
    /// The first argument of the functions below.
    pub state: *mut c_void,
    /// Enqueues one generation on the stream of `ctx`, and does nothing else. Hot.
    pub generate: ScrBody,
    /// Releases `state` once the instance's work has finished. May be null. Called only if `build`
    /// returned `SCR_OK`.
    pub drop: ScrBody,
}

/// Declares a plugin. Its functions may be called from several threads at once.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrPlugin {
    /// `sizeof(ScrPlugin)`
    pub size: usize,
    /// `SCR_GENERATOR`
    pub kind: u32,
    /// Any of `SCR_UNSEEDED`, `SCR_NO_CPU` and `SCR_NO_CUDA`.
    pub flags: u32,
    /// Unique in the library.
    pub name: *const c_char,
    /// One line on what it makes, or null.
    pub summary: *const c_char,
    /// Its parameters.
    pub params: *const ScrParam,
    /// The length of `params`; at most 1,024.
    pub param_count: usize,
    /// The extension, without a dot, of the files that `read_inputs` reads, or null.
    pub file_extension: *const c_char,
    /// The first argument of the functions below.
    pub factory: *const c_void,
    /// Turns files into input rows. May be null. Cold.
    pub read_inputs:
        Option<unsafe extern "C" fn(factory: *const c_void, inputs: *const ScrInputs) -> ScrStatus>,
    /// Makes an instance. Cold.
    pub build: Option<
        unsafe extern "C" fn(
            factory: *const c_void,
            ctx: *const ScrContext,
            instance: *mut ScrInstance,
        ) -> ScrStatus,
    >,
    /// How far a float from hand-written CUDA code may lie from the CPU's.
    pub absolute_tolerance: f64,
    /// The same, as a share of the larger magnitude. The greater of the two applies.
    pub relative_tolerance: f64,
}

/// What `scrutineer_entry` returns. It and all that it points to live as long as the process.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrLibrary {
    /// `SCR_ABI_VERSION`. It comes first in every version.
    pub abi_version: u32,
    /// `sizeof(ScrLibrary)`
    pub size: usize,
    /// The library's plugins.
    pub plugins: *const *const ScrPlugin,
    /// The length of `plugins`; at most 4,096.
    pub plugin_count: usize,
}
