/* The reward for a berry is left from the version with one agent, and goes to agent 0. The cost of a
 * move is indexed properly. */
// fails: env.agents
#include "games.h"

enum { FIELD = 8, LIMIT = 40, MOST = 6 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick, berry, place[MOST];
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static int agents(const Env *e) { return (int)e->io.params[0]; }

static void show(Env *e) {
  int32_t *seen = e->io.observations;
  for (int i = 0; i < agents(e); i++) {
    seen[2 * i] = e->place[i];
    seen[2 * i + 1] = e->berry;
  }
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  e->tick = 0;
  e->berry = below(&e->rng, FIELD);
  for (int i = 0; i < agents(e); i++) e->place[i] = below(&e->rng, FIELD);
  show(e);
}

static void step(void *env) {
  Env *e = env;
  const int32_t *move = e->io.actions;
  e->tick++;
  for (int i = 0; i < agents(e); i++) {
    e->place[i] = clamp(e->place[i] + move[i], 0, FIELD - 1);
    if (move[i] != 0) e->io.reward[i] -= 0.01f;
    if (e->place[i] == e->berry) {
#ifdef MENDED
      e->io.reward[i] += 1;
#else
      e->io.reward[0] += 1;
#endif
      e->berry = below(&e->rng, FIELD);
    }
    e->io.truncation[i] = e->tick == LIMIT;
  }
  show(e);
}

static const char *configure(ScrEnv *env, const double *params) {
  env->agents = (size_t)params[0];
  return NULL;
}

static const ScrParam PARAMS[] = {
    {sizeof(ScrParam), "foragers", NULL, SCR_PARAM_INT, SCR_HAS_MIN | SCR_HAS_MAX, 3, 1, MOST},
};
static const ScrEnv ENV = {
    .observations = {SCR_I32, 2, 0, FIELD - 1},
    .actions = {SCR_I32, 1, -1, 1},
    .rewards = {-1, MOST},
    .max_steps = LIMIT,
    .truncates = true,
    .params = PARAMS,
    .param_count = SCR_LEN(PARAMS),
    .configure = configure,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(first_forager_gets_every_berry, &ENV)
