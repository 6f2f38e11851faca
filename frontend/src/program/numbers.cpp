#include "program/numbers.h"

#include <engine/check.h>
#include <engine/float_mode.h>
#include <engine/shape.h>
#include <frontend/json.h>
#include <frontend/program.h>
#include <frontend/python_ops.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace weft::frontend {
namespace {

using Integer = std::int64_t;

template <class Number>
std::optional<bool> compare(std::string_view op, Number a, Number b) {
  if (op == "eq") return a == b;
  if (op == "ne") return a != b;
  if (op == "lt") return a < b;
  if (op == "le") return a <= b;
  if (op == "gt") return a > b;
  if (op == "ge") return a >= b;
  return std::nullopt;
}

Value on_floats(std::string_view op, double a, double b) {
  if (const auto order = compare(op, a, b)) return *order;
  if (op == "add") return a + b;
  if (op == "sub") return a - b;
  if (op == "mul") return a * b;
  if (op == "pow") {
    if ((a == 0 && b < 0) || (a < 0 && b != std::trunc(b))) fail("pow: {} to the power {} is no real number", a, b);
    return std::pow(a, b);
  }
  if (op != "remainder" && op != "floor_divide") fail("{}: takes integers, but got {} and {}", op, a, b);
  if (b == 0) fail("{}: division by zero", op);
  const double truncated = std::fmod(a, b);
  const bool crosses_zero = truncated != 0 && (truncated < 0) != (b < 0);
  if (op == "remainder") return crosses_zero ? truncated + b : truncated;
  return std::round((a - truncated) / b) - (crosses_zero ? 1 : 0);
}

Integer power(Integer base, Integer exponent) {
  Integer result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = checked_mul(result, base);
    if (exponent > 1) base = checked_mul(base, base);
  }
  return result;
}

Value on_integers(std::string_view op, Integer a, Integer b) {
  if (const auto order = compare(op, a, b)) return *order;
  if (op == "add") return checked_add(a, b);
  if (op == "sub") return checked_add(a, checked_mul(b, -1));
  if (op == "mul") return checked_mul(a, b);
  if (op == "pow") return b < 0 ? on_floats(op, static_cast<double>(a), static_cast<double>(b)) : Value(power(a, b));
  if (op == "bitwise_and") return a & b;
  if (op == "bitwise_or") return a | b;
  if (op == "bitwise_xor") return a ^ b;
  if (op.ends_with("shift") && b < 0) fail("{}: the count {} is negative", op, b);
  if (op == "bitwise_left_shift") return checked_mul(a, power(2, b));
  if (op == "bitwise_right_shift") return a >> std::min<Integer>(b, 63);
  if (b == 0) fail("{}: integer division by zero", op);
  if (b == -1) return op == "remainder" ? 0 : checked_mul(a, -1);
  const bool crosses_zero = a % b != 0 && (a < 0) != (b < 0);
  return op == "remainder" ? a % b + (crosses_zero ? b : 0) : a / b - (crosses_zero ? 1 : 0);
}

List joined(const List& head, const List& tail, Integer tails) {
  if (tail.empty()) return head;
  check_item_count(checked_add(checked_item_count(head), checked_mul(checked_item_count(tail), tails)));
  List result = head;
  for (Integer i = 0; i < tails; ++i) result.insert(result.end(), tail.begin(), tail.end());
  return result;
}

}  // namespace

Value to_number(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    const Number number = tensor->item();
    if (number.kind() == DType::Bool) return number.as_integer() != 0;
    if (number.kind() == DType::Int64) return number.as_integer();
    if (number.kind() == DType::Float64) return number.real();
    fail("a complex tensor cannot become a number; take its real and imag parts");
  }
  if (std::holds_alternative<bool>(value) || std::holds_alternative<Integer>(value) ||
      std::holds_alternative<double>(value)) {
    return value;
  }
  fail("expected a number, but got {}", describe(value));
}

double to_double(const Value& value) {
  const Value number = to_number(value);
  const auto* real = std::get_if<double>(&number);
  return real != nullptr ? *real : static_cast<double>(to_integer(number));
}

std::int64_t to_integer(const Value& value) {
  const DefaultFloatMode mode;
  const Value number = to_number(value);
  if (const auto* flag = std::get_if<bool>(&number)) return *flag ? 1 : 0;
  if (const auto* integer = std::get_if<Integer>(&number)) return *integer;
  const double real = std::get<double>(number);
  if (real != std::trunc(real) || std::abs(real) >= 0x1p63) fail("expected an integer, but got {}", real);
  return static_cast<Integer>(real);
}

void check_item_count(Integer count) {
  if (count > kMaxNodes) fail("a list passes the limit of {} items", kMaxNodes);
}

std::int64_t checked_item_count(const List& list, std::size_t depth) {
  if (depth > kMaxJsonNesting) fail("lists nest deeper than the limit of {}", kMaxJsonNesting);
  Integer count = std::ssize(list);
  for (const Value& item : list) {
    if (const auto* inner = std::get_if<List>(&item)) count += checked_item_count(*inner, depth + 1);
  }
  check_item_count(count);
  return count;
}

bool is_operator(std::string_view op) {
  static constexpr auto kOperators = std::to_array<std::string_view>(
      {"add", "sub", "mul", "pow", "remainder", "floor_divide", "eq", "ne", "lt", "le", "gt", "ge", "bitwise_and",
       "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift"});
  return std::ranges::find(kOperators, op) != kOperators.end();
}

Value apply_operator(std::string_view op, const Value& a, const Value& b) {
  const DefaultFloatMode mode;
  const auto* left = std::get_if<List>(&a);
  const auto* right = std::get_if<List>(&b);
  if (op == "add" && left != nullptr && right != nullptr) return joined(*left, *right, 1);
  if (op == "mul" && left != nullptr) return joined({}, *left, to_integer(b));
  if (op == "mul" && right != nullptr) return joined({}, *right, to_integer(a));
  if (std::holds_alternative<double>(a) || std::holds_alternative<double>(b)) {
    return on_floats(op, to_double(a), to_double(b));
  }
  Value result = on_integers(op, to_integer(a), to_integer(b));
  const bool is_logic = op == "bitwise_and" || op == "bitwise_or" || op == "bitwise_xor";
  if (is_logic && std::holds_alternative<bool>(a) && std::holds_alternative<bool>(b)) return to_integer(result) != 0;
  return result;
}

}  // namespace weft::frontend
