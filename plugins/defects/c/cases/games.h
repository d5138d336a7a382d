/* What the small games among the cases share. */
#include "scrutineer.h"

/* SplitMix64. */
static inline uint64_t draw(uint64_t *state) {
  uint64_t z = (*state += 0x9E3779B97F4A7C15u);
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
  return z ^ (z >> 31);
}

static inline int below(uint64_t *rng, int count) { return (int)(draw(rng) % (uint64_t)count); }

/* From 0 up to 1. */
static inline float unit(uint64_t *rng) { return (float)(draw(rng) >> 40) / (1 << 24); }

static inline int clamp(int value, int low, int high) {
  return value < low ? low : value > high ? high : value;
}
