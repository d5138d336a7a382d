/* A snapshot copies as many bytes of the field as it has cells, so only the first quarter is saved. */
// fails: env.snapshot
#include "games.h"

enum { LIMIT = 60 };

typedef struct {
  uint64_t rng;
  int tick, place;
} Core;

typedef struct {
  ScrEnvIo io;
  Core core;
  int cells;
  int32_t *grass;
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (!e) return NULL;
  e->io = *io;
  e->cells = (int)io->params[0];
  e->grass = calloc((size_t)e->cells, sizeof *e->grass);
  if (e->grass) return e;
  free(e);
  return NULL;
}

static void close_env(void *env) {
  Env *e = env;
  free(e->grass);
  free(e);
}

static void show(Env *e) {
  int32_t *seen = e->io.observations;
  seen[0] = e->core.place;
  seen[1] = e->grass[(e->core.place + 1) % e->cells];
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->core = (Core){seed, 0, 0};
  for (int i = 0; i < e->cells; i++) e->grass[i] = below(&e->core.rng, 4);
  show(e);
}

static void step(void *env) {
  Env *e = env;
  e->core.place = clamp(e->core.place + *(int32_t *)e->io.actions, 0, e->cells - 1);
  *e->io.reward = (float)e->grass[e->core.place];
  e->grass[e->core.place] = 0;
  *e->io.truncation = ++e->core.tick == LIMIT;
  show(e);
}

static void policy(void *env) {
  Env *e = env;
  *(int32_t *)e->io.actions = 1;
}

static size_t grass_bytes(const Env *e) {
#ifdef MENDED
  return (size_t)e->cells * sizeof *e->grass;
#else
  return (size_t)e->cells;
#endif
}

static void save(void *env, void *state) {
  Env *e = env;
  memcpy(state, &e->core, sizeof(Core));
  memcpy((char *)state + sizeof(Core), e->grass, grass_bytes(e));
}

static void restore(void *env, const void *state) {
  Env *e = env;
  memcpy(&e->core, state, sizeof(Core));
  memcpy(e->grass, (const char *)state + sizeof(Core), grass_bytes(e));
  show(e);
}

static const char *configure(ScrEnv *env, const double *params) {
  env->observations.high = params[0];
  env->state_bytes = sizeof(Core) + (size_t)params[0] * sizeof(int32_t);
  return NULL;
}

static const ScrParam PARAMS[] = {
    {sizeof(ScrParam), "cells", NULL, SCR_PARAM_INT, SCR_HAS_MIN | SCR_HAS_MAX, 32, 16, 64},
};
static const ScrEnv ENV = {
    .observations = {SCR_I32, 2, 0, 32},
    .actions = {SCR_I32, 1, -1, 1},
    .rewards = {0, 3},
    .max_steps = LIMIT,
    .truncates = true,
    .params = PARAMS,
    .param_count = SCR_LEN(PARAMS),
    .configure = configure,
    .state_bytes = sizeof(Core) + 32 * sizeof(int32_t),
    .save = save,
    .restore = restore,
    .policy = policy,
    .close = close_env,
    .init = init,
    .reset = reset,
    .step = step,
};

SCR_EXPORT_ENV(snapshot_copies_cells_for_bytes, &ENV)
