/* Environments with one mistake each. Built with -DMENDED, the same ones pass. */
#include "scrutineer.h"

#ifdef MENDED
#define FAULTY 0
#else
#define FAULTY 1
#endif

enum { CELLS = 16, MAX_STEPS = 50 };

typedef struct {
  ScrEnvIo io;
  uint64_t random;
  int position, steps, clock;
} Ring;

static void *init(const ScrEnvIo *io) {
  Ring *ring = calloc(1, sizeof *ring);
  if (ring) ring->io = *io;
  return ring;
}

static int draw(Ring *ring) {
  uint64_t bits = ring->random += 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  return (int)((bits ^ bits >> 27) * 0x94D049BB133111EBu >> 60);
}

static void scatter(void *env, uint64_t seed) {
  Ring *ring = env;
  ring->random = seed, ring->position = ring->steps = 0;
  for (int i = 0; i < 9; i++) ((float *)ring->io.observations)[draw(ring)] = 1.0f / (float)(i + 1);
}

static void reset(void *env, uint64_t seed) {
  memset(((Ring *)env)->io.observations, 0, CELLS * sizeof(float));
  scatter(env, seed);
}

static void step(void *env) {
  Ring *ring = env;
  float *cells = ring->io.observations;
  ring->position = (ring->position + *(int8_t *)ring->io.actions + CELLS) % CELLS;
  *ring->io.reward += cells[ring->position];
  cells[ring->position] = 0;
  if (++ring->steps == MAX_STEPS) *ring->io.terminal = 1;
}

static void *init_with_srand(const ScrEnvIo *io) {
  static bool is_seeded;
  if (FAULTY && !is_seeded) srand(42), is_seeded = true;
  return init(io);
}

static void resets_with_rand(void *env, uint64_t seed) {
  reset(env, FAULTY ? (uint64_t)rand() : seed); /* Blamed */
}

static void reset_adds_items(void *env, uint64_t seed) { (FAULTY ? scatter : reset)(env, seed); }

static void never_ends(void *env) {
  step(env);
  if (FAULTY) *((Ring *)env)->io.terminal = 0;
}

static void ends_with_rand(void *env) {
  step(env);
  if (FAULTY && *((Ring *)env)->io.terminal) *((Ring *)env)->io.reward = (float)(rand() % 2); /* Blamed */
}

static void writes_past_its_observations(void *env) {
  step(env);
  if (FAULTY) ((float *)((Ring *)env)->io.observations)[CELLS] = 1;
}

static void flag_is_an_int(void *env) {
  step(env);
  if (FAULTY) memset(((Ring *)env)->io.terminal, 0, sizeof(int));
}

/* Ends an episode after 5 steps, or when the clock runs out. The clock runs on across episodes, so a
 * reset that keeps it goes unnoticed at first. */
static void ends_early(void *env) {
  Ring *ring = env;
  step(env);
  *ring->io.terminal = ring->steps == 5 || ++ring->clock >= MAX_STEPS;
}

static void reset_keeps_the_clock(void *env, uint64_t seed) {
  reset(env, seed);
  if (!FAULTY) ((Ring *)env)->clock = 0;
}

#define RING(name, ...)                                                                        \
  static const ScrEnv name##_env = {.observations = {SCR_F32, CELLS, 0, 1},                    \
                                    .actions = {SCR_I8, 1, -1, 1}, .rewards = {0, 1},          \
                                    .max_steps = MAX_STEPS, .close = free, __VA_ARGS__};       \
  SCR_ENV_PLUGIN(name, &name##_env)

RING(resets_with_rand, .init = init_with_srand, .reset = resets_with_rand, .step = step)
RING(reset_adds_items, .init = init, .reset = reset_adds_items, .step = step)
RING(never_ends, .init = init, .reset = reset, .step = never_ends)
RING(ends_with_rand, .init = init, .reset = reset, .step = ends_with_rand)
RING(writes_past_its_observations, .init = init, .reset = reset, .step = writes_past_its_observations)
RING(flag_is_an_int, .init = init, .reset = reset, .step = flag_is_an_int)
RING(reset_keeps_the_clock, .init = init, .reset = reset_keeps_the_clock, .step = ends_early)

SCR_EXPORT_PLUGINS(SCR_ENV(resets_with_rand), SCR_ENV(reset_adds_items), SCR_ENV(never_ends),
                   SCR_ENV(ends_with_rand), SCR_ENV(writes_past_its_observations),
                   SCR_ENV(flag_is_an_int), SCR_ENV(reset_keeps_the_clock))
