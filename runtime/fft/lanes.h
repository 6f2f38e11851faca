// Moves rows between memory and the lanes of vectors: vector k holds real k of each row.
#pragma once

#include <cstring>
#include <utility>

#include "cpu/library/fft.h"
#include "library.h"

namespace weft::runtime::cpu::WEFT_ISA {

/// Which NaN arithmetic gives depends on the order of its operands, so results get the one that kernels give.
template <class Number>
Number one_nan(Number x) {
  return x == x ? x : __builtin_nanf("") - Number{};  // NOLINT(misc-redundant-expression): isnan takes no vector.
}

/// For `count` rows of `length` elements, each of which has `kParts` reals.
template <class Real, int kParts>
class LaneMover {
  using Lanes = Vector<Real>;
  static constexpr int kWidth = kLanes<Real>;

 public:
  LaneMover(int count, std::int64_t length) : count_(count), reals_(length * kParts) {}

  /// Calls `take(k, vector k)` for each k. Spare lanes hold finite numbers or copies of others.
  template <class Take>
  void load(const FftRows<const Real>& rows, Take take) const {
    std::int64_t k = 0;
    if (are_apart_by(rows, 0)) {
      for (; k < reals_; ++k) take(k, rows.starts[0][offset(rows, k)] - Lanes{});
    } else if (are_side_by_side(rows)) {
      for (const Real* from = rows.starts[0]; k < reals_; k += kParts, from += rows.stride) {
        prefetch_next_rows(from);
        if constexpr (kParts == 1) {
          take(k, read(from));
        } else {
          take(k, shuffled(read(from), read(from + kWidth), [](int i) { return 2 * i; }));
          take(k + 1, shuffled(read(from), read(from + kWidth), [](int i) { return 2 * i + 1; }));
        }
      }
    } else if (are_dense(rows)) {
      const Real* starts[kWidth];
      for (int row = 0; row < kWidth; ++row) starts[row] = rows.starts[row < count_ ? row : 0];
      for (; k + kWidth <= reals_; k += kWidth) {
        Lanes square[kWidth];
        for_each_lane([&](int row) { square[row] = read(starts[row] + k); });
        transpose(square);
        for_each_lane([&](int i) { take(k + i, square[i]); });
      }
    }
    for (; k < reals_; ++k) {
      Lanes lanes{};
      for_each_lane([&](int row) { lanes[row] = rows.starts[row < count_ ? row : 0][offset(rows, k)]; });
      take(k, lanes);
    }
  }

  void store(const Lanes* vectors, const FftRows<Real>& rows) const {
    std::int64_t k = 0;
    if (are_side_by_side(rows)) {
      for (Real* to = rows.starts[0]; k < reals_; k += kParts, to += rows.stride) {
        prefetch_next_rows(to);
        if constexpr (kParts == 1) {
          write(one_nan(vectors[k]), to);
        } else {
          const Lanes real = one_nan(vectors[k]);
          const Lanes imag = one_nan(vectors[k + 1]);
          write(shuffled(real, imag, [](int i) { return i % 2 * kWidth + i / 2; }), to);
          write(shuffled(real, imag, [](int i) { return i % 2 * kWidth + (kWidth + i) / 2; }), to + kWidth);
        }
      }
    } else if (are_dense(rows)) {
      for (; k + kWidth <= reals_; k += kWidth) {
        Lanes square[kWidth];
        for_each_lane([&](int i) { square[i] = one_nan(vectors[k + i]); });
        transpose(square);
        for_each_lane([&](int row) {
          if (row < count_) write(square[row], rows.starts[row] + k);
        });
      }
    }
    for (; k < reals_; ++k) {
      for (int row = 0; row < count_; ++row) rows.starts[row][offset(rows, k)] = one_nan(vectors[k][row]);
    }
  }

 private:
  static std::int64_t offset(const auto& rows, std::int64_t real) {
    return real / kParts * rows.stride + real % kParts * rows.part_stride;
  }
  static bool has_dense_elements(const auto& rows) { return kParts == 1 || rows.part_stride == 1; }
  static bool are_dense(const auto& rows) { return has_dense_elements(rows) && rows.stride == kParts; }
  [[nodiscard]] bool are_apart_by(const auto& rows, int reals) const {
    for (int row = 1; row < count_; ++row) {
      if (rows.starts[row] - rows.starts[row - 1] != reals) return false;
    }
    return true;
  }
  [[nodiscard]] bool are_side_by_side(const auto& rows) const {
    return count_ == kWidth && has_dense_elements(rows) && are_apart_by(rows, kParts);
  }

  /// A walk down the columns of a matrix is one that the processor does not foresee.
  static void prefetch_next_rows(const Real* here) {
    constexpr int kLine = kCacheLine / sizeof(Real);
    for (int at = 0; at < kParts * kWidth; at += kLine) __builtin_prefetch(here + 2 * kLine + at, 0, 2);
  }

  static Lanes read(const Real* from) {
    Lanes lanes;
    std::memcpy(&lanes, from, sizeof lanes);
    return lanes;
  }
  static void write(Lanes lanes, Real* to) { std::memcpy(to, &lanes, sizeof lanes); }

  /// Unrolled, so that arrays of vectors stay in registers.
  template <class Visit>
  [[gnu::always_inline]] static void for_each_lane(Visit visit) {
#pragma GCC unroll 16
    for (int lane = 0; lane < kWidth; ++lane) visit(lane);
  }

  /// Lane i gets lane `pick(i)` of a and b, laid end to end.
  template <class Pick, int... kLane>
  static Lanes shuffled(Lanes a, Lanes b, Pick /*pick*/, std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, Pick{}(kLane)...);
  }
  static Lanes shuffled(Lanes a, Lanes b, auto pick) {
    return shuffled(a, b, pick, std::make_integer_sequence<int, kWidth>());
  }

  /// Each round swaps the blocks off the diagonals, in squares of twice the size.
  template <int kSide = 1>
  [[gnu::always_inline]] static void transpose(Lanes* square) {
    for_each_lane([&](int row) {
      if ((row & kSide) != 0) return;
      const Lanes upper = square[row];
      const Lanes lower = square[row + kSide];
      square[row] = shuffled(upper, lower, [](int i) { return (i & kSide) != 0 ? kWidth + i - kSide : i; });
      square[row + kSide] = shuffled(upper, lower, [](int i) { return (i & kSide) != 0 ? kWidth + i : i + kSide; });
    });
    if constexpr (2 * kSide < kWidth) transpose<2 * kSide>(square);
  }

  const int count_;
  const std::int64_t reals_;
};

}  // namespace weft::runtime::cpu::WEFT_ISA
