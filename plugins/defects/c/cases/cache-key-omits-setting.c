/* Specialised filters are cached for the process under their radius alone, so the first `shape`
 * built decides for all. */
// fails: instances.isolated
#include <math.h>
#include <pthread.h>
#include "scrutineer.h"

enum { POINTS = 128, MAX_RADIUS = 8 };

typedef struct Filter {
  int radius, shape;
  float taps[2 * MAX_RADIUS + 1];
  struct Filter *next;
} Filter;
static Filter *cache;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static Filter *specialise(int radius, int shape) {
  pthread_mutex_lock(&lock);
  Filter *f = cache;
#ifdef MENDED
  while (f && (f->radius != radius || f->shape != shape)) f = f->next;
#else
  while (f && f->radius != radius) f = f->next; /* BUG: `shape` was added later */
#endif
  if (!f && (f = calloc(1, sizeof *f))) {
    float sum = 0;
    for (int k = -radius; k <= radius; k++)
      sum += f->taps[k + radius] = shape ? radius + 1 - abs(k) : 1;
    for (int k = 0; k <= 2 * radius; k++) f->taps[k] /= sum;
    f->radius = radius, f->shape = shape, f->next = cache, cache = f;
  }
  pthread_mutex_unlock(&lock);
  return f;
}

static const ScrSlot SLOTS[] = {{"height", SCR_F32, SCR_READ_ROW},
                                {"smooth", SCR_F32, SCR_WRITE_ROW}};
static ScrStatus convolve(const void *data, const ScrRun *run) {
  const Filter *f = data;
  for (uint64_t env = run->first; env < run->first + run->count; env++)
    for (int i = 0; i < POINTS; i++) {
      float sum = 0;
      for (int k = -f->radius; k <= f->radius; k++)
        sum += f->taps[k + f->radius] * SCR_ROW(float, run, 0, env)[(i + k + POINTS) % POINTS];
      SCR_ROW(float, run, 1, env)[i] = sum;
    }
  return SCR_OK;
}

typedef struct {
  ScrBuffer height, smooth;
  uint64_t convolve;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->convolve, 1, scr_buffer(s->height), scr_buffer(s->smooth));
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
  Filter *filter = specialise(SCR_PARAM(ctx, "radius"), SCR_PARAM(ctx, "shape"));
  size_t shape = POINTS;
  s->height = SCR_CALL(ctx, read_channel, "height", SCR_F32);
  ScrChannel smooth = {
      .size = sizeof smooth, .name = "smooth", .element = SCR_F32, .shape = &shape, .rank = 1};
  s->smooth = SCR_CALL(ctx, output, &smooth);
  ScrKernel convolve_k = {.size = sizeof(ScrKernel),
                          .name = "convolve",
                          .run = convolve,
                          .slots = SLOTS,
                          .slot_count = SCR_LEN(SLOTS),
                          .data = filter};
  s->convolve = SCR_CALL(ctx, kernel, &convolve_k);
  instance->state = s, instance->drop = drop;
  instance->generate = generate;
  return SCR_OK;
}

static ScrStatus read_inputs(const void *factory, const ScrInputs *inputs) {
  float samples[4][POINTS];
  for (int s = 0; s < 4; s++)
    for (int i = 0; i < POINTS; i++) samples[s][i] = 1.5f + sinf(0.37f * i * (s + 1) + s);
  const size_t shape[] = {4, POINTS};
  return inputs->add(inputs->sink, "height", SCR_F32, shape, 2, samples);
}

static const char *const SHAPES[] = {"box", "triangle"};
static const ScrParam PARAMS[] = {{.size = sizeof(ScrParam),
                                   .name = "radius",
                                   .kind = SCR_PARAM_INT,
                                   .flags = SCR_HAS_MIN | SCR_HAS_MAX,
                                   .default_value = 2,
                                   .min = 1,
                                   .max = MAX_RADIUS},
                                  {.size = sizeof(ScrParam),
                                   .name = "shape",
                                   .kind = SCR_PARAM_CHOICE,
                                   .choices = SHAPES,
                                   .choice_count = SCR_LEN(SHAPES)}};

static const ScrPlugin PLUGIN = {.size = sizeof(ScrPlugin),
                                 .kind = SCR_STAGE,
                                 .name = "smoother",
                                 .flags = SCR_UNSEEDED | SCR_NO_CUDA,
                                 .build = build,
                                 .read_inputs = read_inputs,
                                 .params = PARAMS,
                                 .param_count = SCR_LEN(PARAMS)};
SCR_EXPORT_PLUGINS(&PLUGIN)
