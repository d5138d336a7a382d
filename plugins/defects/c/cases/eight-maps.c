/* Only three bits of the mixed seed reach the gradients, so all seeds give eight maps. */
// fails: diversity
#include "scrutineer.h"

enum { SIDE = 16 };

static uint32_t mix(uint32_t h) {
  h = (h ^ h >> 16) * 0x7FEB352Du;
  h = (h ^ h >> 15) * 0x846CA68Bu;
  return h ^ h >> 16;
}

static float corner(uint32_t seed, int cx, int cy, float dx, float dy) {
  static const float WAY[8][2] = {{1, 0},     {-1, 0},     {0, 1},      {0, -1},
                                  {.7f, .7f}, {-.7f, .7f}, {.7f, -.7f}, {-.7f, -.7f}};
  uint32_t h = mix((uint32_t)(cy * 64 + cx)) ^ seed;
#ifdef MENDED
  h = mix(h);
#endif
  return WAY[h & 7][0] * dx + WAY[h & 7][1] * dy;
}

static ScrStatus fill(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t i = run->first; i < run->first + run->count; i++) {
    uint64_t wide = *SCR_ROW(uint64_t, run, 0, i);
    uint32_t seed = mix((uint32_t)wide ^ mix((uint32_t)(wide >> 32)));
    for (int k = 0; k < SIDE * SIDE; k++) {
      int cx = k % SIDE / 4, cy = k / SIDE / 4;
      float x = (k % 4 + .5f) / 4, y = (k / SIDE % 4 + .5f) / 4;
      SCR_ROW(float, run, 1, i)
      [k] = (1 - y) *
                ((1 - x) * corner(seed, cx, cy, x, y) + x * corner(seed, cx + 1, cy, x - 1, y)) +
            y * ((1 - x) * corner(seed, cx, cy + 1, x, y - 1) +
                 x * corner(seed, cx + 1, cy + 1, x - 1, y - 1));
    }
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer seeds, out;
  uint64_t kernel;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->out));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx, free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  State *s = malloc(sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  static const ScrSlot slots[] = {{"seed", SCR_U64, SCR_READ_ONE},
                                  {"height", SCR_F32, SCR_WRITE_ROW}};
  ScrChannel out = {.size = sizeof out,
                    .name = "height",
                    .element = SCR_F32,
                    .shape = (size_t[]){SIDE, SIDE},
                    .rank = 2};
  ScrKernel kernel = {
      .size = sizeof kernel, .name = "fill", .run = fill, .slots = slots, .slot_count = 2};
  s->seeds = SCR_SEEDS(ctx), s->out = SCR_CALL(ctx, output, &out),
  s->kernel = SCR_CALL(ctx, kernel, &kernel);
  instance->state = s, instance->generate = generate, instance->drop = drop;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {.size = sizeof PLUGIN,
                                 .kind = SCR_GENERATOR,
                                 .name = "eight_maps",
                                 .flags = SCR_NO_CUDA,
                                 .build = build};
SCR_EXPORT_PLUGINS(&PLUGIN)
