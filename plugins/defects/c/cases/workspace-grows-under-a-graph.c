/* A process-wide workspace is freed and made again for a bigger instance, while earlier graphs keep
 * its old address. */
// fails: memory.bounds
#include <pthread.h>
#include "scrutineer.h"

enum { POINTS = 128 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static float *workspace;
static size_t workspace_len;

static void reserve(size_t len) {
  pthread_mutex_lock(&lock);
  if (len > workspace_len) {
    free(workspace); /* A graph may still hold it. */
    workspace = malloc(len * sizeof(float)), workspace_len = len; // Blamed
  }
  pthread_mutex_unlock(&lock);
}

/* Blurs twice, through the workspace. */
static const ScrSlot SLOTS[] = {{"workspace", SCR_U64, SCR_VALUE},
                                {"seed", SCR_U64, SCR_READ_ONE},
                                {"blurred", SCR_F32, SCR_WRITE_ROW}};
static ScrStatus blur(const void *data, const ScrRun *run) {
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    float *half = (float *)*SCR_ROW(uint64_t, run, 0, env) + env * POINTS,
          *out = SCR_ROW(float, run, 2, env);
    float in[POINTS];
    uint64_t state = *SCR_ROW(uint64_t, run, 1, env);
    for (int i = 0; i < POINTS; i++) {
      uint64_t z = state += 0x9E3779B97F4A7C15u;
      z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u, z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
      in[i] = (z >> 40) / 16777216.0f;
    }
    for (int i = 0; i < POINTS; i++) half[i] = 0.5f * (in[i] + in[(i + 1) % POINTS]);
    for (int i = 0; i < POINTS; i++) out[i] = 0.5f * (half[i] + half[(i + POINTS - 1) % POINTS]);
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer seeds, blurred;
  uint64_t blur;
  float *own;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  uint64_t address = (uint64_t)(s->own ? s->own : workspace);
  SCR_LAUNCH(ctx, s->blur, 1, scr_value(SCR_U64, &address), scr_buffer(s->seeds),
             scr_buffer(s->blurred));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  free(((State *)state)->own), free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  State *s = calloc(1, sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
#ifdef MENDED
  s->own = malloc(ctx->envs * POINTS * sizeof(float));
#else
  reserve(ctx->envs * POINTS);
#endif
  size_t shape = POINTS;
  s->seeds = SCR_SEEDS(ctx);
  ScrChannel blurred = {
      .size = sizeof blurred, .name = "blurred", .element = SCR_F32, .shape = &shape, .rank = 1};
  s->blurred = SCR_CALL(ctx, output, &blurred);
  ScrKernel blur_k = {.size = sizeof(ScrKernel),
                      .name = "blur",
                      .run = blur,
                      .slots = SLOTS,
                      .slot_count = SCR_LEN(SLOTS)};
  s->blur = SCR_CALL(ctx, kernel, &blur_k);
  instance->state = s, instance->drop = drop;
  instance->generate = generate;
  return SCR_OK;
}

static const ScrPlugin PLUGIN = {.size = sizeof(ScrPlugin),
                                 .kind = SCR_GENERATOR,
                                 .name = "blur",
                                 .flags = SCR_NO_CUDA,
                                 .build = build};
SCR_EXPORT_PLUGINS(&PLUGIN)
