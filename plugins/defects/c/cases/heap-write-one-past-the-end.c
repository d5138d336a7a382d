/* A table of 25 easing weights is filled up to and including index 25, past its heap block. */
// fails: memory.bounds
#include <stdlib.h>

#include "scrutineer.h"

enum { KNOTS = 25 };

typedef struct {
  ScrBuffer seeds, ramp;
  uint64_t kernel;
  float *easing;
} State;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

/* From 0 up to 1. */
static float unit(uint64_t *rng) { return (float)(next(rng) >> 40) / (1 << 24); }

static float *make_easing(int knots) {
  float *easing = malloc((size_t)knots * sizeof *easing); // Blamed
  if (!easing) return NULL;
#ifdef MENDED
  int last = knots - 1;
#else
  int last = knots;
#endif
  for (int i = 0; i <= last; i++) easing[i] = (float)(i + 1) / (float)knots;
  return easing;
}

static void slope(const float *easing, uint64_t seed, float *ramp) {
  uint64_t rng = seed;
  for (int i = 0; i < KNOTS; i++) ramp[i] = easing[i] * unit(&rng);
}

enum { SEED, RAMP };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [RAMP] = {"ramp", SCR_F32, SCR_WRITE_ROW},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  const State *s = data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t seed = *SCR_ROW(uint64_t, run, SEED, env);
    float *ramp = SCR_ROW(float, run, RAMP, env);
    slope(s->easing, seed, ramp);
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->ramp));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  State *s = state;
  free(s->easing);
  free(s);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  State *s = calloc(1, sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  s->easing = make_easing(KNOTS);
  if (!s->easing) {
    free(s);
    return scr_fail(ctx->host, "out of memory");
  }
  const size_t ramp_shape[] = {KNOTS};
  ScrChannel ramp = {
      .size = sizeof ramp, .name = "ramp", .element = SCR_F32, .shape = ramp_shape, .rank = 1};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->ramp = SCR_CALL(ctx, output, &ramp);
  s->kernel = SCR_CALL(ctx, kernel, &kernel);
  instance->state = s;
  instance->generate = generate;
  instance->drop = drop;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {
    .size = sizeof PLUGIN,
    .kind = SCR_GENERATOR,
    .flags = SCR_NO_CUDA,
    .name = "ramps",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
