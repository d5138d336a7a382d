/* A correct generator of three kernels, with a fault for each macro that is defined. The line of a
 * fault ends in the macro's name. */
#include "scrutineer.h"

enum { DRAWS = 64, BINS = 16, RARE_SEED = 14 };

static uint64_t next(uint64_t *state) {
  uint64_t z = (*state += 0x9E3779B97F4A7C15u);
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
  return z ^ (z >> 31);
}

static ScrStatus draw(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    const uint64_t seed = *SCR_ROW(uint64_t, run, 0, env);
    uint64_t rng = seed;
    rng = next(&rng);
    uint32_t *draws = SCR_ROW(uint32_t, run, 1, env);
    for (int k = 0; k < DRAWS; k++) draws[k] = next(&rng) % BINS;
#ifdef ENV_INDEX
    draws[0] = (draws[0] + env) % BINS; // ENV_INDEX
#endif
#ifdef MALLOC
    void *volatile block = malloc(8); // MALLOC
    free(block);
#endif
    /* The next kernel is not given the seeds. */
    draws[DRAWS] = seed == RARE_SEED;
  }
  return SCR_OK;
}

static ScrStatus count(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    const uint32_t *draws = SCR_ROW(uint32_t, run, 0, env);
    for (int k = 0; k < DRAWS; k++) SCR_ROW(uint32_t, run, 1, env)[draws[k]]++;
#ifdef NEIGHBOUR
    if (env > 0) SCR_ROW(uint32_t, run, 1, env)[SCR_ROW(uint32_t, run, 0, env - 1)[0]]++; // NEIGHBOUR
#endif
#ifdef NULL_WRITE
    if (draws[DRAWS]) *(volatile int *)data = 1; // NULL_WRITE
#endif
#ifdef HANG
    while (((const volatile uint32_t *)draws)[DRAWS]) continue; // HANG
#endif
  }
  return SCR_OK;
}

static ScrStatus scale(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    const uint32_t *counts = SCR_ROW(uint32_t, run, 0, env);
    float *shares = SCR_ROW(float, run, 1, env);
    for (int bin = 0; bin < BINS; bin++) shares[bin] = (float)counts[bin] / DRAWS;
#ifdef DIVISION
    for (int bin = 0; bin < BINS; bin++) shares[bin] /= (float)counts[bin]; // DIVISION
#endif
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer seeds, draws, counts, shares;
  uint64_t draw, count, scale;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
#ifndef NO_FILL
  const uint32_t zero = 0;
  SCR_CALL(ctx, fill, s->counts.id, SCR_U32, &zero);
#endif
  SCR_LAUNCH(ctx, s->draw, 1, scr_buffer(s->seeds), scr_buffer(s->draws));
  SCR_LAUNCH(ctx, s->count, 1, scr_buffer(s->draws), scr_buffer(s->counts)); // NO_FILL
  SCR_LAUNCH(ctx, s->scale, 1, scr_buffer(s->counts), scr_buffer(s->shares));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx, (void)state;
#ifndef LEAK
  free(state);
#endif
  return SCR_OK;
}

typedef ScrStatus Run(const void *, const ScrRun *);

static uint64_t kernel(const ScrContext *ctx, const char *name, Run *run, ScrSlot from, ScrSlot to) {
  const ScrSlot slots[] = {from, to};
  ScrKernel kernel = {.size = sizeof kernel, .name = name, .run = run, .slots = slots, .slot_count = 2};
  return SCR_CALL(ctx, kernel, &kernel);
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  State *s = malloc(sizeof *s); // LEAK
  if (!s) return scr_fail(ctx->host, "out of memory");
  ScrChannel shares = {
      .size = sizeof shares, .name = "shares", .element = SCR_F32, .shape = (size_t[]){BINS}, .rank = 1};
  s->seeds = SCR_SEEDS(ctx);
  s->draws = SCR_CALL(ctx, scratch, "draws", SCR_U32, DRAWS + 1);
  s->counts = SCR_CALL(ctx, scratch, "counts", SCR_U32, BINS);
  s->shares = SCR_CALL(ctx, output, &shares);
  s->draw = kernel(ctx, "draw", draw, (ScrSlot){"seed", SCR_U64, SCR_READ_ONE},
                   (ScrSlot){"draws", SCR_U32, SCR_WRITE_ROW});
  s->count = kernel(ctx, "count", count, (ScrSlot){"draws", SCR_U32, SCR_READ_ROW},
                    (ScrSlot){"counts", SCR_U32, SCR_WRITE_ROW});
  s->scale = kernel(ctx, "scale", scale, (ScrSlot){"counts", SCR_U32, SCR_READ_ROW},
                    (ScrSlot){"shares", SCR_F32, SCR_WRITE_ROW});
  instance->state = s;
  instance->generate = generate;
  instance->drop = drop;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {
    .size = sizeof PLUGIN, .kind = SCR_GENERATOR, .name = "histogram", .flags = SCR_NO_CUDA, .build = build};
SCR_EXPORT_PLUGINS(&PLUGIN)
