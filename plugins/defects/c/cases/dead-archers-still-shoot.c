/* The loop that moves skips the dead, but the loop that shoots does not. */
// fails: env.agents
#include "games.h"

enum { AGENTS = 4, LANES = 6, HEALTH = 5, LIMIT = 60 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick, lane[AGENTS], health[AGENTS];
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void show(Env *e) {
  int32_t *seen = e->io.observations;
  for (int i = 0; i < AGENTS; i++) {
    seen[2 * i] = e->lane[i];
    seen[2 * i + 1] = e->health[i];
  }
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  e->tick = 0;
  for (int i = 0; i < AGENTS; i++) {
    e->lane[i] = below(&e->rng, LANES);
    e->health[i] = HEALTH;
    e->io.alive[i] = 1;
  }
  show(e);
}

static void step(void *env) {
  Env *e = env;
  const int32_t *move = e->io.actions;
  const int32_t *aim = e->io.more_actions[0];
  e->tick++;
  for (int i = 0; i < AGENTS; i++) {
    if (!e->io.alive[i]) continue;
    e->lane[i] = clamp(e->lane[i] + move[i], 0, LANES - 1);
  }
  for (int i = 0; i < AGENTS; i++) {
#ifdef MENDED
    if (!e->io.alive[i]) continue;
#endif
    for (int j = 0; j < AGENTS; j++) {
      if (j != i && e->health[j] > 0 && e->lane[j] == aim[i]) e->health[j]--;
    }
  }
  for (int i = 0; i < AGENTS; i++) {
    if (!e->io.alive[i]) continue;
    e->io.reward[i] = e->health[i] > 0 ? 0.1f : -1;
    e->io.terminal[i] = e->health[i] == 0;
    e->io.truncation[i] = e->tick == LIMIT;
    e->io.alive[i] = e->health[i] > 0 && e->tick < LIMIT;
  }
  show(e);
}

static const ScrSpace MORE[] = {{SCR_I32, 1, 0, LANES - 1, "aim"}};
static const ScrEnv ENV = {
    .observations = {SCR_I32, 2, 0, 5},
    .actions = {SCR_I32, 1, -1, 1, "move"},
    .more_actions = SCR_SPACES(MORE),
    .rewards = {-1, 1},
    .max_steps = LIMIT,
    .agents = AGENTS,
    .agents_leave = true,
    .truncates = true,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(dead_archers_still_shoot, &ENV)
