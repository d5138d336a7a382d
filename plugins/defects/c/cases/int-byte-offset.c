/* A row's byte offset is env times row bytes in a 32-bit int, which wraps once the buffer passes 2
 * GB (32,768 envs). */
// fails: batch_independence.sizes
#include "scrutineer.h"

enum { SIDE = 128 };

static uint64_t mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
  return z ^ (z >> 31);
}
static uint64_t next(uint64_t *state) { return mix(*state += 0x9E3779B97F4A7C15u); }

/* A strided view of an array, as array libraries have. */
typedef struct {
  char *data;
  int stride;
} Rows;

static float *row_of(Rows rows, int env) {
#ifdef MENDED
  size_t offset = (size_t)env * rows.stride;
#else
  int offset = env * rows.stride;
#endif
  return (float *)(rows.data + offset);
}

static const ScrSlot SLOTS[] = {{"seed", SCR_U64, SCR_READ_ONE},
                                {"height", SCR_F32, SCR_WRITE_ROW}};
static ScrStatus roughen(const void *data, const ScrRun *run) {
  Rows heights = {run->args[1].data, run->args[1].row_step * sizeof(float)};
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t rng = *SCR_ROW(uint64_t, run, 0, env);
    float *height = row_of(heights, env);
    for (int i = 0; i < SIDE * SIDE; i++) height[i] = (next(&rng) >> 40) / 16777216.0f;
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer seeds, height;
  uint64_t roughen;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->roughen, 1, scr_buffer(s->seeds), scr_buffer(s->height));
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
  const size_t shape[] = {SIDE, SIDE};
  s->seeds = SCR_SEEDS(ctx);
  ScrChannel height = {
      .size = sizeof height, .name = "height", .element = SCR_F32, .shape = shape, .rank = 2};
  s->height = SCR_CALL(ctx, output, &height);
  ScrKernel roughen_k = {.size = sizeof(ScrKernel),
                         .name = "roughen",
                         .run = roughen,
                         .slots = SLOTS,
                         .slot_count = SCR_LEN(SLOTS)};
  s->roughen = SCR_CALL(ctx, kernel, &roughen_k);
  instance->state = s, instance->drop = drop;
  instance->generate = generate;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {.size = sizeof(ScrPlugin),
                                 .kind = SCR_GENERATOR,
                                 .name = "rough_ground",
                                 .flags = SCR_NO_CUDA,
                                 .build = build};
SCR_EXPORT_PLUGINS(&PLUGIN)
