// Kernels with one fault each, unless MENDED is 1. The line to blame names its kernel and its check.
#include "common.cuh"

KERNEL(overwritten_too_soon) {
  __shared__ unsigned cells[64];
  unsigned value = draw(seeds[ENV], T);
  for (unsigned round = 0; round < 3; round++) {
    cells[T] = value;
    __syncthreads();
    value += cells[63 - T] >> 1;  // overwritten_too_soon fails kernel.races
    if (MENDED) __syncthreads();
  }
  OUT = value;
}

KERNEL(scan_in_lockstep) {
  __shared__ unsigned sums[64];
  sums[T] = draw(seeds[ENV], T);
  __syncwarp();
  unsigned before = T % 32 ? sums[T - 1] : 0;
  if (MENDED) __syncwarp();
  sums[T] += before;  // scan_in_lockstep fails kernel.races
  __syncthreads();
  OUT = sums[T ^ 1];
}

KERNEL(flag_without_fence) {
  __shared__ unsigned message, is_sent;
  if (T == 0) is_sent = 0;
  __syncthreads();
  if (T == 63) {
    *(volatile unsigned*)&message = draw(seeds[ENV], 0);
    if (MENDED) __threadfence_block();
    atomicExch(&is_sent, 1);
  }
  if (T == 0) {
    while (atomicAdd(&is_sent, 0) == 0) {}
    if (MENDED) __threadfence_block();
    OUT = *(volatile unsigned*)&message;  // flag_without_fence fails kernel.races
  } else {
    OUT = draw(seeds[ENV], T);
  }
}

KERNEL(barrier_in_a_branch) {
  __shared__ unsigned cells[64];
  cells[T] = draw(seeds[ENV], T);
  if (MENDED || T < 32) __syncthreads();  // barrier_in_a_branch fails kernel.sync
  unsigned value = T < 32 ? cells[T + 32] : draw(seeds[ENV], 99 + T);
  __syncthreads();
  OUT = value;
}

KERNEL(lanes_never_come) {
  __shared__ unsigned cells[64];
  unsigned value = draw(seeds[ENV], T);
  if (T % 32 < 16) value += __shfl_xor_sync(MENDED ? 0xFFFF : ~0u, value, 1);  // lanes_never_come fails kernel.sync
  cells[T] = value;
  __syncthreads();
  OUT = cells[63 - T];
}

KERNEL(sum_of_absent_lanes) {
  unsigned value = draw(seeds[ENV], T);
  unsigned mask = __ballot_sync(~0u, T % 32 < 20);
  if (T % 32 < 20) {
    unsigned next = __shfl_down_sync(mask, value, 4);  // sum_of_absent_lanes fails kernel.sync
    if (!MENDED || T % 32 < 16) value += next;
  }
  OUT = value;
}

KERNEL(reads_next_seed) {
  unsigned env = MENDED || T > 0 ? ENV : ENV + 1;
  OUT = draw(seeds[env], T);  // reads_next_seed fails memory.bounds
}

KERNEL(null_write) {
  unsigned* place = MENDED ? &OUT : (unsigned*)(uintptr_t)(4 * T + 4);
  *place = draw(seeds[ENV], T);  // null_write fails memory.bounds
}

KERNEL(little_dynamic_memory) {
  extern __shared__ unsigned halo[];
  unsigned place = T + (MENDED ? 0 : 1);
  halo[place] = draw(seeds[ENV], T);  // little_dynamic_memory fails memory.bounds
  __syncthreads();
  OUT = halo[place ^ 2];
}

KERNEL(unset_local_array) {
  unsigned counts[16];
  for (unsigned i = 0; i < (MENDED ? 16 : 12); i++) counts[i] = 0;
  for (unsigned i = 0; i < 9; i++) counts[draw(seeds[ENV], T * 9 + i) % 16] += i;  // unset_local_array fails memory.uninitialized
  OUT = counts[draw(seeds[ENV], T) % 16] + draw(seeds[ENV], 999 + T);
}

KERNEL(adds_to_its_output) {
  unsigned start = MENDED ? 0 : OUT;  // adds_to_its_output fails memory.uninitialized
  OUT = start + draw(seeds[ENV], T);
}

KERNEL(slots_by_arrival) {
  __shared__ unsigned count;
  if (T == 0) count = 0;
  __syncthreads();
  unsigned slot = MENDED ? T : atomicAdd(&count, 1);  // slots_by_arrival fails kernel.order
  out[ENV * 64 + slot] = draw(seeds[ENV], T);
}

__device__ unsigned launches;

KERNEL(counts_its_launches) {
  unsigned earlier = MENDED || T > 0 ? 0 : atomicAdd(&launches, 1);  // counts_its_launches fails determinism
  OUT = draw(seeds[ENV], T) + earlier;
}

KERNEL(salted_by_block) {
  uint64_t seed = seeds[ENV];
  if (!MENDED) seed ^= ENV * 7919u;  // salted_by_block fails batch_independence
  OUT = draw(seed, T);
}

KERNEL(waits_for_nobody) {
  __shared__ unsigned is_ready;
  if (T == 0) is_ready = MENDED;
  __syncthreads();
  while (atomicOr(&is_ready, 0) == 0) {}  // waits_for_nobody fails construct
  OUT = draw(seeds[ENV], T);
}
