#include "grid.h"
#include "scrutineer.h"

static void *init(const ScrEnvIo *io) {
  Grid *grid = calloc(1, sizeof *grid);
  if (grid) *grid = (Grid){.board = io->observations, .action = io->actions,
                           .reward = io->reward, .done = io->terminal};
  return grid;
}

static void reset(void *env, uint64_t seed) {
  ((Grid *)env)->random = (uint32_t)seed;
  grid_reset(env);
}

static void step(void *env) { grid_step(env); }

static const ScrEnv GRID = {
    .observations = {SCR_U8, SIDE * SIDE, EMPTY, PLAYER}, .actions = {SCR_I32, 1, 0, 3},
    .rewards = {0, 1}, .max_steps = MAX_TICKS, .seed_bits = 32, .resets_itself = true,
    .init = init, .reset = reset, .step = step, .close = free};

SCR_EXPORT_ENV(grid, &GRID)
