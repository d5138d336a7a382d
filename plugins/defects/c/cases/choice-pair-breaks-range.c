/* With noise=cellular and distance=hybrid together, values leave their declared range. */
// fails: params.sweep
#include <math.h>
#include <stdlib.h>

#include "scrutineer.h"

enum { SAMPLES = 64 };
enum { VALUE, SMOOTH, CELLULAR, RIDGED, BILLOW };
enum { EUCLIDEAN, HYBRID, MANHATTAN, CHEBYSHEV };
enum { LINEAR, SQUARE, ROOT };

static const float RANGE[] = {0, 1};

typedef struct {
  ScrBuffer seeds, field;
  uint64_t kernel;
  int noise, distance, curve;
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

/* The length of an offset in the unit square, scaled to be at most 1. */
static float length(int distance, float x, float y) {
  switch (distance) {
    case EUCLIDEAN:
      return sqrtf((x * x + y * y) / 2);
    case MANHATTAN:
      return (x + y) / 2;
    case CHEBYSHEV:
      return fmaxf(x, y);
    default:
#ifdef MENDED
      return (x * x + y * y + x + y) / 4;
#else
      return (x * x + y * y + x + y) / 2;
#endif
  }
}

static float sample(const State *s, uint64_t *rng) {
  float x = unit(rng), y = unit(rng), value = x;
  if (s->noise == SMOOTH) value = (x + y) / 2;
  if (s->noise == CELLULAR) value = length(s->distance, x, y);
  if (s->noise == RIDGED) value = 1 - fabsf(x - y);
  if (s->noise == BILLOW) value = fabsf(x - y);
  return s->curve == SQUARE ? value * value : s->curve == ROOT ? sqrtf(value) : value;
}

enum { SEED, FIELD };

static const ScrSlot SLOTS[] = {
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [FIELD] = {"field", SCR_F32, SCR_WRITE_ROW},
};

static ScrStatus draw(const void *data, const ScrRun *run) {
  const State *s = data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    uint64_t seed = *SCR_ROW(uint64_t, run, SEED, env);
    float *field = SCR_ROW(float, run, FIELD, env);
    uint64_t rng = seed;
    for (int i = 0; i < SAMPLES; i++) field[i] = sample(s, &rng);
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->field));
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
  s->noise = (int)SCR_PARAM(ctx, "noise");
  s->distance = (int)SCR_PARAM(ctx, "distance");
  s->curve = (int)SCR_PARAM(ctx, "curve");
  const size_t field_shape[] = {SAMPLES};
  ScrChannel field = {.size = sizeof field,
                      .name = "field",
                      .element = SCR_F32,
                      .shape = field_shape,
                      .rank = 1,
                      .range = RANGE};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "draw",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .data = s,
                      .run = draw};
  s->seeds = SCR_SEEDS(ctx);
  s->field = SCR_CALL(ctx, output, &field);
  s->kernel = SCR_CALL(ctx, kernel, &kernel);
  instance->state = s;
  instance->generate = generate;
  instance->drop = drop;
  return SCR_OK;
}

static const char *const NOISE_NAMES[] = {"value", "smooth", "cellular", "ridged", "billow"};
static const char *const DISTANCE_NAMES[] = {"euclidean", "hybrid", "manhattan", "chebyshev"};
static const char *const CURVE_NAMES[] = {"linear", "square", "root"};

static const ScrParam PARAMS[] = {
    {.size = sizeof(ScrParam),
     .name = "noise",
     .kind = SCR_PARAM_CHOICE,
     .choices = NOISE_NAMES,
     .choice_count = SCR_LEN(NOISE_NAMES)},
    {.size = sizeof(ScrParam),
     .name = "distance",
     .kind = SCR_PARAM_CHOICE,
     .choices = DISTANCE_NAMES,
     .choice_count = SCR_LEN(DISTANCE_NAMES)},
    {.size = sizeof(ScrParam),
     .name = "curve",
     .kind = SCR_PARAM_CHOICE,
     .choices = CURVE_NAMES,
     .choice_count = SCR_LEN(CURVE_NAMES)},
};

static const ScrPlugin PLUGIN = {
    .size = sizeof PLUGIN,
    .kind = SCR_GENERATOR,
    .flags = SCR_NO_CUDA,
    .name = "noise",
    .params = PARAMS,
    .param_count = SCR_LEN(PARAMS),
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
