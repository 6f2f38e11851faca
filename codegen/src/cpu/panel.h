#pragma once

#include "cpu/frame_reader.h"

namespace weft::codegen::cpu {

/// Between a panel, whose rows lie `pitch` apart, and a tensor in which its columns are contiguous and `stride` apart.
/// The panel has room for whole square blocks of lanes, and its columns past the last get copies of that.
struct PanelCopy {
  Type* element;
  Value* panel;
  Value* pitch;
  Value* tensor;
  Value* stride;
  Value* rows;
  Value* columns;
};
void copy_into_panel(Builder& b, const PanelCopy& copy);
void copy_from_panel(Builder& b, const PanelCopy& copy);

/// A copy of a few rows of a load that runs across its tensor: contiguous from row to row, and far apart along a
/// row. Square blocks are read as vectors and transposed in registers, so each cache line is fetched once.
class Panel {
 public:
  /// `memory` has panel_bytes(). The load moves by `row_stride`, which is 1 or -1, and along a row by `stride`.
  Panel(Builder& builder, Type* element, Value* memory, Range rows, Range columns, Value* row_stride, Value* stride);

  /// Takes the load's address at column 0 of a row. It must see every `lanes`th row, in order.
  void fill_if_due(Value* row, Value* address);
  /// That of column 0 in the copy.
  Value* row_address(Value* row);
  /// Where the panel's memory ends.
  Value* end() { return b.CreateGEP(element_, memory_, b.CreateMul(pitch_, b.int64(depth_))); }

 private:
  Value* slot_of(Value* row) { return b.CreateAnd(b.CreateSub(row, rows_.begin), depth_ - 1); }
  /// How many rows of the copy come after this one.
  Value* rows_after(Value* row);

  Builder& b;
  Type* element_;
  Value* memory_;
  Range rows_;
  Range columns_;
  Value* runs_backwards_;
  Value* stride_;
  std::int64_t depth_;
  Value* pitch_;
};

}  // namespace weft::codegen::cpu
