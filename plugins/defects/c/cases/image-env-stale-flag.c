/* A flag set at an episode's end survives reset, and dims the 84x84x4 frames that follow. */
// fails: reset.exact
#include <stdlib.h>
#include <string.h>

#include "scrutineer.h"

enum { SIDE = 84, PLANES = 4, PIXELS = SIDE * SIDE * PLANES, LIMIT = 120 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int paddle, steps;
  bool is_over;
} Game;

/* SplitMix64. */
static uint64_t next(uint64_t *rng) {
  uint64_t z = *rng += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

static void render(Game *game) {
  uint8_t *pixels = game->io.observations;
  memset(pixels, game->is_over ? 20 : 90, PIXELS);
  for (int x = 0; x < SIDE; x++) pixels[x] = (uint8_t)next(&game->rng);
  pixels[PIXELS - SIDE + game->paddle] = 255;
}

static void *init(const ScrEnvIo *io) {
  Game *game = calloc(1, sizeof *game);
  if (!game) return NULL;
  game->io = *io;
  return game;
}

static void reset(void *env, uint64_t seed) {
  Game *game = env;
  game->rng = seed;
  game->paddle = SIDE / 2;
  game->steps = 0;
#ifdef MENDED
  game->is_over = false;
#endif
  render(game);
}

static void step(void *env) {
  Game *game = env;
  game->paddle = (game->paddle + SIDE + *(const int32_t *)game->io.actions) % SIDE;
  int ball = (int)(next(&game->rng) % SIDE);
  *game->io.reward = ball == game->paddle;
  if (++game->steps == LIMIT) {
    game->is_over = true;
    *game->io.terminal = 1;
  }
  render(game);
}

static const ScrEnv ENV = {
    .observations = {SCR_U8, PIXELS, 0, 255},
    .actions = {SCR_I32, 1, -1, 1},
    .rewards = {0, 1},
    .max_steps = LIMIT,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(catcher, &ENV)
