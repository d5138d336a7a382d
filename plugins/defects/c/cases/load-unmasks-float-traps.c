/* Loading the library turns on a trap for division by zero, and leaves it on for the program. */
// fails: process.state
#define _GNU_SOURCE
#include <fenv.h>
#include <stdlib.h>

#include "scrutineer.h"

enum { PEBBLES = 20 };

typedef struct {
  ScrBuffer seeds, radius;
  uint64_t kernel;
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

#ifndef MENDED
__attribute__((constructor)) static void catch_mistakes_early(void) {
  feenableexcept(FE_DIVBYZERO); // Blamed
}
#endif

static void scatter(uint64_t seed, float *radius) {
  uint64_t rng = seed;
  for (int i = 0; i < PEBBLES; i++) radius[i] = unit(&rng);
}

enum { SEED, RADIUS };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [RADIUS] = {"radius", SCR_F32, SCR_WRITE_ROW},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t seed = *SCR_ROW(uint64_t, run, SEED, env);
    float *radius = SCR_ROW(float, run, RADIUS, env);
    scatter(seed, radius);
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->radius));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  State *s = calloc(1, sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  const size_t radius_shape[] = {PEBBLES};
  ScrChannel radius = {.size = sizeof radius,
                       .name = "radius",
                       .element = SCR_F32,
                       .shape = radius_shape,
                       .rank = 1};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->radius = SCR_CALL(ctx, output, &radius);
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
    .name = "pebbles",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
