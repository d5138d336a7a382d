/* The old `done` flag, which includes the time limit, is still written to `terminal`. */
// fails: env.truncation
#include <math.h>

#include "games.h"

enum { LIMIT = 60 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick;
  float place, speed;
} Env;

static float clampf(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void show(Env *e) {
  float *seen = e->io.observations;
  seen[0] = e->place;
  seen[1] = e->speed;
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  e->tick = 0;
  e->place = unit(&e->rng) - 0.5f;
  e->speed = 0;
  show(e);
}

/* Keep a ball on a beam. */
static void step(void *env) {
  Env *e = env;
  float tilt = *(float *)e->io.actions;
  e->speed = clampf(e->speed + 0.01f * tilt, -0.2f, 0.2f);
  e->place += e->speed;
  bool fell = fabsf(e->place) > 1;
  bool timed_out = ++e->tick == LIMIT;
  *e->io.reward = !fell;
#ifdef MENDED
  *e->io.terminal = fell;
#else
  *e->io.terminal = fell || timed_out;
#endif
  *e->io.truncation = timed_out;
  show(e);
}

static const double LOWS[] = {-1.25, -0.25};
static const double HIGHS[] = {1.25, 0.25};
static const ScrEnv ENV = {
    .observations = {SCR_F32, 2, .lows = LOWS, .highs = HIGHS},
    .actions = {SCR_F32, 1, -1, 1},
    .rewards = {0, 1},
    .max_steps = LIMIT,
    .truncates = true,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(time_out_sets_both_flags, &ENV)
