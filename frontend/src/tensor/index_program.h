// Runs the steps that the index parser gives.
#pragma once

#include <frontend/op_table.h>

#include <functional>

#include "tensor/indexing.h"

namespace weft::frontend {

using IndexSteps = SmallVector<detail::IndexStep, 24>;
IndexSteps parse_index(std::string_view text);

struct IndexProgram {
  std::string_view text;
  std::span<const detail::IndexStep> steps;
  /// Gives the value of each name and placeholder, in order.
  std::function<Value(const detail::IndexStep&)> resolve;
};

Value value_of(const IndexProgram& program);
PerAxis<IndexItem> items_of(const IndexProgram& program, Device device);

/// A number, or nested lists of numbers and of tensors with one element.
Literal literal_of(const char* op, const Value& value);
Value value_of(const Number& number);
/// If the value is a number or a tensor.
std::optional<Operand> operand_of(const Value& value);

}  // namespace weft::frontend
