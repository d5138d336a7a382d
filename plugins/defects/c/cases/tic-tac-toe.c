/* Two players take turns, and the one who waits may only pass. A full board is a true end, which
 * always comes at the limit. */
#include "games.h"

enum { CELLS = 9, PASS = 9, MOVES = 10 };

typedef struct {
  ScrEnvIo io;
  int turn;
  int8_t board[CELLS];
} Env;

static void *init(const ScrEnvIo *io) {
  Env *e = calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void show(Env *e) {
  int8_t *seen = e->io.observations;
  for (int player = 0; player < 2; player++) {
    bool moves = player == e->turn % 2;
    for (int cell = 0; cell < CELLS; cell++) {
      seen[player * CELLS + cell] = player ? -e->board[cell] : e->board[cell];
      e->io.mask[player * MOVES + cell] = moves && e->board[cell] == 0;
    }
    e->io.mask[player * MOVES + PASS] = !moves;
  }
}

static void reset(void *env, uint64_t seed) {
  Env *e = env;
  (void)seed;
  e->turn = 0;
  memset(e->board, 0, sizeof e->board);
  show(e);
}

static bool has_line(const int8_t *board) {
  static const int LINES[8][3] = {{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {0, 3, 6},
                                  {1, 4, 7}, {2, 5, 8}, {0, 4, 8}, {2, 4, 6}};
  for (int i = 0; i < 8; i++) {
    if (abs(board[LINES[i][0]] + board[LINES[i][1]] + board[LINES[i][2]]) == 3) return true;
  }
  return false;
}

static void step(void *env) {
  Env *e = env;
  int player = e->turn++ % 2;
  int cell = ((int32_t *)e->io.actions)[player];
  e->board[cell] = player ? -1 : 1;
  bool won = has_line(e->board);
  if (won) {
    e->io.reward[player] = 1;
    e->io.reward[1 - player] = -1;
  }
  memset(e->io.terminal, won || e->turn == CELLS, 2);
  show(e);
}

static const ScrEnv ENV = {
    .observations = {SCR_I8, CELLS, -1, 1},
    .actions = {SCR_I32, 1, 0, PASS, .masked = true},
    .rewards = {-1, 1},
    .max_steps = CELLS,
    .unseeded = true,
    .agents = 2,
    .truncates = true,
    .init = init,
    .reset = reset,
    .step = step,
    .close = free,
};

SCR_EXPORT_ENV(tic_tac_toe, &ENV)
