// Runs the nest of a matrix product on a box, in place of generated code: cuts it into blocks for gemm.h.
#pragma once

#include <engine/plan.h>

#include "cpu/gemm.h"

namespace weft::runtime::cpu {

class Product {
 public:
  struct Operand {
    std::size_t stream = 0;
    std::int64_t offset = 0;
    DType dtype = DType::Float32;
    Strides strides;
  };

  /// c = a (b * scale), with the lanes along an axis of b.
  Product(const engine::Nest& nest, const engine::Code& code, codegen::cpu::Isa isa, Operand a, Operand b,
          std::optional<Operand> scale, Operand c);

  /// The room that it needs in Frame::panels.
  [[nodiscard]] std::int64_t panel_bytes() const { return copied_offset_ + copied_bytes_; }
  /// About how long the whole nest takes.
  [[nodiscard]] double cycles() const { return cycles_; }

  /// A Routine, for a frame whose context is a Product.
  static void run(const codegen::cpu::Frame* frame);

  template <class Stride>
  struct Digit {
    std::int64_t extent = 1;
    Stride stride = {};
  };

 private:
  struct Axis {
    std::size_t position = 0;
    Offsets strides;
  };
  class Run;

  void sort_axes(const engine::Nest& nest, const engine::Code& code);
  void choose_method(std::int64_t rows, std::int64_t columns);
  void estimate_cycles(const engine::Nest& nest, std::int64_t rows, std::int64_t columns);

  Operand a_;
  Operand b_;
  std::optional<Operand> scale_;
  Operand c_;
  void (*multiply_)(const Block&);
  std::int64_t lanes_;
  std::int64_t panel_columns_;

  /// The parallel axes along which both factors move, or a alone, or b alone. The lanes take one of the last.
  std::vector<Axis> batch_axes_;
  std::vector<Axis> row_axes_;
  std::vector<Axis> column_axes_;
  Axis lane_axis_{engine::kNoAxis, {}};
  std::int64_t depth_ = 1;
  std::vector<Digit<std::int64_t>> a_depth_;
  std::vector<Digit<std::int64_t>> b_depth_;

  Block::Method method_ = Block::Method::Packed;
  bool copies_rows_ = false;
  std::int64_t block_depth_ = 0;
  std::int64_t block_rows_ = 0;
  std::int64_t block_panels_ = 0;
  std::int64_t packed_offset_ = 0;
  std::int64_t copied_offset_ = 0;
  std::int64_t copied_bytes_ = 0;
  double cycles_ = 0;
};

/// Gives the lanes to the factor that suits them better, by its strides and the sizes of a tile.
Product cheapest_product(const engine::Nest& nest, const engine::Code& code, codegen::cpu::Isa isa);

}  // namespace weft::runtime::cpu
