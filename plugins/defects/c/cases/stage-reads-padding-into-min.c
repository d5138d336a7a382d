/* A width stage reads past the last point into NaN padding, which fminf swallows. */
// fails: input.padding
#include <math.h>
#include <stdlib.h>

#include "scrutineer.h"

#define VEC2 SCR_VECTOR(SCR_F32, 2)

typedef struct {
  float x, y;
} Point;

typedef struct {
  ScrBuffer count, points, half_width;
  uint64_t kernel;
} State;

/* The road narrows where the loop turns to the right. */
static float half_width_at(const Point *points, int count, int i) {
  Point before = points[(i + count - 1) % count], here = points[i];
#ifdef MENDED
  Point after = points[(i + 1) % count];
#else
  Point after = points[i + 1];
#endif
  float arriving = atan2f(here.y - before.y, here.x - before.x);
  float leaving = atan2f(after.y - here.y, after.x - here.x);
  return 0.08f + 0.02f * fminf(sinf(leaving - arriving), 0);
}

enum { COUNT, POINTS, HALF_WIDTH };

static const ScrSlot SLOTS[] = {
    [COUNT] = {"count", SCR_I32, SCR_READ_ONE},
    [POINTS] = {"points", VEC2, SCR_READ_ROW},
    [HALF_WIDTH] = {"half_width", SCR_F32, SCR_WRITE_ROW},
};

static ScrStatus narrow(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    int count = *SCR_ROW(int32_t, run, COUNT, env);
    const Point *points = SCR_ROW(Point, run, POINTS, env);
    float *half_width = SCR_ROW(float, run, HALF_WIDTH, env);
    for (int i = 0; i < (int)run->args[HALF_WIDTH].row_len; i++) {
      half_width[i] = i < count ? half_width_at(points, count, i) : NAN;
    }
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->count), scr_buffer(s->points),
             scr_buffer(s->half_width));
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
  s->count = SCR_CALL(ctx, read_channel, "cl.count", SCR_I32);
  s->points = SCR_CALL(ctx, read_channel, "cl.xy", VEC2);
  const float padding = NAN;
  ScrChannel half_width = {.size = sizeof half_width,
                           .name = "cl.half_width",
                           .element = SCR_F32,
                           .shape = &s->points.row_len,
                           .rank = 1,
                           .count = s->count,
                           .padding = &padding};
  ScrKernel kernel = {.size = sizeof kernel,
                      .name = "narrow",
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS),
                      .run = narrow};
  s->half_width = SCR_CALL(ctx, output, &half_width);
  s->kernel = SCR_CALL(ctx, kernel, &kernel);
  instance->state = s;
  instance->generate = generate;
  instance->drop = drop;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {
    .size = sizeof PLUGIN,
    .kind = SCR_STAGE,
    .flags = SCR_UNSEEDED | SCR_NO_CUDA,
    .name = "bends",
    .domain = "track",
    .slot = "width",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
