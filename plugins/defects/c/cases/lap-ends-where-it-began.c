/* A lap of a ring ends on the starting square, so the final observation of a finished lap truly equals
 * the next first one. */
#include "games.h"

enum { RING = 12, LIMIT = 30 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick, travelled;
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void start(Env *e) {
  e->tick = 0;
  e->travelled = 0;
  *(int32_t *)e->io.observations = 0;
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  start(e);
}

static void step(void *env) {
  Env *e = env;
  bool slipped = below(&e->rng, 5) == 0;
  if (!slipped) e->travelled += *(int32_t *)e->io.actions;
  *(int32_t *)e->io.observations = e->travelled % RING;
  *e->io.reward = e->travelled == RING;
  *e->io.terminal = e->travelled == RING;
  *e->io.truncation = ++e->tick == LIMIT;
  if (*e->io.terminal || *e->io.truncation) {
    *(int32_t *)e->io.final_observations = e->travelled % RING;
    start(e);
  }
}

static const ScrEnv ENV = {
    .observations = {SCR_I32, 1, 0, RING - 1},
    .actions = {SCR_I32, 1, 0, 1},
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

SCR_EXPORT_ENV(lap_ends_where_it_began, &ENV)
