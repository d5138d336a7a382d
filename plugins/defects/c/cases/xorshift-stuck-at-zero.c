/* The seed is the state of a xorshift, which never leaves 0. */
// fails: seeds.edges
#include <stdlib.h>

#include "scrutineer.h"

enum { STARS = 40 };

typedef struct {
  ScrBuffer seeds, brightness;
  uint64_t kernel;
} State;

/* Xorshift64*. */
static uint64_t next(uint64_t *rng) {
  *rng ^= *rng >> 12;
  *rng ^= *rng << 25;
  *rng ^= *rng >> 27;
  return *rng * 0x2545f4914f6cdd1du;
}

static uint64_t first_state(uint64_t seed) {
#ifdef MENDED
  seed += 0x9e3779b97f4a7c15u;
  seed = (seed ^ (seed >> 30)) * 0xbf58476d1ce4e5b9u;
  seed = (seed ^ (seed >> 27)) | 1;
#endif
  return seed;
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
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    float *brightness = SCR_ROW(float, run, BRIGHTNESS, env);
    uint64_t rng = first_state(*SCR_ROW(uint64_t, run, SEED, env));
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
