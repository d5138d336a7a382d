/* A relax stage that shifts the centerline in a bounded loop. Unless MENDED is defined, it also
 * shifts the points that it reads, which no Rust kernel can do. */
#include <stdlib.h>

#include "scrutineer.h"

#define VEC2 SCR_VECTOR(SCR_F32, 2)

enum { FROM, TO, ACTIVE };
static const ScrSlot SLOTS[] = {
    {"from", VEC2, SCR_READ_ROW}, {"to", VEC2, SCR_WRITE_ROW}, {"active", SCR_BOOL, SCR_WRITE_ONE}};

static ScrStatus shift(const void *data, const ScrRun *run) {
  (void)data;
  for (size_t env = run->first; env < run->first + run->count; ++env) {
    float *from = SCR_ROW(float, run, FROM, 2 * env), *to = SCR_ROW(float, run, TO, 2 * env);
    bool *active = SCR_ROW(bool, run, ACTIVE, env);
    for (size_t i = 0; *active && i < 2 * run->args[FROM].row_len; ++i) {
      to[i] = from[i] + 1;
#ifndef MENDED
      from[i] = to[i];
#endif
    }
    *active = false;
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer buffers[SCR_LEN(SLOTS)];
  uint64_t kernel;
} State;

static ScrStatus iterate(void *state, const ScrContext *ctx, size_t iteration) {
  const State *s = state;
  (void)iteration;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->buffers[FROM]), scr_buffer(s->buffers[TO]),
             scr_buffer(s->buffers[ACTIVE]));
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const bool yes = true;
  const uint64_t active = ((State *)state)->buffers[ACTIVE].id;
  const ScrLoop loop = {sizeof loop, 3, 1, 1, active, iterate, state};
  SCR_CALL(ctx, fill, active, SCR_BOOL, &yes);
  return SCR_CALL(ctx, bounded_loop, &loop);
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  (void)factory;
  State *s = malloc(sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  ScrChannelInfo info = {.size = sizeof info};
  SCR_CALL(ctx, describe, "cl.xy", 0, &info);
  s->buffers[FROM] = SCR_CALL(ctx, read_channel, "cl.xy", VEC2);
  ScrChannel to = {.size = sizeof to, .name = "cl.xy", .element = VEC2, .shape = info.shape,
                   .rank = info.rank, .count = SCR_CALL(ctx, read_channel, "cl.count", SCR_I32)};
  ScrKernel kernel = {.size = sizeof kernel, .name = "shift", .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS), .run = shift};
  s->buffers[TO] = SCR_CALL(ctx, output, &to);
  s->buffers[ACTIVE] = SCR_CALL(ctx, scratch, "active", SCR_BOOL, 1);
  s->kernel = SCR_CALL(ctx, kernel, &kernel);
  *instance = (ScrInstance){.size = sizeof *instance, .state = s, .generate = generate, .drop = drop};
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {.size = sizeof(ScrPlugin), .kind = SCR_STAGE,
                                 .flags = SCR_BOUNDED | SCR_AFTER_SLOT, .name = "shifts_its_input",
                                 .build = build, .domain = "track", .slot = "relax"};

SCR_EXPORT_PLUGINS(&PLUGIN)
