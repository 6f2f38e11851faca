// The target's vectors, and how each dtype becomes one.
#pragma once

#include <immintrin.h>

#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/gemm.h"

#define WEFT_INLINE __attribute__((always_inline))
#define WEFT_UNROLL _Pragma("GCC unroll 16")

namespace weft::runtime::cpu::WEFT_ISA {

#ifdef __AVX512F__
constexpr auto kIsa = codegen::cpu::Isa::Avx512;
#elif defined(__AVX2__)
constexpr auto kIsa = codegen::cpu::Isa::Avx2;
#else
constexpr auto kIsa = codegen::cpu::Isa::Sse2;
#endif
constexpr int kVectorBytes = vector_bytes(kIsa);
constexpr int kPanelVectors = panel_vectors(kIsa);

enum class BFloat16 : std::uint16_t {};
enum class Float16 : std::uint16_t {};

template <class Stored>
using RealOf = std::conditional_t<std::is_same_v<Stored, double>, double, float>;
template <class Stored>
constexpr std::int64_t kLanes = kVectorBytes / sizeof(RealOf<Stored>);
template <class Stored>
constexpr std::int64_t kPanelColumns = kPanelVectors * kLanes<Stored>;

template <class Element, std::size_t kBytes>
struct Simd {
  using Type [[gnu::vector_size(kBytes)]] = Element;
};
template <class Stored>
using Vector = typename Simd<RealOf<Stored>, kVectorBytes>::Type;
/// One for each lane of floats.
template <class Integer>
using Integers = typename Simd<Integer, sizeof(Integer) * kLanes<float>>::Type;
using Words = Integers<std::uint32_t>;

template <class Value>
WEFT_INLINE inline Value load(const void* address) {
  Value value;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

template <class Value>
WEFT_INLINE inline void store(void* address, Value value) {
  std::memcpy(address, &value, sizeof(value));
}

template <class Real>
WEFT_INLINE inline Vector<Real> splat(Real x) {
  return x - Vector<Real>{};
}

#ifdef __AVX512F__
WEFT_INLINE inline __m512 multiply_add(__m512 a, __m512 b, __m512 c) { return _mm512_fmadd_ps(a, b, c); }
WEFT_INLINE inline __m512d multiply_add(__m512d a, __m512d b, __m512d c) { return _mm512_fmadd_pd(a, b, c); }
WEFT_INLINE inline __m512 from_halves(Integers<std::uint16_t> x) { return _mm512_cvtph_ps(load<__m256i>(&x)); }
#elif defined(__AVX2__)
WEFT_INLINE inline __m256 multiply_add(__m256 a, __m256 b, __m256 c) { return _mm256_fmadd_ps(a, b, c); }
WEFT_INLINE inline __m256d multiply_add(__m256d a, __m256d b, __m256d c) { return _mm256_fmadd_pd(a, b, c); }
WEFT_INLINE inline __m256 from_halves(Integers<std::uint16_t> x) { return _mm256_cvtph_ps(load<__m128i>(&x)); }
#else
WEFT_INLINE inline auto multiply_add(auto a, auto b, auto c) { return a * b + c; }
WEFT_INLINE inline Vector<float> from_halves(Integers<std::uint16_t> x) {
  const Words halves = __builtin_convertvector(x, Words);
  const Words magnitude = (halves & 0x7fff) << 13;
  const Words finite = __builtin_bit_cast(Words, __builtin_bit_cast(Vector<float>, magnitude) * 0x1p112F);
  const Words special = __builtin_bit_cast(Words, magnitude >= 0x7c00U << 13) & 0x7f800000;
  return __builtin_bit_cast(Vector<float>, finite | special | (halves & 0x8000) << 16);
}
#endif

/// A vector's worth of consecutive elements.
template <class Stored>
WEFT_INLINE inline Vector<Stored> widened(const Stored* elements) {
  if constexpr (std::is_floating_point_v<Stored>) {
    return load<Vector<Stored>>(elements);
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return __builtin_bit_cast(Vector<float>, __builtin_convertvector(load<Integers<std::uint16_t>>(elements), Words)
                                                 << 16);
  } else if constexpr (std::is_same_v<Stored, Float16>) {
    return from_halves(load<Integers<std::uint16_t>>(elements));
  } else {
    return __builtin_convertvector(__builtin_convertvector(load<Integers<Stored>>(elements), Integers<int>),
                                   Vector<float>);
  }
}

/// Each lane holds one, two or four elements. This takes one of them.
template <class Stored>
WEFT_INLINE inline Vector<Stored> widened_part(Vector<Stored> lanes, int part) {
  [[maybe_unused]] const auto words = __builtin_bit_cast(Words, lanes);
  if constexpr (std::is_floating_point_v<Stored>) {
    return lanes;
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return __builtin_bit_cast(Vector<float>, part == 0 ? words << 16 : words & 0xffff0000);
  } else if constexpr (std::is_same_v<Stored, Float16>) {
    return from_halves(__builtin_convertvector(words >> 16 * part, Integers<std::uint16_t>));
  } else if constexpr (std::is_signed_v<Stored>) {
    return __builtin_convertvector(__builtin_bit_cast(Integers<int>, words << (24 - 8 * part)) >> 24, Vector<float>);
  } else {
    return __builtin_convertvector(__builtin_bit_cast(Integers<int>, words >> 8 * part & 0xff), Vector<float>);
  }
}

/// Up to a vector's worth of elements at any stride, and then zeros.
template <class Stored>
WEFT_INLINE inline Vector<Stored> gathered(const Stored* first, std::int64_t stride, std::int64_t count) {
  Stored elements[kLanes<Stored>] = {};
  WEFT_UNROLL
  for (std::int64_t lane = 0; lane < kLanes<Stored>; ++lane) {
    if (lane < count) elements[lane] = first[lane * stride];
  }
  return widened(elements);
}

// Shuffles within 16 bytes, a *piece*, are cheap, and a load can put a piece anywhere in a vector.

template <class Real>
constexpr int kPieceLanes = 16 / sizeof(Real);

/// A piece from each of several places, `pitch` bytes apart.
template <class Real, std::size_t kBytes = kVectorBytes>
WEFT_INLINE inline auto pieces_at(const std::byte* first, std::int64_t pitch) {
  if constexpr (kBytes == 16) {
    return load<typename Simd<Real, 16>::Type>(first);
  } else {
    const auto low = pieces_at<Real, kBytes / 2>(first, pitch);
    const auto high = pieces_at<Real, kBytes / 2>(first + std::int64_t{kBytes / 32} * pitch, pitch);
    return [&]<int... kLane>(std::integer_sequence<int, kLane...>) WEFT_INLINE {
      return __builtin_shufflevector(low, high, kLane...);
    }(std::make_integer_sequence<int, kBytes / sizeof(Real)>());
  }
}

/// In each piece: the lower or the upper halves of x and y, in turns of `kRun` lanes.
template <class Real, int kHalf, int kRun>
WEFT_INLINE inline Vector<Real> interleaved(Vector<Real> x, Vector<Real> y) {
  constexpr int kPiece = kPieceLanes<Real>;
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) WEFT_INLINE {
    return __builtin_shufflevector(x, y,
                                   kLane / kRun % 2 * kLanes<Real> + kLane / kPiece * kPiece + kHalf * kPiece / 2 +
                                       kLane % kPiece / (2 * kRun) + kLane % kRun...);
  }(std::make_integer_sequence<int, kLanes<Real>>());
}

/// Transposes each square of pieces.
template <class Real>
WEFT_INLINE inline void transpose_pieces(Vector<Real> (&x)[kPieceLanes<Real>]) {
  const Vector<Real> low = interleaved<Real, 0, 1>(x[0], x[1]);
  const Vector<Real> high = interleaved<Real, 1, 1>(x[0], x[1]);
  if constexpr (kPieceLanes<Real> == 2) {
    x[0] = low;
    x[1] = high;
  } else {
    const Vector<Real> next_low = interleaved<Real, 0, 1>(x[2], x[3]);
    const Vector<Real> next_high = interleaved<Real, 1, 1>(x[2], x[3]);
    x[0] = interleaved<Real, 0, 2>(low, next_low);
    x[1] = interleaved<Real, 1, 2>(low, next_low);
    x[2] = interleaved<Real, 0, 2>(high, next_high);
    x[3] = interleaved<Real, 1, 2>(high, next_high);
  }
}

}  // namespace weft::runtime::cpu::WEFT_ISA
