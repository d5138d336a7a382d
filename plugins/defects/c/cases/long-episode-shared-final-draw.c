/* The last reward of a 3,000-step episode is drawn from a stream that all envs share. */
// fails: determinism
#include <stdlib.h>

#include "scrutineer.h"

enum { LIMIT = 3000 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int steps;
} Market;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

/* From 0 up to 1. */
static float unit(uint64_t *rng) { return (float)(next(rng) >> 40) / (1 << 24); }

static void quote(Market *market) {
  float *prices = market->io.observations;
  for (int i = 0; i < 4; i++) prices[i] = unit(&market->rng);
}

static float closing_price(Market *market) {
#ifdef MENDED
  return unit(&market->rng);
#else
  static uint64_t auction = 1;
  (void)market;
  return unit(&auction);
#endif
}

static void *init(const ScrEnvIo *io) {
  Market *market = calloc(1, sizeof *market);
  if (!market) return NULL;
  market->io = *io;
  return market;
}

static void reset(void *env, uint64_t seed) {
  Market *market = env;
  market->rng = seed;
  market->steps = 0;
  quote(market);
}

static void step(void *env) {
  Market *market = env;
  const float *prices = market->io.observations;
  *market->io.reward = prices[*(const int32_t *)market->io.actions];
  quote(market);
  if (++market->steps == LIMIT) {
    *market->io.reward = closing_price(market);
    *market->io.terminal = 1;
  }
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, 4, 0, 1},
    .actions = {SCR_I32, 1, 0, 3},
    .rewards = {0, 1},
    .max_steps = LIMIT,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(trader, &ENV)
