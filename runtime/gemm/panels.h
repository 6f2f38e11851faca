// Reads a panel of b, term after term, however it lies. The reader calls `use(k, v, x)`, where x is term k of the
// panel's vector v, in the result's dtype. Packing and streaming differ only in that function.
#pragma once

#include "vectors.h"

namespace weft::runtime::cpu::WEFT_ISA {

constexpr std::int64_t kLineBytes = 64;
/// Down contiguous columns, each panel takes this many terms in its turn, so that the block is read row by row.
constexpr std::int64_t kTermsInTurn = 8;

WEFT_INLINE inline void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

template <class Stored, int kVectors>
class PanelReader {
 public:
  using Real = RealOf<Stored>;

  /// It has the panel's vectors from `first_vector` on.
  WEFT_INLINE PanelReader(const Block& block, const Panel& panel, std::int64_t first_vector)
      : factor_(block.b),
        stride_(block.column_strides.b),
        columns_(panel.columns),
        first_(reinterpret_cast<const Stored*>(block.b.data) + panel.first.b + first_vector * kWidth * stride_) {
    if constexpr (kIsScaled) {
      const std::int64_t stride = block.column_strides.scale;
      for (int v = 0; v < kVectors; ++v) {
        const std::int64_t first = panel.first.scale + (first_vector + v) * kWidth * stride;
        scales_[v] = block.scale == nullptr ? splat(1.0F) : gathered(block.scale + first, stride, columns_);
      }
    }
  }

  /// With `ahead`, a reader of transposed elements fetches as many bytes of the columns there as it reads.
  template <bool kFetches>
  WEFT_INLINE void read(std::int64_t begin, std::int64_t end, const std::byte* ahead, const auto& use) const {
    const auto use_scaled = [&](std::int64_t k, int v, Vector<Real> x) WEFT_INLINE {
      if constexpr (kIsScaled) x *= scales_[v];
      use(k, v, x);
    };
    if (columns_ >= kWidth && stride_ == 1) return read_along(begin, end, use_scaled);
    if (columns_ >= kWidth && factor_.depth_offsets == nullptr && factor_.depth_stride == 1) {
      begin = read_across<kFetches>(begin, end, ahead, use_scaled);
    }
    for (std::int64_t k = begin; k < end; ++k) {
      WEFT_UNROLL
      for (int v = 0; v < kVectors; ++v) use_scaled(k, v, gathered(term(k) + v * kWidth * stride_, stride_, columns_));
    }
  }

 private:
  static constexpr std::int64_t kWidth = kLanes<Stored>;
  static constexpr bool kIsScaled = sizeof(Stored) == 1;

  [[nodiscard]] WEFT_INLINE const Stored* term(std::int64_t k) const {
    return first_ + (factor_.depth_offsets != nullptr ? factor_.depth_offsets[k] : k * factor_.depth_stride);
  }

  WEFT_INLINE void read_along(std::int64_t begin, std::int64_t end, const auto& use) const {
    const auto read_term = [&](std::int64_t k, const Stored* row, std::int64_t ahead) WEFT_INLINE {
      WEFT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if (v * kWidth * sizeof(Stored) % kLineBytes == 0) prefetch(row + ahead + v * kWidth);
        use(k, v, widened(row + v * kWidth));
      }
    };
    if (factor_.depth_offsets != nullptr || end - begin != kTermsInTurn) {
      for (std::int64_t k = begin; k < end; ++k) read_term(k, term(k), 0);
      return;
    }
    const std::int64_t stride = factor_.depth_stride;
    const Stored* row = first_ + begin * stride;
    WEFT_UNROLL
    for (std::int64_t i = 0; i < kTermsInTurn; ++i, row += stride) {
      asm("" : "+r"(row));  // Or the compiler keeps an address for each term.
      read_term(begin + i, row, kTermsInTurn * stride);
    }
  }

  /// Returns where whole pieces end.
  template <bool kFetches>
  WEFT_INLINE std::int64_t read_across(std::int64_t k, std::int64_t end, const std::byte* ahead,
                                       const auto& use) const {
    constexpr int kParts = int{sizeof(Real)} / int{sizeof(Stored)};
    constexpr int kSide = kPieceLanes<Real>;
    constexpr std::int64_t kTerms = std::int64_t{kSide} * kParts;
    const std::int64_t pitch = stride_ * std::int64_t{sizeof(Stored)};
    for (; k + kTerms <= end; k += kTerms) {
      if constexpr (kFetches) {
        WEFT_UNROLL
        for (std::int64_t i = 0; i < kVectors * kWidth; i += kColumnsInFetch) prefetch(ahead + i * pitch);
        ahead += kLineBytes;
      }
      WEFT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const std::byte* column = reinterpret_cast<const std::byte*>(first_ + k) + v * kWidth * pitch;
        Vector<Real> lanes[kSide];
        WEFT_UNROLL
        for (int i = 0; i < kSide; ++i) lanes[i] = pieces_at<Real>(column + i * pitch, kSide * pitch);
        transpose_pieces<Real>(lanes);
        WEFT_UNROLL
        for (int i = 0; i < kTerms; ++i) use(k + i, v, widened_part<Stored>(lanes[i / kParts], i % kParts));
      }
    }
    return k;
  }

  const BlockFactor factor_;
  const std::int64_t stride_;
  const std::int64_t columns_;
  const Stored* const first_;
  Vector<Real> scales_[kVectors] = {};
};

}  // namespace weft::runtime::cpu::WEFT_ISA
