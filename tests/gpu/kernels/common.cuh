// Each kernel here has a block of 64 threads for each env, and writes one number for each thread.
#include <stdint.h>

#define ENV blockIdx.x
#define T threadIdx.x
#define KERNEL(name) __global__ void name(const uint64_t* seeds, unsigned* out)
#define OUT out[ENV * 64 + T]

__device__ inline unsigned draw(uint64_t seed, unsigned index) {
  uint64_t x = seed * 0xD1342543DE82EF95ull + 0x9E3779B97F4A7C15ull * (index + 1);
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
  x = (x ^ x >> 27) * 0x94D049BB133111EBull;
  return (x ^ x >> 31) >> 40;
}
