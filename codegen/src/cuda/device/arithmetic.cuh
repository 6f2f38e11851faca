// The dtypes and the ops of engine/ops.h. Every generated source begins with this, and includes no header.
#define DEVICE __device__ __forceinline__
#define FOR(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)

using uint8 = unsigned char;
using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;
struct float16 {
  unsigned short bits;
};
struct bfloat16 {
  unsigned short bits;
};

extern "C" __device__ float __nv_half2float(unsigned short);
extern "C" __device__ unsigned short __nv_float2half_rn(float);
extern __shared__ __align__(16) char shared_memory[];

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;
template <class T>
constexpr bool is_float = is_same<T, float32> || is_same<T, float64>;
template <class T>
constexpr bool is_half = is_same<T, float16> || is_same<T, bfloat16>;

/// The value in the low bytes.
template <class T, class Bits>
DEVICE T from_bits(Bits bits) {
  T value;
  memcpy(&value, &bits, sizeof(T));
  return value;
}

/// Integers are added and multiplied without a sign, where they wrap.
template <class T>
DEVICE auto wrapping(T x) {
  if constexpr (is_float<T>) {
    return x;
  } else if constexpr (sizeof(T) == 8) {
    return uint64(x);
  } else {
    return unsigned(x);
  }
}

template <class To, class From>
DEVICE To saturate(From x) {
  constexpr bool kSigned = !is_same<To, uint8>;
  constexpr uint64 kLimit = 1ULL << (8 * sizeof(To) - kSigned);
  constexpr To kLowest = kSigned ? To(kLimit) : To(0);
  if (x != x) return 0;
  if (x >= From(kLimit)) return To(kLimit - 1);
  return x <= From(kLowest) ? kLowest : To(x);
}

// Most cards convert to and from float64 at 1/64 of their usual rate, which would make the two conversions around a
// scan's step cost twice the step itself. These give the same bits with integers, and leave only subnormal floats,
// infinities and NaNs to the slow unit. The stand-in has no architecture, and so tests them.
#if __CUDA_ARCH__ == 700 || __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr bool kHasFastFloat64 = true;
#else
constexpr bool kHasFastFloat64 = false;
#endif
constexpr unsigned kSignBit = 0x80000000;
/// What float64 adds to an exponent beyond what float32 does.
constexpr unsigned kExtraBias = 1023 - 127;

template <class To, class From>
__device__ __noinline__ To convert_rarely(From x) {
  return To(x);
}

DEVICE double widened(float x) {
  const unsigned bits = from_bits<unsigned>(x);
  const unsigned size = bits & ~kSignBit;
  if (size - (1 << 23) >= 254 << 23 && size != 0) return convert_rarely<double>(x);
  const unsigned high = (size != 0 ? (size >> 3) + (kExtraBias << 20) : 0) | (bits & kSignBit);
  return from_bits<double>(uint64(high) << 32 | bits << 29);
}

DEVICE float narrowed(double x) {
  const uint64 bits = from_bits<uint64>(x);
  const unsigned high = unsigned(bits >> 32);
  const unsigned size = high & ~kSignBit;
  const bool vanishes = size < (1023 - 150) << 20;
  if (size - ((kExtraBias + 1) << 20) >= 254 << 20 && !vanishes) return convert_rarely<float>(x);
  // Just under half of the last place, and one more if that place is odd, rounds a tie to even.
  const unsigned rounded = unsigned((bits - (uint64(kExtraBias) << 52) + 0x0fffffff + (bits >> 29 & 1)) >> 29);
  return from_bits<float>((vanishes ? 0 : rounded) | (high & kSignBit));
}

template <class To, class From>
DEVICE To cast(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_same<From, float16>) {
    return cast<To>(__nv_half2float(x.bits));
  } else if constexpr (is_same<From, bfloat16>) {
    return cast<To>(from_bits<float>(unsigned(x.bits) << 16));
  } else if constexpr (is_same<To, float16>) {
    return {__nv_float2half_rn(float(x))};
  } else if constexpr (is_same<To, bfloat16>) {
    const unsigned bits = from_bits<unsigned>(float(x));
    return {static_cast<unsigned short>(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (is_same<To, bool>) {
    return x != 0;
  } else if constexpr (is_float<From> && !is_float<To>) {
    return saturate<To>(x);
  } else if constexpr (!kHasFastFloat64 && is_same<From, float32>) {
    return widened(x);
  } else if constexpr (!kHasFastFloat64 && is_same<From, float64>) {
    return narrowed(x);
  } else {
    return To(x);
  }
}

template <class T>
DEVICE T one_nan(T x, uint64 bits_of_nan) {
  if constexpr (is_half<T>) {
    return cast<float>(x) != cast<float>(x) ? from_bits<T>(bits_of_nan) : x;
  } else {
    return x != x ? from_bits<T>(bits_of_nan) : x;
  }
}

// clang-format off
#define MATH_1(name, function) \
  DEVICE float op_##name(float x) { return function##f(x); } \
  DEVICE double op_##name(double x) { return function(x); }
#define MATH_2(name, function) \
  DEVICE float op_##name(float x, float y) { return function##f(x, y); } \
  DEVICE double op_##name(double x, double y) { return function(x, y); }
MATH_1(abs, fabs) MATH_1(sqrt, sqrt) MATH_1(floor, floor) MATH_1(ceil, ceil) MATH_1(trunc, trunc) MATH_1(round, rint)
MATH_1(exp, exp) MATH_1(expm1, expm1) MATH_1(log, log) MATH_1(log1p, log1p)
MATH_1(exp2, exp2) MATH_1(log2, log2) MATH_1(log10, log10) MATH_1(tan, tan) MATH_1(asin, asin)
MATH_1(acos, acos) MATH_1(atan, atan) MATH_1(sinh, sinh) MATH_1(cosh, cosh) MATH_1(asinh, asinh)
MATH_1(acosh, acosh) MATH_1(atanh, atanh) MATH_1(erfc, erfc) MATH_1(lgamma, lgamma)
MATH_1(tanh, tanh) MATH_1(erf, erf) MATH_2(rem, fmod) MATH_2(pow, pow) MATH_2(atan2, atan2) MATH_2(hypot, hypot)
DEVICE void op_sincos(float x, float& sine, float& cosine) { sincosf(x, &sine, &cosine); }
DEVICE void op_sincos(double x, double& sine, double& cosine) { sincos(x, &sine, &cosine); }
// By the same method, so that a sine does not depend on whether its cosine is wanted too.
template <class T> DEVICE T op_sin(T x) { T sine, cosine; op_sincos(x, sine, cosine); return sine; }
template <class T> DEVICE T op_cos(T x) { T sine, cosine; op_sincos(x, sine, cosine); return cosine; }

template <class T> DEVICE T op_neg(T x) { return T(-wrapping(x)); }
template <class T> DEVICE T op_abs(T x) { return x > 0 ? x : op_neg(x); }
template <class T> DEVICE T op_not(T x) { return T(~x); }
DEVICE bool op_not(bool x) { return !x; }
template <class T> DEVICE T op_add(T x, T y) { return T(wrapping(x) + wrapping(y)); }
template <class T> DEVICE T op_sub(T x, T y) { return T(wrapping(x) - wrapping(y)); }
template <class T> DEVICE T op_mul(T x, T y) { return T(wrapping(x) * wrapping(y)); }
template <class T> DEVICE T op_div(T x, T y) { return x / y; }
template <class T> DEVICE T op_min(T x, T y) { return x < y || x != x ? x : y; }
template <class T> DEVICE T op_max(T x, T y) { return x > y || x != x ? x : y; }
template <class T> DEVICE T op_and(T x, T y) { return T(x & y); }
template <class T> DEVICE T op_or(T x, T y) { return T(x | y); }
template <class T> DEVICE T op_xor(T x, T y) { return T(x ^ y); }
template <class T> DEVICE T op_shl(T x, T by) { return uint64(by) < 8 * sizeof(T) ? T(wrapping(x) << by) : T(0); }
template <class T> DEVICE T op_shr(T x, T by) { return T(uint64(by) < 8 * sizeof(T) ? x >> by : -(int64(x) < 0)); }
template <class T> DEVICE bool op_eq(T x, T y) { return x == y; }
template <class T> DEVICE bool op_ne(T x, T y) { return x != y; }
template <class T> DEVICE bool op_lt(T x, T y) { return x < y; }
template <class T> DEVICE bool op_le(T x, T y) { return x <= y; }
template <class T> DEVICE T op_where(bool condition, T x, T y) { return condition ? x : y; }
// clang-format on

template <class T>
DEVICE T op_pow(T base, T exponent) {
  if (int64(exponent) < 0) return base == 1 || base == T(-1) ? (exponent & 1 ? base : T(1)) : T(0);
  T result = 1;
  for (; exponent != 0; exponent >>= 1, base = op_mul(base, base)) {
    if (exponent & 1) result = op_mul(result, base);
  }
  return result;
}

/// As engine::Fault. The first thread to fault fills it in.
struct Fault {
  enum Kind : uint64 { kIndexOutOfRange = 1, kDivisionByZero = 2 };
  uint64 kind;
  int64 index;
  int64 size;
};

DEVICE int raise(Fault* fault, Fault::Kind kind, int64 index = 0, int64 size = 0) {
  if (atomicCAS(&fault->kind, 0ULL, uint64(kind)) == 0) {
    fault->index = index;
    fault->size = size;
  }
  return 0;
}

template <class T>
DEVICE T op_div(T x, T y, Fault* fault) {
  if (y == 0) return T(raise(fault, Fault::kDivisionByZero));
  return int64(y) == -1 ? op_neg(x) : T(x / y);
}

template <class T>
DEVICE T op_rem(T x, T y, Fault* fault) {
  if (y == 0) return T(raise(fault, Fault::kDivisionByZero));
  return int64(y) == -1 ? T(0) : T(x % y);
}

DEVICE int64 op_check_index(int64 index, int64 size, Fault* fault) {
  return index >= 0 && index < size ? index : raise(fault, Fault::kIndexOutOfRange, index, size);
}

DEVICE int64 op_wrap_index(int64 index, int64 size, Fault* fault) {
  if (index < -size || index >= size) return raise(fault, Fault::kIndexOutOfRange, index, size);
  return index < 0 ? index + size : index;
}
