/* At the end of each 60-step episode a new summary replaces the last, which is not freed. */
// fails: memory.leaks
#include <stdlib.h>
#include <string.h>

#include "scrutineer.h"

enum { ARMS = 4, LIMIT = 60 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int steps;
  float rewards[LIMIT];
  float *summary;
} Bandit;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

/* From 0 up to 1. */
static float unit(uint64_t *rng) { return (float)(next(rng) >> 40) / (1 << 24); }

static void observe(Bandit *bandit) {
  float *hints = bandit->io.observations;
  for (int i = 0; i < ARMS; i++) hints[i] = unit(&bandit->rng);
}

static void summarize(Bandit *bandit) {
#ifdef MENDED
  free(bandit->summary);
#endif
  bandit->summary = malloc(sizeof bandit->rewards); // Blamed
  if (bandit->summary) memcpy(bandit->summary, bandit->rewards, sizeof bandit->rewards);
}

static void *init(const ScrEnvIo *io) {
  Bandit *bandit = calloc(1, sizeof *bandit);
  if (!bandit) return NULL;
  bandit->io = *io;
  return bandit;
}

static void reset(void *env, uint64_t seed) {
  Bandit *bandit = env;
  bandit->rng = seed;
  bandit->steps = 0;
  observe(bandit);
}

static void step(void *env) {
  Bandit *bandit = env;
  const float *hints = bandit->io.observations;
  *bandit->io.reward = bandit->rewards[bandit->steps] = hints[*(const int32_t *)bandit->io.actions];
  observe(bandit);
  if (++bandit->steps == LIMIT) {
    summarize(bandit);
    *bandit->io.terminal = 1;
  }
}

static void destroy(void *env) {
  Bandit *bandit = env;
  free(bandit->summary);
  free(bandit);
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, ARMS, 0, 1},
    .actions = {SCR_I32, 1, 0, ARMS - 1},
    .rewards = {0, 1},
    .max_steps = LIMIT,
    .init = init,
    .reset = reset,
    .step = step,
    .close = destroy,
};

SCR_EXPORT_ENV(bandit, &ENV)
