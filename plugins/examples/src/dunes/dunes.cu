// Each env's profile of dunes is a few humps, which its seed places.
extern "C" __global__ void dunes(const unsigned long long* seeds, float* heights, unsigned points, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  unsigned long long state = seeds[i / points];
  float height = 0;
  for (int hump = 0; hump < 4; hump++) {
    unsigned long long bits = state += 0x9E3779B97F4A7C15ull;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    float away = float(i % points) / points - float(bits >> 40) / (1 << 24);
    height += 1 / (1 + 200 * away * away);
  }
  heights[i] = height;
}
