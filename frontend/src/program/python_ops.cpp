#include <engine/float_mode.h>
#include <engine/shape.h>
#include <frontend/file_io.h>
#include <frontend/python_ops.h>
#include <weft/functions.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "program/loops.h"
#include "program/numbers.h"
#include "table/arguments.h"

namespace weft::frontend {
namespace {

using Values = std::span<const Value>;

bool is_tensor(const Value& value) { return std::holds_alternative<Tensor>(value); }

const Tensor& to_tensor(const Value& value) {
  if (!is_tensor(value)) fail("expected a tensor, but got {}", describe(value));
  return std::get<Tensor>(value);
}

Value size(Values x) {
  const Tensor& tensor = to_tensor(x[0]);
  if (x.size() == 1) return List(tensor.shape().begin(), tensor.shape().end());
  if (!Converter<Int>::matches(x[1])) fail("'dim' must be of type int, but is {}", describe(x[1]));
  return tensor.size(to_integer(x[1]));
}

Value length(Values x) {
  if (const auto* list = std::get_if<List>(x.data())) return std::ssize(*list);
  return to_tensor(x[0]).size(0);
}

Value true_divide(Values x) {
  if (is_tensor(x[0])) return call_op("div", x, {}, std::get<Tensor>(x[0]).device());
  if (is_tensor(x[1])) return to_double(x[0]) / std::get<Tensor>(x[1]);
  if (to_double(x[1]) == 0) fail("division by zero");
  return to_double(x[0]) / to_double(x[1]);
}

/// `a += b` writes into a tensor, but gives a number or a list a new value.
Value update(Values x) {
  const auto* op = std::get_if<std::string>(&x[1]);
  if (op == nullptr || (*op != "div" && !is_operator(*op)))
    fail("expected an operator's op, but got {}", describe(x[1]));
  const List operands{x[0], x[2]};
  if (*op == "div" && !is_tensor(x[0])) return true_divide(operands);
  return call_program_op(is_tensor(x[0]) ? *op + "_" : *op, operands, {}, Device::cpu());
}

Value range_list(Values x) {
  const Range range(x);
  check_item_count(range.count);
  List items;
  for (std::int64_t i = 0; i < range.count; ++i) items.emplace_back(range[i]);
  return items;
}

Value absolute(Values x) {
  if (is_tensor(x[0])) return std::get<Tensor>(x[0]).abs();
  return apply_operator("mul", x[0], std::int64_t{std::signbit(to_double(x[0])) ? -1 : 1});
}

auto extreme(std::string_view wins) {
  return [wins](Values x) {
    if (const auto* list = std::get_if<List>(x.data()); list != nullptr && x.size() == 1) x = *list;
    if (x.empty()) fail("the list is empty");
    Value best = x[0];
    for (const Value& item : x) {
      if (std::get<bool>(apply_operator(wins, to_number(item), to_number(best)))) best = item;
    }
    return best;
  };
}

auto rounding(double (*round)(double)) {
  return [round](Values x) -> Value {
    const Value number = to_number(x[0]);
    return to_integer(std::holds_alternative<double>(number) ? Value(round(std::get<double>(number))) : number);
  };
}

auto real_function(double (*function)(double)) {
  return [function](Values x) -> Value {
    const double argument = to_double(x[0]);
    const double result = function(argument);
    if (std::isfinite(argument) && !std::isfinite(result)) fail("{} gives no finite result", argument);
    return result;
  };
}

Value logarithm(Values x) {
  const auto log = real_function(std::log);
  return x.size() == 1 ? log(x) : true_divide(List{log(x), log(x.subspan(1))});
}

/// The message is the strings and integers after the condition.
Value assertion(Values x) {
  if (to_double(x[0]) != 0) return {};
  std::string message = "does not hold";
  for (const Value& part : x.subspan(1)) {
    message += &part == &x[1] ? ": " : " ";
    message +=
        std::holds_alternative<std::string>(part) ? std::get<std::string>(part) : std::to_string(to_integer(part));
  }
  fail("{}", message);
}

const std::unordered_map<std::string_view, const PythonOp*>& ops_by_name() {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const PythonOp*> ops;
    for (const OpInfo& op : all_ops()) ops[op.name] = nullptr;
    for (const PythonOp& op : python_ops()) ops.try_emplace(op.name, &op);
    return ops;
  }();
  return by_name;
}

Value call(const PythonOp& op, Values arguments, const Keywords& keywords) {
  if (!keywords.empty()) fail("takes no keywords, but got '{}'", keywords[0].first);
  if (arguments.size() < op.least_arguments || arguments.size() > op.most_arguments) {
    fail("is called as {}, but got {} arguments", op.usage, arguments.size());
  }
  return op.call(arguments);
}

}  // namespace

std::span<const PythonOp> python_ops() {
  static const std::vector<PythonOp> ops{
      {"size", "x.size() or x.size(dim)", 1, 2, size},
      {"dim", "x.dim()", 1, 1, [](Values x) { return to_tensor(x[0]).dim(); }},
      {"numel", "x.numel()", 1, 1, [](Values x) { return to_tensor(x[0]).numel(); }},
      {"is_contiguous", "x.is_contiguous()", 1, 1, [](Values x) { return to_tensor(x[0]).is_contiguous(); }},
      {"item", "x.item()", 1, 1, [](Values x) { return to_number(to_tensor(x[0])); }},
      {"py.dtype", "x.dtype", 1, 1, [](Values x) { return to_tensor(x[0]).dtype(); }},
      {"py.value", "name = value", 1, 1, [](Values x) { return x[0]; }},
      {"py.assert", "assert condition, message, ...", 1, SIZE_MAX, assertion},
      {"py.truediv", "a / b", 2, 2, true_divide},
      {"py.update", "a += b, as (a, \"add\", b)", 3, 3, update},
      {"py.range", "list(range(start, stop, step))", 1, 3, range_list},
      {"py.len", "len(x)", 1, 1, length},
      {"py.int", "int(x)", 1, 1, rounding(std::trunc)},
      {"py.round", "round(x)", 1, 1, rounding(std::nearbyint)},
      {"py.float", "float(x)", 1, 1, [](Values x) { return to_double(x[0]); }},
      {"py.abs", "abs(x)", 1, 1, absolute},
      {"py.min", "min(a, b, ...)", 1, SIZE_MAX, extreme("lt")},
      {"py.max", "max(a, b, ...)", 1, SIZE_MAX, extreme("gt")},
      {"math.floor", "math.floor(x)", 1, 1, rounding(std::floor)},
      {"math.ceil", "math.ceil(x)", 1, 1, rounding(std::ceil)},
      {"math.log", "math.log(x) or math.log(x, base)", 1, 2, logarithm},
      {"math.log2", "math.log2(x)", 1, 1, real_function(std::log2)},
      {"math.log10", "math.log10(x)", 1, 1, real_function(std::log10)},
      {"math.log1p", "math.log1p(x)", 1, 1, real_function(std::log1p)},
      {"math.exp", "math.exp(x)", 1, 1, real_function(std::exp)},
      {"math.sqrt", "math.sqrt(x)", 1, 1, real_function(std::sqrt)},
      {"math.sin", "math.sin(x)", 1, 1, real_function(std::sin)},
      {"math.cos", "math.cos(x)", 1, 1, real_function(std::cos)},
      {"math.tan", "math.tan(x)", 1, 1, real_function(std::tan)},
      {"math.tanh", "math.tanh(x)", 1, 1, real_function(std::tanh)},
      {"math.atan", "math.atan(x)", 1, 1, real_function(std::atan)},
      {"math.pow", "math.pow(x, y)", 2, 2,
       [](Values x) { return apply_operator("pow", to_double(x[0]), to_double(x[1])); }},
  };
  return ops;
}

const std::vector<std::string_view>& program_op_names() {
  static const auto names = [] {
    std::vector<std::string_view> all;
    for (const auto& [name, op] : ops_by_name()) all.push_back(name);
    std::ranges::sort(all);
    return all;
  }();
  return names;
}

bool is_program_op(std::string_view name) { return ops_by_name().contains(name); }

std::vector<std::string_view> dtype_names() {
  std::vector<std::string_view> names;
  for (int i = 0; i <= static_cast<int>(DType::Complex128); ++i) names.push_back(name_of(static_cast<DType>(i)));
  return names;
}

Value call_program_op(std::string_view name, Values arguments, const Keywords& keywords, Device device) {
  if (arguments.size() == 2 && keywords.empty() && !is_tensor(arguments[0]) && !is_tensor(arguments[1]) &&
      is_operator(name)) {
    return apply_operator(name, arguments[0], arguments[1]);
  }
  const auto found = ops_by_name().find(name);
  if (found == ops_by_name().end() || found->second == nullptr) return call_op(name, arguments, keywords, device);
  const DefaultFloatMode mode;
  return in_context(name.substr(name.starts_with("py.") ? 3 : 0),
                    [&] { return call(*found->second, arguments, keywords); });
}

}  // namespace weft::frontend
