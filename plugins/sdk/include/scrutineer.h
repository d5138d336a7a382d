/* The C ABI of Scrutineer plugins. Licensed under MIT OR Apache-2.0.
 * Generated from the SDK's source: do not edit. */
#ifndef SCRUTINEER_H
#define SCRUTINEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/**
 * The version of the ABI that this header describes.
 */
#define SCR_ABI_VERSION 1

/**
 * Parameter flag: each env has its own value, which may change between calls.
 */
#define SCR_DYNAMIC 1

/**
 * Parameter flag: `min` applies.
 */
#define SCR_HAS_MIN 2

/**
 * Parameter flag: `max` applies.
 */
#define SCR_HAS_MAX 4

/**
 * Parameter flag: it is the room in a component's rows, to which each env must be clamped.
 */
#define SCR_CAPACITY 8

/**
 * Parameter flag: it is the most steps in an environment's episode, in place of `max_steps`.
 */
#define SCR_STEP_LIMIT 16

/**
 * Channel flag: NaN and infinity are legal values.
 */
#define SCR_NON_FINITE 1

/**
 * Channel flag: this is the validity channel, 1 for a usable env and 0 for a rejected one.
 */
#define SCR_VALIDITY 2

/**
 * Channel flag: it joins a pipeline's result, under what follows the first dot of its name.
 */
#define SCR_EXPORTED 4

/**
 * Channel flag: its points form a path whose ends do not meet.
 */
#define SCR_OPEN 8

/**
 * Channel flag: each env's one `SCR_U64` stands for a document, as `ScrHost.document` gave it.
 */
#define SCR_DOCUMENT 16

/**
 * Channel flag: its floats are whole numbers.
 */
#define SCR_DISCRETE 32

/**
 * Role of a field: each agent's reward.
 */
#define SCR_REWARD 1

/**
 * Role of a field: a flag for each agent, which is set when time has run out for it.
 */
#define SCR_TRUNCATION 2

/**
 * Role of a field: a flag for each agent, which is set if it takes part in the next step.
 */
#define SCR_ALIVE 3

/**
 * Role of a field: at an end, the last value of an observation in the episode that has ended.
 */
#define SCR_FINAL_OF 4

/**
 * Role of a field: a flag for each value of each element of an action, which is set if it is legal.
 */
#define SCR_MASK_OF 5

/**
 * Role of a field: the value of an action that a good player would choose next.
 */
#define SCR_POLICY_FOR 6

/**
 * Resets: the env does not reset itself, and must be reset after an end.
 */
#define SCR_BY_CALLER 1

/**
 * Resets: the step that ends an episode also starts the next, and gives its first observation.
 */
#define SCR_SAME_STEP 2

/**
 * Resets: the step after an end ignores its action, and only starts the next episode.
 */
#define SCR_NEXT_STEP 3

/**
 * Resets: the step after an end starts the next episode, and then takes its action.
 */
#define SCR_BEFORE_NEXT_STEP 4

/**
 * Carry policy: a new point blends the values of the two that it lies between.
 */
#define SCR_CARRY_LINEAR 1

/**
 * Carry policy: a new point takes the value of the nearer of the two, or half way of the first.
 */
#define SCR_CARRY_NEAREST 2

/**
 * Carry policy: a new point takes the value of the point before it.
 */
#define SCR_CARRY_PREVIOUS 3

/**
 * Carry policy: a new point blends radians along the shorter arc.
 */
#define SCR_CARRY_ANGLE 4

/**
 * Plugin kind: turns seeds into channels.
 */
#define SCR_GENERATOR 1

/**
 * Plugin kind: turns channels into channels.
 */
#define SCR_STAGE 2

/**
 * Plugin kind: runs at every step of a simulation.
 */
#define SCR_COMPONENT 3

/**
 * Plugin flag: the output does not depend on the seeds.
 */
#define SCR_UNSEEDED 1

/**
 * Plugin flag: it does not run on the CPU.
 */
#define SCR_NO_CPU 2

/**
 * Plugin flag: it does not run on CUDA.
 */
#define SCR_NO_CUDA 4

/**
 * Plugin flag: hot code may call `bounded_loop`.
 */
#define SCR_BOUNDED 8

/**
 * Plugin flag: hot code may also read, upload and wait on its stream. No graph can record it.
 */
#define SCR_HOST_DRIVEN 16

/**
 * Plugin flag: it runs after what fills its slot, and not in its place.
 */
#define SCR_AFTER_SLOT 32

/**
 * Plugin flag: it is a component whose state outlives a step.
 */
#define SCR_STATEFUL 64

/**
 * Plugin flag: it is a component that takes open paths as well as closed loops.
 */
#define SCR_ANY_TOPOLOGY 128

/**
 * Plugin flag: even its `SCR_PLAIN` kernels keep off the heap.
 */
#define SCR_HEAP_FREE 256

/**
 * Plugin flag: its floats depend on the order of atomic sums, within its tolerance.
 */
#define SCR_FLOAT_ATOMICS 512

/**
 * Plugin flag: its backward pass may give 0 everywhere.
 */
#define SCR_ZERO_GRADIENT 1024

/**
 * Plugin flag: it is an RL environment, a stateful component with the `SCR_BOOL` field `terminal`.
 */
#define SCR_ENVIRONMENT 2048

/**
 * Plugin flag: the host makes the plugin of `ScrPlugin.env`. Only `SCR_ENV_PLUGIN` sets it.
 */
#define SCR_FROM_ENV 4096

/**
 * Plugin flag: an interpreter runs its code, so it gets only the checks that go by its results.
 */
#define SCR_INTERPRETED 8192

/**
 * Slot flag: its plugins are there to reject envs. They run after the default, not in its place.
 */
#define SCR_JUDGES 1

/**
 * Field flag: it says why an env is invalid, and so is never poisoned.
 */
#define SCR_DIAGNOSTIC 1

/**
 * Drawing style: the area between the two sides is filled.
 */
#define SCR_DRAW_BAND 1

/**
 * Drawing style: a bar joins each pair of side points.
 */
#define SCR_DRAW_BARS 2

/**
 * Kernel flag: it keeps to its slots, and tells the tracker of each access to an `SCR_WHOLE` one.
 */
#define SCR_TRACKED 1

/**
 * Kernel flag: it is plain code for the CPU, which may use the heap.
 */
#define SCR_PLAIN 2

/**
 * Host feature: it reads `ScrLaunch.shared_bytes`, and `ScrKernel.cuda_file` and the fields after
 * that. Another host would ignore them.
 */
#define SCR_HAS_CUDA_OPTIONS 1

/**
 * Host feature: it reads `ScrChannel.role` and the fields after that, and `ScrPlugin.resets`.
 */
#define SCR_HAS_ROLES 2

/**
 * Device: the CPU.
 */
#define SCR_DEVICE_CPU 1

/**
 * Device: an NVIDIA GPU, or the emulator.
 */
#define SCR_DEVICE_CUDA 2

/**
 * A kernel's CUDA code is CUDA C++, which NVRTC compiles.
 */
#define SCR_CUDA_C 1

/**
 * A kernel's CUDA code is PTX.
 */
#define SCR_CUDA_PTX 2

/**
 * A kernel's CUDA code is C++ that must give the bits of its CPU code, so no operation is fused.
 */
#define SCR_CUDA_EXACT 3

/**
 * Tracked access: a plain read.
 */
#define SCR_TOUCH_READ 1

/**
 * Tracked access: a plain write.
 */
#define SCR_TOUCH_WRITE 2

/**
 * Tracked access: an atomic update.
 */
#define SCR_TOUCH_ATOMIC 3

/**
 * Whether a call succeeded.
 */
typedef int32_t ScrStatus;

/**
 * An element type: a scalar, plus 256 for each lane after the first (2 to 4 numbers).
 */
typedef uint32_t ScrType;

/**
 * How a kernel uses one argument.
 */
typedef uint32_t ScrAccess;

/**
 * The kind of a parameter's value. Every value travels as a double.
 */
typedef uint32_t ScrParamKind;

/**
 * Declares a parameter.
 */
typedef struct ScrParam {
  /**
   * `sizeof(ScrParam)`, which is also the stride of an array of them.
   */
  size_t size;
  /**
   * Unique among the plugin's parameters.
   */
  const char *name;
  /**
   * What the parameter does, or null.
   */
  const char *doc;
  /**
   * The kind of the parameter's value.
   */
  ScrParamKind kind;
  /**
   * Any of the parameter flags, such as `SCR_HAS_MIN`.
   */
  uint32_t flags;
  /**
   * The value unless the user sets another.
   */
  double default_value;
  /**
   * The least value.
   */
  double min;
  /**
   * The greatest value.
   */
  double max;
  /**
   * The names of the choices, for `SCR_PARAM_CHOICE`.
   */
  const char *const *choices;
  /**
   * The length of `choices`.
   */
  size_t choice_count;
} ScrParam;

/**
 * Names device memory: `rows` rows of `row_len` elements. Only a kernel sees an address.
 */
typedef struct ScrBuffer {
  /**
   * 0 for no buffer, which a failed call returns.
   */
  uint64_t id;
  /**
   * The number of envs, or 1 for a row that all envs share.
   */
  size_t rows;
  /**
   * The elements in each row.
   */
  size_t row_len;
} ScrBuffer;

/**
 * One instance's way to the host, and one stream. It may be copied, kept for the life of the
 * instance and used from any thread, but not from a kernel. This struct never grows.
 */
typedef struct ScrContext {
  /**
   * The host's functions, which live as long as the process.
   */
  const struct ScrHost *host;
  /**
   * Names the instance.
   */
  uint64_t instance;
  /**
   * The stream that work is enqueued on.
   */
  uint64_t stream;
  /**
   * The number of envs in the batch.
   */
  size_t envs;
} ScrContext;

/**
 * A line of the plugin's source.
 */
typedef struct ScrSite {
  /**
   * The file's name, not terminated; read only during the call.
   */
  const char *file;
  /**
   * The length of `file` in bytes.
   */
  uint32_t file_len;
  /**
   * The line, from 1.
   */
  uint32_t line;
} ScrSite;

/**
 * Declares an output channel or a bound input.
 */
typedef struct ScrChannel {
  /**
   * `sizeof(ScrChannel)`
   */
  size_t size;
  /**
   * Unique among the plugin's channels.
   */
  const char *name;
  /**
   * The type of each element.
   */
  ScrType element;
  /**
   * Any of the channel flags, such as `SCR_NON_FINITE`.
   */
  uint32_t flags;
  /**
   * The `rank` lengths of one env's row-major array.
   */
  const size_t *shape;
  /**
   * 0 for one element per env; at most 8.
   */
  size_t rank;
  /**
   * An earlier integer channel that says how much of the first axis is real, or none.
   */
  struct ScrBuffer count;
  /**
   * The least count of a valid env.
   */
  size_t min_count;
  /**
   * The greatest count; 0 means the length of the first axis.
   */
  size_t max_count;
  /**
   * The element that fills the slots past the count, or null if they are unspecified.
   */
  const void *padding;
  /**
   * One of `SCR_CARRY_*` for an attribute, and else 0.
   */
  uint32_t carry;
  /**
   * Two elements, with the least and the greatest value of each lane, or null.
   */
  const void *range;
  /**
   * What a field is to an environment, such as `SCR_TRUNCATION`, or 0. This and the fields after
   * it need a host with `SCR_HAS_ROLES`.
   */
  uint32_t role;
  /**
   * The name of the observation or the action that the role is about, or null.
   */
  const char *about;
  /**
   * The least value of each element, in place of `range`. An output's may be infinite.
   */
  const void *lows;
  /**
   * The greatest value of each element.
   */
  const void *highs;
  /**
   * The length of `lows` and of `highs`, which repeat to fill the row; 0 if there are none.
   */
  size_t range_count;
} ScrChannel;

/**
 * One argument that a kernel takes.
 */
typedef struct ScrSlot {
  /**
   * The argument's name in messages, or null.
   */
  const char *name;
  /**
   * The type of the value, or of the buffer's elements.
   */
  ScrType element;
  /**
   * What the kernel does with the argument.
   */
  ScrAccess access;
} ScrSlot;

/**
 * One argument as a running kernel sees it.
 */
typedef struct ScrView {
  /**
   * The first element of the buffer, or the value.
   */
  void *data;
  /**
   * The elements in the whole buffer.
   */
  size_t len;
  /**
   * The elements in each row.
   */
  size_t row_len;
  /**
   * The elements from one env's row to the next: 0 if all share one row.
   */
  size_t row_step;
  /**
   * False for seeds, parameters, inputs, tables and values.
   */
  bool writable;
} ScrView;

/**
 * Hears of each access to an `SCR_WHOLE` argument. Kernels that can report them should.
 */
typedef struct ScrTracker {
  /**
   * The first argument of `touch`.
   */
  void *data;
  /**
   * Call after `thread` accessed element `index` of argument `slot` as `how` (`SCR_TOUCH_*`).
   */
  void (*touch)(void *data,
                struct ScrSite site,
                uint64_t thread,
                size_t slot,
                size_t index,
                uint32_t how);
} ScrTracker;

/**
 * A run of consecutive threads of one launch. Thread `t` is thread `t % threads_per_env` of env
 * `t / threads_per_env`. Runs of one launch may come in any order, or at the same time.
 */
typedef struct ScrRun {
  /**
   * `sizeof(ScrRun)`
   */
  size_t size;
  /**
   * The host's functions. A kernel may call only `fail`, `fail_with` and `document`.
   */
  const struct ScrHost *host;
  /**
   * One view for each of the kernel's slots, valid during the call.
   */
  const struct ScrView *args;
  /**
   * The first thread to run.
   */
  uint64_t first;
  /**
   * How many threads to run.
   */
  uint64_t count;
  /**
   * The envs in the launch.
   */
  size_t envs;
  /**
   * The threads of each env.
   */
  size_t threads_per_env;
  /**
   * Null unless the host is tracking accesses.
   */
  const struct ScrTracker *tracker;
} ScrRun;

/**
 * A list of at most 64 names.
 */
typedef struct ScrNames {
  /**
   * The names.
   */
  const char *const *names;
  /**
   * The length of `names`.
   */
  size_t count;
} ScrNames;

/**
 * Declares a kernel.
 */
typedef struct ScrKernel {
  /**
   * `sizeof(ScrKernel)`
   */
  size_t size;
  /**
   * The kernel's name in messages.
   */
  const char *name;
  /**
   * The arguments that the kernel takes.
   */
  const struct ScrSlot *slots;
  /**
   * The length of `slots`; at most 64.
   */
  size_t slot_count;
  /**
   * Immutable configuration, passed to `run` on any thread.
   */
  void *data;
  /**
   * Runs threads on the CPU, or is null if the kernel runs only on CUDA.
   */
  ScrStatus (*run)(const void *data, const struct ScrRun *run);
  /**
   * Releases `data` after the last run. May be null. Not called if registering fails.
   */
  ScrStatus (*drop)(void *data, const struct ScrHost *host);
  /**
   * One of `SCR_CUDA_*`, or 0 if the kernel runs only on the CPU.
   */
  uint32_t cuda_language;
  /**
   * The kernel's code for CUDA.
   */
  const char *cuda_source;
  /**
   * The name of the entry as the code has it, such as `fill` or `scan<128>`. It takes a pointer
   * for each buffer and each value as it is, in the order of `slots`, and may take a
   * `ScrCudaLaunch` after them.
   */
  const char *cuda_entry;
  /**
   * Any of `SCR_TRACKED` and `SCR_PLAIN`.
   */
  uint32_t flags;
  /**
   * If `cuda_source` is null, gives that code once it is needed, on any thread. The code must
   * live as long as the process. Use it only if the host has `fail_with`.
   */
  const char *(*make_cuda_source)(void);
  /**
   * The path of a file that holds the code for CUDA, in place of `cuda_source`, or null. This and
   * the fields after it need a host with `SCR_HAS_CUDA_OPTIONS`.
   */
  const char *cuda_file;
  /**
   * The folders in which `#include` looks, before CUDA's own.
   */
  struct ScrNames cuda_include_folders;
  /**
   * Macros for the code, each as `NAME` or `NAME=VALUE`.
   */
  struct ScrNames cuda_defines;
  /**
   * For an adapter's kernel, the address of the author's function that `run` calls, or null.
   * Findings then name that function, and not the line of the launch. It is never called.
   */
  const void *function;
  /**
   * Where the kernel's code is written, or zeros. Debug information gives that for `run` too.
   */
  struct ScrSite definition;
} ScrKernel;

/**
 * Enqueues work on the stream of `ctx`.
 */
typedef ScrStatus (*ScrBody)(void *data, const struct ScrContext *ctx);

/**
 * One argument of a launch: a buffer, or else a value.
 */
typedef struct ScrArg {
  /**
   * The buffer's id; ignored if `value` is given.
   */
  uint64_t buffer;
  /**
   * The value, which is copied during the call, or null.
   */
  const void *value;
  /**
   * The type of `value`.
   */
  ScrType element;
} ScrArg;

/**
 * Describes a launch.
 */
typedef struct ScrLaunch {
  /**
   * `sizeof(ScrLaunch)`
   */
  size_t size;
  /**
   * What `ScrHost.kernel` returned.
   */
  uint64_t kernel;
  /**
   * The envs to run: those of the batch, or 1 for work on the batch as a whole.
   */
  size_t envs;
  /**
   * The threads of each env.
   */
  size_t threads_per_env;
  /**
   * The blocks in the grid. All 0 means as many as the threads need.
   */
  uint32_t grid[3];
  /**
   * The threads in a block. All 0 leaves the choice to the host.
   */
  uint32_t block[3];
  /**
   * One for each of the kernel's slots.
   */
  const struct ScrArg *args;
  /**
   * The length of `args`.
   */
  size_t arg_count;
  /**
   * The bytes of dynamic shared memory for each block. It needs a host with
   * `SCR_HAS_CUDA_OPTIONS`.
   */
  size_t shared_bytes;
} ScrLaunch;

/**
 * What `ScrHost.describe` says of a channel.
 */
typedef struct ScrChannelInfo {
  /**
   * `sizeof(ScrChannelInfo)`, which the plugin sets.
   */
  size_t size;
  /**
   * The channel's name, terminated, or empty if there is no such channel.
   */
  uint8_t name[208];
  /**
   * The type of each element.
   */
  ScrType element;
  /**
   * The channel's flags, such as `SCR_OPEN`.
   */
  uint32_t flags;
  /**
   * One of `SCR_CARRY_*` for an attribute, and else 0.
   */
  uint32_t carry;
  /**
   * How many entries of `shape` are used.
   */
  uint32_t rank;
  /**
   * The lengths of one env's array.
   */
  size_t shape[8];
} ScrChannelInfo;

/**
 * Describes a loop that may stop once no env is active.
 */
typedef struct ScrLoop {
  /**
   * `sizeof(ScrLoop)`
   */
  size_t size;
  /**
   * The most iterations.
   */
  size_t iterations;
  /**
   * The iterations that always run.
   */
  size_t first_check;
  /**
   * The iterations between one check and the next.
   */
  size_t check_every;
  /**
   * A buffer of one `SCR_BOOL` for each env. An env whose flag is 0 must not change again.
   */
  uint64_t active;
  /**
   * Enqueues one iteration on the stream of `ctx`.
   */
  ScrStatus (*body)(void *data, const struct ScrContext *ctx, size_t iteration);
  /**
   * The first argument of `body`.
   */
  void *data;
} ScrLoop;

/**
 * Why and where plugin code failed. What is not known stays zero.
 */
typedef struct ScrFailure {
  /**
   * `sizeof(ScrFailure)`
   */
  size_t size;
  /**
   * What went wrong, without the facts that the other fields give.
   */
  const char *message;
  /**
   * The line that failed. Its `file` is null if that is not known.
   */
  struct ScrSite site;
  /**
   * In a kernel, the launch's threads per env. If it is 0, `env` and `thread` are ignored.
   */
  size_t threads_per_env;
  /**
   * The env of the kernel thread that failed.
   */
  size_t env;
  /**
   * The index of that thread within its env.
   */
  size_t thread;
  /**
   * Whether the code panicked or failed an assertion, and did not return an error by choice.
   */
  bool panicked;
} ScrFailure;

/**
 * The host's functions. Pointers passed to them are read during the call and not kept.
 *
 * The host remembers an instance's first failed call. It refuses the calls that follow, and
 * reports the failure when the plugin returns, whatever status the plugin gives.
 */
typedef struct ScrHost {
  /**
   * The newest ABI version that the host knows.
   */
  uint32_t abi_version;
  /**
   * `sizeof(ScrHost)`
   */
  size_t size;
  /**
   * Says why the plugin is about to return `SCR_FAILED` or `SCR_REFUSED` on this thread.
   */
  void (*fail)(const char *message);
  /**
   * Gives each env's `uint64_t` seed. Only during `build`.
   */
  struct ScrBuffer (*seeds)(const struct ScrContext *ctx, struct ScrSite site);
  /**
   * Gives a static parameter's value. Only during `build`.
   */
  ScrStatus (*param)(const struct ScrContext *ctx,
                     struct ScrSite site,
                     const char *name,
                     double *value);
  /**
   * Gives each env's value of a dynamic parameter, as `SCR_F32`, `SCR_I32` or `SCR_BOOL`
   * according to its kind. Only during `build`.
   */
  struct ScrBuffer (*dynamic)(const struct ScrContext *ctx,
                              struct ScrSite site,
                              const char *name,
                              ScrType element);
  /**
   * Gives each env's row of an input. Only during `build`.
   */
  struct ScrBuffer (*input)(const struct ScrContext *ctx,
                            struct ScrSite site,
                            const char *name,
                            ScrType element);
  /**
   * Declares an output channel and gives the buffer to write it to. Only during `build`.
   */
  struct ScrBuffer (*output)(const struct ScrContext *ctx,
                             struct ScrSite site,
                             const struct ScrChannel *channel);
  /**
   * Gives `row_len` elements per env, freed with the instance. Only during `build`.
   */
  struct ScrBuffer (*scratch)(const struct ScrContext *ctx,
                              struct ScrSite site,
                              const char *name,
                              ScrType element,
                              size_t row_len);
  /**
   * Gives one read-only row, copied from `data` and freed with the instance. Only during
   * `build`.
   */
  struct ScrBuffer (*table)(const struct ScrContext *ctx,
                            struct ScrSite site,
                            const char *name,
                            ScrType element,
                            const void *data,
                            size_t len);
  /**
   * Registers a kernel for the life of the instance. Returns its id, or 0. Cold.
   */
  uint64_t (*kernel)(const struct ScrContext *ctx,
                     struct ScrSite site,
                     const struct ScrKernel *kernel);
  /**
   * Allocates a buffer that the plugin must `free`. Cold.
   */
  struct ScrBuffer (*alloc)(const struct ScrContext *ctx,
                            struct ScrSite site,
                            const char *name,
                            ScrType element,
                            size_t rows,
                            size_t row_len);
  /**
   * Waits for the device, then frees a buffer from `alloc`. Cold.
   */
  ScrStatus (*free)(const struct ScrContext *ctx, struct ScrSite site, uint64_t buffer);
  /**
   * Creates a stream for the life of the instance. Returns its id, or 0. Cold.
   */
  uint64_t (*stream)(const struct ScrContext *ctx, struct ScrSite site);
  /**
   * Waits for the stream, or for all streams if `whole_device`. Cold.
   */
  ScrStatus (*synchronize)(const struct ScrContext *ctx, struct ScrSite site, bool whole_device);
  /**
   * Copies `bytes` bytes, a whole buffer, from the host in stream order. Cold.
   */
  ScrStatus (*upload)(const struct ScrContext *ctx,
                      struct ScrSite site,
                      uint64_t buffer,
                      const void *data,
                      size_t bytes);
  /**
   * Waits for the stream and copies `bytes` bytes, a whole buffer, to the host. Cold.
   */
  ScrStatus (*read)(const struct ScrContext *ctx,
                    struct ScrSite site,
                    uint64_t buffer,
                    void *data,
                    size_t bytes);
  /**
   * Records what `body` enqueues as a graph of this instance. Returns its id, or 0. Cold.
   */
  uint64_t (*capture)(const struct ScrContext *ctx, struct ScrSite site, ScrBody body, void *data);
  /**
   * Enqueues a graph from `capture`. Cold.
   */
  ScrStatus (*launch_graph)(const struct ScrContext *ctx, struct ScrSite site, uint64_t graph);
  /**
   * Enqueues a kernel.
   */
  ScrStatus (*launch)(const struct ScrContext *ctx,
                      struct ScrSite site,
                      const struct ScrLaunch *launch);
  /**
   * Enqueues a copy between two buffers of one type and size.
   */
  ScrStatus (*copy)(const struct ScrContext *ctx, struct ScrSite site, uint64_t to, uint64_t from);
  /**
   * Enqueues setting every element of a buffer to `value`.
   */
  ScrStatus (*fill)(const struct ScrContext *ctx,
                    struct ScrSite site,
                    uint64_t buffer,
                    ScrType element,
                    const void *value);
  /**
   * Enqueues `body`. A graph skips it when `flag`, one `SCR_BOOL`, is 0. Outside a graph it
   * always runs, so it must change nothing when the flag is 0.
   */
  ScrStatus (*skip_unless)(const struct ScrContext *ctx,
                           struct ScrSite site,
                           uint64_t flag,
                           ScrBody body,
                           void *data);
  /**
   * Gives `SCR_DEVICE_CPU` or `SCR_DEVICE_CUDA`. The emulator counts as CUDA.
   */
  uint32_t (*device)(const struct ScrContext *ctx, struct ScrSite site);
  /**
   * Gives the `CUstream` of `ctx`, and makes the device's primary context current on this
   * thread. Ask again in each call and each body. On the CPU, the plugin is skipped.
   */
  ScrStatus (*cuda_stream)(const struct ScrContext *ctx, struct ScrSite site, void **stream);
  /**
   * Gives a buffer's `CUdeviceptr`, which lasts as long as the buffer, or 0. On the CPU, the
   * plugin is skipped.
   */
  uint64_t (*cuda_pointer)(const struct ScrContext *ctx, struct ScrSite site, uint64_t buffer);
  /**
   * Gives a stage the latest version of the channel that a port leads to, or a component a field
   * of its source, read-only. Only during `build`.
   */
  struct ScrBuffer (*read_channel)(const struct ScrContext *ctx,
                                   struct ScrSite site,
                                   const char *port,
                                   ScrType element);
  /**
   * Describes the channel that `port` leads to or, if that is null, channel number `index` of
   * those that there are to read. Only during `build`.
   */
  ScrStatus (*describe)(const struct ScrContext *ctx,
                        struct ScrSite site,
                        const char *port,
                        size_t index,
                        struct ScrChannelInfo *info);
  /**
   * Claims a bit of the pipeline's fail mask. Returns it as a mask, or 0. Only during `build`.
   */
  uint32_t (*fail_bit)(const struct ScrContext *ctx, struct ScrSite site, const char *name);
  /**
   * Enqueues a loop. The host may stop it once no env is active, or run every iteration.
   */
  ScrStatus (*bounded_loop)(const struct ScrContext *ctx,
                            struct ScrSite site,
                            const struct ScrLoop *bounded);
  /**
   * Gives a component an input that the simulator binds, read-only. Unless `fallback` is null,
   * the input holds that element everywhere until it is bound. Only during `build`.
   */
  struct ScrBuffer (*bound_input)(const struct ScrContext *ctx,
                                  struct ScrSite site,
                                  const struct ScrChannel *channel,
                                  const void *fallback);
  /**
   * Puts the source's field `port` in a component's result as `name`. Only during `build`.
   */
  ScrStatus (*alias)(const struct ScrContext *ctx,
                     struct ScrSite site,
                     const char *name,
                     const char *port);
  /**
   * Gives the gradient of a loss in a buffer of floats: for `backward` to read if that is an
   * output, and else to write. Only during `build`.
   */
  struct ScrBuffer (*gradient)(const struct ScrContext *ctx, struct ScrSite site, uint64_t buffer);
  /**
   * Copies a value of any size, in CBOR, and gives the number that stands for it in an
   * `SCR_DOCUMENT` channel, or 0. Equal bytes get equal numbers. Unlike the other functions, it
   * may be called from a kernel on the CPU.
   */
  uint64_t (*document)(const struct ScrContext *ctx,
                       struct ScrSite site,
                       const void *data,
                       size_t bytes);
  /**
   * Declares an output if `is_output`, and else scratch, in the plugin's own memory at
   * `address`. That memory must be on the instance's device, have no work pending, be used for
   * no other buffer, and last until `drop`. Only during `build`.
   */
  struct ScrBuffer (*adopt)(const struct ScrContext *ctx,
                            struct ScrSite site,
                            const struct ScrChannel *channel,
                            uint64_t address,
                            bool is_output);
  /**
   * Says why and where the plugin is about to return `SCR_FAILED` on this thread. Call `fail`
   * instead if the host's `size` ends before this field.
   */
  void (*fail_with)(const struct ScrFailure *failure);
  /**
   * Any of `SCR_HAS_*`. A host whose `size` ends before this field has none of them.
   */
  uint64_t features;
} ScrHost;

/**
 * The user's files, and where to put the input rows read from them.
 */
typedef struct ScrInputs {
  /**
   * `sizeof(ScrInputs)`
   */
  size_t size;
  /**
   * The host's functions. Only `fail` may be called.
   */
  const struct ScrHost *host;
  /**
   * The files. With none, the plugin gives rows of its own.
   */
  const char *const *paths;
  /**
   * The length of `paths`.
   */
  size_t path_count;
  /**
   * The first argument of `add`.
   */
  void *sink;
  /**
   * Copies an input: a row-major array whose first axis has one entry for each sample.
   */
  ScrStatus (*add)(void *sink,
                   const char *name,
                   ScrType element,
                   const size_t *shape,
                   size_t rank,
                   const void *data);
} ScrInputs;

/**
 * Enqueues work for the envs whose `SCR_BOOL` in `mask` is set.
 */
typedef ScrStatus (*ScrMaskedBody)(void *data, const struct ScrContext *ctx, struct ScrBuffer mask);

/**
 * What `build` returns. The host zeroes it and sets `size` first. It is used from one thread at a
 * time, not always the same one.
 */
typedef struct ScrInstance {
  /**
   * `sizeof(ScrInstance)`
   */
  size_t size;
  /**
   * The first argument of the functions below.
   */
  void *state;
  /**
   * Enqueues one generation on the stream of `ctx`, and does nothing else. Hot. A component
   * has `step` instead.
   */
  ScrBody generate;
  /**
   * Releases `state` once the instance's work has finished. May be null. Called only if `build`
   * returned `SCR_OK`.
   */
  ScrBody drop;
  /**
   * Enqueues one step of a component. Hot.
   */
  ScrBody step;
  /**
   * Tells a component that inputs have been bound. Their ids stay the same. May be null. Cold.
   */
  ScrBody bind;
  /**
   * Refreshes what a component derives from its source. May be null. Hot.
   */
  ScrMaskedBody on_generate;
  /**
   * Gives a component's envs the state and result of a fresh instance. May be null. Hot.
   */
  ScrMaskedBody reset;
  /**
   * Enqueues the backward pass of the last generation or step. May be null. Hot.
   */
  ScrBody backward;
  /**
   * Keeps a copy of the state and the result of an environment's envs. May be null. Hot. Set
   * this and `restore` only if `size` covers them.
   */
  ScrMaskedBody save;
  /**
   * Gives envs the state and the result that `save` last kept. Hot.
   */
  ScrMaskedBody restore;
} ScrInstance;

/**
 * An observation or an action of one agent: `len` elements from `low` to `high`. This struct never
 * grows.
 */
typedef struct ScrSpace {
  /**
   * A scalar type.
   */
  ScrType element;
  /**
   * The number of elements.
   */
  size_t len;
  /**
   * The least value. It may be infinite for floats, and 0 here and in `high` means any.
   */
  double low;
  /**
   * The greatest value.
   */
  double high;
  /**
   * The name in reports. The first of each kind is `observation` or `action` if this is null.
   */
  const char *name;
  /**
   * The least value of each of the `len` elements, or null if it is `low` for all.
   */
  const double *lows;
  /**
   * The greatest value of each element, or null if it is `high` for all.
   */
  const double *highs;
  /**
   * Whether its floats are whole numbers, as discrete actions that are stored as floats are.
   */
  bool discrete;
  /**
   * Whether the env says in a mask which values of this action are legal.
   */
  bool masked;
} ScrSpace;

/**
 * The buffers of one env. Each has a row for each agent, and is null unless the `ScrEnv` asks for
 * it. They start as zeros and never move, so the env may keep pointers to them and state in
 * `observations`.
 */
typedef struct ScrEnvIo {
  /**
   * The observations, which the env writes.
   */
  void *observations;
  /**
   * The env's own copy of the actions, which it may change.
   */
  void *actions;
  /**
   * The reward.
   */
  float *reward;
  /**
   * The flag that ends the episode, with any value but 0.
   */
  uint8_t *terminal;
  /**
   * With `truncates`, the flag that ends the episode because time has run out.
   */
  uint8_t *truncation;
  /**
   * With `agents_leave`, whether the agent takes part in the next step.
   */
  uint8_t *alive;
  /**
   * If `actions` are `masked`, a flag for each value of each element: whether it is legal next.
   */
  uint8_t *mask;
  /**
   * With `gives_final_observations`, the last observations of an episode that this step ended.
   */
  void *final_observations;
  /**
   * A buffer for each of `ScrEnv.more_observations`.
   */
  void *const *more_observations;
  /**
   * A buffer for each of `ScrEnv.more_actions`.
   */
  void *const *more_actions;
  /**
   * The mask of each of `ScrEnv.more_actions`.
   */
  uint8_t *const *more_masks;
  /**
   * The final value of each of `ScrEnv.more_observations`.
   */
  void *const *more_final_observations;
  /**
   * The value of each of `ScrEnv.params`.
   */
  const double *params;
} ScrEnvIo;

/**
 * A list of at most 16 spaces.
 */
typedef struct ScrSpaces {
  /**
   * The spaces.
   */
  const struct ScrSpace *spaces;
  /**
   * The length of `spaces`.
   */
  size_t count;
} ScrSpaces;

/**
 * Declares an environment. Give it to `SCR_ENV_PLUGIN` or `SCR_EXPORT_ENV`.
 */
typedef struct ScrEnv {
  /**
   * The environment's observations.
   */
  struct ScrSpace observations;
  /**
   * The environment's actions. The kit draws them from this range.
   */
  struct ScrSpace actions;
  /**
   * The least and the greatest reward; both 0 for any.
   */
  float rewards[2];
  /**
   * The most steps in an episode; 0 for no limit.
   */
  uint32_t max_steps;
  /**
   * How many of a seed's low bits the environment uses, and so is given; 0 for all 64.
   */
  uint32_t seed_bits;
  /**
   * Whether the environment ignores its seed.
   */
  bool unseeded;
  /**
   * Whether `step` starts the next episode. If not, `reset` is called with a new seed. Either
   * way the reward and the flags are cleared before each call, unless `resets` says otherwise.
   */
  bool resets_itself;
  /**
   * Makes one env, or returns null.
   */
  void *(*init)(const struct ScrEnvIo *io);
  /**
   * Starts the episode of `seed`, as a fresh env would.
   */
  void (*reset)(void *env, uint64_t seed);
  /**
   * Takes one step.
   */
  void (*step)(void *env);
  /**
   * Frees one env. May be null.
   */
  void (*close)(void *env);
  /**
   * How many different start states all seeds give, if they are few enough to repeat; 0 if not.
   */
  uint64_t distinct_outputs;
  /**
   * When `step` starts the next episode, such as `SCR_SAME_STEP`, in place of `resets_itself`.
   * The reward and the flags are then the env's own, and nothing clears them between steps.
   */
  uint32_t resets;
  /**
   * The number of agents; 0 for one.
   */
  size_t agents;
  /**
   * Whether an agent that ends stays out of the episode, and the env writes `alive`.
   */
  bool agents_leave;
  /**
   * Whether the env sets `truncation`, and not `terminal`, when time runs out.
   */
  bool truncates;
  /**
   * Whether a step that ends an episode and starts the next writes `final_observations`.
   */
  bool gives_final_observations;
  /**
   * Further observations, each with a name.
   */
  struct ScrSpaces more_observations;
  /**
   * Further actions, each with a name.
   */
  struct ScrSpaces more_actions;
  /**
   * The environment's parameters, of which none is dynamic.
   */
  const struct ScrParam *params;
  /**
   * The length of `params`.
   */
  size_t param_count;
  /**
   * Fits the spaces, `rewards`, `agents` and `state_bytes` of a copy of this struct to the values
   * of the parameters. Returns null, or why it refuses them. May be null.
   */
  const char *(*configure)(struct ScrEnv *env, const double *params);
  /**
   * The size of what `save` writes.
   */
  size_t state_bytes;
  /**
   * Writes all of the env's state to `state`, with any that it keeps in its buffers. May be null.
   */
  void (*save)(void *env, void *state);
  /**
   * Gives the env the state that `save` wrote.
   */
  void (*restore)(void *env, const void *state);
  /**
   * Writes the actions that a good player would take next, and changes nothing else. May be null.
   */
  void (*policy)(void *env);
} ScrEnv;

/**
 * Declares a plugin. Its functions may be called from several threads at once.
 */
typedef struct ScrPlugin {
  /**
   * `sizeof(ScrPlugin)`
   */
  size_t size;
  /**
   * `SCR_GENERATOR`, `SCR_STAGE` or `SCR_COMPONENT`.
   */
  uint32_t kind;
  /**
   * Any of the plugin flags, such as `SCR_UNSEEDED`.
   */
  uint32_t flags;
  /**
   * Unique in the library.
   */
  const char *name;
  /**
   * One line on what it makes, or null.
   */
  const char *summary;
  /**
   * The plugin's parameters.
   */
  const struct ScrParam *params;
  /**
   * The length of `params`; at most 1,024.
   */
  size_t param_count;
  /**
   * The extension, without a dot, of the files that `read_inputs` reads, or null.
   */
  const char *file_extension;
  /**
   * The first argument of the functions below.
   */
  const void *factory;
  /**
   * Turns files into input rows. May be null. Cold.
   */
  ScrStatus (*read_inputs)(const void *factory, const struct ScrInputs *inputs);
  /**
   * Makes an instance. Cold.
   */
  ScrStatus (*build)(const void *factory, const struct ScrContext *ctx, struct ScrInstance *instance);
  /**
   * How far a float from hand-written CUDA code may lie from the CPU's.
   */
  double absolute_tolerance;
  /**
   * How far such a float may lie from the CPU's as a share of the larger magnitude. The greater
   * of the two tolerances applies.
   */
  double relative_tolerance;
  /**
   * The domain that the plugin belongs to, or null.
   */
  const char *domain;
  /**
   * The plugin's slot in `domain`.
   */
  const char *slot;
  /**
   * The slots that the plugin would rather have filled by their neutral plugin than by their
   * default.
   */
  struct ScrNames prefers_neutral;
  /**
   * The domain or plugin on which the kit checks a component or a stage with no slot, or null.
   */
  const char *made_for;
  /**
   * The component whose result is this one's source, or null for the producer's.
   */
  const char *source;
  /**
   * Other components that run before it, whose fields it can read as `NAME.FIELD`.
   */
  struct ScrNames after;
  /**
   * The fields that a component cannot do without.
   */
  struct ScrNames required;
  /**
   * The fields that a component reads if they are there.
   */
  struct ScrNames optional;
  /**
   * How many of a seed's low bits the plugin uses; 0 for all 64.
   */
  uint32_t seed_bits;
  /**
   * The most steps in an environment's episode; 0 for no limit.
   */
  uint32_t max_steps;
  /**
   * How many different outputs all seeds give, if they are few enough to repeat; 0 if not.
   */
  uint64_t distinct_outputs;
  /**
   * When an environment starts its next episode, such as `SCR_SAME_STEP`. 0 means that it does so
   * by itself, in the step of an end or in the next.
   */
  uint32_t resets;
  /**
   * With `SCR_FROM_ENV`, the environment. The host then reads no other field but `name`.
   */
  const struct ScrEnv *env;
  /**
   * `sizeof(ScrEnv)`
   */
  size_t env_size;
  /**
   * The line that made a plugin of `env`.
   */
  struct ScrSite env_site;
} ScrPlugin;

/**
 * Two strings, whose meaning is given by the field that holds them. This struct never grows.
 */
typedef struct ScrPair {
  /**
   * The first string.
   */
  const char *key;
  /**
   * The second string.
   */
  const char *value;
} ScrPair;

/**
 * One place in a domain's pipeline.
 */
typedef struct ScrDomainSlot {
  /**
   * `sizeof(ScrDomainSlot)`, which is also the stride of an array of them.
   */
  size_t size;
  /**
   * The slot's name, which is unique in its domain.
   */
  const char *name;
  /**
   * The plugin that fills the slot unless the user chooses another. It need not be exported.
   */
  const struct ScrPlugin *default_plugin;
  /**
   * The plugin that fills the slot while doing as little as possible, or null.
   */
  const struct ScrPlugin *neutral_plugin;
  /**
   * The channels that the slot's plugins may write. In a name, `*` stands for any text.
   */
  struct ScrNames writes;
  /**
   * Parameters, each with a value at which even the neutral plugin has most envs accepted.
   */
  const struct ScrPair *eased;
  /**
   * The length of `eased`; at most 1,024.
   */
  size_t eased_count;
  /**
   * Ports, each with the channel that it leads to in this slot.
   */
  const struct ScrPair *wires;
  /**
   * The length of `wires`; at most 1,024.
   */
  size_t wire_count;
  /**
   * A channel that, if it is already written, makes the default plugin needless; or null.
   */
  const char *provides;
  /**
   * `SCR_JUDGES` or 0.
   */
  uint32_t flags;
} ScrDomainSlot;

/**
 * One array of a pipeline's result.
 */
typedef struct ScrField {
  /**
   * `sizeof(ScrField)`, which is also the stride of an array of them.
   */
  size_t size;
  /**
   * The field's name, which is unique in the result.
   */
  const char *name;
  /**
   * The channel whose last version the field holds.
   */
  const char *channel;
  /**
   * `SCR_DIAGNOSTIC` or 0.
   */
  uint32_t flags;
} ScrField;

/**
 * Fixes the type of one channel of a domain. This struct never grows.
 */
typedef struct ScrChannelType {
  /**
   * The channel's name.
   */
  const char *name;
  /**
   * The type of each element.
   */
  ScrType element;
} ScrChannelType;

/**
 * How to draw one env of a result. It names three fields whose elements are three floats.
 */
typedef struct ScrDrawing {
  /**
   * `sizeof(ScrDrawing)`
   */
  size_t size;
  /**
   * `SCR_DRAW_BAND` or `SCR_DRAW_BARS`.
   */
  uint32_t style;
  /**
   * The field with the points of the middle line.
   */
  const char *middle;
  /**
   * The two fields with the points on either side of the middle line.
   */
  const char *sides[2];
} ScrDrawing;

/**
 * Declares a domain: a pipeline of slots, the types of its channels, and the fields of its result.
 */
typedef struct ScrDomain {
  /**
   * `sizeof(ScrDomain)`
   */
  size_t size;
  /**
   * The name that plugins give as `ScrPlugin.domain`. It is unique in the library.
   */
  const char *name;
  /**
   * The slots, in the order in which they run.
   */
  const struct ScrDomainSlot *slots;
  /**
   * The length of `slots`; from 1 to 1,024.
   */
  size_t slot_count;
  /**
   * What the pipeline commits, besides exported channels.
   */
  const struct ScrField *fields;
  /**
   * The length of `fields`; at most 1,024.
   */
  size_t field_count;
  /**
   * The channels whose type is fixed. Any other takes the type that its first writer gives it.
   */
  const struct ScrChannelType *channels;
  /**
   * The length of `channels`; at most 1,024.
   */
  size_t channel_count;
  /**
   * Channels, each with the channel whose shape it must have.
   */
  const struct ScrPair *shapes;
  /**
   * The length of `shapes`; at most 1,024.
   */
  size_t shape_count;
  /**
   * The names of the domain's own fail bits, from bit 0; at most 16.
   */
  struct ScrNames fail_bits;
  /**
   * How to draw the result, or null.
   */
  const struct ScrDrawing *drawing;
} ScrDomain;

/**
 * What `scrutineer_entry` returns. It and all that it points to live as long as the process.
 */
typedef struct ScrLibrary {
  /**
   * `SCR_ABI_VERSION`. It comes first in every version.
   */
  uint32_t abi_version;
  /**
   * `sizeof(ScrLibrary)`
   */
  size_t size;
  /**
   * The library's plugins.
   */
  const struct ScrPlugin *const *plugins;
  /**
   * The length of `plugins`; at most 4,096.
   */
  size_t plugin_count;
  /**
   * The domains that the library brings, or null. A host reads this and `domain_count` only if
   * `size` covers them.
   */
  const struct ScrDomain *const *domains;
  /**
   * The length of `domains`; at most 256.
   */
  size_t domain_count;
} ScrLibrary;

/**
 * The optional last parameter of a CUDA entry. The entry may declare just its first fields, or all
 * of them followed by a `ScrCudaExtent` for each slot. A thread whose linear index in the grid is
 * `envs * threads_per_env` or more must do nothing.
 */
typedef struct ScrCudaLaunch {
  /**
   * The envs in the launch.
   */
  uint64_t envs;
  /**
   * The threads of each env.
   */
  uint64_t threads_per_env;
  /**
   * The device address of a `ScrCudaFault`.
   */
  uint64_t fault;
  /**
   * Names the launch in a fault.
   */
  uint64_t id;
} ScrCudaLaunch;

/**
 * The size of one argument of a CUDA entry, as in `ScrView`.
 */
typedef struct ScrCudaExtent {
  /**
   * The elements in the whole buffer.
   */
  uint64_t len;
  /**
   * The elements in each row.
   */
  uint64_t row_len;
  /**
   * The elements from one env's row to the next.
   */
  uint64_t row_step;
  /**
   * 1 if the kernel may write to it, and else 0.
   */
  uint64_t writable;
} ScrCudaExtent;

/**
 * Where a GPU thread reports a failure, which the next wait for the device returns. It is zeroed,
 * and only the thread that atomically changes `claimed` from 0 to 1 may fill it in.
 */
typedef struct ScrCudaFault {
  /**
   * Whether a thread has failed.
   */
  uint32_t claimed;
  /**
   * The line of `file`.
   */
  uint32_t line;
  /**
   * `ScrCudaLaunch.id`
   */
  uint64_t launch;
  /**
   * The thread's linear index in the grid.
   */
  uint64_t thread;
  /**
   * What the bytes 1 and 2 in `message` stand for.
   */
  uint64_t numbers[2];
  /**
   * The source file, terminated.
   */
  uint8_t file[192];
  /**
   * What went wrong, terminated.
   */
  uint8_t message[192];
} ScrCudaFault;

/**
 * The call succeeded.
 */
#define SCR_OK 0

/**
 * The call failed.
 */
#define SCR_FAILED 1

/**
 * The plugin declines this setting or these files.
 */
#define SCR_REFUSED 2

/**
 * One byte, 0 or 1.
 */
#define SCR_BOOL 1

/**
 * `uint8_t`
 */
#define SCR_U8 2

/**
 * `int8_t`
 */
#define SCR_I8 3

/**
 * `uint16_t`
 */
#define SCR_U16 4

/**
 * `int16_t`
 */
#define SCR_I16 5

/**
 * `uint32_t`
 */
#define SCR_U32 6

/**
 * `int32_t`
 */
#define SCR_I32 7

/**
 * `uint64_t`
 */
#define SCR_U64 8

/**
 * `int64_t`
 */
#define SCR_I64 9

/**
 * `float`
 */
#define SCR_F32 10

/**
 * `double`
 */
#define SCR_F64 11

/**
 * A value, copied at launch.
 */
#define SCR_VALUE 1

/**
 * Reads the only element of this env's row.
 */
#define SCR_READ_ONE 2

/**
 * Reads this env's row.
 */
#define SCR_READ_ROW 3

/**
 * Reads and writes this thread's element: the row has one for each thread.
 */
#define SCR_WRITE_ONE 4

/**
 * Reads and writes this thread's equal share of the env's row.
 */
#define SCR_WRITE_ROW 5

/**
 * May touch any element, so threads can race.
 */
#define SCR_WHOLE 6

/**
 * A whole number of magnitude at most 2^53.
 */
#define SCR_PARAM_INT 1

/**
 * A finite number.
 */
#define SCR_PARAM_FLOAT 2

/**
 * 0 or 1.
 */
#define SCR_PARAM_FLAG 3

/**
 * An index into the parameter's choices.
 */
#define SCR_PARAM_CHOICE 4

/* Conveniences over the ABI. */

/* Structs grow at the end, and 0 is the default of each new field. An initialiser that was written
 * before a field was added is therefore correct, and must not fail a build with -Wextra -Werror. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#ifdef __cplusplus
#define SCR_ENTRY extern "C" __attribute__((visibility("default")))
#else
#define SCR_ENTRY __attribute__((visibility("default")))
#endif

/** The one symbol that a library exports. On failure it calls `host->fail` and returns null. */
SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host);

/** The number of elements in an array. */
#define SCR_LEN(array) (sizeof(array) / sizeof *(array))

/** An `ScrNames` of an array of strings. */
#define SCR_NAMES(array) {(array), SCR_LEN(array)}

/** Defines the entry point. Give it the address of each `ScrPlugin`. */
#define SCR_EXPORT_PLUGINS(...)                                       \
  SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) { \
    static const ScrPlugin *const plugins[] = {__VA_ARGS__};          \
    SCR_RETURN_LIBRARY(plugins, NULL, 0);                             \
  }

/** Defines the entry point of a library that brings one domain. Give it the address of the
 * `ScrDomain`, and then the address of each `ScrPlugin`. */
#define SCR_EXPORT_DOMAIN(domain, ...)                                \
  SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) { \
    static const ScrPlugin *const scr_plugins[] = {__VA_ARGS__};      \
    static const ScrDomain *const scr_domains[] = {domain};           \
    SCR_RETURN_LIBRARY(scr_plugins, scr_domains, 1);                  \
  }

/** Defines the entry point of a library that brings several domains. Give it an array of pointers
 * to `ScrPlugin`, and an array of pointers to `ScrDomain`. */
#define SCR_EXPORT_LIBRARY(plugins, domains)                          \
  SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) { \
    SCR_RETURN_LIBRARY(plugins, domains, SCR_LEN(domains));           \
  }

/* Private: the end of the entry point that each `SCR_EXPORT_*` macro defines. */
#define SCR_RETURN_LIBRARY(plugins, domains, domain_count)                                    \
  static const ScrLibrary scr_library = {                                                     \
      SCR_ABI_VERSION, sizeof(ScrLibrary), plugins, SCR_LEN(plugins), domains, domain_count}; \
  (void)host;                                                                                 \
  return &scr_library

/** The type of 2 to 4 numbers side by side. */
#define SCR_VECTOR(scalar, lanes) ((scalar) + 256 * ((lanes) - 1))

static inline ScrSite scr_site(const char *file, uint32_t file_len, uint32_t line) {
  ScrSite site = {file, file_len, line};
  return site;
}

/** The `ScrSite` of the line that uses this macro. */
#define SCR_HERE scr_site(__FILE__, sizeof __FILE__ - 1, __LINE__)

/** Calls a function of `ScrHost` from the line that uses this macro. */
#define SCR_CALL(ctx, function, ...) (ctx)->host->function((ctx), SCR_HERE, __VA_ARGS__)

/** Whether the host has a feature, which is one of `SCR_HAS_*`. */
static inline bool scr_host_has(const ScrHost *host, uint64_t feature) {
  return host->size > offsetof(ScrHost, features) && (host->features & feature) != 0;
}

/** The buffer of seeds. */
#define SCR_SEEDS(ctx) (ctx)->host->seeds((ctx), SCR_HERE)

static inline double scr_param(const ScrContext *ctx, ScrSite site, const char *name) {
  double value = 0;
  ctx->host->param(ctx, site, name, &value);
  return value;
}

/** A static parameter's value, or 0 if the call fails. */
#define SCR_PARAM(ctx, name) scr_param((ctx), SCR_HERE, (name))

/** A buffer as an argument of a launch. */
static inline ScrArg scr_buffer(ScrBuffer buffer) {
  ScrArg arg = {buffer.id, NULL, 0};
  return arg;
}

/** A value as an argument of a launch. */
static inline ScrArg scr_value(ScrType element, const void *value) {
  ScrArg arg = {0, value, element};
  return arg;
}

/** Enqueues a kernel with `threads` threads for each env, and these `ScrArg`s. */
#define SCR_LAUNCH(ctx, kernel, threads, ...)                                               \
  do {                                                                                      \
    const ScrArg scr_args[] = {__VA_ARGS__};                                                \
    const ScrLaunch scr_launch = {sizeof(ScrLaunch), (kernel),  (ctx)->envs, (threads),     \
                                  {0, 0, 0},         {0, 0, 0}, scr_args,    SCR_LEN(scr_args)}; \
    SCR_CALL(ctx, launch, &scr_launch);                                                     \
  } while (0)

/** In a kernel: a `type *` to this env's row of an argument, or to a value. */
#define SCR_ROW(type, run, slot, env) \
  ((type *)(run)->args[slot].data + (env) * (run)->args[slot].row_step)

/** Tells the host why the plugin failed, and gives the status to return. */
static inline ScrStatus scr_fail(const ScrHost *host, const char *cause) {
  host->fail(cause);
  return SCR_FAILED;
}

/** Tells the host why the plugin declines a setting or a file, and gives the status to return. */
static inline ScrStatus scr_refuse(const ScrHost *host, const char *reason) {
  host->fail(reason);
  return SCR_REFUSED;
}

/* Makes plugins of environments that are written for one env. */

/** An `ScrSpaces` of an array of `ScrSpace`. */
#define SCR_SPACES(array) {(array), SCR_LEN(array)}

/* Private: fills in the plugin of `SCR_ENV_PLUGIN`. */
static inline void scr_env_plugin(ScrPlugin *plugin, const char *name, const ScrEnv *env, ScrSite site) {
  plugin->size = sizeof *plugin;
  plugin->kind = SCR_COMPONENT;
  plugin->flags = SCR_FROM_ENV;
  plugin->name = name;
  plugin->env = env;
  plugin->env_size = sizeof *env;
  plugin->env_site = site;
}

/** Makes a plugin called `name` of an `ScrEnv`. */
#define SCR_ENV_PLUGIN(name, env)                                  \
  static ScrPlugin scr_plugin_##name;                              \
  __attribute__((constructor)) static void scr_make_##name(void) { \
    scr_env_plugin(&scr_plugin_##name, #name, (env), SCR_HERE);    \
  }

/** The address of the plugin that `SCR_ENV_PLUGIN` made under this name, for `SCR_EXPORT_PLUGINS`. */
#define SCR_ENV(name) (&scr_plugin_##name)

/** Defines the entry point of a library that holds one environment. */
#define SCR_EXPORT_ENV(name, env) SCR_ENV_PLUGIN(name, env) SCR_EXPORT_PLUGINS(SCR_ENV(name))

#endif
