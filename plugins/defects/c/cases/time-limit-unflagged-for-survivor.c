/* At its limit it starts again with no flag; random play leaves the lane long before that. */
// fails: env.episodes
#include <stdlib.h>

#include "scrutineer.h"

enum { HALF_LANE = 6, GUST_EVERY = 5, LIMIT = 250 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int offset, wind, steps;
} Car;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

/* From 0 up to 1. */
static float unit(uint64_t *rng) { return (float)(next(rng) >> 40) / (1 << 24); }

static void observe(Car *car) {
  float *seen = car->io.observations;
  seen[0] = (float)car->offset / HALF_LANE;
  seen[1] = unit(&car->rng);
}

static void start(Car *car) {
  car->offset = (int)(next(&car->rng) % 3) - 1;
  car->wind = next(&car->rng) % 2 ? 1 : -1;
  car->steps = 0;
}

static void *init(const ScrEnvIo *io) {
  Car *car = calloc(1, sizeof *car);
  if (!car) return NULL;
  car->io = *io;
  return car;
}

static void reset(void *env, uint64_t seed) {
  Car *car = env;
  car->rng = seed;
  start(car);
  observe(car);
}

static void step(void *env) {
  Car *car = env;
  car->offset += *(const int32_t *)car->io.actions;
  if (car->steps % GUST_EVERY == 0 && abs(car->offset) < HALF_LANE) car->offset += car->wind;
  *car->io.reward = 1 - (float)abs(car->offset) / HALF_LANE;
  bool has_crashed = abs(car->offset) == HALF_LANE, is_late = ++car->steps == LIMIT;
#ifdef MENDED
  *car->io.terminal = has_crashed || is_late;
#else
  *car->io.terminal = has_crashed;
#endif
  if (has_crashed || is_late) start(car);
  observe(car);
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, 2, -1, 1},
    .actions = {SCR_I32, 1, -1, 1},
    .rewards = {0, 1},
    .max_steps = LIMIT,
    .resets_itself = true,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(lane, &ENV)
