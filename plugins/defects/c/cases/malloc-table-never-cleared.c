/* A 4 MiB table of bonuses comes from malloc, and only a few entries are set before it is read. */
// fails: memory.uninitialized
#include <stdlib.h>

#include "scrutineer.h"

enum { KINDS = 1 << 20, FIRST_COMMON = KINDS / 2, COMMON = 64, ITEMS = 32 };

typedef struct {
  ScrBuffer seeds, worth;
  uint64_t kernel;
  uint32_t *bonuses;
} State;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

/* Every eighth of the common kinds has a bonus. The others are meant to have none. */
static uint32_t *make_bonuses(void) {
#ifdef MENDED
  uint32_t *bonuses = calloc(KINDS, sizeof *bonuses);
#else
  uint32_t *bonuses = malloc(KINDS * sizeof *bonuses); // Blamed
#endif
  for (int i = 0; bonuses && i < COMMON; i += 8) bonuses[FIRST_COMMON + i] = 500;
  return bonuses;
}

static void price(const uint32_t *bonuses, uint64_t seed, uint32_t *worth) {
  uint64_t rng = seed;
  for (int i = 0; i < ITEMS; i++) {
    uint64_t kind = FIRST_COMMON + next(&rng) % COMMON;
    worth[i] = (uint32_t)(next(&rng) % 1000) + bonuses[kind];
  }
}

enum { SEED, WORTH };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [WORTH] = {"worth", SCR_U32, SCR_WRITE_ROW},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  const State *s = data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t seed = *SCR_ROW(uint64_t, run, SEED, env);
    uint32_t *worth = SCR_ROW(uint32_t, run, WORTH, env);
    price(s->bonuses, seed, worth);
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->worth));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  State *s = state;
  free(s->bonuses);
  free(s);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  State *s = calloc(1, sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  s->bonuses = make_bonuses();
  if (!s->bonuses) {
    free(s);
    return scr_fail(ctx->host, "out of memory");
  }
  const size_t worth_shape[] = {ITEMS};
  ScrChannel worth = {
      .size = sizeof worth, .name = "worth", .element = SCR_U32, .shape = worth_shape, .rank = 1};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->worth = SCR_CALL(ctx, output, &worth);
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
    .name = "loot",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
