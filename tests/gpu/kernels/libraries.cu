// Correct kernels that use CUDA's own libraries.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/cub.cuh>
#include <curand_kernel.h>

#include "common.cuh"

namespace cg = cooperative_groups;

// Sorts the env's draws, and adds to each the sum of those before it and the greatest of all.
KERNEL(with_cub) {
  using Sort = cub::BlockRadixSort<unsigned, 64, 1>;
  using Scan = cub::BlockScan<unsigned, 64>;
  using Reduce = cub::BlockReduce<unsigned, 64>;
  __shared__ union {
    Sort::TempStorage sort;
    Scan::TempStorage scan;
    Reduce::TempStorage reduce;
  } storage;
  __shared__ unsigned greatest;
  unsigned values[1] = {draw(seeds[ENV], T)};
  Sort(storage.sort).Sort(values, 0, 24);
  __syncthreads();
  unsigned sum;
  Scan(storage.scan).InclusiveSum(values[0], sum);
  __syncthreads();
  unsigned most = Reduce(storage.reduce).Reduce(values[0], [](unsigned a, unsigned b) { return max(a, b); });
  if (T == 0) greatest = most;
  __syncthreads();
  OUT = sum + greatest;
}

// Adds the sum of a team of 16, the sum of its draws so far, and a draw from the block's other end.
KERNEL(with_groups) {
  __shared__ unsigned drawn[64];
  auto block = cg::this_thread_block();
  auto team = cg::tiled_partition<16>(block);
  unsigned value = draw(seeds[ENV], T);
  drawn[T] = value;
  block.sync();
  OUT = cg::reduce(team, value, cg::plus<unsigned>()) + cg::inclusive_scan(team, value) + drawn[63 - T];
}

// Gives the first number of each thread's subsequence.
KERNEL(with_curand) {
  curandStatePhilox4_32_10_t state;
  curand_init(seeds[ENV], T, 0, &state);
  OUT = curand(&state);
}

// Counts which of many normal numbers are within one deviation, beside a number of its own.
KERNEL(with_normals) {
  curandState state;
  curand_init(draw(seeds[ENV], 0) * 0x100000001B3ull + draw(seeds[ENV], T + 1), 0, 0, &state);
  unsigned within = 0;
  for (unsigned i = 0; i < 16; i++) within += fabsf(curand_normal(&state)) < 1;
  OUT = curand(&state) << 8 | within;
}
