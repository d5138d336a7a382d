/* The discrete action is stored as a float and read as an integer, so it never matches a move. */
// fails: env.actions
#include "games.h"

enum { WIDTH = 9, HEIGHT = 8, LIMIT = 64, LEFT = 1, RIGHT = 2 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int tick, paddle, ball;
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void show(Env *e) {
  float *seen = e->io.observations;
  seen[0] = (float)e->paddle / WIDTH;
  seen[1] = (float)e->ball / WIDTH;
  seen[2] = (float)(e->tick % HEIGHT) / HEIGHT;
}

static void start(Env *e) {
  e->tick = 0;
  e->paddle = below(&e->rng, WIDTH);
  e->ball = below(&e->rng, WIDTH);
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  e->rng = seed;
  start(e);
  show(e);
}

static void step(void *env) {
  Env *e = env;
#ifdef MENDED
  int move = (int)*(float *)e->io.actions;
#else
  int move = *(int *)e->io.actions;
#endif
  if (*e->io.truncation) start(e);
  *e->io.reward = 0;
  e->paddle = clamp(e->paddle + (move == RIGHT) - (move == LEFT), 0, WIDTH - 1);
  if (++e->tick % HEIGHT == 0) {
    *e->io.reward = e->paddle == e->ball ? 1 : -1;
    e->ball = below(&e->rng, WIDTH);
  }
  *e->io.truncation = e->tick == LIMIT;
  show(e);
}

static const ScrEnv ENV = {
    .observations = {SCR_F32, 3, 0, 1},
    .actions = {SCR_F32, 1, 0, 2, .discrete = true},
    .rewards = {-1, 1},
    .max_steps = LIMIT,
    .truncates = true,
    .resets = SCR_BEFORE_NEXT_STEP,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(float_action_read_as_an_integer, &ENV)
