/* An RL environment that is written for one env, as a component. */

/** The observations or the actions of one env: `len` elements from `low` to `high`. */
typedef struct ScrSpace {
  /** A scalar type. Discrete actions are integers, and continuous ones floats. */
  ScrType element;
  /** The number of elements. */
  size_t len;
  /** The least value. It may be infinite for floats, and 0 here and in `high` means any. */
  double low;
  /** The greatest value. */
  double high;
} ScrSpace;

/** The buffers of one env. They start as zeros and never move, so the env may keep pointers to
 * them and state in `observations`. The reward and the flag are cleared before each call. */
typedef struct ScrEnvIo {
  /** The observations, which the env writes. */
  void *observations;
  /** The env's own copy of the actions, which it may change. */
  void *actions;
  /** One reward. */
  float *reward;
  /** One flag: any value but 0 ends the episode. */
  uint8_t *terminal;
} ScrEnvIo;

/** Declares an environment. Give it to `SCR_ENV_PLUGIN` or `SCR_EXPORT_ENV`. */
typedef struct ScrEnv {
  /** The environment's observations. */
  ScrSpace observations;
  /** The environment's actions. The kit draws them from this range. */
  ScrSpace actions;
  /** The least and the greatest reward; both 0 for any. */
  float rewards[2];
  /** The most steps in an episode; 0 for no limit. */
  uint32_t max_steps;
  /** How many of a seed's low bits the environment uses, and so is given; 0 for all 64. */
  uint32_t seed_bits;
  /** Whether the environment ignores its seed. */
  bool unseeded;
  /** Whether `step` starts the next episode. If not, `reset` is called with a new seed. */
  bool resets_itself;
  /** Makes one env, or returns null. */
  void *(*init)(const ScrEnvIo *io);
  /** Starts the episode of `seed`, as a fresh env would. */
  void (*reset)(void *env, uint64_t seed);
  /** Takes one step. */
  void (*step)(void *env);
  /** Frees one env. May be null. */
  void (*close)(void *env);
  /** How many different start states all seeds give, if they are few enough to repeat; 0 if not. */
  uint64_t distinct_outputs;
} ScrEnv;

/* The rest, down to the three macros at the end, is private. */

/* The bytes of the margin around each buffer, and the mark that fills it to show a stray write. */
enum { SCR_ENV_MARGIN = 32, SCR_ENV_MARK = 0xA5 };
/* The order of the kernels' arguments. The input is the action of a step, or the mask of a reset. */
enum { SCR_ENV_OBSERVATION, SCR_ENV_REWARD, SCR_ENV_TERMINAL, SCR_ENV_INPUT, SCR_ENV_SEED };

/* One env, with its buffers and the seed of its episode. */
typedef struct ScrEnvSeat {
  void *env;
  ScrEnvIo io;
  /* The heap block of each of the four buffers of `io`, with its margins. */
  uint8_t *blocks[4];
  uint64_t seed;
} ScrEnvSeat;

/* The state of an instance: one env for each of the batch. */
typedef struct ScrEnvs {
  const ScrEnv *env;
  ScrSite site;
  ScrEnvSeat *seats;
  size_t count;
  /* `SCR_ENV_MARGIN`, or 0 where the kit guards each block itself. */
  size_t margin;
  ScrBuffer buffers[5];
  uint64_t step, reset;
} ScrEnvs;

/* The bytes of one env's buffer, or 0 if the element is not a scalar type. */
static inline size_t scr_space_bytes(ScrSpace space) {
  static const uint8_t sizes[] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
  return space.element < sizeof sizes ? sizes[space.element] * space.len : 0;
}

/* Declares a space as a channel. `range` is room for the two ends, which the channel points to. */
static inline ScrChannel scr_space_channel(const char *name, const ScrSpace *space, void *range) {
  ScrChannel channel;
  memset(&channel, 0, sizeof channel);
  channel.size = sizeof channel, channel.name = name, channel.element = space->element;
  channel.shape = &space->len, channel.rank = space->len != 1;
  const double most = 3.4028234e38;
  if ((space->low == 0 && space->high == 0) || (space->low < -most && space->high > most)) return channel;
  const double low = space->low < -most ? -most : space->low, high = space->high > most ? most : space->high;
  channel.range = range;
#define SCR_RANGE(code, type)                                     \
  if (space->element == (code)) {                                 \
    const type ends[2] = {(type)low, (type)high};                 \
    memcpy(range, ends, sizeof ends);                             \
  }
  SCR_RANGE(SCR_BOOL, bool) SCR_RANGE(SCR_F32, float) SCR_RANGE(SCR_F64, double)
  SCR_RANGE(SCR_U8, uint8_t) SCR_RANGE(SCR_U16, uint16_t) SCR_RANGE(SCR_U32, uint32_t)
  SCR_RANGE(SCR_I8, int8_t) SCR_RANGE(SCR_I16, int16_t) SCR_RANGE(SCR_I32, int32_t)
  SCR_RANGE(SCR_U64, uint64_t) SCR_RANGE(SCR_I64, int64_t)
#undef SCR_RANGE
  return channel;
}

/* Starts an episode. Whatever `reset` writes to the reward or the flag is discarded. */
static inline void scr_env_start(const ScrEnv *env, ScrEnvSeat *seat, uint64_t seed) {
  seat->seed = seed & (UINT64_MAX >> ((64 - env->seed_bits) % 64));
  *seat->io.reward = 0, *seat->io.terminal = 0;
  env->reset(seat->env, seat->seed);
  *seat->io.reward = 0, *seat->io.terminal = 0;
}

/* Whether the margins on both sides of a buffer are untouched. */
static inline bool scr_is_marked(const ScrEnvs *envs, const void *buffer, size_t bytes) {
  if (!envs->margin) return true;
  const uint8_t *before = (const uint8_t *)buffer - SCR_ENV_MARGIN, *after = (const uint8_t *)buffer + bytes;
  unsigned changed = 0;
  for (size_t k = 0; k < SCR_ENV_MARGIN; k++) changed |= (before[k] ^ SCR_ENV_MARK) | (after[k] ^ SCR_ENV_MARK);
  return !changed;
}

/* Checks the margins of env `i`, and copies its results to the host's buffers. */
static inline ScrStatus scr_env_publish(const ScrEnvs *envs, const ScrRun *run, uint64_t i) {
  const ScrEnvSeat *seat = &envs->seats[i];
  size_t bytes = scr_space_bytes(envs->env->observations);
  if (!scr_is_marked(envs, seat->io.observations, bytes))
    return scr_fail(run->host, "wrote outside its observations: check their `len` and type");
  if (!scr_is_marked(envs, seat->io.actions, scr_space_bytes(envs->env->actions)))
    return scr_fail(run->host, "wrote outside its actions: check their `len` and type");
  if (!scr_is_marked(envs, seat->io.reward, sizeof(float)) || !scr_is_marked(envs, seat->io.terminal, 1))
    return scr_fail(run->host, "wrote outside its one float of reward or its one byte of flag");
  memcpy((uint8_t *)run->args[SCR_ENV_OBSERVATION].data + i * bytes, seat->io.observations, bytes);
  *SCR_ROW(float, run, SCR_ENV_REWARD, i) = *seat->io.reward;
  *SCR_ROW(bool, run, SCR_ENV_TERMINAL, i) = *seat->io.terminal != 0;
  return SCR_OK;
}

static inline ScrStatus scr_env_run_reset(const void *data, const ScrRun *run) {
  const ScrEnvs *envs = (const ScrEnvs *)data;
  for (uint64_t i = run->first; i < run->first + run->count; i++) {
    if (!*SCR_ROW(bool, run, SCR_ENV_INPUT, i)) continue;
    scr_env_start(envs->env, &envs->seats[i], *SCR_ROW(uint64_t, run, SCR_ENV_SEED, i));
    if (scr_env_publish(envs, run, i) != SCR_OK) return SCR_FAILED;
  }
  return SCR_OK;
}

static inline ScrStatus scr_env_run_step(const void *data, const ScrRun *run) {
  const ScrEnvs *envs = (const ScrEnvs *)data;
  size_t bytes = scr_space_bytes(envs->env->actions);
  for (uint64_t i = run->first; i < run->first + run->count; i++) {
    ScrEnvSeat *seat = &envs->seats[i];
    if (*seat->io.terminal && !envs->env->resets_itself)
      scr_env_start(envs->env, seat, seat->seed + UINT64_C(0x9E3779B97F4A7C14));
    *seat->io.reward = 0, *seat->io.terminal = 0;
    memcpy(seat->io.actions, (const uint8_t *)run->args[SCR_ENV_INPUT].data + i * bytes, bytes);
    envs->env->step(seat->env);
    if (scr_env_publish(envs, run, i) != SCR_OK) return SCR_FAILED;
  }
  return SCR_OK;
}

static inline ScrStatus scr_env_launch(const ScrEnvs *envs, const ScrContext *ctx, uint64_t kernel,
                                       ScrBuffer input, size_t arg_count) {
  const ScrBuffer *b = envs->buffers;
  const ScrArg args[] = {scr_buffer(b[SCR_ENV_OBSERVATION]), scr_buffer(b[SCR_ENV_REWARD]),
                         scr_buffer(b[SCR_ENV_TERMINAL]), scr_buffer(input),
                         scr_buffer(b[SCR_ENV_SEED])};
  const ScrLaunch launch = {sizeof launch, kernel, ctx->envs, 1, {0, 0, 0}, {0, 0, 0}, args, arg_count};
  return ctx->host->launch(ctx, envs->site, &launch);
}

static inline ScrStatus scr_env_step(void *state, const ScrContext *ctx) {
  const ScrEnvs *envs = (const ScrEnvs *)state;
  return scr_env_launch(envs, ctx, envs->step, envs->buffers[SCR_ENV_INPUT], 4);
}

static inline ScrStatus scr_env_reset(void *state, const ScrContext *ctx, ScrBuffer mask) {
  const ScrEnvs *envs = (const ScrEnvs *)state;
  return scr_env_launch(envs, ctx, envs->reset, mask, 5);
}

static inline ScrStatus scr_env_drop(void *state, const ScrContext *ctx) {
  ScrEnvs *envs = (ScrEnvs *)state;
  (void)ctx;
  for (ScrEnvSeat *seat = envs->seats; seat && seat < envs->seats + envs->count; seat++) {
    if (seat->env && envs->env->close) envs->env->close(seat->env);
    for (size_t i = 0; i < SCR_LEN(seat->blocks); i++) free(seat->blocks[i]);
  }
  free(envs->seats), free(envs);
  return SCR_OK;
}

/* Whether the kit guards each heap block itself, as it does in its checks of memory. Margins would
 * then hide a read just outside a buffer. The kit answers for an option that the C library ignores. */
#ifdef __GLIBC__
extern int scr_mallopt(int option, int value) __asm__("mallopt");
static inline bool scr_heap_is_guarded(void) {
  enum { SCR_IS_HEAP_GUARDED = 0x534352 };
  return scr_mallopt(SCR_IS_HEAP_GUARDED, 0) == SCR_IS_HEAP_GUARDED;
}
#else
static inline bool scr_heap_is_guarded(void) { return false; }
#endif

/* Allocates the buffers of one env and calls `init`. Returns whether both succeeded. */
static inline bool scr_env_seat(const ScrEnvs *envs, ScrEnvSeat *seat) {
  const ScrEnv *env = envs->env;
  const size_t bytes[] = {scr_space_bytes(env->observations), scr_space_bytes(env->actions), sizeof(float), 1};
  void *buffers[SCR_LEN(bytes)];
  for (size_t i = 0; i < SCR_LEN(bytes); i++) {
    const size_t with_margins = bytes[i] + 2 * envs->margin;
    seat->blocks[i] = (uint8_t *)malloc(with_margins);
    if (!seat->blocks[i]) return false;
    memset(seat->blocks[i], SCR_ENV_MARK, with_margins);
    buffers[i] = memset(seat->blocks[i] + envs->margin, 0, bytes[i]);
  }
  seat->io.observations = buffers[0], seat->io.actions = buffers[1];
  seat->io.reward = (float *)buffers[2], seat->io.terminal = (uint8_t *)buffers[3];
  return (seat->env = env->init(&seat->io)) != NULL;
}

/* Declares the buffers and kernels. Returns whether the host took every call. */
static inline bool scr_env_declare(ScrEnvs *envs, const ScrContext *ctx) {
  const ScrEnv *env = envs->env;
  const ScrSpace rewards = {SCR_F32, 1, env->rewards[0], env->rewards[1]}, flags = {SCR_BOOL, 1, 0, 0};
  double ranges[3][2];
  const ScrChannel action = scr_space_channel("action", &env->actions, ranges[0]);
  const ScrChannel fields[] = {scr_space_channel("observation", &env->observations, ranges[1]),
                               scr_space_channel("reward", &rewards, ranges[2]),
                               scr_space_channel("terminal", &flags, NULL)};
  for (size_t i = 0; i < SCR_LEN(fields); i++)
    envs->buffers[i] = ctx->host->output(ctx, envs->site, &fields[i]);
  envs->buffers[SCR_ENV_INPUT] = ctx->host->bound_input(ctx, envs->site, &action, NULL);
  envs->buffers[SCR_ENV_SEED] = ctx->host->seeds(ctx, envs->site);

  ScrSlot slots[] = {{"observation", env->observations.element, SCR_WRITE_ROW},
                     {"reward", SCR_F32, SCR_WRITE_ONE},
                     {"terminal", SCR_BOOL, SCR_WRITE_ONE},
                     {"action", env->actions.element, SCR_READ_ROW},
                     {"seed", SCR_U64, SCR_READ_ONE}};
  const ScrSlot selected = {"selected", SCR_BOOL, SCR_READ_ONE};
  ScrKernel kernel;
  memset(&kernel, 0, sizeof kernel);
  kernel.size = sizeof kernel, kernel.slots = slots, kernel.data = envs, kernel.flags = SCR_PLAIN;
  kernel.name = "step", kernel.run = scr_env_run_step, kernel.slot_count = 4;
  envs->step = ctx->host->kernel(ctx, envs->site, &kernel);
  slots[SCR_ENV_INPUT] = selected;
  kernel.name = "reset", kernel.run = scr_env_run_reset, kernel.slot_count = 5;
  envs->reset = ctx->host->kernel(ctx, envs->site, &kernel);
  return envs->reset != 0;
}

/* The plugin of an environment, which is also its own `factory`. */
typedef struct ScrEnvPlugin {
  ScrPlugin plugin;
  const ScrEnv *env;
  ScrSite site;
} ScrEnvPlugin;

static inline ScrStatus scr_env_build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  const ScrEnvPlugin *plugin = (const ScrEnvPlugin *)factory;
  const ScrEnv *env = plugin->env;
  if (!env->init || !env->reset || !env->step)
    return scr_fail(ctx->host, "an ScrEnv needs `init`, `reset` and `step`");
  if (!scr_space_bytes(env->observations) || !scr_space_bytes(env->actions))
    return scr_fail(ctx->host, "`observations` and `actions` each need a scalar type and a `len`");
  if (env->actions.element != SCR_BOOL && env->actions.low == 0 && env->actions.high == 0)
    return scr_fail(ctx->host, "`actions` need a `low` and a `high` to be drawn from");
  ScrEnvs *envs = (ScrEnvs *)calloc(1, sizeof *envs);
  if (!envs) return scr_fail(ctx->host, "out of memory");
  envs->env = env, envs->site = plugin->site, envs->count = ctx->envs;
  envs->margin = scr_heap_is_guarded() ? 0 : SCR_ENV_MARGIN;
  envs->seats = (ScrEnvSeat *)calloc(envs->count, sizeof *envs->seats);
  bool is_ready = envs->seats && scr_env_declare(envs, ctx);
  for (size_t i = 0; is_ready && i < envs->count; i++) is_ready = scr_env_seat(envs, &envs->seats[i]);
  if (!is_ready) {
    scr_env_drop(envs, ctx);
    return scr_fail(ctx->host, "`init` returned null, or memory ran out");
  }
  instance->state = envs, instance->drop = scr_env_drop;
  instance->step = scr_env_step, instance->reset = scr_env_reset;
  return SCR_OK;
}

static inline void scr_env_plugin(ScrEnvPlugin *out, const char *name, const ScrEnv *env, ScrSite site) {
  ScrPlugin *plugin = &out->plugin;
  out->env = env, out->site = site;
  plugin->size = sizeof *plugin, plugin->kind = SCR_COMPONENT, plugin->name = name;
  plugin->flags = SCR_ENVIRONMENT | SCR_STATEFUL | SCR_NO_CUDA | (env->unseeded ? SCR_UNSEEDED : 0);
  plugin->max_steps = env->max_steps, plugin->seed_bits = env->seed_bits;
  plugin->distinct_outputs = env->distinct_outputs;
  plugin->factory = out, plugin->build = scr_env_build;
}

/** Makes a plugin called `name` of an `ScrEnv`. */
#define SCR_ENV_PLUGIN(name, env)                                    \
  static ScrEnvPlugin scr_plugin_##name;                                \
  __attribute__((constructor)) static void scr_make_##name(void) {   \
    scr_env_plugin(&scr_plugin_##name, #name, (env), SCR_HERE);         \
  }

/** The address of the plugin that `SCR_ENV_PLUGIN` made under this name, for `SCR_EXPORT_PLUGINS`. */
#define SCR_ENV(name) (&scr_plugin_##name.plugin)

/** Defines the entry point of a library that holds one environment. */
#define SCR_EXPORT_ENV(name, env) SCR_ENV_PLUGIN(name, env) SCR_EXPORT_PLUGINS(SCR_ENV(name))

#endif
