// Making views, reading through them and writing back through them.
#pragma once

#include "tensor/expr.h"
#include "tensor/impl.h"

namespace weft::frontend {

/// `starts` has one position for each axis of x, or none for the origin. The last axis is a diagonal if it also walks
/// `across` an axis of x.
Tensor view_of(const Tensor& x, const ViewAxes& axes, PerAxis<std::int64_t> starts = {},
               std::optional<std::size_t> across = {});
Tensor with_axis_moved(const Tensor& x, std::size_t from, std::size_t to);
/// The same bytes in the same order, under another shape or dtype.
Tensor alias_of(const Tensor& x, Geometry geometry);

struct SliceRange {
  std::int64_t start = 0;
  std::int64_t count = 0;
};

/// Python's bounds, for a positive step.
SliceRange slice_range(const char* op, std::int64_t size, std::optional<std::int64_t> start,
                       std::optional<std::int64_t> end, std::int64_t step);
/// Wraps a negative index.
std::int64_t position_of(const char* op, std::int64_t index, std::size_t axis, std::int64_t size);

/// Merges the step into the last one where it can, so that views of views stay one step.
void append_step(ViewSteps& steps, ViewStep&& step);
NodePtr read_through(NodePtr node, std::span<const ViewStep> steps, Device device);
/// `base` with `value` written over the view.
NodePtr write_through(NodePtr base, std::span<const ViewStep> steps, NodePtr value, Device device);

/// Gives the target, and all its aliases, a new value. That is a node of the target's own dtype and shape.
void write(const char* op, const Tensor& target, NodePtr value);
/// Converts and broadcasts a tensor or a number, and writes it.
void copy_into(const char* op, const Tensor& target, const Operand& source);

}  // namespace weft::frontend
