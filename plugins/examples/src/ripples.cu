// Each thread computes one sample of one env.
extern "C" __global__ void ripple(unsigned envs, unsigned samples, const float2* waves, float* heights) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= envs * samples) return;
  float2 wave = waves[thread / samples];
  float along = float(thread % samples) / samples;
  heights[thread] = sinf(wave.x * along + wave.y) * expf(-along);
}
