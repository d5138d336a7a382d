/* A bandit: the observation never changes, and every step ends an episode. */
#include "games.h"

enum { ARMS = 5 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  *(float *)e->io.observations = 0;
}

static void step(void *env) {
  Env *e = env;
  int arm = *(int32_t *)e->io.actions;
  *e->io.reward = unit(&e->rng) < 0.4f + 0.02f * (float)arm;
  *e->io.terminal = 1;
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, 1, 0, 1},
    .actions = {SCR_I32, 1, 0, ARMS - 1},
    .rewards = {0, 1},
    .max_steps = 1,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(bandit, &ENV)
