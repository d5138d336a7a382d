/* In an env that never ends, the target moves every 300 steps by a stream that all envs share. */
// fails: determinism
#include <math.h>
#include <stdlib.h>

#include "scrutineer.h"

enum { PERIOD = 300 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng, steps;
  float place, target;
} Chase;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

/* From 0 up to 1. */
static float unit(uint64_t *rng) { return (float)(next(rng) >> 40) / (1 << 24); }

static void observe(Chase *chase) {
  float *seen = chase->io.observations;
  seen[0] = chase->place;
  seen[1] = chase->target;
}

static void *init(const ScrEnvIo *io) {
  Chase *chase = calloc(1, sizeof *chase);
  if (!chase) return NULL;
  chase->io = *io;
  return chase;
}

static void reset(void *env, uint64_t seed) {
  Chase *chase = env;
  chase->rng = seed;
  chase->steps = 0;
  chase->place = unit(&chase->rng);
  chase->target = unit(&chase->rng);
  observe(chase);
}

static void step(void *env) {
  Chase *chase = env;
  chase->place =
      fminf(fmaxf(chase->place + 0.02f * (float)*(const int32_t *)chase->io.actions, 0), 1);
  if (++chase->steps % PERIOD == 0) {
#ifdef MENDED
    chase->target = unit(&chase->rng);
#else
    static uint64_t respawns = 1;
    chase->target = unit(&respawns);
#endif
  }
  *chase->io.reward = -fabsf(chase->place - chase->target);
  observe(chase);
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, 2, 0, 1},
    .actions = {SCR_I32, 1, -1, 1},
    .rewards = {-1, 0},
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(chase, &ENV)
