#include "cpu/sleef.h"

#include <fmt/format.h>
#include <llvm/IR/Module.h>

#include <array>
#include <cmath>
#include <numbers>

namespace weft::codegen::cpu {
namespace {

using engine::Op;

std::string sleef_name(const Builder& b, Op op, Value* part) {
  constexpr std::array kSuffixes = {"sse2", "avx2", "avx512f"};
  std::string_view stem = engine::name_of(op);
  std::string_view bound = "u10";
  if (op == Op::Sin || op == Op::Cos) stem = "sincos", bound = "u35";
  if (op == Op::Rem) stem = "fmod", bound = "";
  if (op == Op::Hypot) bound = "u05";
  if (op == Op::Erfc) bound = "u15";
  // SLEEF's other variants pick one method for a whole vector, so a lane's result would depend on its neighbours.
  const std::string_view variant = b.isa == Isa::Sse2 ? "cinz" : "finz";
  return fmt::format("Sleef_{}_{}{}{}_{}{}", variant, stem, width_of(part) == 32 ? 'f' : 'd', length_of(part), bound,
                     kSuffixes.at(static_cast<std::size_t>(b.isa)));
}

/// For operands of one register each.
Value* call_sleef_once(Builder& b, Op op, ArrayRef<Value*> operands) {
  Type* type = operands[0]->getType();
  const auto declare = [&](Type* result, ArrayRef<Type*> parameters) {
    return b.module.getOrInsertFunction(sleef_name(b, op, operands[0]),
                                        llvm::FunctionType::get(result, parameters, false));
  };
  const auto pure = [](llvm::CallInst* call) {
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
    return call;
  };
  if (op != Op::Sin && op != Op::Cos) {
    return pure(b.CreateCall(declare(type, llvm::SmallVector<Type*>(operands.size(), type)), operands));
  }
  // As a pure function of values, the sine and the cosine of one angle are a common subexpression.
  Type* pair = llvm::ArrayType::get(type, 2);
  Value* both = b.outlined("sincos", pair, operands, [&](auto in) {
    llvm::AllocaInst* result = b.variable(pair);
    b.CreateCall(declare(b.getVoidTy(), {b.getPtrTy(), type}), {result, in[0]});
    return b.get(result);
  });
  return b.CreateExtractValue(pure(llvm::cast<llvm::CallInst>(both)), op == Op::Sin ? 0 : 1);
}

/// Replaces the few lanes that are `wrong` by the C library's result in long double.
Value* patch_by_libm(Builder& b, Op op, Value* x, Value* usual, Value* wrong) {
  const std::string name = op == Op::Lgamma ? "lgammal_r" : fmt::format("{}l", engine::name_of(op));
  Type* wide = Type::getX86_FP80Ty(b.getContext());
  return b.replace_rarely(usual, b.any(wrong), [&] {
    llvm::AllocaInst* result = b.variable(usual);
    b.loop(b.int64(0), b.int64(length_of(x)), 1, [&](Value* lane) {
      b.when(b.CreateExtractElement(wrong, lane), [&] {
        Values arguments = {b.CreateFPExt(b.CreateExtractElement(x, lane), wide)};
        llvm::SmallVector<Type*> parameters = {wide};
        if (op == Op::Lgamma) arguments.push_back(b.variable(b.getInt32Ty())), parameters.push_back(b.getPtrTy());
        Value* exact = b.CreateCall(
            b.module.getOrInsertFunction(name, llvm::FunctionType::get(wide, parameters, false)), arguments);
        b.set(result,
              b.CreateInsertElement(b.get(result), b.CreateFPTrunc(exact, x->getType()->getScalarType()), lane));
      });
    });
    return b.get(result);
  });
}

/// SLEEF's sinh, cosh and their inverses overflow too soon.
Value* patch_overflow(Builder& b, Op op, Value* x, Value* usual) {
  Value* finite = b.CreateFCmpOLT(b.abs(x), b.like(x, op == Op::Sinh || op == Op::Cosh ? 711 : INFINITY));
  Value* is_large = b.CreateFCmpOGT(op == Op::Acosh ? x : b.abs(x), b.like(x, 88));
  return patch_by_libm(b, op, x, usual,
                       b.CreateAnd({finite, is_large, b.CreateFCmpUEQ(b.abs(usual), b.like(x, INFINITY))}));
}

/// SLEEF's overflows too soon, and has only an absolute bound near the zeros of negative arguments.
Value* lgamma(Builder& b, Value* x) {
  Value* usual = call_sleef(b, Op::Lgamma, x);
  Value* cancels = b.CreateAnd(b.CreateFCmpOLT(x, b.like(x, -2)), b.CreateFCmpOLT(b.abs(usual), b.like(x, 0.5)));
  return patch_by_libm(b, Op::Lgamma, x, usual, b.CreateOr(cancels, b.CreateFCmpOGT(x, b.like(x, 0x1p100))));
}

/// SLEEF's misses 1 ULP in float32, and in float64 where the result is nearly subnormal.
Value* erfc_by_sleef(Builder& b, Value* x) {
  if (width_of(x) == 32) return b.CreateFPTrunc(call_sleef(b, Op::Erfc, in_float64(b, x)), x->getType());
  Value* is_tiny = b.CreateAnd(b.CreateFCmpOGT(x, b.like(x, 26)), b.CreateFCmpOLT(x, b.like(x, 28)));
  return patch_by_libm(b, Op::Erfc, x, call_sleef(b, Op::Erfc, x), is_tiny);
}

/// SLEEF's overflows for the largest arguments, where the 1 makes no difference.
Value* log1p_by_sleef(Builder& b, Value* x) {
  return patch(b, call_sleef(b, Op::Log1p, x), b.CreateFCmpOGT(x, b.like(x, 0x1p100)),
               [&] { return call_sleef(b, Op::Log, x); });
}

/// SLEEF's odd functions miss their bound near 0, where they are straight lines.
Value* straight_near_zero(Builder& b, Op op, Value* x, double slope) {
  Value* line = b.CreateFAdd(x, b.CreateFMul(x, b.like(x, slope - 1)));
  Value* is_near = b.CreateFCmpOLT(b.abs(x), b.like(x, width_of(x) == 32 ? 0x1p-14 : 0x1p-29));
  return b.CreateSelect(is_near, line, call_sleef(b, op, x));
}

/// SLEEF's misses its bound on subnormal angles.
Value* atan2(Builder& b, Value* y, Value* x) {
  Value* angle = call_sleef(b, Op::Atan2, {y, x});
  Value* is_tiny = b.CreateAnd(b.CreateFCmpOLT(b.abs(angle), b.like(x, 0x1p-60)), b.CreateFCmpOGT(x, b.like(x, 0)));
  return patch(b, angle, is_tiny, [&] { return b.CreateFDiv(y, x); });
}

/// SLEEF's is wrong where the quotient, or the divisor's reciprocal, comes near to overflowing.
Value* remainder(Builder& b, Value* x, Value* y) {
  const auto exceeds = [&](Value* value) { return b.CreateFCmpOGT(b.abs(value), b.like(x, 0x1p60)); };
  Value* is_extreme = b.CreateOr({exceeds(x), exceeds(y), b.CreateFCmpOLT(b.abs(y), b.like(x, 0x1p-60))});
  return patch(b, call_sleef(b, Op::Rem, {x, y}), is_extreme, [&] {
    return b.outlined("exact_remainder", x->getType(), {x, y}, [&](auto in) { return b.CreateFRem(in[0], in[1]); });
  });
}

}  // namespace

Value* by_registers(Builder& b, ArrayRef<Value*> operands, function_ref<Value*(ArrayRef<Value*>)> function) {
  const unsigned count = b.register_bytes * 8 / width_of(operands[0]);
  Values results;
  for (unsigned begin = 0; begin < length_of(operands[0]); begin += count) {
    Values parts;
    for (Value* operand : operands) parts.push_back(b.slice(operand, begin, count));
    results.push_back(function(parts));
  }
  return b.concatenate(results);
}

Value* call_sleef(Builder& b, Op op, ArrayRef<Value*> operands) {
  return by_registers(b, operands, [&](auto parts) { return call_sleef_once(b, op, parts); });
}

Value* patch(Builder& b, Value* usual, Value* where, function_ref<Value*()> replacement) {
  return b.replace_rarely(usual, b.any(where), [&] { return b.CreateSelect(where, replacement(), usual); });
}

Value* in_float64(Builder& b, Value* x) { return b.CreateFPExt(x, x->getType()->getWithNewType(b.getDoubleTy())); }

Value* by_sleef(Builder& b, Op op, ArrayRef<Value*> operands) {
  Value* x = operands[0];
  if (op == Op::Erf) return straight_near_zero(b, op, x, 2 * std::numbers::inv_sqrtpi);
  if (op == Op::Tan || op == Op::Tanh || op == Op::Atanh) return straight_near_zero(b, op, x, 1);
  if (op == Op::Asinh) return patch_overflow(b, op, x, straight_near_zero(b, op, x, 1));
  if (op == Op::Sinh || op == Op::Cosh || op == Op::Acosh) return patch_overflow(b, op, x, call_sleef(b, op, x));
  if (op == Op::Erfc) return erfc_by_sleef(b, x);
  if (op == Op::Lgamma) return lgamma(b, x);
  if (op == Op::Atan2) return atan2(b, x, operands[1]);
  if (op == Op::Log1p) return log1p_by_sleef(b, x);
  if (op == Op::Rem) return remainder(b, x, operands[1]);
  return call_sleef(b, op, operands);
}

}  // namespace weft::codegen::cpu
