// Rust's types and operators for translated kernels, with the results of a release build.
#define DEVICE __device__ inline
#define AT(line) rs::At{caller.fault, caller.launch, file, line}

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef u64 usize;
typedef i64 isize;
typedef float f32;
typedef double f64;

// Not float2 and float3, whose alignment differs from Rust's.
struct Vec2 { f32 f_x, f_y; };
struct Vec3 { f32 f_x, f_y, f_z; };

namespace rs {

// ---- The launch, as in ScrCudaLaunch, ScrCudaExtent and ScrCudaFault ----

struct Fault {
  u32 claimed, line;
  u64 launch, thread, numbers[2];
  char file[192], message[192];
};
struct Extent { u64 len, row_len, row_step, writable; };
template <int N> struct Launch { u64 envs, threads_per_env; Fault* fault; u64 id; Extent extents[N]; };

// A line of the Rust source, and where to report a failure at it.
struct At { Fault* fault; u64 launch; const char* file; u32 line; };

DEVICE u64 thread_id() {
  u64 block = (u64(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  u32 within = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  return block * (blockDim.x * blockDim.y * blockDim.z) + within;
}

// Copies into a zeroed field of a Fault, leaving its last byte as the terminator.
DEVICE void copy_text(char* to, const char* from) {
  for (int i = 0; i < 191 && from[i]; ++i) to[i] = from[i];
}

// Ends this thread where Rust would panic. Unlike a trap, that leaves the context usable.
__device__ __noinline__ void fault(At at, const char* message, u64 first = 0, u64 second = 0) {
  Fault* fault = at.fault;
  if (atomicCAS(&fault->claimed, 0u, 1u) == 0) {
    fault->line = at.line;
    fault->launch = at.launch;
    fault->thread = thread_id();
    fault->numbers[0] = first;
    fault->numbers[1] = second;
    copy_text(fault->file, at.file);
    copy_text(fault->message, message);
  }
  asm volatile("exit;");
}

// ---- Types ----

struct Unit {};
// What an expression that never returns converts from.
struct Never { template <class T> DEVICE operator T() const { return T{}; } };
template <class T, u64 N> struct Array { T items[N ? N : 1]; };
template <class A> struct Tuple1 { A _0; };
template <class A, class B> struct Tuple2 { A _0; B _1; };
template <class A, class B, class C> struct Tuple3 { A _0; B _1; C _2; };
template <class A, class B, class C, class D> struct Tuple4 { A _0; B _1; C _2; D _3; };
template <class A, class B, class C, class D, class E> struct Tuple5 { A _0; B _1; C _2; D _3; E _4; };
template <class A, class B, class C, class D, class E, class F> struct Tuple6 { A _0; B _1; C _2; D _3; E _4; F _5; };

// Stands for a slice and for a reference to it alike. Any other reference is a pointer.
template <class T> struct Slice {
  T* data;
  u64 len;
  Slice() = default;
  DEVICE Slice(T* data, u64 len) : data(data), len(len) {}
  template <u64 N> DEVICE Slice(Array<T, N>* array) : data(array->items), len(N) {}
  DEVICE T* get(u64 i) const { return data + i; }
};

template <class T> struct Whole { T* data; u64 len, row_len; bool writable; };

template <class T> struct IsPrimitive { static const bool value = true; };
template <class T> struct IsPrimitive<T*> { static const bool value = false; };
template <> struct IsPrimitive<Vec2> { static const bool value = false; };
template <> struct IsPrimitive<Vec3> { static const bool value = false; };

// ---- Places ----

template <class T> DEVICE T& deref(T& place) { return place; }
template <class T> DEVICE T& deref(T*& pointer) { return *pointer; }
template <class T> DEVICE T deref(const T&& value) { return value; }
template <class T> DEVICE T* borrow(T& place) { return &place; }
template <class T> DEVICE Slice<T> borrow(Slice<T>& slice) { return slice; }

// A pattern's variable is a reference into the value if the value was behind one.
template <class T> struct Bind { DEVICE static T to(T value) { return value; } };
template <class T> struct Bind<T*> {
  DEVICE static T* to(T* pointer) { return pointer; }
  DEVICE static T* to(T& place) { return &place; }
};

template <class T> DEVICE Slice<T> items(Slice<T> slice) { return slice; }
template <class T, u64 N> DEVICE Slice<T> items(Array<T, N>* array) { return array; }
template <class T, u64 N> DEVICE Slice<T> items(Array<T, N>& array) { return &array; }

template <class T> DEVICE T* element(At at, Slice<T> slice, u64 i) {
  if (i >= slice.len) fault(at, "index out of bounds: the len is \1 but the index is \2", slice.len, i);
  return slice.data + i;
}

// The end of an inclusive range. It saturates, so that it never wraps to 0.
DEVICE u64 after(u64 last) { return last + 1 ? last + 1 : last; }

template <class T> DEVICE Slice<T> subslice(At at, Slice<T> slice, u64 start, u64 end) {
  if (end > slice.len) fault(at, "range end index \1 out of range for slice of length \2", end, slice.len);
  if (start > end) fault(at, "slice index starts at \1 but ends at \2", start, end);
  return {slice.data + start, end - start};
}

template <class A, class T> DEVICE A repeat(T value) {
  A array;
  for (auto& item : array.items) item = value;
  return array;
}

// ---- Literals and casts ----

// A float literal, given as the bits of both widths because its type is inferred.
template <class T> DEVICE T real(u32 narrow, u64 wide);
template <> DEVICE f32 real<f32>(u32 narrow, u64) { return __uint_as_float(narrow); }
template <> DEVICE f64 real<f64>(u32, u64 wide) { return __longlong_as_double(i64(wide)); }
template <class T> DEVICE T like(T, u64 bits) { return T(bits); }

template <class T> struct Cast { template <class S> DEVICE static T of(S value) { return T(value); } };
template <class T, class S> DEVICE T from(At, S value) { return Cast<T>::of(value); }

// ---- Operators ----
// A function named m_NAME is the Rust method NAME.

#define PLAIN(result, name, op) template <class T> DEVICE result name(At, T a, T b) { return result(a op b); }
PLAIN(bool, eq, ==) PLAIN(T, bit_and, &) PLAIN(T, bit_or, |) PLAIN(T, bit_xor, ^)

// The compiler would turn `x < 0 ? x : 0` into a minimum, which gives -0.0 where Rust gives 0.0. It
// cannot if it does not know that the float it compares is the one it selects.
template <class T> DEVICE T opaque(T a) { return a; }
DEVICE f32 opaque(f32 a) { asm("" : "+f"(a)); return a; }
DEVICE f64 opaque(f64 a) { asm("" : "+d"(a)); return a; }
#define ORDER(name, op) template <class T> DEVICE bool name(At, T a, T b) { return opaque(a) op b; }
ORDER(lt, <) ORDER(le, <=) ORDER(gt, >) ORDER(ge, >=)

DEVICE bool invert(bool a) { return !a; }

DEVICE u32 population(u64 bits) { return u32(__popcll(bits)); }

// U is the unsigned type of the same width. W is at least as wide as an int, which C++ promotes to.
#define INTEGER(T, U, W, BITS, MIN, MAX)                                                            \
  template <> struct Cast<T> {                                                                      \
    template <class S> DEVICE static T of(S value) { return T(value); }                             \
    DEVICE static T of(f32 x) { return x != x ? T(0) : x <= f32(T(MIN)) ? T(MIN) : x >= f32(T(MAX)) ? T(MAX) : T(x); } \
    DEVICE static T of(f64 x) { return x != x ? T(0) : x <= f64(T(MIN)) ? T(MIN) : x >= f64(T(MAX)) ? T(MAX) : T(x); } \
  };                                                                                                \
  DEVICE T add(At, T a, T b) { return T(W(a) + W(b)); }                                             \
  DEVICE T sub(At, T a, T b) { return T(W(a) - W(b)); }                                             \
  DEVICE T mul(At, T a, T b) { return T(W(a) * W(b)); }                                             \
  DEVICE T neg(T a) { return T(W(0) - W(a)); }                                                      \
  DEVICE T invert(T a) { return T(~W(a)); }                                                         \
  DEVICE void require_divisible(At at, T a, T b) {                                                  \
    if (b == 0) fault(at, "attempt to divide by zero");                                             \
    if (T(MIN) != 0 && a == T(MIN) && b == T(-1)) fault(at, "attempt to divide with overflow");     \
  }                                                                                                 \
  DEVICE T div(At at, T a, T b) { require_divisible(at, a, b); return T(a / b); }                   \
  DEVICE T rem(At at, T a, T b) { require_divisible(at, a, b); return T(a % b); }                   \
  template <class S> DEVICE T shl(At, T a, S by) { return T(W(a) << (u32(by) & (BITS - 1))); }      \
  template <class S> DEVICE T shr(At, T a, S by) { return T(a >> (u32(by) & (BITS - 1))); }         \
  DEVICE bool is_negative(T a) { return T(MIN) != 0 && U(a) > U(MAX); }                             \
  DEVICE U m_unsigned_abs(At, T a) { return U(is_negative(a) ? neg(a) : a); }                       \
  DEVICE T m_abs(At at, T a) { return T(m_unsigned_abs(at, a)); }                                   \
  DEVICE T m_signum(At, T a) { return is_negative(a) ? T(-1) : T(a != 0); }                         \
  DEVICE U m_abs_diff(At, T a, T b) { return a < b ? U(W(b) - W(a)) : U(W(a) - W(b)); }             \
  DEVICE T m_saturating_add(At at, T a, T b) {                                                      \
    T sum = add(at, a, b);                                                                          \
    return is_negative(b) ? (sum > a ? T(MIN) : sum) : (sum < a ? T(MAX) : sum);                    \
  }                                                                                                 \
  DEVICE T m_saturating_sub(At at, T a, T b) {                                                      \
    T rest = sub(at, a, b);                                                                         \
    return is_negative(b) ? (rest < a ? T(MAX) : rest) : (rest > a ? T(MIN) : rest);                \
  }                                                                                                 \
  DEVICE T m_rem_euclid(At at, T a, T b) {                                                          \
    T rest = rem(at, a, b);                                                                         \
    return is_negative(rest) ? add(at, rest, m_abs(at, b)) : rest;                                  \
  }                                                                                                 \
  DEVICE T m_div_euclid(At at, T a, T b) {                                                          \
    return is_negative(rem(at, a, b)) ? sub(at, T(a / b), m_signum(at, b)) : T(a / b);              \
  }                                                                                                 \
  DEVICE T m_rotate_left(At at, T a, u32 by) {                                                      \
    return T(W(U(a)) << (by & (BITS - 1)) | W(U(a)) >> ((0u - by) & (BITS - 1)));                   \
  }                                                                                                 \
  DEVICE u32 m_count_ones(At, T a) { return population(U(a)); }                                     \
  DEVICE u32 m_leading_zeros(At, T a) { return u32(__clzll(i64(u64(U(a))))) - (64 - BITS); }        \
  DEVICE u32 m_trailing_zeros(At, T a) { return population(U(~W(a) & (W(a) - 1))); }

INTEGER(u8, u8, u32, 8, 0, 0xFF)
INTEGER(i8, u8, u32, 8, -128, 127)
INTEGER(u16, u16, u32, 16, 0, 0xFFFF)
INTEGER(i16, u16, u32, 16, -32768, 32767)
INTEGER(u32, u32, u32, 32, 0, 0xFFFFFFFFu)
INTEGER(i32, u32, u32, 32, 0x80000000u, 0x7FFFFFFF)
INTEGER(u64, u64, u64, 64, 0, ~0ull)
INTEGER(i64, u64, u64, 64, 1ull << 63, ~0ull >> 1)

template <class T> DEVICE T m_wrapping_add(At at, T a, T b) { return add(at, a, b); }
template <class T> DEVICE T m_wrapping_sub(At at, T a, T b) { return sub(at, a, b); }
template <class T> DEVICE T m_wrapping_mul(At at, T a, T b) { return mul(at, a, b); }
template <class T> DEVICE T m_wrapping_shl(At at, T a, u32 by) { return shl(at, a, by); }
template <class T> DEVICE T m_wrapping_shr(At at, T a, u32 by) { return shr(at, a, by); }
template <class T> DEVICE T m_wrapping_neg(At, T a) { return neg(a); }
template <class T> DEVICE T m_wrapping_abs(At at, T a) { return m_abs(at, a); }
template <class T> DEVICE T m_rotate_right(At at, T a, u32 by) { return m_rotate_left(at, a, 0u - by); }
template <class T> DEVICE T m_min(At, T a, T b) { return b < a ? b : a; }
template <class T> DEVICE T m_max(At, T a, T b) { return b < a ? a : b; }
template <class T> DEVICE T m_div_ceil(At at, T a, T b) { return T(div(at, a, b) + (a % b != 0)); }
template <class T> DEVICE bool m_is_multiple_of(At, T a, T b) { return b ? a % b == 0 : a == 0; }

template <class T> DEVICE T m_clamp(At at, T a, T low, T high) {
  if (!(low <= high)) fault(at, "`clamp` got a least value above its greatest, or NaN");
  return lt(at, a, low) ? low : gt(at, a, high) ? high : a;
}

template <class T> DEVICE T m_pow(At at, T base, u32 exponent) {
  T power = 1;
  while (exponent) {
    if (exponent & 1) power = mul(at, power, base);
    exponent >>= 1;
    base = mul(at, base, base);
  }
  return power;
}
template <class T> DEVICE T m_wrapping_pow(At at, T base, u32 exponent) { return m_pow(at, base, exponent); }

// The rounding intrinsics keep the compiler from fusing a product with a sum.
DEVICE u32 bits_of(f32 a) { return __float_as_uint(a); }
DEVICE u64 bits_of(f64 a) { return u64(__double_as_longlong(a)); }
template <class T, class U> DEVICE T from_bits(At, U bits) { return real<T>(u32(bits), bits); }

// U holds the bits of T. P is the letter of T in CUDA's intrinsics, and S its suffix in C's maths.
#define FLOAT(T, U, SIGN, P, S, FMA)                                                                \
  DEVICE T add(At, T a, T b) { return __##P##add_rn(a, b); }                                        \
  DEVICE T sub(At, T a, T b) { return __##P##sub_rn(a, b); }                                        \
  DEVICE T mul(At, T a, T b) { return __##P##mul_rn(a, b); }                                        \
  DEVICE T div(At, T a, T b) { return __##P##div_rn(a, b); }                                        \
  DEVICE T rem(At, T a, T b) { return fmod##S(a, b); }                                              \
  DEVICE T neg(T a) { return from_bits<T>(At{}, bits_of(a) ^ SIGN); }                               \
  DEVICE U m_to_bits(At, T a) { return bits_of(a); }                                                \
  DEVICE T m_abs(At at, T a) { return from_bits<T>(at, bits_of(a) & ~SIGN); }                       \
  DEVICE T m_copysign(At at, T a, T b) { return from_bits<T>(at, (bits_of(a) & ~SIGN) | (bits_of(b) & SIGN)); } \
  DEVICE T m_signum(At at, T a) { return a != a ? a : m_copysign(at, T(1), a); }                    \
  DEVICE T m_sqrt(At, T a) { return __##P##sqrt_rn(a); }                                            \
  DEVICE T m_recip(At at, T a) { return div(at, T(1), a); }                                         \
  DEVICE T m_mul_add(At, T a, T b, T c) { return FMA(a, b, c); }                                    \
  DEVICE T m_floor(At, T a) { return floor##S(a); }                                                 \
  DEVICE T m_ceil(At, T a) { return ceil##S(a); }                                                   \
  DEVICE T m_trunc(At, T a) { return trunc##S(a); }                                                 \
  DEVICE T m_round(At, T a) { return round##S(a); }                                                 \
  DEVICE T m_round_ties_even(At, T a) { return rint##S(a); }                                        \
  DEVICE T m_fract(At at, T a) { return sub(at, a, trunc##S(a)); }                                  \
  DEVICE T m_rem_euclid(At at, T a, T b) {                                                          \
    T rest = rem(at, a, b);                                                                         \
    return rest < 0 ? add(at, rest, m_abs(at, b)) : rest;                                           \
  }                                                                                                 \
  DEVICE bool m_is_nan(At, T a) { return a != a; }                                                  \
  DEVICE bool m_is_finite(At at, T a) { return m_abs(at, a) < real<T>(0x7F800000u, 0x7FFull << 52); }   \
  DEVICE bool m_is_infinite(At at, T a) { return a == a && !m_is_finite(at, a); }                   \
  DEVICE bool m_is_sign_negative(At, T a) { return bits_of(a) & SIGN; }                             \
  DEVICE bool m_is_sign_positive(At, T a) { return !(bits_of(a) & SIGN); }

FLOAT(f32, u32, (1u << 31), f, f, __fmaf_rn)
FLOAT(f64, u64, (1ull << 63), d, , __fma_rn)

#define LANEWISE(name)                                                                              \
  DEVICE Vec2 name(At at, Vec2 a, Vec2 b) { return {name(at, a.f_x, b.f_x), name(at, a.f_y, b.f_y)}; } \
  DEVICE Vec3 name(At at, Vec3 a, Vec3 b) { return {name(at, a.f_x, b.f_x), name(at, a.f_y, b.f_y), name(at, a.f_z, b.f_z)}; }
#define SCALING(name)                                                                               \
  DEVICE Vec2 name(At at, Vec2 a, f32 b) { return {name(at, a.f_x, b), name(at, a.f_y, b)}; }       \
  DEVICE Vec3 name(At at, Vec3 a, f32 b) { return {name(at, a.f_x, b), name(at, a.f_y, b), name(at, a.f_z, b)}; }
LANEWISE(add) LANEWISE(sub) SCALING(mul) SCALING(div)
DEVICE Vec2 neg(Vec2 a) { return {neg(a.f_x), neg(a.f_y)}; }
DEVICE Vec3 neg(Vec3 a) { return {neg(a.f_x), neg(a.f_y), neg(a.f_z)}; }
DEVICE bool eq(At, Vec2 a, Vec2 b) { return a.f_x == b.f_x && a.f_y == b.f_y; }
DEVICE bool eq(At, Vec3 a, Vec3 b) { return a.f_x == b.f_x && a.f_y == b.f_y && a.f_z == b.f_z; }
template <class T> DEVICE bool ne(At at, T a, T b) { return !eq(at, a, b); }

// ---- Slices and arrays ----

template <class S> DEVICE u64 m_len(At, S all) { return items(all).len; }
template <class S> DEVICE bool m_is_empty(At, S all) { return items(all).len == 0; }

template <class S> DEVICE Unit m_swap(At at, S all, u64 i, u64 j) {
  auto one = element(at, items(all), i);
  auto other = element(at, items(all), j);
  auto kept = *one;
  *one = *other;
  *other = kept;
  return {};
}

template <class S, class T> DEVICE Unit m_fill(At, S all, T value) {
  auto to = items(all);
  for (u64 i = 0; i < to.len; ++i) to.data[i] = value;
  return {};
}

template <class S, class R> DEVICE Unit m_copy_from_slice(At at, S all, R source) {
  auto to = items(all);
  auto from = items(source);
  if (from.len != to.len) fault(at, "cannot copy \1 elements to a slice of \2", from.len, to.len);
  for (u64 i = 0; i < to.len; ++i) to.data[i] = from.data[i];
  return {};
}

// ---- What `for` runs over ----

template <class T> struct Span {
  T first;
  u64 len;
  DEVICE T get(u64 i) const { return T(u64(first) + i); }
};
template <class T> DEVICE Span<T> span(T first, T end, bool inclusive) {
  u64 len = end > first ? u64(end) - u64(first) : 0;
  return {first, inclusive && end >= first ? after(len) : len};
}

// The items of `inner` at `first`, `first + step` and so on. A step may wrap around, to go back.
template <class S> struct Strided {
  S inner;
  u64 first, step, len;
  DEVICE auto get(u64 i) const { return inner.get(first + i * step); }
};
template <class S> DEVICE Strided<S> rev(S all) { return {all, all.len - 1, ~0ull, all.len}; }
template <class S> DEVICE Strided<S> skip(At, S all, u64 n) { return {all, n, 1, n < all.len ? all.len - n : 0}; }
template <class S> DEVICE Strided<S> take(At, S all, u64 n) { return {all, 0, 1, n < all.len ? n : all.len}; }
template <class S> DEVICE Strided<S> step_by(At at, S all, u64 step) {
  if (step == 0) fault(at, "assertion failed: step != 0");
  return {all, 0, step, m_div_ceil(at, all.len, step)};
}

template <class S> struct Copied {
  S inner;
  u64 len;
  DEVICE auto get(u64 i) const { return *inner.get(i); }
};
template <class S> DEVICE Copied<S> copied(S all) { return {all, all.len}; }

template <class A, class B> struct Zip {
  A first;
  B second;
  u64 len;
  DEVICE auto get(u64 i) const { return Tuple2<decltype(first.get(i)), decltype(second.get(i))>{first.get(i), second.get(i)}; }
};
template <class A, class B> DEVICE Zip<A, B> zip(A a, B b) { return {a, b, a.len < b.len ? a.len : b.len}; }
template <class S> DEVICE auto enumerate(S all) { return zip(Span<u64>{0, all.len}, all); }

template <class S> DEVICE auto into_items(S& reference) { return items(reference); }
template <class T, u64 N> DEVICE auto into_items(Array<T, N>& array) { return copied(items(array)); }

// ---- Whole buffers ----

template <class T> DEVICE T* locate(At at, Whole<T>* whole, u64 i, bool write) {
  if (i >= whole->len) fault(at, "index \1 is outside a buffer of \2 elements", i, whole->len);
  if (write && !whole->writable) fault(at, "wrote to a read-only buffer");
  return whole->data + i;
}
template <class T> DEVICE u64 m_len(At, Whole<T>* whole) { return whole->len; }
template <class T> DEVICE bool m_is_empty(At, Whole<T>* whole) { return whole->len == 0; }
template <class T> DEVICE u64 m_row_len(At, Whole<T>* whole) { return whole->row_len; }
template <class T> DEVICE T m_get(At at, Whole<T>* whole, u64 i) { return *locate(at, whole, i, false); }
template <class T> DEVICE Unit m_set(At at, Whole<T>* whole, u64 i, T value) {
  *locate(at, whole, i, true) = value;
  return {};
}

// The unsigned integer through which a T is compared and swapped.
template <class T> struct Word;
#define WORD(T, U, TO, FROM) template <> struct Word<T> { \
  typedef U Bits; DEVICE static U of(T a) { return TO(a); } DEVICE static T back(U bits) { return FROM; } };
WORD(u32, u32, u32, bits) WORD(i32, u32, u32, i32(bits)) WORD(f32, u32, bits_of, from_bits<f32>(At{}, bits))
WORD(u64, u64, u64, bits) WORD(i64, u64, u64, i64(bits)) WORD(f64, u64, bits_of, from_bits<f64>(At{}, bits))

template <class T> DEVICE auto word(At at, Whole<T>* whole, u64 i) {
  return (typename Word<T>::Bits*)locate(at, whole, i, true);
}

// For what no instruction does with Rust's bits. Threads that change nothing do not contend.
template <class T, class F> DEVICE T update(At at, Whole<T>* whole, u64 i, F change) {
  auto cell = word(at, whole, i);
  // A plain read would race with the other threads' updates.
  auto old = atomicOr(cell, typename Word<T>::Bits(0));
  for (;;) {
    auto changed = Word<T>::of(change(Word<T>::back(old)));
    auto seen = changed == old ? old : atomicCAS(cell, old, changed);
    if (seen == old) return Word<T>::back(old);
    old = seen;
  }
}

template <class T> DEVICE T m_atomic_exchange(At at, Whole<T>* whole, u64 i, T value) {
  return Word<T>::back(atomicExch(word(at, whole, i), Word<T>::of(value)));
}

#define INTEGER_ATOMICS(T, U)                                                                       \
  DEVICE T m_atomic_add(At at, Whole<T>* whole, u64 i, T value) { return T(atomicAdd(word(at, whole, i), U(value))); } \
  DEVICE T m_atomic_or(At at, Whole<T>* whole, u64 i, T value) { return T(atomicOr(word(at, whole, i), U(value))); }   \
  DEVICE T m_atomic_min(At at, Whole<T>* whole, u64 i, T value) { return atomicMin(locate(at, whole, i, true), value); } \
  DEVICE T m_atomic_max(At at, Whole<T>* whole, u64 i, T value) { return atomicMax(locate(at, whole, i, true), value); } \
  DEVICE T m_atomic_compare_exchange(At at, Whole<T>* whole, u64 i, T expected, T value) {          \
    return T(atomicCAS(word(at, whole, i), U(expected), U(value)));                                 \
  }
INTEGER_ATOMICS(u32, u32) INTEGER_ATOMICS(i32, u32) INTEGER_ATOMICS(u64, u64) INTEGER_ATOMICS(i64, u64)

// These are for floats, whose comparisons are not those of their bits.
template <class T> DEVICE T m_atomic_min(At at, Whole<T>* whole, u64 i, T value) {
  return update(at, whole, i, [=](T old) { return lt(at, value, old) ? value : old; });
}
template <class T> DEVICE T m_atomic_max(At at, Whole<T>* whole, u64 i, T value) {
  return update(at, whole, i, [=](T old) { return gt(at, value, old) ? value : old; });
}
template <class T> DEVICE T m_atomic_compare_exchange(At at, Whole<T>* whole, u64 i, T expected, T value) {
  return update(at, whole, i, [=](T old) { return old == expected ? value : old; });
}

DEVICE f32 m_atomic_add(At at, Whole<f32>* whole, u64 i, f32 value) {
  // The instruction flushes subnormals to zero. A term this large absorbs one, and never sums to one.
  if (m_abs(at, value) >= 0x1p-100f) return atomicAdd(locate(at, whole, i, true), value);
  return update(at, whole, i, [=](f32 old) { return add(at, old, value); });
}
DEVICE f64 m_atomic_add(At at, Whole<f64>* whole, u64 i, f64 value) {
#if __CUDA_ARCH__ >= 600
  return atomicAdd(locate(at, whole, i, true), value);
#else
  return update(at, whole, i, [=](f64 old) { return add(at, old, value); });
#endif
}

// ---- Each thread's arguments ----

struct Place {
  u64 env, index, count;
  // A launch has under 2^32 threads, and a GPU divides such numbers much faster.
  DEVICE bool find(u64 envs, u64 threads_per_env) {
    u64 id = thread_id();
    env = u32(id) / u32(threads_per_env);
    index = u32(id) % u32(threads_per_env);
    count = threads_per_env;
    return id < envs * threads_per_env;
  }
};

// Whether each thread has its own share of the row, as with SCR_WRITE_ONE and SCR_WRITE_ROW.
DEVICE bool is_own(int access) { return access == 4 || access == 5; }

// One thread's part of a buffer, as the type of a kernel's argument.
template <class T> struct Bound;
template <class T> struct Bound<Slice<T>> {
  Slice<T> slice;
  DEVICE Bound(void* data, Extent extent, int access, Place place) {
    slice.len = is_own(access) ? extent.row_len / place.count : extent.row_len;
    slice.data = (T*)data + place.env * extent.row_step + (is_own(access) ? place.index * slice.len : 0);
  }
  DEVICE Slice<T> get() { return slice; }
};
template <class T> struct Bound<T*> {
  T* pointer;
  DEVICE Bound(void* data, Extent extent, int access, Place place)
      : pointer((T*)data + place.env * extent.row_step + (is_own(access) ? place.index : 0)) {}
  DEVICE T* get() { return pointer; }
};
template <class T> struct Bound<Whole<T>*> {
  Whole<T> whole;
  DEVICE Bound(void* data, Extent extent, int, Place) : whole{(T*)data, extent.len, extent.row_len, extent.writable != 0} {}
  DEVICE Whole<T>* get() { return &whole; }
};

}  // namespace rs
