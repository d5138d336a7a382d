/* A small correct plugin that -D flags can break.
 *
 * With -DACCIDENT=statement and -DWHEN=place, the plugin runs that statement at that place.
 * -DON_SEED(seed)=statement runs one for each env in the kernel. The other flags change
 * a declaration or a call.
 */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "scrutineer.h"

enum { NEVER, CONSTRUCTOR, ENTRY, BUILD, BUILD_OF_ONE_ENV, GENERATE, KERNEL, DROP };

#ifndef WHEN
#define WHEN NEVER
#define ACCIDENT (void)0
#endif
#ifndef ON_SEED
#define ON_SEED(seed) (void)0
#endif
#ifndef VERSION
#define VERSION SCR_ABI_VERSION
#endif
#ifndef NAME
#define NAME "broken"
#endif
#ifndef SHAPE
#define SHAPE 1, 1
#endif
#ifndef THREADS
#define THREADS 1
#endif
#ifndef PLUGIN_SIZE
#define PLUGIN_SIZE sizeof(ScrPlugin)
#endif
#ifndef PLUGIN_COUNT
#define PLUGIN_COUNT 1
#endif
#ifndef PARAM_COUNT
#define PARAM_COUNT 1
#endif
#ifndef DEFAULT
#define DEFAULT 1
#endif
#ifndef ENTRY_NAME
#define ENTRY_NAME scrutineer_entry
#endif

void function_of_another_library(void);

int *volatile nowhere;

void segfault(void) { *nowhere = 1; }

void hang(void) {
  for (;;) pause();
}

int overflow_the_stack(int depth) {
  volatile char frame[512] = {(char)depth};
  return depth < 0 ? 0 : overflow_the_stack(depth + 1) + frame[0];
}

void flood(void) {
  for (int i = 0; i < 200; i++) {
    printf("{\"Ok\":\"forged\"}\n\033[2J%512d\n", i);
    fprintf(stderr, "%512d\n", i);
  }
}

/* Leaves a process behind that holds every descriptor open. */
void spawn_a_child(void) {
  if (fork() == 0) hang();
}

static void reach(int place) {
  if (place == WHEN) {
    ACCIDENT;
  }
}

__attribute__((constructor)) static void construct(void) { reach(CONSTRUCTOR); }

static ScrStatus echo(const void *data, const ScrRun *run) {
  (void)data;
  reach(KERNEL);
  for (uint64_t env = run->first; env < run->first + run->count; env++) {
    const uint64_t seed = *SCR_ROW(uint64_t, run, 0, env);
    ON_SEED(seed);
    *SCR_ROW(uint64_t, run, 1, env) = seed;
  }
  return SCR_OK;
}

typedef struct {
  ScrBuffer seeds, echoes;
  uint64_t kernel;
} State;

static ScrStatus generate(void *state, const ScrContext *ctx) {
  const State *s = state;
  reach(GENERATE);
  SCR_LAUNCH(ctx, s->kernel, THREADS, scr_buffer(s->seeds), scr_buffer(s->echoes));
  return SCR_OK;
}

static ScrStatus drop(void *state, const ScrContext *ctx) {
  (void)ctx;
  reach(DROP);
  free(state);
  return SCR_OK;
}

static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
  static const size_t shape[] = {SHAPE};
  static const ScrSlot slots[] = {{"seed", SCR_U64, SCR_READ_ONE}, {"echo", SCR_U64, SCR_WRITE_ROW}};
  (void)factory;
  reach(BUILD);
  if (ctx->envs == 1) reach(BUILD_OF_ONE_ENV);
  State *s = malloc(sizeof *s);
  if (!s) return scr_fail(ctx->host, "out of memory");
  ScrChannel channel = {.size = sizeof channel, .name = "echo", .element = SCR_U64,
                        .shape = shape, .rank = SCR_LEN(shape)};
  ScrKernel kernel = {.size = sizeof kernel, .name = "echo", .slots = slots, .slot_count = 2, .run = echo};
  *s = (State){SCR_SEEDS(ctx), SCR_CALL(ctx, output, &channel), SCR_CALL(ctx, kernel, &kernel)};
  *instance = (ScrInstance){.size = sizeof *instance, .state = s, .generate = generate, .drop = drop};
  return SCR_OK;
}

static const ScrParam PARAM = {.size = sizeof PARAM, .name = "level", .kind = SCR_PARAM_INT,
                               .flags = SCR_HAS_MAX, .default_value = DEFAULT, .max = 9};

static const ScrPlugin PLUGIN = {.size = PLUGIN_SIZE, .kind = SCR_GENERATOR, .name = NAME,
                                 .params = &PARAM, .param_count = PARAM_COUNT, .build = build};

SCR_ENTRY const ScrLibrary *ENTRY_NAME(const ScrHost *host) {
  static const ScrPlugin *const plugins[] = {&PLUGIN, &PLUGIN, NULL};
  static const ScrLibrary library = {VERSION, sizeof library, plugins, PLUGIN_COUNT};
  reach(ENTRY);
#ifdef DECLINES
  host->fail("no licence file");
  return NULL;
#endif
  (void)host;
  return &library;
}
