/* The battery was added as an observation later, and its final value is copied after the reset. The
 * final place is right. */
// fails: env.final_observation
#include <math.h>

#include "games.h"

enum { LIMIT = 50 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick;
} Env;

static float clampf(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void start(Env *e) {
  float *place = e->io.observations;
  float *battery = e->io.more_observations[0];
  e->tick = 0;
  *place = unit(&e->rng) - 0.5f;
  *battery = 0.8f + 0.2f * unit(&e->rng);
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  start(e);
}

static void step(void *env) {
  Env *e = env;
  float *place = e->io.observations;
  float *battery = e->io.more_observations[0];
  float *final_battery = e->io.more_final_observations[0];
  float drive = *(float *)e->io.actions;
  *place = clampf(*place + 0.1f * drive, -5, 5);
  *battery = fmaxf(*battery - 0.005f - 0.025f * fabsf(drive), 0);
  *e->io.reward = drive;
  *e->io.terminal = *battery == 0;
  *e->io.truncation = ++e->tick == LIMIT;
  if (*e->io.terminal || *e->io.truncation) {
    *(float *)e->io.final_observations = *place;
#ifdef MENDED
    *final_battery = *battery;
    start(e);
#else
    start(e);
    *final_battery = *battery;
#endif
  }
}

static const ScrSpace MORE[] = {{SCR_F32, 1, 0, 1, "battery"}};
static const ScrEnv ENV = {
    .observations = {SCR_F32, 1, -5, 5, "place"},
    .more_observations = SCR_SPACES(MORE),
    .actions = {SCR_F32, 1, -1, 1},
    .rewards = {-1, 1},
    .max_steps = LIMIT,
    .truncates = true,
    .resets = SCR_SAME_STEP,
    .gives_final_observations = true,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(second_final_observation_is_the_next_first, &ENV)
