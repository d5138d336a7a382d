/* Scatters points over the unit square, no two closer than a spacing.
 *
 *     cc -std=c11 -shared -fPIC -O2 -I DIR_OF_HEADER scatter.c -o libscatter.so
 *     scrutineer check libscatter.so
 */
#include <math.h>
#include <stdlib.h>

#include "scrutineer.h"

/* ON_BOTH_DEVICES compiles its argument as C, and keeps the text in CUDA_SOURCE for NVRTC. */
#define DEVICE static
#define ON_BOTH_DEVICES(...) __VA_ARGS__ static const char CUDA_SOURCE[] = CUDA_HEAD #__VA_ARGS__ CUDA_ENTRY;
#define CUDA_HEAD "#define DEVICE __device__\ntypedef unsigned uint32_t; typedef unsigned long long uint64_t;\n"
/* This is the kernel on a GPU. Its last parameter, `envs`, is the first field of ScrCudaLaunch. */
#define CUDA_ENTRY                                                                             \
  "extern \"C\" __global__ void throw_darts(uint32_t capacity, Point padding, uint64_t *seeds," \
  "    float *spacings, uint32_t *counts, Point *points, uint64_t envs) {"                     \
  "  uint64_t env = blockIdx.x * blockDim.x + threadIdx.x;"                                    \
  "  if (env < envs)"                                                                          \
  "    counts[env] = scatter(seeds[env], spacings[env], points + env * capacity, capacity, padding);" \
  "}"

ON_BOTH_DEVICES(
  typedef struct { float x, y; } Point;

  /* Advances a SplitMix64 generator, and returns a number that is at least 0 and less than 1. */
  DEVICE float uniform(uint64_t *state) {
    uint64_t bits = (*state += 0x9E3779B97F4A7C15u);
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBu;
    return (float)((bits ^ (bits >> 31)) >> 40) / 16777216.0f;
  }

  DEVICE bool is_clear(const Point *points, uint32_t count, Point at, float spacing) {
    for (uint32_t i = 0; i < count; i++) {
      float dx = points[i].x - at.x, dy = points[i].y - at.y;
      if (dx * dx + dy * dy < spacing * spacing) return false;
    }
    return true;
  }

  /* Throws 8 darts for each point that there is room for, and returns how many stuck. */
  DEVICE uint32_t scatter(uint64_t state, float spacing, Point *points, uint32_t capacity, Point padding) {
    uint32_t count = 0;
    for (uint32_t dart = 0; dart < 8 * capacity && count < capacity; dart++) {
      Point at;
      at.x = uniform(&state);
      at.y = uniform(&state);
      if (is_clear(points, count, at, spacing)) points[count++] = at;
    }
    for (uint32_t i = count; i < capacity; i++) points[i] = padding;
    return count;
  }
)

static const Point NO_POINT = {NAN, NAN};

enum { CAPACITY, PADDING, SEED, SPACING, COUNT, POINTS };

static const ScrSlot SLOTS[] = {
    [CAPACITY] = {"capacity", SCR_U32, SCR_VALUE},
    [PADDING] = {"padding", SCR_VECTOR(SCR_F32, 2), SCR_VALUE},
    [SEED] = {"seed", SCR_U64, SCR_READ_ONE},
    [SPACING] = {"spacing", SCR_F32, SCR_READ_ONE},
    [COUNT] = {"count", SCR_U32, SCR_WRITE_ONE},
    [POINTS] = {"points", SCR_VECTOR(SCR_F32, 2), SCR_WRITE_ROW},
};

/* This is the kernel on the CPU. It has one thread for each env, so a thread's number is its env. */
static ScrStatus throw_darts(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++)
    *SCR_ROW(uint32_t, run, COUNT, env) =
        scatter(*SCR_ROW(uint64_t, run, SEED, env), *SCR_ROW(float, run, SPACING, env),
                SCR_ROW(Point, run, POINTS, env), *SCR_ROW(uint32_t, run, CAPACITY, env),
                *SCR_ROW(Point, run, PADDING, env));
  return SCR_OK;
}

typedef struct {
  ScrBuffer seeds, spacing, count, points;
  uint64_t kernel;
} Scatter;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const Scatter *s = state;
  uint32_t capacity = (uint32_t)s->points.row_len;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_value(SCR_U32, &capacity),
             scr_value(SCR_VECTOR(SCR_F32, 2), &NO_POINT), scr_buffer(s->seeds),
             scr_buffer(s->spacing), scr_buffer(s->count), scr_buffer(s->points));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

/* The host remembers a call that failed and reports it, so no result needs testing here. */
static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  Scatter *s = malloc(sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  size_t capacity = (size_t)SCR_PARAM(ctx, "capacity");
  s->seeds = SCR_SEEDS(ctx);
  s->spacing = SCR_CALL(ctx, dynamic, "spacing", SCR_F32);

  ScrChannel count = {.size = sizeof count, .name = "count", .element = SCR_U32};
  s->count = SCR_CALL(ctx, output, &count);
  ScrChannel points = {.size = sizeof points, .name = "points", .element = SCR_VECTOR(SCR_F32, 2),
                       .shape = &capacity, .rank = 1,
                       .count = s->count, .min_count = 1, .padding = &NO_POINT};
  s->points = SCR_CALL(ctx, output, &points);

  ScrKernel kernel = {.size = sizeof kernel, .name = "throw_darts",
                      .slots = SLOTS, .slot_count = SCR_LEN(SLOTS), .run = throw_darts,
                      .cuda_language = SCR_CUDA_EXACT, .cuda_source = CUDA_SOURCE,
                      .cuda_entry = "throw_darts"};
  s->kernel = SCR_CALL(ctx, kernel, &kernel);

  instance->state = s;
  instance->generate = generate;
  instance->drop = drop;
  return SCR_OK;
}

static const ScrParam PARAMS[] = {
    {.size = sizeof(ScrParam), .name = "capacity", .doc = "The most points", .kind = SCR_PARAM_INT,
     .flags = SCR_HAS_MIN | SCR_HAS_MAX, .default_value = 48, .min = 1, .max = 1024},
    {.size = sizeof(ScrParam), .name = "spacing", .doc = "The least distance between two points",
     .kind = SCR_PARAM_FLOAT, .flags = SCR_DYNAMIC | SCR_HAS_MIN | SCR_HAS_MAX,
     .default_value = 0.15, .min = 0, .max = 1},
};

static const ScrPlugin SCATTER = {
    .size = sizeof(ScrPlugin), .kind = SCR_GENERATOR, .name = "scatter",
    .summary = "Points in the unit square that keep their distance",
    .params = PARAMS, .param_count = SCR_LEN(PARAMS), .build = build};

SCR_EXPORT_PLUGINS(&SCATTER)
