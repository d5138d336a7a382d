/* Draws a row of heights for each seed. `make check` builds and checks it. */
#include <stdlib.h>

#include "scrutineer.h"

enum { SEED, HEIGHTS };

/* What the kernel takes, and what it does with each. */
static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [HEIGHTS] = {"heights", SCR_F32, SCR_WRITE_ROW},
};

typedef struct {
  size_t points;
  ScrBuffer seeds, heights;
  uint64_t kernel;
} State;

/* From -1 to 1, by SplitMix64. An env's numbers must come from its own seed alone. */
static float next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return (float)((z ^ (z >> 31)) >> 40) / (1 << 23) - 1.0f;
}

/* The kernel. It has a thread for each env, and is given some of them. */
static ScrStatus draw(const void *state, const ScrRun *run) {
  const State *s = state;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t rng = *SCR_ROW(uint64_t, run, SEED, env);
    float *heights = SCR_ROW(float, run, HEIGHTS, env), height = 0;
    for (size_t i = 0; i < s->points; i++) heights[i] = height += next(&rng);
  }
  return SCR_OK;
}

/* Runs for each generation, and only enqueues work. */
static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->heights));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  State *s = malloc(sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  s->points = (size_t)SCR_PARAM(ctx, "points");
  ScrChannel heights = {.size = sizeof heights, .name = "height", .element = SCR_F32,
                        .shape = &s->points, .rank = 1};
  ScrKernel kernel = {.size = sizeof kernel, .name = "draw", .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS), .data = s, .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->heights = SCR_CALL(ctx, output, &heights);
  s->kernel = SCR_CALL(ctx, kernel, &kernel);
  *instance = (ScrInstance){.size = sizeof *instance, .state = s, .generate = generate, .drop = drop};
  return SCR_OK;
}

static const ScrParam PARAMS[] = {
    {.size = sizeof(ScrParam), .name = "points", .kind = SCR_PARAM_INT,
     .flags = SCR_HAS_MIN | SCR_HAS_MAX, .default_value = 64, .min = 2, .max = 1024},
};

static const ScrPlugin PLUGIN = {.size = sizeof PLUGIN, .kind = SCR_GENERATOR, .name = "PLUGIN_NAME",
                                 .params = PARAMS, .param_count = SCR_LEN(PARAMS), .build = build};

SCR_EXPORT_PLUGINS(&PLUGIN)
