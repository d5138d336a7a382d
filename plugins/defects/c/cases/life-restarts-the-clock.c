/* Losing a life restarts the clock of the time limit, so a player who survives long enough outlasts
 * the limit. */
// fails: env.episodes
#include "scrutineer.h"

enum { LIMIT = 200, LIVES = 3, PATIENCE = 8 };
typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick, lives, lane, misses;
} Env;

static uint64_t draw(uint64_t *state) {
  uint64_t z = (*state += 0x9E3779B97F4A7C15u);
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
  return z ^ (z >> 31);
}

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void show(Env *e) { *(int32_t *)e->io.observations = e->lane = (int)(draw(&e->rng) % 4); }

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed, e->tick = e->misses = 0, e->lives = LIVES;
  show(e);
}

/* Shoot at the lane that is shown. Eight misses cost a life. */
static void step(void *env) {
  Env *e = env;
  e->tick++;
  if (*(int32_t *)e->io.actions == e->lane)
    *e->io.reward = 1;
  else if (++e->misses == PATIENCE) {
    e->lives--, e->misses = 0;
#ifndef MENDED
    e->tick = 0;
#endif
  }
  *e->io.terminal = e->lives == 0 || e->tick == LIMIT;
  show(e);
}

static const ScrEnv ENV = {.observations = {SCR_I32, 1, 0, 3},
                           .actions = {SCR_I32, 1, 0, 3},
                           .rewards = {0, 1},
                           .max_steps = LIMIT,
                           .init = init,
                           .reset = reset,
                           .step = step,
                           .close = free};
SCR_EXPORT_ENV(life_restarts_clock, &ENV)
