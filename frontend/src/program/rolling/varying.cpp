#include "program/rolling/varying.h"

#include <engine/check.h>
#include <engine/float_mode.h>
#include <weft/functions.h>

#include <algorithm>
#include <cmath>

#include "program/numbers.h"
#include "tensor/index_program.h"
#include "tensor/views.h"

namespace weft::frontend {
namespace {

/// Up to here, bounds on integers are exact.
constexpr double kLargestInteger = 0x1p53;

DType kind_of(const Value& value) {
  if (const auto* varying = symbol_in<Varying>(value)) return varying->kind();
  const std::optional<Operand> operand = operand_of(value);
  if (!operand || operand->is_tensor()) fail("expected a number, but got {}", describe(value));
  return operand->number().kind();
}

Value bounded(Tensor tensor, std::initializer_list<double> extremes) {
  const bool is_unbounded = std::ranges::any_of(extremes, [](double x) { return !std::isfinite(x); });
  const auto [low, high] =
      is_unbounded ? std::pair(-HUGE_VAL, HUGE_VAL) : std::pair<double, double>(std::minmax(extremes));
  if (tensor.dtype() == DType::Int64 && std::max(-low, high) >= kLargestInteger) fail("an integer may grow too large");
  return symbol(Varying(std::move(tensor), low, high));
}

std::optional<Linear> compute_linear(std::string_view op, const Linear& a, const Linear& b, Round& round) {
  if (op == "add") return a + b;
  if (op == "sub") return a - b;
  if (op == "mul" && (a.is_constant() || b.is_constant())) return a.is_constant() ? b * a.first : a * b.first;
  if (op == "py.max" || op == "py.min") return round.holds(a - b) == (op == "py.max") ? a : b;
  return std::nullopt;
}

Value compute_binary(std::string_view op, const Value& left, const Value& right, Round& round) {
  const bool is_real = op == "py.truediv" || is_float(left) || is_float(right);
  const DType dtype = is_real ? DType::Float64 : DType::Int64;
  const Tensor a = tensor_of_number(left, round).to(dtype);
  const Tensor b = tensor_of_number(right, round).to(dtype);
  const auto [a0, a1] = bounds_of(left, round);
  const auto [b0, b1] = bounds_of(right, round);
  // Rounding keeps the order, so a result lies between those of the bounds.
  if (op == "add") return bounded(a + b, {a0 + b0, a1 + b1});
  if (op == "sub") return bounded(a - b, {a0 - b1, a1 - b0});
  if (op == "mul") return bounded(a * b, {a0 * b0, a0 * b1, a1 * b0, a1 * b1});
  if (op == "eq" || op == "ne" || op == "lt" || op == "le" || op == "gt" || op == "ge") {
    return bounded(std::get<Tensor>(call_op(op, List{a, b}, {}, round.device)), {0, 1});
  }
  const bool divides = op == "py.truediv" || op == "remainder" || (op == "floor_divide" && !is_real);
  if (!divides) fail("it takes no number that changes with the round");
  if (b0 <= 0 && b1 >= 0) fail("the divisor may be 0");
  if (op == "py.truediv") return bounded(div(a, b), {a0 / b0, a0 / b1, a1 / b0, a1 / b1});
  if (op == "remainder") {
    if (!std::isfinite(a0)) return bounded(a % b, {a0});
    const double gap = is_real ? 0 : 1;
    return bounded(a % b, {0, b0 > 0 ? b1 - gap : b0 + gap});
  }
  const auto quotient = [](double x, double y) { return to_double(apply_operator("floor_divide", x, y)); };
  return bounded(floor_divide(a, b), {quotient(a0, b0), quotient(a0, b1), quotient(a1, b0), quotient(a1, b1)});
}

}  // namespace

bool is_float(const Value& value) {
  const auto* varying = symbol_in<Varying>(value);
  return varying != nullptr ? varying->kind() == DType::Float64 : std::holds_alternative<double>(value);
}

Tensor tensor_of_number(const Value& number, Round& round) {
  const DType kind = kind_of(number);
  const auto* varying = symbol_in<Varying>(number);
  if (varying == nullptr) return full({}, operand_of(number).value().number(), {.dtype = kind, .device = round.device});
  return varying->linear ? round.tensor_of(*varying->linear) : varying->tensor;
}

Tensor operand_of_number(const Value& number, Round& round) {
  Tensor operand = view_of(tensor_of_number(number, round), {});
  Access::handle(operand)->is_number = true;
  return operand;
}

std::pair<double, double> bounds_of(const Value& number, const Round& round) {
  if (const std::optional<Linear> linear = linear_in(number)) {
    const engine::Interval range = round.range_of(*linear);
    const std::pair bounds(static_cast<double>(range.begin), static_cast<double>(range.end - 1));
    if (std::max(-bounds.first, bounds.second) >= kLargestInteger) fail("an integer may grow too large");
    return bounds;
  }
  const auto* varying = symbol_in<Varying>(number);
  return varying != nullptr ? std::pair(varying->low, varying->high) : std::pair(to_double(number), to_double(number));
}

Value compute_varying(std::string_view op, std::span<const Value> numbers, Round& round) {
  const DefaultFloatMode mode;
  if (numbers.size() == 2) {
    const std::optional<Linear> a = linear_in(numbers[0]);
    const std::optional<Linear> b = linear_in(numbers[1]);
    const std::optional<Linear> result = a && b ? compute_linear(op, *a, *b, round) : std::nullopt;
    if (!result) return compute_binary(op, numbers[0], numbers[1], round);
    // It must not overflow in any round.
    static_cast<void>(round.range_of(*result));
    return value_of_linear(*result);
  }
  if (numbers.size() == 1 && (op == "py.float" || op == "math.sqrt")) {
    const Tensor x = tensor_of_number(numbers[0], round).to(DType::Float64);
    const auto [low, high] = bounds_of(numbers[0], round);
    if (op == "py.float") return bounded(x, {low, high});
    if (low >= 0) return bounded(x.sqrt(), {std::sqrt(low), std::sqrt(high)});
  }
  fail("it takes no number that changes with the round");
}

}  // namespace weft::frontend
