/* A fish that is eaten stops being alive, but its terminal flag is not set. Starving is reported. */
// fails: env.agents
#include "games.h"

enum { AGENTS = 3, POND = 20, LIMIT = 50, FULL = 40 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick, place[AGENTS], energy[AGENTS];
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void show(Env *e) {
  int32_t *seen = e->io.observations;
  for (int i = 0; i < AGENTS; i++) {
    seen[2 * i] = e->place[i];
    seen[2 * i + 1] = e->energy[i];
  }
}

static void start(Env *e) {
  e->tick = 0;
  for (int i = 0; i < AGENTS; i++) {
    e->place[i] = below(&e->rng, POND);
    e->energy[i] = FULL - below(&e->rng, 10);
    e->io.alive[i] = 1;
  }
  show(e);
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  start(e);
}

static void eat(Env *e, int eater, int prey) {
  e->energy[eater] = FULL;
  e->io.reward[eater] = 1;
  e->io.alive[prey] = 0;
#ifdef MENDED
  e->io.terminal[prey] = 1;
#endif
}

static void step(void *env) {
  Env *e = env;
  const int32_t *move = e->io.actions;
  int living = 0;
  for (int i = 0; i < AGENTS; i++) {
    living += e->io.alive[i];
    e->io.reward[i] = 0;
    e->io.terminal[i] = 0;
    e->io.truncation[i] = 0;
  }
  if (living == 0) {
    start(e);
    return;
  }
  e->tick++;
  for (int i = 0; i < AGENTS; i++) {
    if (!e->io.alive[i]) continue;
    e->place[i] = (e->place[i] + move[i] + POND) % POND;
    e->energy[i]--;
    for (int j = 0; j < AGENTS; j++) {
      if (e->io.alive[j] && e->place[j] == e->place[i] && e->energy[j] < e->energy[i]) eat(e, i, j);
    }
  }
  for (int i = 0; i < AGENTS; i++) {
    if (!e->io.alive[i]) continue;
    e->io.terminal[i] = e->energy[i] == 0;
    e->io.truncation[i] = e->tick == LIMIT;
    e->io.alive[i] = e->energy[i] > 0 && e->tick < LIMIT;
  }
  show(e);
}

static const ScrEnv ENV = {
    .observations = {SCR_I32, 2, 0, FULL},
    .actions = {SCR_I32, 1, -1, 1},
    .rewards = {0, 1},
    .max_steps = LIMIT,
    .agents = AGENTS,
    .agents_leave = true,
    .truncates = true,
    .resets = SCR_NEXT_STEP,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(eaten_fish_leaves_without_a_flag, &ENV)
