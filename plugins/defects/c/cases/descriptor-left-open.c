/* Each instance opens a pipe for progress messages, and its drop closes only one of the ends. */
// fails: memory.leaks
#include <stdlib.h>
#include <unistd.h>

#include "scrutineer.h"

enum { POINTS = 48 };

typedef struct {
  ScrBuffer seeds, height;
  uint64_t kernel;
  int progress[2];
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

static bool open_progress(State *s) { return pipe(s->progress) == 0; } // Blamed

static void close_progress(State *s) {
  close(s->progress[1]);
#ifdef MENDED
  close(s->progress[0]);
#endif
}

static void scatter(uint64_t seed, float *height) {
  uint64_t rng = seed;
  for (int i = 0; i < POINTS; i++) height[i] = unit(&rng);
}

enum { SEED, HEIGHT };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [HEIGHT] = {"height", SCR_F32, SCR_WRITE_ROW},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t seed = *SCR_ROW(uint64_t, run, SEED, env);
    float *height = SCR_ROW(float, run, HEIGHT, env);
    scatter(seed, height);
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->height));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  State *s = state;
  close_progress(s);
  free(s);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  State *s = calloc(1, sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  if (!open_progress(s)) {
    free(s);
    return scr_fail(ctx->host, "cannot open a pipe");
  }
  const size_t height_shape[] = {POINTS};
  ScrChannel height = {.size = sizeof height,
                       .name = "height",
                       .element = SCR_F32,
                       .shape = height_shape,
                       .rank = 1};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->height = SCR_CALL(ctx, output, &height);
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
    .name = "dunes",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
