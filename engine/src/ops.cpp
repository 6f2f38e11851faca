#include <engine/check.h>
#include <engine/ops.h>
#include <engine/requirement.h>

#include <algorithm>
#include <array>
#include <limits>

namespace weft::engine {
namespace {

using enum OpTraits::Operands;
using enum OpTraits::Kind;

constexpr auto kOps = std::to_array<OpTraits>({
    {Op::Cast, "cast", 1, Any, Exact, 1},
    {Op::Neg, "neg", 1, Numbers, Exact, 1},
    {Op::Abs, "abs", 1, Numbers, Exact, 1},
    {Op::Not, "not", 1, IntegersOrBools, Exact, 1},
    {Op::Sqrt, "sqrt", 1, Floats, Exact, 4},
    {Op::Floor, "floor", 1, Floats, Rounding, 1},
    {Op::Ceil, "ceil", 1, Floats, Rounding, 1},
    {Op::Trunc, "trunc", 1, Floats, Rounding, 1},
    {Op::Round, "round", 1, Floats, Rounding, 1},
    {Op::Exp, "exp", 1, Floats, Function, kVerySlow},
    {Op::Expm1, "expm1", 1, Floats, Function, kVerySlow},
    {Op::Log, "log", 1, Floats, Function, kVerySlow},
    {Op::Log1p, "log1p", 1, Floats, Function, kVerySlow},
    {Op::Sin, "sin", 1, Floats, Function, kVerySlow},
    {Op::Cos, "cos", 1, Floats, Function, kVerySlow},
    {Op::Tanh, "tanh", 1, Floats, Function, kVerySlow},
    {Op::Erf, "erf", 1, Floats, Function, kVerySlow},
    {Op::Exp2, "exp2", 1, Floats, Function, kVerySlow},
    {Op::Log2, "log2", 1, Floats, Function, kVerySlow},
    {Op::Log10, "log10", 1, Floats, Function, kVerySlow},
    {Op::Tan, "tan", 1, Floats, Function, kVerySlow},
    {Op::Asin, "asin", 1, Floats, Function, kVerySlow},
    {Op::Acos, "acos", 1, Floats, Function, kVerySlow},
    {Op::Atan, "atan", 1, Floats, Function, kVerySlow},
    {Op::Sinh, "sinh", 1, Floats, Function, kVerySlow},
    {Op::Cosh, "cosh", 1, Floats, Function, kVerySlow},
    {Op::Asinh, "asinh", 1, Floats, Function, kVerySlow},
    {Op::Acosh, "acosh", 1, Floats, Function, kVerySlow},
    {Op::Atanh, "atanh", 1, Floats, Function, kVerySlow},
    {Op::Erfc, "erfc", 1, Floats, Function, kVerySlow},
    {Op::Lgamma, "lgamma", 1, Floats, Function, kVerySlow},
    {Op::Add, "add", 2, Numbers, Exact, 1},
    {Op::Sub, "sub", 2, Numbers, Exact, 1},
    {Op::Mul, "mul", 2, Numbers, Exact, 1},
    {Op::Div, "div", 2, Numbers, Division, 4},
    {Op::Rem, "rem", 2, Numbers, Division, kVerySlow},
    {Op::Pow, "pow", 2, Numbers, Function, kVerySlow},
    {Op::Atan2, "atan2", 2, Floats, Function, kVerySlow},
    {Op::Hypot, "hypot", 2, Floats, Function, kVerySlow},
    {Op::Min, "min", 2, Any, Exact, 1},
    {Op::Max, "max", 2, Any, Exact, 1},
    {Op::And, "and", 2, IntegersOrBools, Exact, 1},
    {Op::Or, "or", 2, IntegersOrBools, Exact, 1},
    {Op::Xor, "xor", 2, IntegersOrBools, Exact, 1},
    {Op::ShiftLeft, "shl", 2, Integers, Exact, 1},
    {Op::ShiftRight, "shr", 2, Integers, Exact, 1},
    {Op::Equal, "eq", 2, Any, Comparison, 1},
    {Op::NotEqual, "ne", 2, Any, Comparison, 1},
    {Op::Less, "lt", 2, Any, Comparison, 1},
    {Op::LessEqual, "le", 2, Any, Comparison, 1},
    {Op::CheckIndex, "check_index", 2, Indices, Check, 1},
    {Op::WrapIndex, "wrap_index", 2, Indices, Check, 1},
    {Op::Where, "where", 3, Any, Exact, 1},
});

constexpr auto kCombiners = std::to_array<CombinerTraits>({
    {Combiner::Sum, "sum", 1, 1, true, Op::Add},
    {Combiner::Product, "product", 1, 1, true, Op::Mul},
    {Combiner::Max, "max", 1, 1, false, Op::Max},
    {Combiner::Min, "min", 1, 1, false, Op::Min},
    {Combiner::LogSumExp, "logsumexp", 1, 1, true, {}},
    {Combiner::Linear, "linear", 2, 1, true, {}},
    {Combiner::ComplexProductReal, "complex_product_real", 2, 2, true, {}},
    {Combiner::ComplexProductImaginary, "complex_product_imaginary", 2, 2, true, {}},
    {Combiner::Dot, "dot", 2, 1, true, {}},
});

constexpr bool follows_enum(const auto& table, auto key) {
  return std::ranges::all_of(table,
                             [&](const auto& row) { return &table[static_cast<std::size_t>(row.*key)] == &row; });
}
static_assert(follows_enum(kOps, &OpTraits::op) && follows_enum(kCombiners, &CombinerTraits::combiner));

}  // namespace

const OpTraits& traits_of(Op op) { return kOps.at(static_cast<std::size_t>(op)); }
const CombinerTraits& traits_of(Combiner combiner) { return kCombiners.at(static_cast<std::size_t>(combiner)); }

bool accepts(Op op, DType operand) {
  if (is_complex(operand)) return false;
  switch (traits_of(op).operands) {
    case Any:
      return true;
    case Numbers:
      return operand != DType::Bool;
    case Floats:
      return is_floating(operand);
    case Integers:
      return is_integer(operand);
    case IntegersOrBools:
      return !is_floating(operand);
    case Indices:
      return operand == DType::Int64;
  }
  return false;
}

bool can_fault(Op op, DType operand) {
  return traits_of(op).kind == Check || (traits_of(op).kind == Division && is_integer(operand));
}

std::int64_t cost_of(Op op, DType operand) {
  return traits_of(op).kind == Division && is_integer(operand) ? kVerySlow : traits_of(op).cost;
}

DType accumulator_dtype(Combiner combiner, DType dtype) {
  if (is_half(dtype)) return DType::Float32;
  return dtype == DType::Float32 && traits_of(combiner).rounds ? DType::Float64 : dtype;
}

Bits identity_of(Combiner combiner, DType dtype, std::size_t operand) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combiner) {
    case Combiner::Sum:
    case Combiner::Dot:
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
  if (fault.kind != Fault::Kind::IndexOutOfRange) return;
  switch (static_cast<Requirement>(fault.index)) {
    case Requirement::Probability:
      throw FaultError("a probability is below 0, above 1 or NaN");
    case Requirement::EnoughSource:
      throw FaultError("the source has fewer elements than the mask has true ones");
    case Requirement::CoveredSamples:
      throw FaultError(
          "the windows of istft leave a sample out, as their squares add up to next to nothing there; "
          "use a shorter hop_length, center, or a window without zeros");
    case Requirement::Weights:
      throw FaultError(
          "the weights to draw from must be finite and not negative, and some in each row must be positive");
  }
  throw FaultError(fmt::format("index {} is out of range for a dimension of size {}", fault.index, fault.size));
}

}  // namespace weft::engine
