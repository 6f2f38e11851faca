// One block of a matrix product, by the kernels in runtime/gemm.
//
// Vector lanes run along the columns of b, a *panel* at a time, and the elements of a are broadcast. Each total takes
// the terms of a block in order, by fused multiply-adds if the target has them, and is then added to the total of the
// blocks before. So no stride, no method and no exchange of the factors changes a bit.
#pragma once

#include <codegen/cpu.h>

namespace weft::runtime::cpu {

constexpr std::int64_t vector_bytes(codegen::cpu::Isa isa) { return std::int64_t{16} << static_cast<int>(isa); }
/// With kKernelRows, as many totals as leave registers for the factors.
constexpr int panel_vectors(codegen::cpu::Isa isa) { return isa == codegen::cpu::Isa::Avx512 ? 4 : 2; }
constexpr int kKernelRows = 6;
constexpr int kStreamedRows = 4;
/// A transposed panel that is streamed is fetched ahead in runs of this many columns. Memory serves several runs best.
constexpr std::int64_t kColumnsInFetch = 4;
/// The most terms in a block. Six rows of them stay in the L1 cache, and their sum is as accurate as a library's.
constexpr std::int64_t kBlockDepth = 256;
/// How many rows of a are copied at a time, and how far apart they then lie.
constexpr std::int64_t kCopiedRows = 48;
constexpr std::int64_t kCopiedPitch = kBlockDepth + 16;

/// Positions or strides, in elements, in each operand of c = a (b * scale).
struct Offsets {
  std::int64_t a = 0;
  std::int64_t b = 0;
  std::int64_t scale = 0;
  std::int64_t c = 0;

  [[gnu::always_inline]] Offsets operator+(const Offsets& x) const {
    return {a + x.a, b + x.b, scale + x.scale, c + x.c};
  }
  [[gnu::always_inline]] Offsets operator*(std::int64_t n) const { return {a * n, b * n, scale * n, c * n}; }
};

/// One of the two factors, from the block's first term on.
struct BlockFactor {
  const std::byte* data = nullptr;
  DType dtype = DType::Float32;
  std::int64_t depth_stride = 0;
  /// In place of the stride, for windows: where each term lies.
  const std::int64_t* depth_offsets = nullptr;
};

struct Panel {
  Offsets first;
  /// Whole vectors, or less than one. Panels may overlap.
  std::int64_t columns = 0;
  /// From this element of b on, a later block will read as many as this one reads of the panel.
  std::int64_t ahead = 0;
};

struct Block {
  enum class Method : std::uint8_t {
    InPlace,   // b has the result's dtype, contiguous columns and a depth stride.
    Packed,    // The panels are converted and copied first.
    Streamed,  // For up to kStreamedRows rows: b is converted, and transposed if need be, in registers.
  };
  Method method = Method::Packed;
  /// It is needed if a has another dtype than the result, or is streamed and not contiguous along the depth.
  bool copies_rows = false;
  bool is_first = true;
  bool is_last = true;

  BlockFactor a;
  BlockFactor b;
  /// For a b of 8 bits, or null.
  const float* scale = nullptr;
  std::byte* c = nullptr;
  std::int64_t depth = 0;
  const Offsets* rows = nullptr;
  std::int64_t row_count = 0;
  const Panel* panels = nullptr;
  std::int64_t panel_count = 0;
  Offsets column_strides;

  /// Room for a row of whole panels: one for each row, which passes from block to block, and one for each term.
  std::byte* totals = nullptr;
  std::byte* packed = nullptr;
  /// Room for the rows that are copied at a time.
  std::byte* copied = nullptr;
};

// The result is float32, with factors of that, of half precision or of 8 bits, or else all is float64.
namespace sse2 {
void multiply(const Block& block);
}
namespace avx2 {
void multiply(const Block& block);
}
namespace avx512 {
void multiply(const Block& block);
}

}  // namespace weft::runtime::cpu
