/* Speed is not clamped, and leaves its range only if full thrust is held for some 70 steps. */
// fails: env.bounds
#include <math.h>
#include <stdlib.h>

#include "scrutineer.h"

enum { LIMIT = 200 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int steps;
  float speed;
} Sled;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

/* From 0 up to 1. */
static float unit(uint64_t *rng) { return (float)(next(rng) >> 40) / (1 << 24); }

static void observe(Sled *sled) {
  float *seen = sled->io.observations;
  seen[0] = sled->speed;
  seen[1] = unit(&sled->rng);
}

static void *init(const ScrEnvIo *io) {
  Sled *sled = calloc(1, sizeof *sled);
  if (!sled) return NULL;
  sled->io = *io;
  return sled;
}

static void reset(void *env, uint64_t seed) {
  Sled *sled = env;
  sled->rng = seed;
  sled->steps = 0;
  sled->speed = 0;
  observe(sled);
}

static void step(void *env) {
  Sled *sled = env;
  float thrust = *(const float *)sled->io.actions;
  sled->speed = 0.99f * sled->speed + 0.02f * thrust;
#ifdef MENDED
  sled->speed = fminf(fmaxf(sled->speed, -1), 1);
#endif
  *sled->io.reward = -fabsf(thrust);
  *sled->io.terminal = ++sled->steps == LIMIT;
  observe(sled);
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, 2, -1, 1},
    .actions = {SCR_F32, 1, -1, 1},
    .rewards = {-1, 0},
    .max_steps = LIMIT,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(sled, &ENV)
