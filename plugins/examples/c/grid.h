/* A game in which the player walks about a board and picks up all the coins. It knows nothing of
 * Scrutineer. It keeps the board in its observations, and starts the next episode by itself. */
#include <stdint.h>
#include <string.h>

enum { SIDE = 5, COINS = 2, MAX_TICKS = 40 };
enum { EMPTY, COIN, PLAYER };

typedef struct {
  unsigned char *board;
  int *action;
  float *reward;
  unsigned char *done;
  uint32_t random;
  int row, column, coins, tick;
} Grid;

static int grid_draw(Grid *grid, int count) {
  uint32_t bits = grid->random += 0x9E3779B9u;
  bits = (bits ^ bits >> 16) * 0x21F0AAADu;
  bits = (bits ^ bits >> 15) * 0x735A2D97u;
  return (int)((bits ^ bits >> 15) % (uint32_t)count);
}

static void grid_reset(Grid *grid) {
  memset(grid->board, EMPTY, SIDE * SIDE);
  grid->row = grid_draw(grid, SIDE);
  grid->column = grid_draw(grid, SIDE);
  grid->board[grid->row * SIDE + grid->column] = PLAYER;
  for (grid->coins = grid->tick = 0; grid->coins < COINS;) {
    unsigned char *cell = &grid->board[grid_draw(grid, SIDE * SIDE)];
    if (*cell == EMPTY) *cell = COIN, grid->coins++;
  }
}

static void grid_step(Grid *grid) {
  static const int DOWN[] = {-1, 1, 0, 0}, RIGHT[] = {0, 0, -1, 1};
  int move = *grid->action &= 3;
  grid->board[grid->row * SIDE + grid->column] = EMPTY;
  grid->row = (grid->row + DOWN[move] + SIDE) % SIDE;
  grid->column = (grid->column + RIGHT[move] + SIDE) % SIDE;
  unsigned char *cell = &grid->board[grid->row * SIDE + grid->column];
  *grid->reward = *cell == COIN;
  grid->coins -= *cell == COIN;
  *cell = PLAYER;
  *grid->done = ++grid->tick == MAX_TICKS || grid->coins == 0;
  if (*grid->done) grid_reset(grid);
}
