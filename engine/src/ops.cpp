#include <engine/check.h>
#include <engine/ops.h>

#include <array>
#include <limits>

namespace weft::engine {

std::string_view name_of(Op op) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"cast",  "neg", "abs",   "not",   "sqrt",  "floor", "ceil",        "trunc",      "round", "exp",
       "expm1", "log", "log1p", "sin",   "cos",   "tanh",  "erf",         "add",        "sub",   "mul",
       "div",   "rem", "pow",   "atan2", "hypot", "min",   "max",         "and",        "or",    "xor",
       "shl",   "shr", "eq",    "ne",    "lt",    "le",    "check_index", "wrap_index", "where"});
  static_assert(kNames.size() == static_cast<std::size_t>(Op::Where) + 1);
  return kNames.at(static_cast<std::size_t>(op));
}

std::size_t arity(Op op) {
  if (op == Op::Where) return 3;
  return op < Op::Add ? 1 : 2;
}

bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }

bool accepts(Op op, DType operand) {
  if (is_complex(operand)) return false;
  if ((op >= Op::Sqrt && op <= Op::Erf) || op == Op::Atan2 || op == Op::Hypot) return is_floating(operand);
  if ((op >= Op::Add && op <= Op::Pow) || op == Op::Neg || op == Op::Abs) return operand != DType::Bool;
  if ((op >= Op::And && op <= Op::Xor) || op == Op::Not) return !is_floating(operand);
  if (op == Op::ShiftLeft || op == Op::ShiftRight) return is_integer(operand);
  if (op == Op::CheckIndex || op == Op::WrapIndex) return operand == DType::Int64;
  return true;
}

bool can_fault(Op op, DType operand) {
  return op == Op::CheckIndex || op == Op::WrapIndex || ((op == Op::Div || op == Op::Rem) && is_integer(operand));
}

std::string_view name_of(Combiner combiner) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"sum", "product", "max", "min", "logsumexp", "linear", "complex_product_real", "complex_product_imaginary"});
  return kNames.at(static_cast<std::size_t>(combiner));
}

std::size_t arity(Combiner combiner) { return combiner >= Combiner::Linear ? 2 : 1; }

DType accumulator_dtype(Combiner combiner, DType dtype) {
  if (is_half(dtype)) return DType::Float32;
  const bool rounds = combiner != Combiner::Max && combiner != Combiner::Min;
  return dtype == DType::Float32 && rounds ? DType::Float64 : dtype;
}

Bits identity_of(Combiner combiner, DType dtype, std::size_t operand) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combiner) {
    case Combiner::Sum:
      return 0;
    case Combiner::Max:
    case Combiner::LogSumExp:
      return dtype == DType::Bool ? 0 : bits_from_double(-kInfinity, dtype);
    case Combiner::Min:
      return bits_from_double(kInfinity, dtype);
    default:
      return operand == 0 ? bits_from_integer(1, dtype) : 0;
  }
}

void throw_if_set(const Fault& fault) {
  if (fault.kind == Fault::Kind::DivisionByZero) throw FaultError("integer division by zero");
  if (fault.kind == Fault::Kind::IndexOutOfRange) {
    throw FaultError(fmt::format("index {} is out of range for a dimension of size {}", fault.index, fault.size));
  }
}

}  // namespace weft::engine
