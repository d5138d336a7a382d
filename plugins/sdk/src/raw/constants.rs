//! The codes and flags.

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
/// Parameter flag: it is the room in a component's rows, to which each env must be clamped.
pub const SCR_CAPACITY: u32 = 8;
/// Parameter flag: it is the most steps in an environment's episode, in place of `max_steps`.
pub const SCR_STEP_LIMIT: u32 = 16;

/// Channel flag: NaN and infinity are legal values.
pub const SCR_NON_FINITE: u32 = 1;
/// Channel flag: this is the validity channel, 1 for a usable env and 0 for a rejected one.
pub const SCR_VALIDITY: u32 = 2;
/// Channel flag: it joins a pipeline's result, under what follows the first dot of its name.
pub const SCR_EXPORTED: u32 = 4;
/// Channel flag: its points form a path whose ends do not meet.
pub const SCR_OPEN: u32 = 8;
/// Channel flag: each env's one `SCR_U64` stands for a document, as `ScrHost.document` gave it.
pub const SCR_DOCUMENT: u32 = 16;
/// Channel flag: its floats are whole numbers.
pub const SCR_DISCRETE: u32 = 32;

/// Role of a field: each agent's reward.
pub const SCR_REWARD: u32 = 1;
/// Role of a field: a flag for each agent, which is set when time has run out for it.
pub const SCR_TRUNCATION: u32 = 2;
/// Role of a field: a flag for each agent, which is set if it takes part in the next step.
pub const SCR_ALIVE: u32 = 3;
/// Role of a field: at an end, the last value of an observation in the episode that has ended.
pub const SCR_FINAL_OF: u32 = 4;
/// Role of a field: a flag for each value of each element of an action, which is set if it is legal.
pub const SCR_MASK_OF: u32 = 5;
/// Role of a field: the value of an action that a good player would choose next.
pub const SCR_POLICY_FOR: u32 = 6;

/// Resets: the env does not reset itself, and must be reset after an end.
pub const SCR_BY_CALLER: u32 = 1;
/// Resets: the step that ends an episode also starts the next, and gives its first observation.
pub const SCR_SAME_STEP: u32 = 2;
/// Resets: the step after an end ignores its action, and only starts the next episode.
pub const SCR_NEXT_STEP: u32 = 3;
/// Resets: the step after an end starts the next episode, and then takes its action.
pub const SCR_BEFORE_NEXT_STEP: u32 = 4;

/// Carry policy: a new point blends the values of the two that it lies between.
pub const SCR_CARRY_LINEAR: u32 = 1;
/// Carry policy: a new point takes the value of the nearer of the two, or half way of the first.
pub const SCR_CARRY_NEAREST: u32 = 2;
/// Carry policy: a new point takes the value of the point before it.
pub const SCR_CARRY_PREVIOUS: u32 = 3;
/// Carry policy: a new point blends radians along the shorter arc.
pub const SCR_CARRY_ANGLE: u32 = 4;

/// Plugin kind: turns seeds into channels.
pub const SCR_GENERATOR: u32 = 1;
/// Plugin kind: turns channels into channels.
pub const SCR_STAGE: u32 = 2;
/// Plugin kind: runs at every step of a simulation.
pub const SCR_COMPONENT: u32 = 3;
/// Plugin flag: the output does not depend on the seeds.
pub const SCR_UNSEEDED: u32 = 1;
/// Plugin flag: it does not run on the CPU.
pub const SCR_NO_CPU: u32 = 2;
/// Plugin flag: it does not run on CUDA.
pub const SCR_NO_CUDA: u32 = 4;
/// Plugin flag: hot code may call `bounded_loop`.
pub const SCR_BOUNDED: u32 = 8;
/// Plugin flag: hot code may also read, upload and wait on its stream. No graph can record it.
pub const SCR_HOST_DRIVEN: u32 = 16;
/// Plugin flag: it runs after what fills its slot, and not in its place.
pub const SCR_AFTER_SLOT: u32 = 32;
/// Plugin flag: it is a component whose state outlives a step.
pub const SCR_STATEFUL: u32 = 64;
/// Plugin flag: it is a component that takes open paths as well as closed loops.
pub const SCR_ANY_TOPOLOGY: u32 = 128;
/// Plugin flag: even its `SCR_PLAIN` kernels keep off the heap.
pub const SCR_HEAP_FREE: u32 = 256;
/// Plugin flag: its floats depend on the order of atomic sums, within its tolerance.
pub const SCR_FLOAT_ATOMICS: u32 = 512;
/// Plugin flag: its backward pass may give 0 everywhere.
pub const SCR_ZERO_GRADIENT: u32 = 1024;
/// Plugin flag: it is an RL environment, a stateful component with the `SCR_BOOL` field `terminal`.
pub const SCR_ENVIRONMENT: u32 = 2048;
/// Plugin flag: the host makes the plugin of `ScrPlugin.env`. Only `SCR_ENV_PLUGIN` sets it.
pub const SCR_FROM_ENV: u32 = 4096;
/// Plugin flag: an interpreter runs its code, so it gets only the checks that go by its results.
pub const SCR_INTERPRETED: u32 = 8192;

/// Slot flag: its plugins are there to reject envs. They run after the default, not in its place.
pub const SCR_JUDGES: u32 = 1;
/// Field flag: it says why an env is invalid, and so is never poisoned.
pub const SCR_DIAGNOSTIC: u32 = 1;

/// Drawing style: the area between the two sides is filled.
pub const SCR_DRAW_BAND: u32 = 1;
/// Drawing style: a bar joins each pair of side points.
pub const SCR_DRAW_BARS: u32 = 2;

/// Kernel flag: it keeps to its slots, and tells the tracker of each access to an `SCR_WHOLE` one.
pub const SCR_TRACKED: u32 = 1;
/// Kernel flag: it is plain code for the CPU, which may use the heap.
pub const SCR_PLAIN: u32 = 2;

/// Host feature: it reads `ScrLaunch.shared_bytes`, and `ScrKernel.cuda_file` and the fields after
/// that. Another host would ignore them.
pub const SCR_HAS_CUDA_OPTIONS: u64 = 1;
/// Host feature: it reads `ScrChannel.role` and the fields after that, and `ScrPlugin.resets`.
pub const SCR_HAS_ROLES: u64 = 2;

/// Device: the CPU.
pub const SCR_DEVICE_CPU: u32 = 1;
/// Device: an NVIDIA GPU, or the emulator.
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
