/* The mask of the second action uses `<` for `<=`, so a player with no coins may not even bid 0. */
// fails: env.actions
#include "games.h"

enum { LOTS = 3, BIDS = 5, PURSE = 20, LIMIT = 30 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick, coins, worth[LOTS];
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void deal(Env *e) {
  int32_t *seen = e->io.observations;
  for (int lot = 0; lot < LOTS; lot++) {
    e->worth[lot] = below(&e->rng, 10);
    seen[lot] = e->worth[lot];
  }
  seen[LOTS] = e->coins;
  for (int bid = 0; bid < BIDS; bid++) {
#ifdef MENDED
    e->io.more_masks[0][bid] = bid <= e->coins;
#else
    e->io.more_masks[0][bid] = bid < e->coins;
#endif
  }
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  e->tick = 0;
  e->coins = PURSE;
  deal(e);
}

static void step(void *env) {
  Env *e = env;
  int lot = *(int32_t *)e->io.actions;
  int bid = *(int32_t *)e->io.more_actions[0];
  if (bid > below(&e->rng, BIDS)) {
    e->coins = clamp(e->coins - bid, 0, PURSE);
    *e->io.reward = (float)e->worth[lot];
  }
  /* The fee for a seat. */
  if (++e->tick % 10 == 0 && e->coins > 0) e->coins--;
  *e->io.terminal = e->tick == LIMIT;
  deal(e);
}

static const ScrSpace MORE[] = {{SCR_I32, 1, 0, BIDS - 1, "bid", .masked = true}};
static const ScrEnv ENV = {
    .observations = {SCR_I32, LOTS + 1, 0, PURSE},
    .actions = {SCR_I32, 1, 0, LOTS - 1, "lot"},
    .more_actions = SCR_SPACES(MORE),
    .rewards = {0, 9},
    .max_steps = LIMIT,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(broke_bidder_has_no_legal_bid, &ENV)
