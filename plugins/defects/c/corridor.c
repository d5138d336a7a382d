/* A correct environment, with a fault for each macro that is defined. The line of a fault ends in the
 * macro's name. */
#include "scrutineer.h"

enum { LIMIT = 100, CELLS = 8 };

typedef struct {
  ScrEnvIo io;
  uint64_t rng;
  int visits[CELLS];
  int tick, place, score;
  int *volatile nowhere;
  void (*volatile listener)(int);
} Env;

static int below(uint64_t *state, int count) {
  uint64_t z = (*state += 0x9E3779B97F4A7C15u);
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
  return (int)((z ^ (z >> 31)) % (uint64_t)count);
}

#ifdef SHARED_STREAM
static uint64_t stream;
#endif

static void *init(const ScrEnvIo *io) {
  Env *e = (Env *)calloc(1, sizeof *e);
  if (e) e->io = *io;
  return e;
}

static void observe(Env *e) {
  int32_t *observations = (int32_t *)e->io.observations;
  observations[0] = e->place;
#ifdef SHARED_STREAM
  observations[1] = below(&stream, 1000);
#else
  observations[1] = below(&e->rng, 1000);
#endif
  observations[2] = e->score % 1000;
}

static void reset(void *env, uint64_t seed) {
  Env *e = (Env *)env;
  e->rng = seed;
#ifdef SHARED_STREAM
  stream = seed;
#endif
  e->tick = 0;
  e->place = below(&e->rng, CELLS);
#ifndef STALE_SCORE
  e->score = 0; // STALE_SCORE
#endif
  for (int cell = 0; cell < CELLS; cell++) e->visits[cell] = 0;
  observe(e);
}

#ifdef RECURSION
static int depth(volatile int *level) {
  volatile int next = *level + 1;
  return *level < 0 ? 0 : depth(&next) + next;
}
#endif

/* What goes wrong at step 70. */
static void mishap(Env *e) {
  volatile int past_the_end = CELLS;
  (void)e, (void)past_the_end;
#ifdef NULL_WRITE
  *e->nowhere = 1; // NULL_WRITE
#endif
#ifdef NULL_CALL
  e->listener(e->tick); // NULL_CALL
  e->score++;
#endif
#ifdef EXIT
  exit(3); // EXIT
#endif
#ifdef CATCH
  try {
    throw 3;
  } catch (int) {
  }
#endif
#ifdef THROW
  throw 3; // THROW
#endif
#ifdef RECURSION
  e->score = depth(&past_the_end);
#endif
#ifdef HANG
  while (past_the_end) continue; // HANG
#endif
#ifdef STRUCT_OVERFLOW
  e->visits[past_the_end] = e->tick; // STRUCT_OVERFLOW
#endif
#ifdef STACK_OVERFLOW
  int nearby[CELLS] = {0};
  int *volatile cells = nearby;
  cells[past_the_end] = 1; // STACK_OVERFLOW
#endif
#ifdef HEAP_OVERFLOW
  volatile int *cells = calloc(CELLS, sizeof *cells);
  cells[past_the_end] = 1; // HEAP_OVERFLOW
  free((void *)cells);
#endif
}

static void step(void *env) {
  Env *e = (Env *)env;
  if (e->tick == 70) mishap(e);
  e->tick++;
  e->place = (e->place + *(int32_t *)e->io.actions) % CELLS;
#ifdef RAND
  e->place = (e->place + rand() % 2) % CELLS; // RAND
#endif
  e->score += ++e->visits[e->place];
  *e->io.reward = e->place == 0;
#ifdef LARGE_REWARD
  if (e->tick == LIMIT) *e->io.reward = 5; // LARGE_REWARD
#endif
  *e->io.terminal = e->tick == LIMIT;
  observe(e);
}

static void finish(void *env) {
#ifndef LEAK
  free(env);
#endif
  (void)env;
}

static const ScrEnv ENV = {.observations = {SCR_I32, 3, 0, 999},
                           .actions = {SCR_I32, 1, 0, 2},
                           .rewards = {0, 1},
                           .max_steps = LIMIT,
                           .init = init,
                           .reset = reset,
                           .step = step,
                           .close = finish};
SCR_EXPORT_ENV(corridor, &ENV)
