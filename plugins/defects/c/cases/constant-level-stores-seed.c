/* Every seed gives the same tiles; only a channel that holds a copy of the seed differs. */
// fails: diversity
#include <stdlib.h>

#include "scrutineer.h"

enum { SIDE = 16 };

typedef struct {
  ScrBuffer seeds, tiles, level_id;
  uint64_t kernel;
} State;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

static void dig(uint64_t rng, uint8_t *tiles) {
  for (int i = 0; i < SIDE * SIDE; i++) tiles[i] = (uint8_t)(next(&rng) % 4);
}

enum { SEED, TILES, LEVEL_ID };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [TILES] = {"tiles", SCR_U8, SCR_WRITE_ROW},
    [LEVEL_ID] = {"level_id", SCR_U64, SCR_WRITE_ONE},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t seed = *SCR_ROW(uint64_t, run, SEED, env);
    uint8_t *tiles = SCR_ROW(uint8_t, run, TILES, env);
    uint64_t *level_id = SCR_ROW(uint64_t, run, LEVEL_ID, env);
    *level_id = seed;
#ifdef MENDED
    dig(seed, tiles);
#else
    dig(1, tiles);
#endif
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->tiles),
             scr_buffer(s->level_id));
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
  const size_t tiles_shape[] = {SIDE, SIDE};
  ScrChannel tiles = {
      .size = sizeof tiles, .name = "tiles", .element = SCR_U8, .shape = tiles_shape, .rank = 2};
  ScrChannel level_id = {.size = sizeof level_id, .name = "level_id", .element = SCR_U64};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->tiles = SCR_CALL(ctx, output, &tiles);
  s->level_id = SCR_CALL(ctx, output, &level_id);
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
    .name = "caves",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
