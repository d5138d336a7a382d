/* A stateful component that reads no source: a battery that the motor's load drains and warms.
 *
 *     cc -std=c11 -shared -fPIC -O2 -I DIR_OF_HEADER battery.c -o libbattery.so
 *     scrutineer check libbattery.so
 */
#include <stdlib.h>

#include "scrutineer.h"

/* These number the kernels' arguments. `recharge` takes SELECTED where `discharge` takes LOAD. */
enum { CHARGE, HEAT, LOAD, DRAIN, SELECTED = LOAD };

static const ScrSlot STEP_SLOTS[] = {
    [CHARGE] = {"charge", SCR_F32, SCR_WRITE_ONE},
    [HEAT] = {"heat", SCR_F32, SCR_WRITE_ONE},
    [LOAD] = {"load", SCR_F32, SCR_READ_ONE},
    [DRAIN] = {"drain", SCR_F32, SCR_READ_ONE},
};

/* Drains each battery by its load, and faster when it is warm. The launch has one thread for each
 * env, so a thread's number is its env. */
static ScrStatus discharge(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    float *charge = SCR_ROW(float, run, CHARGE, env), *heat = SCR_ROW(float, run, HEAT, env);
    float load = *SCR_ROW(float, run, LOAD, env);
    float used = *SCR_ROW(float, run, DRAIN, env) * load * (1 + *heat);
    *charge = used < *charge ? *charge - used : 0;
    *heat += 0.25f * (load - *heat);
  }
  return SCR_OK;
}

static const ScrSlot RESET_SLOTS[] = {
    [CHARGE] = {"charge", SCR_F32, SCR_WRITE_ONE},
    [HEAT] = {"heat", SCR_F32, SCR_WRITE_ONE},
    [SELECTED] = {"selected", SCR_BOOL, SCR_READ_ONE},
};

static ScrStatus recharge(const void *data, const ScrRun *run) {
  (void)data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    if (!*SCR_ROW(bool, run, SELECTED, env)) continue;
    *SCR_ROW(float, run, CHARGE, env) = 1;
    *SCR_ROW(float, run, HEAT, env) = 0;
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer charge, heat, load, drain;
  uint64_t discharge, recharge;
} Battery;

static ScrStatus step(void *state, const ScrContext *ctx) {
  const Battery *b = state;
  SCR_LAUNCH(ctx, b->discharge, 1, scr_buffer(b->charge), scr_buffer(b->heat),
             scr_buffer(b->load), scr_buffer(b->drain));
  return SCR_OK;
}

static ScrStatus reset(void *state, const ScrContext *ctx, ScrBuffer mask) {
  const Battery *b = state;
  SCR_LAUNCH(ctx, b->recharge, 1, scr_buffer(b->charge), scr_buffer(b->heat), scr_buffer(mask));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  Battery *b = malloc(sizeof *b);
  if (!b) return scr_fail(ctx->host, "out of memory");
  static const float SHARE[] = {0, 1};
  ScrChannel load = {.size = sizeof load, .name = "load", .element = SCR_F32, .range = SHARE};
  ScrChannel charge = {.size = sizeof charge, .name = "charge", .element = SCR_F32, .range = SHARE};
  b->load = SCR_CALL(ctx, bound_input, &load, NULL);
  b->drain = SCR_CALL(ctx, dynamic, "drain", SCR_F32);
  b->charge = SCR_CALL(ctx, output, &charge);
  b->heat = SCR_CALL(ctx, scratch, "heat", SCR_F32, 1);

  ScrKernel stepping = {.size = sizeof stepping, .name = "discharge", .run = discharge,
                        .slots = STEP_SLOTS, .slot_count = SCR_LEN(STEP_SLOTS)};
  ScrKernel resetting = {.size = sizeof resetting, .name = "recharge", .run = recharge,
                         .slots = RESET_SLOTS, .slot_count = SCR_LEN(RESET_SLOTS)};
  b->discharge = SCR_CALL(ctx, kernel, &stepping);
  b->recharge = SCR_CALL(ctx, kernel, &resetting);

  instance->state = b;
  instance->step = step;
  instance->reset = reset;
  instance->drop = drop;
  return SCR_OK;
}

static const ScrParam PARAMS[] = {
    {.size = sizeof(ScrParam), .name = "drain", .doc = "The charge that a step at full load takes",
     .kind = SCR_PARAM_FLOAT, .flags = SCR_DYNAMIC | SCR_HAS_MIN | SCR_HAS_MAX,
     .default_value = 0.02, .min = 0, .max = 1},
};

static const ScrPlugin BATTERY = {
    .size = sizeof(ScrPlugin), .kind = SCR_COMPONENT, .flags = SCR_STATEFUL | SCR_NO_CUDA,
    .name = "battery", .summary = "The charge that is left after the load so far",
    .params = PARAMS, .param_count = SCR_LEN(PARAMS), .build = build};

SCR_EXPORT_PLUGINS(&BATTERY)
