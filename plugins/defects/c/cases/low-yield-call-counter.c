/* One seed in ten is accepted, and its spawn points depend on a process-wide call counter. */
// fails: determinism
#include <stdlib.h>

#include "scrutineer.h"

enum { SPAWNS = 24, ACCEPTED_PERCENT = 10, SALT = 200 };

typedef struct {
  ScrBuffer seeds, valid, points;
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

static bool place(uint64_t seed, float *points) {
  uint64_t rng = seed ^ SALT;
  bool is_accepted = next(&rng) % 100 < ACCEPTED_PERCENT;
#ifndef MENDED
  static _Atomic uint64_t calls;
  rng += calls++;
#endif
  for (int i = 0; i < 2 * SPAWNS; i++) points[i] = unit(&rng);
  return is_accepted;
}

enum { SEED, VALID, POINTS };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [VALID] = {"valid", SCR_BOOL, SCR_WRITE_ONE},
    [POINTS] = {"points", SCR_F32, SCR_WRITE_ROW},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t seed = *SCR_ROW(uint64_t, run, SEED, env);
    bool *valid = SCR_ROW(bool, run, VALID, env);
    float *points = SCR_ROW(float, run, POINTS, env);
    *valid = place(seed, points);
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->valid), scr_buffer(s->points));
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
  ScrChannel valid = {
      .size = sizeof valid, .name = "valid", .element = SCR_BOOL, .flags = SCR_VALIDITY};
  const size_t points_shape[] = {SPAWNS, 2};
  ScrChannel points = {.size = sizeof points,
                       .name = "points",
                       .element = SCR_F32,
                       .shape = points_shape,
                       .rank = 2};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->valid = SCR_CALL(ctx, output, &valid);
  s->points = SCR_CALL(ctx, output, &points);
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
    .name = "spawns",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
