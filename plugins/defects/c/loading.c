/* The scatter example in a library that changes the process as it loads, and leaks in each build.
 * With MENDED defined, it does neither. */
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef MENDED
/* The faulty library never frees what a build allocates. */
#define free(state) ((void)(state))

__attribute__((constructor)) static void prepare(void) {
#if defined(__x86_64__)
  /* This turns on flush-to-zero and denormals-are-zero, as linking with -ffast-math does. */
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
  setlocale(LC_NUMERIC, "C.UTF-8"); /* Blamed */
  if (chdir("/") != 0) abort();
}
#endif

#include "../../examples/c/scatter.c"
