/* The final observation is copied after the next episode has been started. */
// fails: env.final_observation
#include <math.h>

#include "games.h"

enum { LIMIT = 100 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick;
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void start(Env *e) {
  float *pole = e->io.observations;
  e->tick = 0;
  pole[0] = 0.1f * unit(&e->rng) - 0.05f;
  pole[1] = 0.1f * unit(&e->rng) - 0.05f;
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  start(e);
}

static void step(void *env) {
  Env *e = env;
  float *pole = e->io.observations;
  float push = *(float *)e->io.actions == 1 ? 1 : -1;
  pole[0] += 0.02f * pole[1];
  pole[1] += 0.02f * (15 * sinf(pole[0]) - 10 * push);
  *e->io.reward = 1;
  *e->io.terminal = fabsf(pole[0]) > 0.21f;
  *e->io.truncation = ++e->tick == LIMIT;
  if (*e->io.terminal || *e->io.truncation) {
#ifdef MENDED
    memcpy(e->io.final_observations, pole, 2 * sizeof *pole);
    start(e);
#else
    start(e);
    memcpy(e->io.final_observations, pole, 2 * sizeof *pole);
#endif
  }
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, 2, -10, 10},
    .actions = {SCR_F32, 1, 0, 1, .discrete = true},
    .rewards = {0, 1},
    .max_steps = LIMIT,
    .truncates = true,
    .resets = SCR_SAME_STEP,
    .gives_final_observations = true,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(final_observation_copied_after_the_reset, &ENV)
