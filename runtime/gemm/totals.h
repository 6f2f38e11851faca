// The totals of a few rows and one panel, in registers, and their way into the result.
#pragma once

#include <cmath>

#include "vectors.h"

namespace weft::runtime::cpu::WEFT_ISA {

/// Where a row's totals lie in room that has whole panels for each row.
template <class Real>
WEFT_INLINE inline Real* place_in(std::byte* room, const Block& block, std::int64_t row, std::int64_t panel) {
  return reinterpret_cast<Real*>(room) + (row * block.panel_count + panel) * kPanelColumns<Real>;
}

/// If not, the last block leaves them in Block::totals too.
template <class Real>
WEFT_INLINE inline bool stores_vectors(const Block& block, const Panel& panel) {
  return block.column_strides.c == 1 && panel.columns >= kLanes<Real>;
}

template <class Real, int kRows, int kVectors>
struct Totals {
  Vector<Real> sums[kRows][kVectors] = {};

  WEFT_INLINE void for_each(const auto& visit) {
    WEFT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      WEFT_UNROLL
      for (int v = 0; v < kVectors; ++v) visit(sums[i][v], i, v * kLanes<Real>);
    }
  }

  /// They are those from `row` on, and from `column` of the panel on.
  WEFT_INLINE void finish(const Block& block, std::int64_t row, std::int64_t panel, std::int64_t column) {
    Real* const kept = place_in<Real>(block.totals, block, row, panel) + column;
    const std::int64_t pitch = block.panel_count * kPanelColumns<Real>;
    if (!block.is_first) {
      for_each([&](auto& sum, int i, std::int64_t j) WEFT_INLINE { sum += load<Vector<Real>>(kept + i * pitch + j); });
    }
    // Which of two NaNs survives depends on the order of the factors.
    if (block.is_last) {
      // NOLINTNEXTLINE(misc-redundant-expression): isnan takes no vector.
      for_each([](auto& sum, int, std::int64_t) WEFT_INLINE { sum = sum == sum ? sum : splat<Real>(NAN); });
    }
    if (block.is_last && stores_vectors<Real>(block, block.panels[panel])) {
      Real* const result = reinterpret_cast<Real*>(block.c) + block.panels[panel].first.c + column;
      const Offsets* const rows = block.rows + row;
      for_each([&](auto& sum, int i, std::int64_t j) WEFT_INLINE { store(result + rows[i].c + j, sum); });
    } else {
      for_each([&](auto& sum, int i, std::int64_t j) WEFT_INLINE { store(kept + i * pitch + j, sum); });
    }
  }
};

/// Moves finished totals, from `column` of a panel up to a vector's worth, to a result whose columns are not
/// contiguous. Its rows often are. More columns at a time would crowd each other out of the cache.
template <class Real>
void write_out(const Block& block, std::int64_t index, std::int64_t column, std::int64_t row, std::int64_t end) {
  constexpr int kSide = kPieceLanes<Real>;
  const Panel panel = block.panels[index];
  const std::int64_t stride = block.column_strides.c;
  const std::int64_t columns = panel.columns < kLanes<Real> ? panel.columns : kLanes<Real>;
  const std::int64_t pitch = block.panel_count * kPanelColumns<Real>;
  const Offsets* const rows = block.rows;
  Real* const result = reinterpret_cast<Real*>(block.c) + panel.first.c + column * stride;
  const Real* const totals = place_in<Real>(block.totals, block, 0, index) + column;
  while (row < end) {
    Real* const first = result + rows[row].c;
    bool has_piece = row + kSide <= end && columns == kLanes<Real>;
    for (int i = 1; has_piece && i < kSide; ++i) has_piece = rows[row + i].c == rows[row].c + i;
    if (!has_piece) {
      for (std::int64_t j = 0; j < columns; ++j) first[j * stride] = totals[row * pitch + j];
      ++row;
      continue;
    }
    Vector<Real> lanes[kSide];
    WEFT_UNROLL
    for (int i = 0; i < kSide; ++i) lanes[i] = load<Vector<Real>>(totals + (row + i) * pitch);
    transpose_pieces<Real>(lanes);
    WEFT_UNROLL
    for (int i = 0; i < kLanes<Real>; ++i) {
      std::memcpy(first + i * stride, reinterpret_cast<const Real*>(&lanes[i % kSide]) + i / kSide * kSide, 16);
    }
    row += kSide;
  }
}

}  // namespace weft::runtime::cpu::WEFT_ISA
