/* The generator makes normal numbers in pairs. A snapshot has its state, but not the spare number. */
// fails: env.snapshot
#include <math.h>

#include "games.h"

enum { LIMIT = 40 };

typedef struct {
  bool full;
  float value;
} Spare;

typedef struct {
  uint64_t rng;
  int tick;
  float heat;
#ifdef MENDED
  Spare spare;
#endif
} Saved;

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick;
  float heat;
  Spare spare;
} Env;

static float clampf(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static float normal(Env *e) {
  if (e->spare.full) {
    e->spare.full = false;
    return e->spare.value;
  }
  float radius = sqrtf(-2 * logf(1 - unit(&e->rng)));
  float angle = 6.2831853f * unit(&e->rng);
  e->spare.full = true;
  e->spare.value = radius * sinf(angle);
  return radius * cosf(angle);
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  e->tick = 0;
  e->spare.full = false;
  e->heat = unit(&e->rng);
  *(float *)e->io.observations = e->heat;
}

static void step(void *env) {
  Env *e = env;
  e->heat = clampf(e->heat + 0.2f * *(float *)e->io.actions + 0.1f * normal(e), -5, 5);
  *(float *)e->io.observations = e->heat;
  *e->io.reward = -fabsf(e->heat);
  *e->io.truncation = ++e->tick == LIMIT;
}

static void save(void *env, void *state) {
  Env *e = env;
  Saved *saved = state;
  saved->rng = e->rng;
  saved->tick = e->tick;
  saved->heat = e->heat;
#ifdef MENDED
  saved->spare = e->spare;
#endif
}

static void restore(void *env, const void *state) {
  Env *e = env;
  const Saved *saved = state;
  e->rng = saved->rng;
  e->tick = saved->tick;
  e->heat = saved->heat;
#ifdef MENDED
  e->spare = saved->spare;
#endif
  *(float *)e->io.observations = e->heat;
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, 1, -5, 5},
    .actions = {SCR_F32, 1, -1, 1},
    .rewards = {-5, 0},
    .max_steps = LIMIT,
    .truncates = true,
    .state_bytes = sizeof(Saved),
    .save = save,
    .restore = restore,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(snapshot_omits_the_spare_gaussian, &ENV)
