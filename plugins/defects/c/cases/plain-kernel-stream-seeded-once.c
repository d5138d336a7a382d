/* A plain kernel seeds its stream once for its run of envs, so later envs go on from the first. */
// fails: kernel.order
#include <stdlib.h>

#include "scrutineer.h"

enum { STARS = 40 };

typedef struct {
  ScrBuffer seeds, brightness;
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

enum { SEED, BRIGHTNESS };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [BRIGHTNESS] = {"brightness", SCR_F32, SCR_WRITE_ROW},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  (void)data;
  uint64_t rng = *SCR_ROW(uint64_t, run, SEED, run->first);
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    float *brightness = SCR_ROW(float, run, BRIGHTNESS, env);
#ifdef MENDED
    rng = *SCR_ROW(uint64_t, run, SEED, env);
#endif
    for (int i = 0; i < STARS; i++) brightness[i] = unit(&rng);
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->brightness));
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
  const size_t brightness_shape[] = {STARS};
  ScrChannel brightness = {.size = sizeof brightness,
                           .name = "brightness",
                           .element = SCR_F32,
                           .shape = brightness_shape,
                           .rank = 1};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw,
                      .flags = SCR_PLAIN};
  s->seeds = SCR_SEEDS(ctx);
  s->brightness = SCR_CALL(ctx, output, &brightness);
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
    .name = "stars",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
