/* Every generation throttles itself with thrd_sleep before it enqueues its kernel. */
// fails: hot_path.blocking
#include <stdlib.h>
#include <threads.h>
#include <time.h>

#include "scrutineer.h"

enum { SAMPLES = 32, PAUSE_NANOSECONDS = 300000 };

typedef struct {
  ScrBuffer seeds, speed;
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

static void scatter(uint64_t seed, float *speed) {
  uint64_t rng = seed;
  for (int i = 0; i < SAMPLES; i++) speed[i] = unit(&rng);
}

enum { SEED, SPEED };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [SPEED] = {"speed", SCR_F32, SCR_WRITE_ROW},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t seed = *SCR_ROW(uint64_t, run, SEED, env);
    float *speed = SCR_ROW(float, run, SPEED, env);
    scatter(seed, speed);
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
#ifndef MENDED
  thrd_sleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL); // Blamed
#endif
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->speed));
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
  const size_t speed_shape[] = {SAMPLES};
  ScrChannel speed = {
      .size = sizeof speed, .name = "speed", .element = SCR_F32, .shape = speed_shape, .rank = 1};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->speed = SCR_CALL(ctx, output, &speed);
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
    .name = "gusts",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
