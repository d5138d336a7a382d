/* Meaning to ask for the locale, build calls setlocale(LC_ALL, ""), which adopts the user's and
 * never restores the host's. */
// fails: process.state
#include <locale.h>
#include "scrutineer.h"

enum { POINTS = 32 };

static uint64_t mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
  return z ^ (z >> 31);
}
static uint64_t next(uint64_t *state) { return mix(*state += 0x9E3779B97F4A7C15u); }

/* Picks the language of error messages. */
static bool speaks_german(void) {
#ifdef MENDED
  const char *name = setlocale(LC_ALL, NULL);
#else
  const char *name = setlocale(LC_ALL, ""); // Blamed
#endif
  return name && !strncmp(name, "de", 2);
}

static const ScrSlot SLOTS[] = {{"seed", SCR_U64, SCR_READ_ONE},
                                {"height", SCR_F32, SCR_WRITE_ROW}};
static ScrStatus raise_hills(const void *data, const ScrRun *run) {
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t rng = *SCR_ROW(uint64_t, run, 0, env);
    for (int i = 0; i < POINTS; i++)
      SCR_ROW(float, run, 1, env)[i] = (next(&rng) >> 40) / 16777216.0f;
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer seeds, height;
  uint64_t raise_hills;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->raise_hills, 1, scr_buffer(s->seeds), scr_buffer(s->height));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  const char *no_memory = speaks_german() ? "kein Speicher" : "out of memory";
  State *s = calloc(1, sizeof *s);
  if (!s) return scr_fail(ctx->host, no_memory);
  size_t shape = POINTS;
  s->seeds = SCR_SEEDS(ctx);
  ScrChannel height = {
      .size = sizeof height, .name = "height", .element = SCR_F32, .shape = &shape, .rank = 1};
  s->height = SCR_CALL(ctx, output, &height);
  ScrKernel raise_hills_k = {.size = sizeof(ScrKernel),
                             .name = "raise_hills",
                             .run = raise_hills,
                             .slots = SLOTS,
                             .slot_count = SCR_LEN(SLOTS)};
  s->raise_hills = SCR_CALL(ctx, kernel, &raise_hills_k);
  instance->state = s, instance->drop = drop;
  instance->generate = generate;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {.size = sizeof(ScrPlugin),
                                 .kind = SCR_GENERATOR,
                                 .name = "hills",
                                 .flags = SCR_NO_CUDA,
                                 .build = build};
SCR_EXPORT_PLUGINS(&PLUGIN)
