/* Squared distance is the square of a length, so the chain rule divides by that length and gives
 * NaN for an env on its target. */
// fails: gradient.finite_difference
#include <math.h>
#include "scrutineer.h"

#define VEC3 SCR_VECTOR(SCR_F32, 3)
typedef struct {
  float x, y, z;
} Vec3;

static Vec3 minus(Vec3 a, Vec3 b) { return (Vec3){a.x - b.x, a.y - b.y, a.z - b.z}; }
static Vec3 times(Vec3 a, float k) { return (Vec3){a.x * k, a.y * k, a.z * k}; }
static float length(Vec3 a) { return sqrtf(a.x * a.x + a.y * a.y + a.z * a.z); }

static const ScrSlot FORWARD[] = {{"position", VEC3, SCR_READ_ONE},
                                  {"target", VEC3, SCR_READ_ONE},
                                  {"cost", SCR_F32, SCR_WRITE_ONE}};
static ScrStatus score(const void *data, const ScrRun *run) {
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    float distance = length(minus(*SCR_ROW(Vec3, run, 0, env), *SCR_ROW(Vec3, run, 1, env)));
    *SCR_ROW(float, run, 2, env) = distance * distance;
  }
  return SCR_OK;
}

static const ScrSlot BACKWARD[] = {{"position", VEC3, SCR_READ_ONE},
                                   {"target", VEC3, SCR_READ_ONE},
                                   {"d_cost", SCR_F32, SCR_READ_ONE},
                                   {"d_position", VEC3, SCR_WRITE_ONE}};
static ScrStatus score_adjoint(const void *data, const ScrRun *run) {
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    Vec3 offset = minus(*SCR_ROW(Vec3, run, 0, env), *SCR_ROW(Vec3, run, 1, env));
#ifdef MENDED
    *SCR_ROW(Vec3, run, 3, env) = times(offset, 2 * *SCR_ROW(float, run, 2, env));
#else
    float distance = length(offset), d_distance = 2 * distance * *SCR_ROW(float, run, 2, env);
    *SCR_ROW(Vec3, run, 3, env) = times(offset, d_distance / distance); /* 0 / 0 */
#endif
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer position, target, cost, d_cost, d_position;
  uint64_t score, score_adjoint;
} State;

static ScrStatus step(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->score, 1, scr_buffer(s->position), scr_buffer(s->target), scr_buffer(s->cost));
  return SCR_OK;
}

static ScrStatus backward(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->score_adjoint, 1, scr_buffer(s->position), scr_buffer(s->target),
             scr_buffer(s->d_cost), scr_buffer(s->d_position));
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
  static const Vec3 ARENA[] = {{-2, -2, 0}, {2, 2, 3}};
  ScrChannel position = {
      .size = sizeof position, .name = "position", .element = VEC3, .range = ARENA};
  ScrChannel target = {.size = sizeof target, .name = "target", .element = VEC3, .range = ARENA};
  ScrChannel cost = {.size = sizeof cost, .name = "cost", .element = SCR_F32};
  s->position = SCR_CALL(ctx, bound_input, &position, NULL);
  s->target = SCR_CALL(ctx, bound_input, &target, NULL);
  s->cost = SCR_CALL(ctx, output, &cost);
  s->d_cost = SCR_CALL(ctx, gradient, s->cost.id);
  s->d_position = SCR_CALL(ctx, gradient, s->position.id);
  ScrKernel score_k = {.size = sizeof(ScrKernel),
                       .name = "score",
                       .run = score,
                       .slots = FORWARD,
                       .slot_count = SCR_LEN(FORWARD)};
  s->score = SCR_CALL(ctx, kernel, &score_k);
  ScrKernel score_adjoint_k = {.size = sizeof(ScrKernel),
                               .name = "score_adjoint",
                               .run = score_adjoint,
                               .slots = BACKWARD,
                               .slot_count = SCR_LEN(BACKWARD)};
  s->score_adjoint = SCR_CALL(ctx, kernel, &score_adjoint_k);
  instance->state = s, instance->drop = drop;
  instance->step = step, instance->backward = backward;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {.size = sizeof(ScrPlugin),
                                 .kind = SCR_COMPONENT,
                                 .name = "reach_cost",
                                 .flags = SCR_NO_CUDA,
                                 .build = build};
SCR_EXPORT_PLUGINS(&PLUGIN)
