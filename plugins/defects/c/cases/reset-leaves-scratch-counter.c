/* Reset leaves a count of steps in scratch, which shows only once it passes 100. */
// fails: reset.exact
#include <stdlib.h>

#include "scrutineer.h"

enum { STEPS_AT_FULL_POWER = 100 };

typedef struct {
  ScrBuffer throttle, torque, age;
  uint64_t drive, stop, renew;
} State;

enum { THROTTLE, TORQUE, AGE, SELECTED = THROTTLE };

static const ScrSlot STEP_SLOTS[] = {
    [THROTTLE] = {"throttle", SCR_F32, SCR_READ_ONE},
    [TORQUE] = {"torque", SCR_F32, SCR_WRITE_ONE},
    [AGE] = {"age", SCR_U32, SCR_WRITE_ONE},
};

static const ScrSlot MASKED_SLOTS[] = {
    [SELECTED] = {"selected", SCR_BOOL, SCR_READ_ONE},
    [TORQUE] = {"torque", SCR_F32, SCR_WRITE_ONE},
    [AGE] = {"age", SCR_U32, SCR_WRITE_ONE},
};

static ScrStatus drive(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    float *torque = SCR_ROW(float, run, TORQUE, env);
    uint32_t age = ++*SCR_ROW(uint32_t, run, AGE, env);
    float power = age > STEPS_AT_FULL_POWER ? 0.5f : 1;
    *torque += 0.5f * (power * *SCR_ROW(float, run, THROTTLE, env) - *torque);
  }
  return SCR_OK;
}

static ScrStatus stop(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    if (!*SCR_ROW(bool, run, SELECTED, env)) continue;
    *SCR_ROW(float, run, TORQUE, env) = 0;
#ifdef MENDED
    *SCR_ROW(uint32_t, run, AGE, env) = 0;
#endif
  }
  return SCR_OK;
}

static ScrStatus renew(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    if (*SCR_ROW(bool, run, SELECTED, env)) *SCR_ROW(uint32_t, run, AGE, env) = 0;
  }
  return SCR_OK;
}

static ScrStatus step(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->drive, 1, scr_buffer(s->throttle), scr_buffer(s->torque), scr_buffer(s->age));
  return SCR_OK;
}

static ScrStatus reset(void *state, const ScrContext *ctx, ScrBuffer mask) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->stop, 1, scr_buffer(mask), scr_buffer(s->torque), scr_buffer(s->age));
  return SCR_OK;
}

static ScrStatus on_generate(void *state, const ScrContext *ctx, ScrBuffer mask) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->renew, 1, scr_buffer(mask), scr_buffer(s->torque), scr_buffer(s->age));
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
  static const float SHARE[] = {0, 1};
  ScrChannel throttle = {
      .size = sizeof throttle, .name = "throttle", .element = SCR_F32, .range = SHARE};
  ScrChannel torque = {.size = sizeof torque, .name = "torque", .element = SCR_F32};
  ScrKernel driving = {.size = sizeof driving,
                       .name = "drive",
                       .slots = STEP_SLOTS,
                       .slot_count = SCR_LEN(STEP_SLOTS),
                       .run = drive};
  ScrKernel stopping = {.size = sizeof stopping,
                        .name = "stop",
                        .slots = MASKED_SLOTS,
                        .slot_count = SCR_LEN(MASKED_SLOTS),
                        .run = stop};
  ScrKernel renewing = {.size = sizeof renewing,
                        .name = "renew",
                        .slots = MASKED_SLOTS,
                        .slot_count = SCR_LEN(MASKED_SLOTS),
                        .run = renew};
  s->throttle = SCR_CALL(ctx, bound_input, &throttle, NULL);
  s->torque = SCR_CALL(ctx, output, &torque);
  s->age = SCR_CALL(ctx, scratch, "age", SCR_U32, 1);
  s->drive = SCR_CALL(ctx, kernel, &driving);
  s->stop = SCR_CALL(ctx, kernel, &stopping);
  s->renew = SCR_CALL(ctx, kernel, &renewing);
  instance->state = s;
  instance->step = step;
  instance->reset = reset;
  instance->on_generate = on_generate;
  instance->drop = drop;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {
    .size = sizeof PLUGIN,
    .kind = SCR_COMPONENT,
    .flags = SCR_STATEFUL | SCR_NO_CUDA,
    .name = "motor",
    .build = build,
};

SCR_EXPORT_PLUGINS(&PLUGIN)
