/* A batch of over 2,048 envs sums each env's points by a tree and a smaller one in order, so they
 * round differently. */
// fails: batch_independence.sizes
#include <math.h>
#include "scrutineer.h"

enum { POINTS = 128, LARGE_BATCH = 2048 };

static const ScrSlot SLOTS[] = {{"height", SCR_F32, SCR_READ_ROW},
                                {"mean", SCR_F32, SCR_WRITE_ONE}};
static ScrStatus mean_in_order(const void *data, const ScrRun *run) {
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    float sum = 0;
    for (int i = 0; i < POINTS; i++) sum += SCR_ROW(float, run, 0, env)[i];
    *SCR_ROW(float, run, 1, env) = sum / POINTS;
  }
  return SCR_OK;
}

static ScrStatus mean_by_tree(const void *data, const ScrRun *run) {
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    float partial[POINTS];
    memcpy(partial, SCR_ROW(float, run, 0, env), sizeof partial);
    for (int half = POINTS / 2; half; half /= 2)
      for (int i = 0; i < half; i++) partial[i] += partial[i + half];
    *SCR_ROW(float, run, 1, env) = partial[0] / POINTS;
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer height, mean;
  uint64_t mean_in_order, mean_by_tree;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
#ifdef MENDED
  uint64_t kernel = s->mean_by_tree;
#else
  uint64_t kernel = ctx->envs > LARGE_BATCH ? s->mean_by_tree : s->mean_in_order;
#endif
  SCR_LAUNCH(ctx, kernel, 1, scr_buffer(s->height), scr_buffer(s->mean));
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
  s->height = SCR_CALL(ctx, read_channel, "height", SCR_F32);
  ScrChannel mean = {.size = sizeof mean, .name = "mean", .element = SCR_F32};
  s->mean = SCR_CALL(ctx, output, &mean);
  ScrKernel mean_in_order_k = {.size = sizeof(ScrKernel),
                               .name = "mean_in_order",
                               .run = mean_in_order,
                               .slots = SLOTS,
                               .slot_count = SCR_LEN(SLOTS)};
  s->mean_in_order = SCR_CALL(ctx, kernel, &mean_in_order_k);
  ScrKernel mean_by_tree_k = {.size = sizeof(ScrKernel),
                              .name = "mean_by_tree",
                              .run = mean_by_tree,
                              .slots = SLOTS,
                              .slot_count = SCR_LEN(SLOTS)};
  s->mean_by_tree = SCR_CALL(ctx, kernel, &mean_by_tree_k);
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

static const ScrPlugin PLUGIN = {.size = sizeof(ScrPlugin),
                                 .kind = SCR_STAGE,
                                 .name = "mean_height",
                                 .flags = SCR_UNSEEDED | SCR_NO_CUDA,
                                 .build = build,
                                 .read_inputs = read_inputs};
SCR_EXPORT_PLUGINS(&PLUGIN)
