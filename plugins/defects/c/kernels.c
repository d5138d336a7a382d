/* Defects that safe Rust cannot have. Built with -DMENDED, the same plugins pass. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "scrutineer.h"

#ifdef MENDED
#define FAULTY 0
#else
#define FAULTY 1
#endif

#define LEN 12

enum { SEED, GAIN, VALUES, FLAG, WORK };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [GAIN] = {"gain", SCR_F32, SCR_READ_ONE},
    [VALUES] = {"values", SCR_F32, SCR_WRITE_ROW},
    [FLAG] = {"flag", SCR_BOOL, SCR_WRITE_ONE},
    [WORK] = {"work", SCR_F32, SCR_WRITE_ROW},
};

typedef struct {
  uint64_t seed;
  float *gain, *values;
  uint8_t *flag;
  float *work;
} Env;

typedef struct {
  void (*finish)(Env env);
} Variant;

static void sentinel_after_the_row(Env env) { env.values[LEN - 1 + FAULTY] = -1.0f; }

static void sentinel_before_the_row(Env env) { env.values[0 - FAULTY] = -1.0f; }

/* In a batch, the next env writes its own first value over the stray one, and so hides it. */
static void overruns_for_one_seed(Env env) {
  if (env.seed == 13) sentinel_after_the_row(env);
}

static void flag_is_a_masked_bit(Env env) {
  *env.flag = FAULTY ? (uint8_t)(env.seed & 2) : (env.seed & 2) != 0;
}

static void decays_its_parameter(Env env) {
  if (FAULTY) *env.gain *= 0.5f;
}

static void writes_past_its_scratch(Env env) {
  for (int i = 0; i < LEN + FAULTY; i++) env.work[i] = 1.0f; /* Blamed */
}

/* The value is not used, so only a guard page can detect the read. */
static void reads_past_its_scratch(Env env) {
  volatile float ahead = env.work[LEN - 1 + FAULTY]; /* Blamed */
  (void)ahead;
}

static void mallocs_for_each_env(Env env) {
  float *volatile temporary = FAULTY ? malloc(LEN * sizeof(float)) : env.work; /* Blamed */
  temporary[0] = env.values[0];
  if (FAULTY) free(temporary);
}

static void prints_for_each_env(Env env) {
  if (FAULTY) fprintf(stderr, "seed %d gives %.1f\n", (int)env.seed, env.values[0]); /* Blamed */
  *env.flag = 0;
}

static void jitters_with_rand(Env env) {
  env.values[0] += FAULTY ? (float)rand() : 1.0f; /* Blamed */
}

static void changes_with_the_day(Env env) {
  env.values[0] = FAULTY ? (float)(time(NULL) / 86400 % 2) : 0.0f;
}

static ScrStatus draw(const void *variant, const ScrRun *run) {
  for (uint64_t e = run->first; e < run->first + run->count; e++) {
    Env env = {*SCR_ROW(uint64_t, run, SEED, e), SCR_ROW(float, run, GAIN, e),
               SCR_ROW(float, run, VALUES, e), SCR_ROW(uint8_t, run, FLAG, e),
               SCR_ROW(float, run, WORK, e)};
    uint64_t state = env.seed;
    for (int i = 0; i < LEN; i++) {
      state = (state ^ (state >> 29)) * 6364136223846793005u + 1442695040888963407u;
      env.values[i] = *env.gain * (float)(state >> 40);
    }
    *env.flag = 1;
    ((const Variant *)variant)->finish(env);
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer buffers[SCR_LEN(SLOTS)];
  uint64_t kernel;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->buffers[SEED]), scr_buffer(s->buffers[GAIN]),
             scr_buffer(s->buffers[VALUES]), scr_buffer(s->buffers[FLAG]),
             scr_buffer(s->buffers[WORK]));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *variant, const ScrContext *ctx, ScrInstance *instance) {
  static const size_t len = LEN;
  State *s = malloc(sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  ScrChannel values = {.size = sizeof values, .name = "values", .element = SCR_F32, .shape = &len, .rank = 1};
  ScrChannel flag = {.size = sizeof flag, .name = "flag", .element = SCR_BOOL};
  ScrKernel kernel = {.size = sizeof kernel, .name = "draw", .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS), .data = (void *)variant, .run = draw};
  s->buffers[SEED] = SCR_SEEDS(ctx);
  s->buffers[GAIN] = SCR_CALL(ctx, dynamic, "gain", SCR_F32);
  s->buffers[VALUES] = SCR_CALL(ctx, output, &values);
  s->buffers[FLAG] = SCR_CALL(ctx, output, &flag);
  s->buffers[WORK] = SCR_CALL(ctx, scratch, "work", SCR_F32, LEN);
  s->kernel = SCR_CALL(ctx, kernel, &kernel);
  *instance = (ScrInstance){.size = sizeof *instance, .state = s, .generate = generate, .drop = drop};
  return SCR_OK;
}

static const ScrParam GAIN_PARAM = {.size = sizeof(ScrParam), .name = "gain", .kind = SCR_PARAM_FLOAT,
                                    .flags = SCR_DYNAMIC, .default_value = 1};

#define PLUGIN(finish)                                                                        \
  static const Variant finish##_variant = {finish};                                           \
  static const ScrPlugin finish##_plugin = {.size = sizeof(ScrPlugin), .kind = SCR_GENERATOR, \
                                            .name = #finish, .params = &GAIN_PARAM,           \
                                            .param_count = 1, .factory = &finish##_variant,   \
                                            .build = build};

PLUGIN(sentinel_after_the_row)
PLUGIN(sentinel_before_the_row)
PLUGIN(overruns_for_one_seed)
PLUGIN(flag_is_a_masked_bit)
PLUGIN(decays_its_parameter)
PLUGIN(writes_past_its_scratch)
PLUGIN(reads_past_its_scratch)
PLUGIN(mallocs_for_each_env)
PLUGIN(prints_for_each_env)
PLUGIN(jitters_with_rand)
PLUGIN(changes_with_the_day)

SCR_EXPORT_PLUGINS(&sentinel_after_the_row_plugin, &sentinel_before_the_row_plugin,
                   &overruns_for_one_seed_plugin, &flag_is_a_masked_bit_plugin,
                   &decays_its_parameter_plugin, &writes_past_its_scratch_plugin,
                   &reads_past_its_scratch_plugin, &mallocs_for_each_env_plugin,
                   &prints_for_each_env_plugin, &jitters_with_rand_plugin,
                   &changes_with_the_day_plugin)
