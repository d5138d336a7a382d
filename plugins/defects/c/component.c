/* Components with mistakes that no Rust kernel can make, unless MENDED is defined. Each outputs
 * the size of the first gate. */
#include <stdlib.h>

#include "scrutineer.h"

#ifdef MENDED
#define FAULTY 0
#else
#define FAULTY 1
#endif

enum { VALID, SIZES, SIZE };
static const ScrSlot SLOTS[] = {{"valid", SCR_BOOL, SCR_READ_ONE},
                                {"sizes", SCR_F32, SCR_READ_ROW},
                                {"size", SCR_F32, SCR_WRITE_ONE}};

static float *sizes_of(const ScrRun *run, size_t env) { return SCR_ROW(float, run, SIZES, env); }

static void report(const ScrRun *run, size_t env, float size) {
  *SCR_ROW(float, run, SIZE, env) = *SCR_ROW(bool, run, VALID, env) ? size : 0;
}

static ScrStatus marks_its_source(const void *data, const ScrRun *run) {
  (void)data;
  for (size_t env = run->first; env < run->first + run->count; ++env) {
    report(run, env, sizes_of(run, env)[0]);
    if (FAULTY) sizes_of(run, env)[1] = -1;
  }
  return SCR_OK;
}

/* Reads the element before its row. That is usually padding, so the mistake changes the result only
 * when the source is a view of a larger batch. */
static ScrStatus looks_before_its_row(const void *data, const ScrRun *run) {
  (void)data;
  for (size_t env = run->first; env < run->first + run->count; ++env) {
    const float *sizes = sizes_of(run, env);
    report(run, env, FAULTY && sizes[-1] > sizes[0] ? sizes[-1] : sizes[0]);
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer buffers[SCR_LEN(SLOTS)];
  uint64_t kernel;
} State;

static ScrStatus step(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->buffers[VALID]), scr_buffer(s->buffers[SIZES]),
             scr_buffer(s->buffers[SIZE]));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *kernel, const ScrContext *ctx, ScrInstance *instance) {
  State *s = malloc(sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  ScrChannel size = {.size = sizeof size, .name = "size", .element = SCR_F32};
  s->buffers[VALID] = SCR_CALL(ctx, read_channel, "valid", SCR_BOOL);
  s->buffers[SIZES] = SCR_CALL(ctx, read_channel, "half_size", SCR_F32);
  s->buffers[SIZE] = SCR_CALL(ctx, output, &size);
  s->kernel = SCR_CALL(ctx, kernel, kernel);
  *instance = (ScrInstance){.size = sizeof *instance, .state = s, .step = step, .drop = drop};
  return SCR_OK;
}

static const char *const FIELDS[] = {"valid", "half_size"};

#define COMPONENT(function)                                                                      \
  static const ScrKernel function##_kernel = {.size = sizeof(ScrKernel), .name = #function,      \
      .slots = SLOTS, .slot_count = SCR_LEN(SLOTS), .run = function};                            \
  static const ScrPlugin function##_plugin = {.size = sizeof(ScrPlugin), .kind = SCR_COMPONENT,  \
      .name = #function, .factory = &function##_kernel, .build = build, .made_for = "gates",     \
      .required = SCR_NAMES(FIELDS)}

COMPONENT(marks_its_source);
COMPONENT(looks_before_its_row);

SCR_EXPORT_PLUGINS(&marks_its_source_plugin, &looks_before_its_row_plugin)
