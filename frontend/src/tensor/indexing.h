// The meaning of x[index], for reading and for writing.
#pragma once

#include <frontend/index_items.h>

#include "tensor/dtypes.h"
#include "tensor/expr.h"

namespace weft::frontend {

std::int64_t axes_used(const IndexItem& item);

/// An index in two stages: the view that its integers and slices give, and then the tensors that pick from that view.
struct Selection {
  /// Integers for one axis of the view, or a mask over several.
  struct Picker {
    std::size_t axis = 0;
    Tensor index;
  };
  Tensor view;
  std::vector<Picker> pickers;
  mutable bool was_written = false;
};

Selection select_items(const char* op, const Tensor& x, std::span<const IndexItem> items);
/// The view if nothing picks from it, and else a copy.
Tensor read_selection(const Selection& selection);
/// With `adds`, which is only for a selection that has pickers, each pick adds its value.
void write_selection(const Selection& selection, const Operand& value, const char* op = "setitem", bool adds = false);

/// What a scatter combines the elements of a node in. Half precision then rounds once, at the end.
constexpr DType combining_dtype(DType dtype) { return dtype == DType::Bool ? DType::Int64 : widened(dtype); }

/// The row-major positions of a mask's true elements. Counting them evaluates the mask.
Expr true_positions(const Expr& mask, Device device);
/// A user's indices in int64, checked against the size of the axis. `check` is Op::CheckIndex or Op::WrapIndex.
Expr checked_indices(const char* op, Op check, const Expr& index, std::int64_t size);

}  // namespace weft::frontend
