/* The seed is the starting counter of one fixed stream, and each stone takes three draws of
 * different ranges. */
// fails: seeds.overlap
#include "scrutineer.h"

enum { POINTS = 33 };

static uint64_t mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
  return z ^ (z >> 31);
}

typedef struct {
  uint64_t key, counter;
} Rng;

static Rng start_rng(uint64_t seed) {
#ifdef MENDED
  return (Rng){.key = mix(seed), .counter = 0};
#else
  return (Rng){.key = 0x1234ABCD, .counter = seed};
#endif
}

static float uniform(Rng *rng) {
  return (mix(rng->key + 0x9E3779B97F4A7C15u * ++rng->counter) >> 40) / 16777216.0f;
}

static const ScrSlot SLOTS[] = {{"seed", SCR_U64, SCR_READ_ONE},
                                {"height", SCR_F32, SCR_WRITE_ROW}};
static ScrStatus lay_stones(const void *data, const ScrRun *run) {
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    Rng rng = start_rng(*SCR_ROW(uint64_t, run, 0, env));
    float *out = SCR_ROW(float, run, 1, env);
    for (int i = 0; i < POINTS; i += 3)
      out[i] = 10 * uniform(&rng), out[i + 1] = -2 + 4 * uniform(&rng),
      out[i + 2] = 0.1f + 0.3f * uniform(&rng);
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer seeds, height;
  uint64_t lay_stones;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->lay_stones, 1, scr_buffer(s->seeds), scr_buffer(s->height));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  State *s = calloc(1, sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  size_t shape = POINTS;
  s->seeds = SCR_SEEDS(ctx);
  ScrChannel height = {
      .size = sizeof height, .name = "height", .element = SCR_F32, .shape = &shape, .rank = 1};
  s->height = SCR_CALL(ctx, output, &height);
  ScrKernel lay_stones_k = {.size = sizeof(ScrKernel),
                            .name = "lay_stones",
                            .run = lay_stones,
                            .slots = SLOTS,
                            .slot_count = SCR_LEN(SLOTS)};
  s->lay_stones = SCR_CALL(ctx, kernel, &lay_stones_k);
  instance->state = s, instance->drop = drop;
  instance->generate = generate;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {.size = sizeof(ScrPlugin),
                                 .kind = SCR_GENERATOR,
                                 .name = "stones",
                                 .flags = SCR_NO_CUDA,
                                 .build = build};
SCR_EXPORT_PLUGINS(&PLUGIN)
