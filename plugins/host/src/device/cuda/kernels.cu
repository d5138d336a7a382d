// The host's own kernels. Each thread takes one word of `width` bytes, which is 1 or 4.
typedef unsigned long long u64;

struct Pattern { unsigned char bytes[32]; };

__device__ inline u64 word() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

extern "C" __global__ void fill(unsigned char* to, u64 words, u64 width, Pattern pattern, u64 period) {
  u64 at = word() * width;
  if (word() >= words) return;
  unsigned value = 0;
  for (u64 i = 0; i < width; ++i) value |= unsigned(pattern.bytes[(at + i) % period]) << (8 * i);
  if (width == 4) *(unsigned*)(to + at) = value; else to[at] = value;
}

extern "C" __global__ void copy_rows(unsigned char* to, u64 words, u64 width, const unsigned char* from,
                                     const unsigned char* mask, u64 row_bytes, u64 period) {
  u64 at = word() * width;
  if (word() >= words || !mask[at / row_bytes]) return;
  from += at % period;
  if (width == 4) *(unsigned*)(to + at) = *(const unsigned*)from; else to[at] = *from;
}
