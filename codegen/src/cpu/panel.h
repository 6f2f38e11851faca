#pragma once

#include "cpu/frame_reader.h"

namespace weft::codegen::cpu {

/// A copy of `lanes` rows of a load that runs across its tensor: contiguous from row to row, and far apart along a
/// row. Square blocks are read as vectors and transposed in registers, so each cache line is fetched once.
class Panel {
 public:
  /// `memory` has panel_bytes(). `stride` is the load's own along a row, in elements.
  Panel(Builder& builder, Type* element, Value* memory, Range rows, Range columns, Value* stride);

  /// Takes the load's address at column 0 of a row, and gives that of its copy. Rows must come in order.
  Value* enter_row(Value* row, Value* address);
  /// Where the panel's memory ends.
  Value* end() { return b.CreateGEP(element_, memory_, b.CreateMul(pitch_, b.int64(b.lanes))); }

 private:
  void fill(Value* first_row, Value* address);

  Builder& b;
  Type* element_;
  Value* memory_;
  Range rows_;
  Range columns_;
  Value* stride_;
  Value* pitch_;
};

}  // namespace weft::codegen::cpu
