// What Python itself does around tensor ops: arithmetic on numbers and lists, sizes, and the math module.
#pragma once

#include <frontend/op_table.h>

#include <functional>

namespace weft::frontend {

struct PythonOp {
  std::string_view name;
  /// As Python writes the call.
  std::string_view usage;
  std::size_t least_arguments;
  std::size_t most_arguments;
  std::function<Value(std::span<const Value>)> call;
};

/// The ops that programs have beside all_ops().
std::span<const PythonOp> python_ops();
/// Of both kinds.
const std::vector<std::string_view>& program_op_names();
bool is_program_op(std::string_view name);
std::vector<std::string_view> dtype_names();

/// As call_op, but also takes python_ops(). An operator such as `add` gives a number or a list if no operand is a
/// tensor.
Value call_program_op(std::string_view name, std::span<const Value> arguments, const Keywords& keywords, Device device);

/// Takes an integer, a whole float or a rank-0 tensor of integers.
std::int64_t to_integer(const Value& value);

}  // namespace weft::frontend
