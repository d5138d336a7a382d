/* Plugins that misuse their own heap, each in one way. Built with -DMENDED, the same ones pass.
 * A comment with a plugin's name marks the line that its finding must name. */
#include <malloc.h>
#include <pthread.h>

#include "scrutineer.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifdef MENDED
#define FAULTY 0
#else
#define FAULTY 1
#endif

enum { LEN = 24, VALUES = 8, LIMIT = 40 };

static uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
  return bits ^ bits >> 31;
}

/* Keeps the optimiser from knowing a pointer, and so from removing a mistake. */
static void *opaque(void *pointer) {
  __asm__ volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

static uint32_t *counted_up(void *block, int len) {
  uint32_t *table = opaque(block);
  for (int i = 0; i < len; i++) table[i] = (uint32_t)i;
  return opaque(table);
}

/* Generators. Each has a function that gives a number for a seed. */

static uint32_t writes_before_the_start(uint64_t seed) {
  uint32_t *table = counted_up(malloc(LEN * sizeof *table), LEN); /* writes_before_the_start */
  table[-FAULTY] = 0;
  free(opaque(table));
  return 0;
}

static uint32_t ends_a_string_one_late(uint64_t seed) {
  char *name = opaque(malloc(6 - FAULTY)); /* ends_a_string_one_late */
  memcpy(name, "track", 6);
  free(opaque(name));
  return 0;
}

/* The read changes no result, so only a guard page shows it. */
static uint32_t reads_past_the_end(uint64_t seed) {
  uint32_t *table = counted_up(aligned_alloc(32, LEN * sizeof *table), LEN); /* reads_past_the_end */
  (void)((volatile uint32_t *)table)[LEN - 1 + FAULTY];
  free(table);
  return 0;
}

/* The block ends short of its alignment, and what lies there is seldom a wall. */
static uint32_t reads_into_the_padding(uint64_t seed) {
  uint8_t *cells = opaque(calloc(7, 7)); /* reads_into_the_padding */
  const bool is_wall = cells[7 * 7 - 1 + FAULTY] == '#';
  free(cells);
  return is_wall;
}

static uint32_t frees_twice(uint64_t seed) {
  void *block = opaque(malloc(LEN)); /* frees_twice */
  void *alias = opaque(block);
  free(block);
  if (FAULTY) free(alias);
  return 0;
}

static uint32_t reads_across_a_realloc(uint64_t seed) {
  uint32_t *table = counted_up(malloc(LEN * sizeof *table), LEN); /* reads_across_a_realloc */
  const uint32_t *old = opaque(table);
  table = realloc(table, 2 * LEN * sizeof *table);
  const uint32_t value = (FAULTY ? old : table)[LEN - 1];
  free(table);
  return value;
}

static uint32_t trusts_what_realloc_adds(uint64_t seed) {
  uint32_t *table = opaque(calloc(LEN, sizeof *table));
  table = opaque(realloc(table, 2 * LEN * sizeof *table)); /* trusts_what_realloc_adds */
  if (!FAULTY) memset(table + LEN, 0, LEN * sizeof *table);
  const uint32_t value = table[LEN + seed % LEN];
  free(table);
  return value;
}

static uint32_t follows_an_unset_pointer(uint64_t seed) {
  uint32_t **next = opaque(malloc(sizeof *next)); /* follows_an_unset_pointer */
  if (!FAULTY) *next = NULL;
  const uint32_t value = *next ? **next : 0;
  free(next);
  return value;
}

static uint32_t *lazy_table;
static pthread_once_t lazy_once = PTHREAD_ONCE_INIT;

static void make_lazy_table(void) {
  lazy_table = counted_up(malloc(LEN * sizeof *lazy_table), LEN - FAULTY); /* leaves_a_lazy_table_unset */
}

static uint32_t leaves_a_lazy_table_unset(uint64_t seed) {
  pthread_once(&lazy_once, make_lazy_table);
  return lazy_table[LEN - 1];
}

static uint32_t *loaded_table;

__attribute__((constructor)) static void make_loaded_table(void) {
  loaded_table = counted_up(malloc(LEN * sizeof *loaded_table), LEN); /* overruns_a_table_from_loading */
}

static uint32_t overruns_a_table_from_loading(uint64_t seed) { return loaded_table[LEN - 1 + FAULTY]; }

static uint32_t on_a_thread(void *(*work)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, NULL) == 0) pthread_join(thread, NULL);
  return 0;
}

static void *overrun(void *unused) {
  free(counted_up(malloc(LEN * sizeof(uint32_t)), LEN + FAULTY)); /* overruns_on_a_thread */
  return NULL;
}

static uint32_t overruns_on_a_thread(uint64_t seed) { return on_a_thread(overrun); }

static void *leak(void *unused) {
  void *block = opaque(malloc(LEN)); /* leaks_on_a_thread */
  if (!FAULTY) free(block);
  return NULL;
}

static uint32_t leaks_on_a_thread(uint64_t seed) { return on_a_thread(leak); }

static bool is_rare(uint64_t seed) { return seed > 200 && mix(seed) % 64 == 0; }

static uint32_t leaks_for_rare_seeds(uint64_t seed) {
  void *block = opaque(malloc(LEN)); /* leaks_for_rare_seeds */
  if (!(FAULTY && is_rare(seed))) free(block);
  return 0;
}

static uint32_t reads_unset_for_rare_seeds(uint64_t seed) {
  uint32_t *bonus = opaque(malloc(sizeof *bonus)); /* reads_unset_for_rare_seeds */
  if (!(FAULTY && is_rare(seed))) *bonus = 0;
  const uint32_t value = *bonus;
  free(bonus);
  return value;
}

static uint32_t overruns_for_one_seed(uint64_t seed) {
  const int len = LEN + (FAULTY && seed == 700);
  free(counted_up(malloc(LEN * sizeof(uint32_t)), len)); /* overruns_for_one_seed */
  return 0;
}

/* The first seed makes more blocks than a process can have mappings, and the last is overrun. */
static uint32_t overruns_one_of_many(uint64_t seed) {
  enum { BLOCKS = 40000 };
  if (seed != 11) return 0;
  uint32_t **blocks = malloc(BLOCKS * sizeof *blocks);
  for (int i = 0; i < BLOCKS; i++) blocks[i] = opaque(malloc(16 + i % 256 * 4)); /* overruns_one_of_many */
  counted_up(blocks[BLOCKS - 1], 4 + (BLOCKS - 1) % 256 + FAULTY);
  for (int i = 0; i < BLOCKS; i++) free(blocks[i]);
  free(blocks);
  return 0;
}

/* Correct. It uses all that `malloc_usable_size` reports, grows a block by one element at a time,
 * and has another thread free it. */
static void *free_it(void *block) { return free(block), NULL; }

static uint32_t uses_the_heap_freely(uint64_t seed) {
  if (seed != 11) return 0;
  char *bytes = malloc(5);
  memset(opaque(bytes), 1, malloc_usable_size(bytes));
  free(opaque(bytes));
  uint32_t *list = NULL, sum = 0;
  for (uint32_t len = 1; len <= 3000; len++) (list = realloc(list, len * sizeof *list))[len - 1] = len;
  for (int i = 0; i < 3000; i++) sum += list[i];
  pthread_t thread;
  if (pthread_create(&thread, NULL, free_it, list) == 0) pthread_join(thread, NULL);
  return sum;
}

typedef struct {
  uint32_t (*number)(uint64_t seed);
} Factory;

typedef struct {
  ScrBuffer seeds, values;
  uint64_t kernel;
} State;

static ScrStatus draw(const void *data, const ScrRun *run) {
  const Factory *factory = data;
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    const uint64_t seed = *SCR_ROW(uint64_t, run, 0, env);
    const uint32_t number = factory->number(seed);
    uint32_t *values = SCR_ROW(uint32_t, run, 1, env);
    for (int i = 0; i < VALUES; i++) values[i] = (uint32_t)mix(mix(seed) + i) + number;
  }
  return SCR_OK;
}

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->values));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) { return free(state), SCR_OK; }

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  static const ScrSlot slots[] = {{"seed", SCR_U64, SCR_READ_ONE}, {"values", SCR_U32, SCR_WRITE_ROW}};
  State *s = calloc(1, sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  const size_t shape = VALUES;
  ScrChannel values = {.size = sizeof values, .name = "values", .element = SCR_U32, .shape = &shape, .rank = 1};
  ScrKernel kernel = {.size = sizeof kernel, .name = "draw", .slots = slots, .slot_count = SCR_LEN(slots),
                      .data = (void *)factory, .run = draw, .flags = SCR_PLAIN};
  s->seeds = SCR_SEEDS(ctx);
  s->values = SCR_CALL(ctx, output, &values);
  s->kernel = SCR_CALL(ctx, kernel, &kernel);
  instance->state = s, instance->generate = generate, instance->drop = drop;
  return SCR_OK;
}

#define GENERATOR(function)                                                                    \
  static const Factory function##_factory = {function};                                        \
  static const ScrPlugin function##_plugin = {.size = sizeof(ScrPlugin), .kind = SCR_GENERATOR, \
                                              .flags = SCR_NO_CUDA, .name = #function,         \
                                              .factory = &function##_factory, .build = build};

GENERATOR(writes_before_the_start)
GENERATOR(ends_a_string_one_late)
GENERATOR(reads_past_the_end)
GENERATOR(reads_into_the_padding)
GENERATOR(frees_twice)
GENERATOR(reads_across_a_realloc)
GENERATOR(trusts_what_realloc_adds)
GENERATOR(follows_an_unset_pointer)
GENERATOR(leaves_a_lazy_table_unset)
GENERATOR(overruns_a_table_from_loading)
GENERATOR(overruns_on_a_thread)
GENERATOR(leaks_on_a_thread)
GENERATOR(leaks_for_rare_seeds)
GENERATOR(reads_unset_for_rare_seeds)
GENERATOR(overruns_for_one_seed)
GENERATOR(overruns_one_of_many)
GENERATOR(uses_the_heap_freely)

/* Environments. Each has a step of its own. */

typedef struct {
  ScrEnvIo io;
  uint64_t random;
  int steps;
} Walk;

static void *init(const ScrEnvIo *io) {
  Walk *walk = calloc(1, sizeof *walk);
  if (walk) walk->io = *io;
  return walk;
}

static void observe(Walk *walk) {
  for (int i = 0; i < VALUES; i++) ((uint32_t *)walk->io.observations)[i] = (uint32_t)mix(walk->random++);
}

static void reset(void *env, uint64_t seed) {
  Walk *walk = env;
  walk->random = mix(seed), walk->steps = 0;
  observe(walk);
}

/* Takes a step, and returns whether that ended the episode. */
static bool step(Walk *walk) {
  observe(walk);
  *walk->io.terminal = ++walk->steps == LIMIT;
  return *walk->io.terminal;
}

static void reads_past_its_observations(void *env) {
  Walk *walk = env;
  step(walk);
  *walk->io.reward = ((uint32_t *)walk->io.observations)[VALUES - 1 + FAULTY] & 1; /* reads_past_its_observations */
}

static void reads_past_its_action(void *env) {
  Walk *walk = env;
  step(walk);
  *walk->io.reward = ((uint8_t *)walk->io.actions)[FAULTY] == 1; /* reads_past_its_action */
}

static void writes_far_past_its_observations(void *env) {
  Walk *walk = env;
  step(walk);
  if (FAULTY) ((uint32_t *)walk->io.observations)[VALUES + 16] = 0; /* writes_far_past_its_observations */
}

static void reads_unset_at_an_end(void *env) {
  Walk *walk = env;
  if (!step(walk)) return;
  uint8_t *has_won = opaque(malloc(1)); /* reads_unset_at_an_end */
  if (!FAULTY) *has_won = 0;
  *walk->io.reward = *has_won != 0;
  free(has_won);
}

#define WALK(name)                                                                                   \
  static const ScrEnv name##_env = {.observations = {SCR_U32, VALUES, 0, 0}, .actions = {SCR_U8, 1, 0, 1}, \
                                    .max_steps = LIMIT, .init = init, .reset = reset, .step = name,  \
                                    .close = free};                                                  \
  SCR_ENV_PLUGIN(name, &name##_env)

WALK(reads_past_its_observations)
WALK(reads_past_its_action)
WALK(writes_far_past_its_observations)
WALK(reads_unset_at_an_end)

SCR_EXPORT_PLUGINS(&writes_before_the_start_plugin, &ends_a_string_one_late_plugin,
                   &reads_past_the_end_plugin, &reads_into_the_padding_plugin, &frees_twice_plugin,
                   &reads_across_a_realloc_plugin, &trusts_what_realloc_adds_plugin,
                   &follows_an_unset_pointer_plugin, &leaves_a_lazy_table_unset_plugin,
                   &overruns_a_table_from_loading_plugin, &overruns_on_a_thread_plugin,
                   &leaks_on_a_thread_plugin, &leaks_for_rare_seeds_plugin,
                   &overruns_for_one_seed_plugin, &overruns_one_of_many_plugin,
                   &reads_unset_for_rare_seeds_plugin, &uses_the_heap_freely_plugin,
                   SCR_ENV(reads_past_its_observations),
                   SCR_ENV(reads_past_its_action), SCR_ENV(writes_far_past_its_observations),
                   SCR_ENV(reads_unset_at_an_end))
