// Compiled once for each target, with WEFT_ISA as its name. It calls no standard function that might stay out of line.
#include "panels.h"
#include "totals.h"

namespace weft::runtime::cpu::WEFT_ISA {
namespace {

std::int64_t least(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

template <int kMost>
WEFT_INLINE inline void with_count(std::int64_t count, const auto& use) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_count<kMost - 1>(count, use);
  }
  use(std::integral_constant<int, kMost>());
}

template <class Real>
void with_stored(DType dtype, const auto& use) {
  if constexpr (std::is_same_v<Real, float>) {
    if (dtype == DType::BFloat16) return use(BFloat16{});
    if (dtype == DType::Float16) return use(Float16{});
    if (dtype == DType::Int8) return use(std::int8_t{});
    if (dtype == DType::UInt8) return use(std::uint8_t{});
  }
  use(Real{});
}

/// Transposed, each column is a stream of its own. Memory serves few best, and many may fall into one set of the cache.
/// But a lone row of short vectors would wait for its one total.
template <class Stored>
bool reads_whole_panels(const Block& block) {
  constexpr std::size_t kBytesInLatency = 32;
  constexpr std::int64_t kConflictingPitch = 2048;
  const std::int64_t pitch = block.column_strides.b * std::int64_t{sizeof(Stored)};
  if (block.column_strides.b == 1) return true;
  const bool waits = block.row_count == 1 && kLanes<Stored> * sizeof(Stored) <= kBytesInLatency;
  return waits && pitch % kConflictingPitch != 0;
}

/// Gives `use` a whole panel at once, or else vector by vector.
template <class Real>
WEFT_INLINE inline void in_vectors(const Panel& panel, bool may_be_whole, const auto& use) {
  if (may_be_whole && panel.columns == kPanelColumns<Real>) return use(std::integral_constant<int, kPanelVectors>(), 0);
  for (std::int64_t v = 0; v * kLanes<Real> < panel.columns; ++v) use(std::integral_constant<int, 1>(), v);
}

std::int64_t terms_in_turn(const Block& block) { return block.column_strides.b == 1 ? kTermsInTurn : block.depth; }

/// Some rows of a, in the result's dtype.
template <class Real>
struct Rows {
  /// The position in the block of the first.
  std::int64_t first = 0;
  const Real* starts[kCopiedRows];
  std::int64_t depth_stride = 0;
  const std::int64_t* depth_offsets = nullptr;
};

template <class Stored>
WEFT_INLINE inline void widen_run(const Stored* from, std::int64_t stride, std::int64_t count, RealOf<Stored>* to) {
  std::int64_t i = 0;
  for (; stride == 1 && i + kLanes<Stored> <= count; i += kLanes<Stored>) store(to + i, widened(from + i));
  for (; i < count; i += kLanes<Stored>) store(to + i, gathered(from + i * stride, stride, count - i));
}

template <class Stored>
void copy_rows(const Block& block, std::int64_t count, Rows<RealOf<Stored>>& rows) {
  const auto* const a = reinterpret_cast<const Stored*>(block.a.data);
  const Offsets* const offsets = block.rows + rows.first;
  const std::int64_t* const terms = block.a.depth_offsets;
  auto* const room = reinterpret_cast<RealOf<Stored>*>(block.copied);
  bool are_side_by_side = count > kStreamedRows;
  for (std::int64_t i = 1; i < count; ++i) are_side_by_side = are_side_by_side && offsets[i].a == offsets[0].a + i;

  rows.depth_stride = are_side_by_side ? kCopiedRows : 1;
  rows.depth_offsets = nullptr;
  for (std::int64_t i = 0; i < count; ++i) rows.starts[i] = room + (are_side_by_side ? i : i * kCopiedPitch);
  for (std::int64_t k = 0; are_side_by_side && k < block.depth; ++k) {
    const Stored* const run = a + offsets[0].a + (terms != nullptr ? terms[k] : k * block.a.depth_stride);
    for (std::int64_t i = 0; i <= count; i += kLineBytes / sizeof(Stored)) prefetch(run + i + kCopiedRows);
    widen_run(run, 1, count, room + k * kCopiedRows);
  }
  for (std::int64_t i = 0; !are_side_by_side && i < count; ++i) {
    Stored window[kBlockDepth];
    for (std::int64_t k = 0; terms != nullptr && k < block.depth; ++k) window[k] = a[offsets[i].a + terms[k]];
    widen_run(terms != nullptr ? window : a + offsets[i].a, terms != nullptr ? 1 : block.a.depth_stride, block.depth,
              room + i * kCopiedPitch);
  }
}

template <class Real>
Real* packed_panel(const Block& block, std::int64_t index) {
  return reinterpret_cast<Real*>(block.packed) + index * block.depth * kPanelColumns<Real>;
}

template <class Stored>
void pack(const Block& block, std::int64_t first_panel, std::int64_t end_panel) {
  using Real = RealOf<Stored>;
  const std::int64_t turn = terms_in_turn(block);
  for (std::int64_t begin = 0; begin < block.depth; begin += turn) {
    for (std::int64_t index = first_panel; index < end_panel; ++index) {
      in_vectors<Real>(
          block.panels[index], block.column_strides.b == 1, [&](auto vectors, std::int64_t first) WEFT_INLINE {
            Real* const to = packed_panel<Real>(block, index) + first * kLanes<Real>;
            const auto keep = [&](std::int64_t k, int v, Vector<Real> x)
                                  WEFT_INLINE { store(to + k * kPanelColumns<Real> + v * kLanes<Real>, x); };
            PanelReader<Stored, vectors>(block, block.panels[index], first)
                .template read<false>(begin, least(begin + turn, block.depth), nullptr, keep);
          });
    }
  }
}

/// The inner loop of all large products. With each two terms it fetches a line for a later block, `ahead_step` after
/// the one before. These come singly, since to copy a struct of them would wait for the stores of the last totals.
template <class Real, int kRows, int kVectors, bool kHasOffsets>
[[gnu::noinline]] void multiply_panel(const Block& block, const Rows<Real>& rows, std::int64_t row, std::int64_t panel,
                                      const Real* b, std::int64_t pitch, const std::byte* ahead,
                                      std::int64_t ahead_step) {
  Totals<Real, kRows, kVectors> totals;
  const Real* a[kRows];
  WEFT_UNROLL
  for (int i = 0; i < kRows; ++i) a[i] = rows.starts[row + i];
  const std::int64_t* offsets = rows.depth_offsets;
  const std::int64_t stride = rows.depth_stride;
  std::int64_t next_offset = 0;
  const auto add_term = [&]() WEFT_INLINE {
    const std::int64_t offset = kHasOffsets ? *offsets++ : next_offset;
    next_offset += stride;
    asm("" : "+r"(next_offset));  // Or the compiler keeps more addresses than there are registers.
    Vector<Real> terms[kVectors];
    WEFT_UNROLL
    for (int v = 0; v < kVectors; ++v) terms[v] = widened(b + v * kLanes<Real>);
    WEFT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Vector<Real> factor = splat(a[i][offset]);
      WEFT_UNROLL
      for (int v = 0; v < kVectors; ++v) totals.sums[i][v] = multiply_add(factor, terms[v], totals.sums[i][v]);
    }
    b += pitch;
  };
  for (std::int64_t pairs = block.depth / 2; pairs > 0; --pairs) {
    prefetch(ahead);
    ahead += ahead_step;
    add_term();
    add_term();
  }
  if (block.depth % 2 != 0) add_term();
  totals.finish(block, rows.first + row, panel, 0);
}

template <class Real>
bool is_read_in_place(const Block& block, const Panel& panel) {
  return block.method == Block::Method::InPlace && panel.columns >= kLanes<Real>;
}

/// `share` is the position of these rows among the `shares` groups that pass down each panel.
template <class Real, int kRows>
void multiply_panels(const Block& block, const Rows<Real>& rows, std::int64_t row, std::int64_t share,
                     std::int64_t shares) {
  const std::int64_t size = size_of(block.b.dtype);
  const std::int64_t step = least(kLineBytes, (2 * kPanelColumns<Real> * size + shares - 1) / shares);
  for (std::int64_t index = 0; index < block.panel_count; ++index) {
    const Panel& panel = block.panels[index];
    const bool is_in_place = is_read_in_place<Real>(block, panel);
    const Real* b =
        is_in_place ? reinterpret_cast<const Real*>(block.b.data) + panel.first.b : packed_panel<Real>(block, index);
    const std::int64_t pitch = is_in_place ? block.b.depth_stride : kPanelColumns<Real>;
    const std::byte* const ahead = block.b.data + panel.ahead * size + share * step * (block.depth / 2);
    with_count<kPanelVectors>(panel.columns / kLanes<Real>, [&](auto vectors) WEFT_INLINE {
      if (rows.depth_offsets != nullptr)
        return multiply_panel<Real, kRows, vectors, true>(block, rows, row, index, b, pitch, ahead, step);
      multiply_panel<Real, kRows, vectors, false>(block, rows, row, index, b, pitch, ahead, step);
    });
  }
}

/// Between two turns, the totals wait in the room for packing.
template <class Stored, int kRows, int kVectors>
WEFT_INLINE inline void stream_panel(const Block& block, const Rows<RealOf<Stored>>& rows, std::int64_t index,
                                     std::int64_t first_vector, std::int64_t begin, std::int64_t end) {
  using Real = RealOf<Stored>;
  const Panel& panel = block.panels[index];
  const auto waiting = [&](int i, std::int64_t j) {
    return place_in<Real>(block.packed, block, i, index) + first_vector * kLanes<Real> + j;
  };
  Totals<Real, kRows, kVectors> totals;
  if (begin > 0) totals.for_each([&](auto& sum, int i, std::int64_t j) WEFT_INLINE { sum = widened(waiting(i, j)); });
  const Real* a[kRows];
  WEFT_UNROLL
  for (int i = 0; i < kRows; ++i) a[i] = rows.starts[i];
  const auto add_term = [&](std::int64_t k, int v, Vector<Real> x) WEFT_INLINE {
    WEFT_UNROLL
    for (int i = 0; i < kRows; ++i) totals.sums[i][v] = multiply_add(splat(a[i][k]), x, totals.sums[i][v]);
  };
  const std::int64_t ahead =
      (panel.ahead + first_vector * kLanes<Real> * block.column_strides.b) * std::int64_t{sizeof(Stored)};
  PanelReader<Stored, kVectors>(block, panel, first_vector)
      .template read<true>(begin, end, block.b.data + ahead, add_term);
  if (end == block.depth) return totals.finish(block, 0, index, first_vector * kLanes<Real>);
  totals.for_each([&](auto& sum, int i, std::int64_t j) WEFT_INLINE { store(waiting(i, j), sum); });
}

template <class Stored, int kRows>
[[gnu::noinline]] void stream(const Block block, const Rows<RealOf<Stored>>& rows) {
  const bool is_whole = reads_whole_panels<Stored>(block);
  const std::int64_t turn = terms_in_turn(block);
  for (std::int64_t begin = 0; begin < block.depth; begin += turn) {
    for (std::int64_t index = 0; index < block.panel_count; ++index) {
      in_vectors<RealOf<Stored>>(block.panels[index], is_whole, [&](auto vectors, std::int64_t first) WEFT_INLINE {
        stream_panel<Stored, kRows, vectors>(block, rows, index, first, begin, least(begin + turn, block.depth));
      });
    }
  }
}

/// In groups of about equal size, since one of a row or two would leave the multipliers waiting.
template <class Real>
void multiply_rows(const Block& block, const Rows<Real>& rows, std::int64_t count) {
  const std::int64_t shares = (block.row_count + kKernelRows - 1) / kKernelRows;
  std::int64_t share = rows.first / kKernelRows;
  for (std::int64_t row = 0; row < count; ++share) {
    const std::int64_t left = count - row;
    const std::int64_t size = left > 3 * kKernelRows || left % kKernelRows == 0 ? kKernelRows
                              : left > 2 * kKernelRows                          ? (left + 2) / 3
                              : left > kKernelRows                              ? (left + 1) / 2
                                                                                : left;
    with_count<kKernelRows>(size, [&](auto n) { multiply_panels<Real, n>(block, rows, row, share, shares); });
    row += size;
  }
}

template <class Real>
void multiply_in(const Block& block) {
  with_stored<Real>(block.b.dtype, [&]<class Stored>(Stored) {
    if (block.method == Block::Method::Packed) return pack<Stored>(block, 0, block.panel_count);
    for (std::int64_t index = 0; block.method == Block::Method::InPlace && index < block.panel_count; ++index) {
      if (!is_read_in_place<Real>(block, block.panels[index])) pack<Stored>(block, index, index + 1);
    }
  });
  Rows<Real> rows;
  while (rows.first < block.row_count) {
    const std::int64_t left = block.row_count - rows.first;
    // The last rows are never too few for a kernel of their own.
    const std::int64_t count = left <= kCopiedRows ? left : least(kCopiedRows, (left / kKernelRows - 2) * kKernelRows);
    if (block.copies_rows) {
      with_stored<Real>(block.a.dtype, [&]<class Stored>(Stored) { copy_rows<Stored>(block, count, rows); });
    } else {
      const auto* const a = reinterpret_cast<const Real*>(block.a.data);
      for (std::int64_t i = 0; i < count; ++i) rows.starts[i] = a + block.rows[rows.first + i].a;
      rows.depth_stride = block.a.depth_stride;
      rows.depth_offsets = block.a.depth_offsets;
    }
    if (block.method == Block::Method::Streamed) {
      with_stored<Real>(block.b.dtype, [&]<class Stored>(Stored) {
        with_count<kStreamedRows>(count, [&](auto n) { stream<Stored, n>(block, rows); });
      });
    } else {
      multiply_rows(block, rows, count);
    }
    for (std::int64_t index = 0; block.is_last && index < block.panel_count; ++index) {
      if (stores_vectors<Real>(block, block.panels[index])) continue;
      for (std::int64_t column = 0; column < block.panels[index].columns; column += kLanes<Real>) {
        write_out<Real>(block, index, column, rows.first, rows.first + count);
      }
    }
    rows.first += count;
  }
}

}  // namespace

void multiply(const Block& block) {
  block.b.dtype == DType::Float64 ? multiply_in<double>(block) : multiply_in<float>(block);
}

}  // namespace weft::runtime::cpu::WEFT_ISA
