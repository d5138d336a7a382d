// The driver resolves this when it loads the module.
extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

extern "C" __global__ void set_condition(unsigned long long handle, const unsigned char* flag) {
  cudaGraphSetConditional(handle, *flag);
}

extern "C" __global__ void nothing() {}
