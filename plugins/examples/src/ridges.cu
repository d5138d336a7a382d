// One block smooths the noise of one env, with a thread for each sample.
#include <cstdint>

constexpr int SAMPLES = 64;

__device__ float noise(uint64_t seed, int sample) {
  uint64_t x = seed + 0x9E3779B97F4A7C15ull * (sample + 1);
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
  x = (x ^ x >> 27) * 0x94D049BB133111EBull;
  return (x >> 40) * 0x1p-24f;
}

__global__ void ridges(const uint64_t* seeds, float* heights) {
  __shared__ float rough[SAMPLES];
  int sample = threadIdx.x;
  rough[sample] = noise(seeds[blockIdx.x], sample);
  __syncthreads();
  heights[blockIdx.x * SAMPLES + sample] = (rough[sample] + rough[(sample + 1) % SAMPLES]) / 2;
}
