/* The flags are the env's own. A step clears `terminal`, but only a fall clears `truncation`, so after a
 * time-out every step looks like one until the walker falls. */
// fails: env.episodes
#include "games.h"

enum { LIMIT = 40, EDGE = 6 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick, place;
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void start(Env *e) {
  e->tick = 0;
  e->place = below(&e->rng, 5) - 2;
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  start(e);
  *(int32_t *)e->io.observations = e->place;
}

static void step(void *env) {
  Env *e = env;
  *e->io.reward = 0;
  *e->io.terminal = 0;
#ifdef MENDED
  *e->io.truncation = 0;
#endif
  e->place += *(int32_t *)e->io.actions + below(&e->rng, 3) - 1;
  if (abs(e->place) >= EDGE) {
    *e->io.reward = -1;
    *e->io.terminal = 1;
    *e->io.truncation = 0;
    start(e);
  } else if (++e->tick == LIMIT) {
    *e->io.truncation = 1;
    start(e);
  }
  *(int32_t *)e->io.observations = e->place;
}

static const ScrEnv ENV = {
    .observations = {SCR_I32, 1, -EDGE, EDGE},
    .actions = {SCR_I32, 1, -1, 1},
    .rewards = {-1, 0},
    .max_steps = LIMIT,
    .truncates = true,
    .resets = SCR_SAME_STEP,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(truncation_sticks_until_the_next_fall, &ENV)
