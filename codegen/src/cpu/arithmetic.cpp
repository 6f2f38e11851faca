#include "cpu/arithmetic.h"

#include <engine/check.h>

#include <cmath>

#include "cpu/math.h"

namespace weft::codegen::cpu {
namespace {

using engine::Fault;
using engine::Op;

void raise(Builder& b, const FaultScope& scope, Value* failed, Fault::Kind kind, Value* index, Value* size) {
  failed = b.both(failed, scope.mask);
  b.rarely(b.any(failed), [&] {
    const auto of_first_failure = [&](Value* value) {
      if (!is_vector(value)) return value;
      Value* bits = b.CreateBitCast(failed, b.getIntNTy(b.lanes));
      return b.CreateExtractElement(value, b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, b.getTrue()));
    };
    b.when(b.CreateIsNull(b.CreateLoad(b.getInt64Ty(), scope.fault)), [&] {
      b.CreateStore(b.int64(static_cast<std::int64_t>(kind)), scope.fault);
      b.CreateStore(of_first_failure(index), b.byte_offset(scope.fault, offsetof(Fault, index)));
      b.CreateStore(of_first_failure(size), b.byte_offset(scope.fault, offsetof(Fault, size)));
    });
  });
}

Value* checked_index(Builder& b, Value* index, Value* size, bool wraps, const FaultScope& scope) {
  Value* position = wraps ? b.CreateSelect(b.CreateIsNeg(index), b.CreateAdd(index, size), index) : index;
  Value* failed = b.CreateICmpUGE(position, size);
  raise(b, scope, failed, Fault::Kind::IndexOutOfRange, index, size);
  return b.CreateSelect(failed, b.like(index, 0), position);
}

/// No lane of `y` is 0, or -1 if it is signed. Vectors have no integer division, but a floating one truncates to
/// the exact quotient if the dividend fits its significand.
Value* plain_quotient(Builder& b, Value* x, Value* y, DType dtype) {
  const bool is_signed = dtype != DType::UInt8;
  if (!is_vector(x)) return is_signed ? b.CreateSDiv(x, y) : b.CreateUDiv(x, y);
  const DType real = width_of(x) <= 16 ? DType::Float32 : DType::Float64;
  Value* dividend = cast(b, x, dtype, real);
  Value* ratio = b.CreateFDiv(dividend, cast(b, y, dtype, real));
  Value* result = is_signed ? b.CreateFPToSI(ratio, x->getType()) : b.CreateFPToUI(ratio, x->getType());
  if (dtype != DType::Int64) return result;
  return b.replace_rarely(result, b.any(b.CreateFCmpOGE(b.abs(dividend), b.like(dividend, 0x1p53))), [&] {
    return b.outlined("divide", x->getType(), {x, y}, [&](auto in) { return b.CreateSDiv(in[0], in[1]); });
  });
}

Value* quotient(Builder& b, Value* x, Value* y, DType dtype, const FaultScope& scope) {
  Value* by_zero = b.CreateIsNull(y);
  raise(b, scope, by_zero, Fault::Kind::DivisionByZero, b.int64(0), b.int64(0));
  y = b.CreateSelect(by_zero, b.like(y, 1), y);
  if (dtype == DType::UInt8) return plain_quotient(b, x, y, dtype);
  Value* negates = b.CreateICmpEQ(y, b.like(y, -1));
  return b.CreateSelect(negates, b.CreateNeg(x), plain_quotient(b, x, b.CreateSelect(negates, b.like(y, 1), y), dtype));
}

Value* power(Builder& b, Value* x, Value* y, bool is_signed) {
  Value* result = b.like(x, 1);
  if (is_signed) {
    Value* is_unit = b.CreateOr(b.CreateICmpEQ(x, b.like(x, 1)), b.CreateICmpEQ(x, b.like(x, -1)));
    result = b.CreateSelect(b.CreateAnd(b.CreateIsNeg(y), b.CreateNot(is_unit)), b.like(x, 0), result);
    y = b.CreateSelect(b.CreateIsNeg(y), b.CreateAnd(y, 1), y);
  }
  auto* product = b.variable(result);
  auto* square = b.variable(x);
  auto* exponent = b.variable(y);
  b.repeat([&] {
    Value* is_odd = b.CreateIsNotNull(b.CreateAnd(b.get(exponent), 1));
    b.set(product, b.CreateMul(b.get(product), b.CreateSelect(is_odd, b.get(square), b.like(x, 1))));
    b.set(square, b.CreateMul(b.get(square), b.get(square)));
    b.set(exponent, b.CreateLShr(b.get(exponent), 1));
    return b.any(b.CreateIsNotNull(b.get(exponent)));
  });
  return b.get(product);
}

Value* shift(Builder& b, Op op, Value* x, Value* count, bool is_signed) {
  Value* most = b.like(x, width_of(x) - 1);
  Value* fits = b.CreateICmpULE(count, most);
  if (op == Op::ShiftRight && is_signed) return b.CreateAShr(x, b.CreateSelect(fits, count, most));
  return b.CreateSelect(fits, op == Op::ShiftLeft ? b.CreateShl(x, count) : b.CreateLShr(x, count), b.like(x, 0));
}

Value* compute_integer(Builder& b, Op op, DType dtype, Value* x, Value* y, const FaultScope& scope) {
  const bool is_signed = dtype > DType::UInt8;
  const auto less = [&](Value* left, Value* right) {
    return is_signed ? b.CreateICmpSLT(left, right) : b.CreateICmpULT(left, right);
  };
  switch (op) {
    case Op::Neg:
      return b.CreateNeg(x);
    case Op::Abs:
      return is_signed ? b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, x, b.getFalse()) : x;
    case Op::Not:
      return b.CreateNot(x);
    case Op::Add:
      return b.CreateAdd(x, y);
    case Op::Sub:
      return b.CreateSub(x, y);
    case Op::Mul:
      return b.CreateMul(x, y);
    case Op::Div:
      return quotient(b, x, y, dtype, scope);
    case Op::Rem:
      return b.CreateSub(x, b.CreateMul(quotient(b, x, y, dtype, scope), y));
    case Op::Pow:
      return power(b, x, y, is_signed);
    case Op::Min:
      return dtype == DType::Bool ? b.CreateAnd(x, y) : b.CreateSelect(less(x, y), x, y);
    case Op::Max:
      return dtype == DType::Bool ? b.CreateOr(x, y) : b.CreateSelect(less(y, x), x, y);
    case Op::And:
      return b.CreateAnd(x, y);
    case Op::Or:
      return b.CreateOr(x, y);
    case Op::Xor:
      return b.CreateXor(x, y);
    case Op::ShiftLeft:
    case Op::ShiftRight:
      return shift(b, op, x, y, is_signed);
    case Op::Equal:
      return b.CreateICmpEQ(x, y);
    case Op::NotEqual:
      return b.CreateICmpNE(x, y);
    case Op::Less:
      return less(x, y);
    case Op::LessEqual:
      return b.CreateNot(less(y, x));
    case Op::CheckIndex:
    case Op::WrapIndex:
      return checked_index(b, x, y, op == Op::WrapIndex, scope);
    default:
      throw_internal_error("this op takes no integers");
  }
}

Value* compute_real(Builder& b, Op op, ArrayRef<Value*> operands) {
  Value* x = operands.front();
  Value* y = operands.back();
  switch (op) {
    case Op::Neg:
      return b.CreateFNeg(x);
    case Op::Abs:
      return b.abs(x);
    case Op::Sqrt:
      return b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
    case Op::Add:
      return b.CreateFAdd(x, y);
    case Op::Sub:
      return b.CreateFSub(x, y);
    case Op::Mul:
      return b.CreateFMul(x, y);
    case Op::Div:
      return b.CreateFDiv(x, y);
    case Op::Min:
      return b.CreateSelect(b.is_nan(x), x, b.CreateSelect(b.CreateFCmpOLT(x, y), x, y));
    case Op::Max:
      return b.CreateSelect(b.is_nan(x), x, b.CreateSelect(b.CreateFCmpOGT(x, y), x, y));
    case Op::Equal:
      return b.CreateFCmpOEQ(x, y);
    case Op::NotEqual:
      return b.CreateFCmpUNE(x, y);
    case Op::Less:
      return b.CreateFCmpOLT(x, y);
    case Op::LessEqual:
      return b.CreateFCmpOLE(x, y);
    default:
      return math_function(b, op, operands);
  }
}

}  // namespace

Value* compute(Builder& b, Op op, DType dtype, ArrayRef<Value*> operands, const FaultScope& scope) {
  if (op == Op::Where) return b.CreateSelect(operands[0], operands[1], operands[2]);
  if (is_floating(dtype)) return compute_real(b, op, operands);
  return compute_integer(b, op, dtype, operands.front(), operands.back(), scope);
}

Value* one_nan(Builder& b, Value* x, DType dtype) {
  const auto bits = [&](double value) {
    return llvm::ConstantInt::get(b.bits_of(x)->getType(), engine::bits_from_double(value, dtype));
  };
  Value* is_nan = is_half(dtype) ? b.CreateICmpSGT(b.CreateAnd(x, 0x7fff), bits(INFINITY)) : b.is_nan(x);
  // As integers, since LLVM may take any NaN for another.
  return b.CreateBitCast(b.CreateSelect(is_nan, bits(NAN), b.bits_of(x)), x->getType());
}

}  // namespace weft::codegen::cpu
