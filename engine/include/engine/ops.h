// The arithmetic that graphs and the loop IR share.
#pragma once

#include <weft/dtype.h>
#include <weft/error.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft::engine {

/// Operands have one dtype, which is also the result's, except where noted. Integers wrap. Half precision computes
/// in float32 and rounds once. No dtype is complex: the frontend keeps such a tensor as a last axis of two reals.
enum class Op : std::uint8_t {
  // One operand.
  Cast,  // To bool is `!= 0`. Float to integer truncates and saturates, and NaN gives 0. To half goes through float32.
  Neg,
  Abs,
  Not,  // Bitwise on integers, logical on bool.
  // One float.
  Sqrt,
  Floor,
  Ceil,
  Trunc,
  Round,  // Ties go to even.
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tanh,
  Erf,
  Exp2,
  Log2,
  Log10,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Erfc,
  Lgamma,
  // Two numbers, never bool.
  Add,
  Sub,
  Mul,
  Div,  // On integers: truncates, faults on 0, and the smallest integer over -1 wraps.
  Rem,  // C's fmod or %, with the same fault.
  Pow,  // A negative integer exponent gives 0, unless the base is 1 or -1.
  // Two floats.
  Atan2,
  Hypot,
  // Two of any dtype. NaN wins.
  Min,
  Max,
  // Two integers or bools.
  And,
  Or,
  Xor,
  // Two integers. A count that is negative or at least the width shifts every bit out.
  ShiftLeft,
  ShiftRight,
  // Two of any dtype, giving bool.
  Equal,
  NotEqual,
  Less,
  LessEqual,
  // (index, size) in int64. An index out of range faults and gives 0.
  CheckIndex,  // Takes 0 <= index < size.
  WrapIndex,   // Takes -size <= index < size, and adds size to a negative one.
  // (bool, if true, if false)
  Where,
};

/// All that passes know about an op. ops.cpp has the table.
struct OpTraits {
  enum class Operands : std::uint8_t { Any, Numbers, Floats, Integers, IntegersOrBools, Indices };
  enum class Kind : std::uint8_t {
    Exact,
    Comparison,
    Rounding,  // To a whole number.
    Division,  // Faults on integers.
    Check,     // Faults.
    Function,  // On floats, its last bit is a math library's choice.
  };
  Op op;
  std::string_view name;
  std::size_t arity;
  Operands operands;
  Kind kind;
  /// In plain instructions.
  std::int64_t cost;
};

/// The cost of a gather or a step of a fold, and that of a math function or an integer division.
constexpr std::int64_t kSlow = 12;
constexpr std::int64_t kVerySlow = 16;

const OpTraits& traits_of(Op op);
inline std::string_view name_of(Op op) { return traits_of(op).name; }
inline std::size_t arity(Op op) { return traits_of(op).arity; }
inline bool is_comparison(Op op) { return traits_of(op).kind == OpTraits::Kind::Comparison; }
bool accepts(Op op, DType operand);
bool can_fault(Op op, DType operand);
std::int64_t cost_of(Op op, DType operand);

/// How a scan or a reduction folds a value into its state.
enum class Combiner : std::uint8_t {
  Sum,
  Product,
  Max,  // NaN wins. On bool this is `any`.
  Min,
  LogSumExp,
  Linear,              // (a, b): state = a * state + b, from 0.
  ComplexProductReal,  // (real, imaginary): the state is their running product, and the result is one part of it.
  ComplexProductImaginary,
  Dot,  // (a, b): state += a * b, in the dtype of a and b, and with one rounding if the device can.
};

struct CombinerTraits {
  Combiner combiner;
  std::string_view name;
  std::size_t arity;
  /// How many numbers its state holds.
  std::int64_t state_size;
  bool rounds;
  /// The op that folds a value in, for those that reductions may use.
  std::optional<Op> step;
};

const CombinerTraits& traits_of(Combiner combiner);
inline std::string_view name_of(Combiner combiner) { return traits_of(combiner).name; }
inline std::size_t arity(Combiner combiner) { return traits_of(combiner).arity; }
/// The dtype of the state when the values have `dtype`.
DType accumulator_dtype(Combiner combiner, DType dtype);

/// One element, as it lies in memory, in the low bytes. The high bytes are zero.
using Bits = std::uint64_t;

/// These convert as Op::Cast does.
Bits bits_from_double(double value, DType dtype);
Bits bits_from_integer(std::int64_t value, DType dtype);
double double_from_bits(Bits bits, DType dtype);
/// For bool and the integer types.
std::int64_t integer_from_bits(Bits bits, DType dtype);

/// The value of operand `operand` that leaves the initial state as it is. For one operand, that state itself.
Bits identity_of(Combiner combiner, DType dtype, std::size_t operand = 0);

/// What a kernel leaves behind when an op faults. Generated code writes the three fields as 64-bit integers.
struct Fault {
  enum class Kind : std::int64_t { None, IndexOutOfRange, DivisionByZero };
  Kind kind = Kind::None;
  std::int64_t index = 0;
  std::int64_t size = 0;
};

class FaultError : public Error {
 public:
  using Error::Error;
};

/// Throws FaultError unless the kind is None.
void throw_if_set(const Fault& fault);

}  // namespace weft::engine
