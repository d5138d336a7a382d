// What CUDA C++ has that plain C++ lacks, and a launcher for the entry that SCR_ENTRY names.
#define __device__
#define __global__
#define __noinline__ __attribute__((noinline))
#define SCR_EXIT_THREAD throw 0

struct Index { unsigned x, y, z; };
struct float2 { float x, y; };
static thread_local Index gridDim, blockDim, blockIdx, threadIdx;

extern "C" {
#define UNARY(name) float name##f(float); double name(double);
UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(round) UNARY(rint) UNARY(sin) UNARY(exp)
#define BINARY(name) float name##f(float, float); double name(double, double);
BINARY(fmod) BINARY(fmin) BINARY(fmax)
}

#define ROUNDED(name, op) \
  inline float __f##name##_rn(float a, float b) { return a op b; } \
  inline double __d##name##_rn(double a, double b) { return a op b; }
ROUNDED(add, +) ROUNDED(sub, -) ROUNDED(mul, *) ROUNDED(div, /)
#define __fsqrt_rn __builtin_sqrtf
#define __dsqrt_rn __builtin_sqrt
#define __fmaf_rn __builtin_fmaf
#define __fma_rn __builtin_fma
#define __popcll __builtin_popcountll
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
template <class T> T atomicCAS(T* word, T old, T value) { return __sync_val_compare_and_swap(word, old, value); }
template <class T> T atomicAdd(T* word, T value) { return __sync_fetch_and_add(word, value); }

// A conditional handle is the address of its value.
extern "C" void cudaGraphSetConditional(unsigned long long handle, unsigned value) { *(unsigned*)handle = value; }

#include SCR_SOURCE

template <class... Parameters> struct Entry {
  void (*function)(Parameters...);

  unsigned sizes(unsigned long* sizes) {
    ((*sizes++ = sizeof(Parameters)), ...);
    return sizeof...(Parameters);
  }

  template <class T> static T take(void**& next) {
    T value;
    __builtin_memcpy((void*)&value, *next++, sizeof value);
    return value;
  }

  // Braces evaluate from left to right.
  struct Call { Call(void (*function)(Parameters...), Parameters... values) { function(values...); } };
  void call(void** next) { Call{function, take<Parameters>(next)...}; }
};
template <class... Parameters> Entry<Parameters...> entry(void (*function)(Parameters...)) { return {function}; }

extern "C" unsigned stand_in_sizes(unsigned long* sizes) { return entry(SCR_ENTRY).sizes(sizes); }

#define EACH(index, size) \
  for (index.z = size.z; index.z--;) for (index.y = size.y; index.y--;) for (index.x = size.x; index.x--;)

extern "C" void stand_in_run(Index grid, Index block, void** parameters) {
  gridDim = grid, blockDim = block;
  EACH(blockIdx, grid) EACH(threadIdx, block) try { entry(SCR_ENTRY).call(parameters); } catch (int) {}
}
