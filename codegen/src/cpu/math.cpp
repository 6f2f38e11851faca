// Math functions are calls to SLEEF. The commonest ones in float32 are inlined where there is FMA, since a call
// spills every vector register. Their polynomials are minimax fits, rounded to float32 one coefficient at a time.
#include "cpu/math.h"

#include <engine/check.h>
#include <llvm/IR/IntrinsicsX86.h>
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

Value* call_sleef(Builder& b, Op op, ArrayRef<Value*> operands) {
  const unsigned count = b.register_bytes * 8 / width_of(operands[0]);
  Values results;
  for (unsigned begin = 0; begin < b.lanes; begin += count) {
    Values parts;
    for (Value* operand : operands) parts.push_back(b.slice(operand, begin, count));
    results.push_back(call_sleef_once(b, op, parts));
  }
  return b.concatenate(results);
}

Value* patch(Builder& b, Value* usual, Value* where, function_ref<Value*()> replacement) {
  return b.replace_rarely(usual, b.any(where), [&] { return b.CreateSelect(where, replacement(), usual); });
}

Value* in_float64(Builder& b, Value* x) { return b.CreateFPExt(x, b.vector_of(b.getDoubleTy())); }

/// Replaces the few lanes that are `wrong` by the C library's result in long double.
Value* patch_by_libm(Builder& b, Op op, Value* x, Value* usual, Value* wrong) {
  const std::string name = op == Op::Lgamma ? "lgammal_r" : fmt::format("{}l", engine::name_of(op));
  Type* wide = Type::getX86_FP80Ty(b.getContext());
  return b.replace_rarely(usual, b.any(wrong), [&] {
    llvm::AllocaInst* result = b.variable(usual);
    b.loop(b.int64(0), b.int64(b.lanes), 1, [&](Value* lane) {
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

/// SSE2 has no rounding instruction, but an addition rounds away what no longer fits the significand.
Value* round_by_adding(Builder& b, Op op, Value* x) {
  Value* whole = b.like(x, width_of(x) == 32 ? 0x1p23 : 0x1p52);
  Value* magnitude = b.abs(x);
  Value* rounded =
      b.CreateSelect(b.CreateFCmpOLT(magnitude, whole), b.CreateFSub(b.CreateFAdd(magnitude, whole), whole), magnitude);
  const auto step = [&](Value* where, double by) {
    rounded = b.CreateFAdd(rounded, b.CreateSelect(where, b.like(x, by), b.like(x, 0)));
  };
  if (op == Op::Trunc) step(b.CreateFCmpOGT(rounded, magnitude), -1);
  rounded = b.CreateCopySign(rounded, x);
  if (op == Op::Floor) step(b.CreateFCmpOGT(rounded, x), -1);
  if (op == Op::Ceil) step(b.CreateFCmpOLT(rounded, x), 1);
  return b.CreateCopySign(rounded, x);
}

Value* round(Builder& b, Op op, Value* x) {
  if (b.isa == Isa::Sse2) return round_by_adding(b, op, x);
  if (op == Op::Floor) return b.CreateUnaryIntrinsic(llvm::Intrinsic::floor, x);
  if (op == Op::Ceil) return b.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, x);
  return b.CreateUnaryIntrinsic(op == Op::Trunc ? llvm::Intrinsic::trunc : llvm::Intrinsic::roundeven, x);
}

Value* fma(Builder& b, Value* x, Value* y, Value* z) {
  return b.CreateIntrinsic(x->getType(), llvm::Intrinsic::fma, {x, y, z});
}
Value* fma(Builder& b, Value* x, double y, Value* z) { return fma(b, x, b.like(x, y), z); }

/// The highest coefficient comes first.
Value* polynomial(Builder& b, Value* x, std::initializer_list<double> coefficients) {
  Value* sum = nullptr;
  for (const double coefficient : coefficients) {
    sum = sum == nullptr ? b.like(x, coefficient) : fma(b, sum, x, b.like(x, coefficient));
  }
  return sum;
}

/// Adding this to a small number rounds it, and leaves the integer in the low bits.
constexpr double kRounder = 0x1.8p23;
constexpr double kLn2High = 0x1.62e43p-1;
constexpr double kLn2Low = -0x1.05c61p-29;

/// In two steps if need be, since the power itself may lie outside the normal range.
Value* times_power_of_two(Builder& b, Value* x, Value* exponent) {
  if (b.isa == Isa::Avx512) {
    Value* current_rounding = b.getInt32(4);
    return b.CreateIntrinsic(x->getType(), llvm::Intrinsic::x86_avx512_mask_scalef_ps_512,
                             {x, exponent, x, b.getInt16(0xffff), current_rounding});
  }
  Value* count = b.CreateFreeze(b.CreateFPToSI(exponent, b.vector_of(b.getInt32Ty())));
  Value* half = b.CreateAShr(count, 1);
  for (Value* part : {half, b.CreateSub(count, half)}) {
    x = b.CreateFMul(x, b.CreateBitCast(b.CreateShl(b.CreateAdd(part, b.like(part, 127)), 23), x->getType()));
  }
  return x;
}

/// NaN stays.
Value* at_most(Builder& b, Value* x, double limit) {
  return b.CreateSelect(b.CreateFCmpOLT(b.like(x, limit), x), b.like(x, limit), x);
}

Value* nearest_product(Builder& b, Value* x, double factor) {
  return b.CreateFSub(fma(b, x, factor, b.like(x, kRounder)), b.like(x, kRounder));
}

/// For x from -104 to 89.
Value* exp_in_range(Builder& b, Value* x) {
  Value* n = nearest_product(b, x, std::numbers::log2e);
  Value* r = fma(b, n, -kLn2Low, fma(b, n, -kLn2High, x));
  Value* near_one =
      polynomial(b, r, {0x1.6a452cp-10, 0x1.1239aap-7, 0x1.5558b8p-5, 0x1.555492p-3, 0x1.fffffcp-2, 1, 1});
  return times_power_of_two(b, near_one, n);
}

/// For x from -151 to 129.
Value* exp2_in_range(Builder& b, Value* x) {
  Value* n = nearest_product(b, x, 1);
  Value* near_one =
      polynomial(b, b.CreateFSub(x, n),
                 {0x1.416b52p-13, 0x1.5f082ep-10, 0x1.3b2de0p-7, 0x1.c6af7cp-5, 0x1.ebfbdcp-3, 0x1.62e430p-1, 1});
  return times_power_of_two(b, near_one, n);
}

Value* exponential(Builder& b, Value* x, Value* (*in_range)(Builder&, Value*), double lowest, double highest) {
  // Masked scores are often -inf, and a real underflow is slow on some processors.
  Value* vanishes = b.CreateFCmpOLT(x, b.like(x, lowest));
  Value* zero = b.like(x, 0);
  return b.CreateSelect(vanishes, zero, in_range(b, b.CreateSelect(vanishes, zero, at_most(b, x, highest))));
}

/// 2^n * (1 - 2^-n + r + ...), where the leading terms cancel, and so their rounding errors are added back.
Value* expm1(Builder& b, Value* x) {
  Value* one = b.like(x, 1);
  Value* inside = b.CreateSelect(b.CreateFCmpOLT(x, b.like(x, -18)), b.like(x, -18), at_most(b, x, 89));
  Value* n = nearest_product(b, inside, std::numbers::log2e);
  Value* high = fma(b, n, -kLn2High, inside);
  Value* low = b.CreateFMul(n, b.like(x, -kLn2Low));
  Value* r = b.CreateFAdd(high, low);
  Value* curve = polynomial(b, r, {0x1.9e7c82p-13, 0x1.6d3a5ep-10, 0x1.1112d4p-7, 0x1.5554f8p-5, 0x1.555554p-3, 0.5});
  Value* unit = times_power_of_two(b, one, b.CreateFNeg(n));
  Value* start = b.CreateFSub(one, unit);
  Value* head = b.CreateFAdd(start, high);
  Value* lost =
      b.CreateFAdd(b.CreateFSub(b.CreateFSub(one, start), unit), b.CreateFAdd(b.CreateFSub(start, head), high));
  Value* tail = fma(b, b.CreateFMul(r, r), curve, b.CreateFAdd(lost, low));
  return b.CreateCopySign(times_power_of_two(b, b.CreateFAdd(head, tail), n), x);
}

/// log(x) is n * log(2) + f + f * slope.
struct Logarithm {
  Value* n;
  Value* f;
  Value* slope;
};

/// For a positive normal x.
Logarithm logarithm(Builder& b, Value* x) {
  constexpr std::int32_t kBitsOfRootOfHalf = 0x3f3504f3;
  Value* bits = b.bits_of(x);
  Value* exponent = b.CreateAShr(b.CreateSub(bits, b.like(bits, kBitsOfRootOfHalf)), 23);
  Value* f = b.CreateFSub(b.CreateBitCast(b.CreateSub(bits, b.CreateShl(exponent, 23)), x->getType()), b.like(x, 1));
  Value* curve = polynomial(b, f,
                            {-0x1.38c9dep-4, 0x1.055ec6p-3, -0x1.0d8242p-3, 0x1.22d92ep-3, -0x1.54728ap-3,
                             0x1.99a01cp-3, -0x1.000226p-2, 0x1.555554p-2, -0.5});
  return {b.CreateSIToFP(exponent, x->getType()), f, b.CreateFMul(curve, f)};
}

/// log(x) + small.
Value* log_plus(Builder& b, Value* x, Value* small) {
  const auto [n, f, slope] = logarithm(b, x);
  return fma(b, n, kLn2High, b.CreateFAdd(f, fma(b, slope, f, fma(b, n, kLn2Low, small))));
}

/// log(x) * scale. Each constant comes in two parts, and the first of scale * log(2) is so short that n times it is
/// exact.
Value* scaled_log(Builder& b, Value* x, double scale) {
  const double high = static_cast<float>(scale);
  const double step = std::round(scale * std::numbers::ln2 * 0x1p16) * 0x1p-16;
  const auto [n, f, slope] = logarithm(b, x);
  Value* whole = b.CreateFMul(n, b.like(x, step));
  Value* head = fma(b, f, high, whole);
  Value* lost = fma(b, f, high, b.CreateFSub(whole, head));
  Value* small = fma(b, f, scale - high, fma(b, n, scale * std::numbers::ln2 - step, lost));
  return b.CreateFAdd(head, fma(b, b.CreateFMul(slope, f), high, small));
}

Value* is_not_positive_normal(Builder& b, Value* x) {
  Value* bits = b.bits_of(x);
  return b.CreateICmpUGE(b.CreateSub(bits, b.like(bits, 0x00800000)), b.like(bits, 0x7f000000));
}

Value* log(Builder& b, Op op, Value* x) {
  Value* usual = op == Op::Log ? log_plus(b, x, b.like(x, 0))
                               : scaled_log(b, x, op == Op::Log2 ? std::numbers::log2e : std::numbers::log10e);
  return patch(b, usual, is_not_positive_normal(b, x), [&] { return call_sleef(b, op, x); });
}

Value* log1p(Builder& b, Value* x) {
  Value* sum = b.CreateFAdd(x, b.like(x, 1));
  Value* lost = b.CreateFSub(x, b.CreateFSub(sum, b.like(x, 1)));
  Value* result = b.CreateCopySign(log_plus(b, sum, b.CreateFDiv(lost, sum)), x);
  return patch(b, result, is_not_positive_normal(b, sum), [&] { return call_sleef(b, Op::Log, sum); });
}

Value* sin_or_cos(Builder& b, Op op, Value* x) {
  Value* magnitude = b.abs(x);
  Value* shifted = fma(b, magnitude, 2 / std::numbers::pi, b.like(x, kRounder));
  Value* n = b.CreateFSub(shifted, b.like(x, kRounder));
  Value* r = magnitude;
  for (const double part_of_right_angle : {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50}) {
    r = fma(b, n, -part_of_right_angle, r);
  }
  Value* square = b.CreateFMul(r, r);
  Value* sine =
      fma(b, b.CreateFMul(r, square), polynomial(b, square, {-0x1.99165p-13, 0x1.1106bcp-7, -0x1.555544p-3}), r);
  Value* cosine = polynomial(b, square, {0x1.99db8ap-16, -0x1.6c0c0ep-10, 0x1.55554ap-5, -0.5, 1});

  Value* quadrant = b.bits_of(shifted);
  Value* is_odd = b.CreateIsNotNull(b.CreateAnd(quadrant, 1));
  Value* value = op == Op::Sin ? b.CreateSelect(is_odd, cosine, sine) : b.CreateSelect(is_odd, sine, cosine);
  Value* sign = op == Op::Sin ? b.CreateXor(b.CreateShl(quadrant, 30), b.bits_of(x))
                              : b.CreateShl(b.CreateAdd(quadrant, b.like(quadrant, 1)), 30);
  value = b.CreateBitCast(b.CreateXor(b.bits_of(value), b.CreateAnd(sign, 0x80000000)), x->getType());
  return patch(b, value, b.CreateFCmpOGT(magnitude, b.like(x, 0x1p17)), [&] { return call_sleef(b, op, x); });
}

Value* tanh(Builder& b, Value* x) {
  Value* magnitude = b.abs(x);
  Value* square = b.CreateFMul(x, x);
  Value* curve = polynomial(b, square,
                            {0x1.e23cf6p-14, -0x1.ac44dap-11, 0x1.8ebbccp-9, -0x1.18b87cp-7, 0x1.64ba1p-6,
                             -0x1.b9f654p-5, 0x1.11103ap-3, -0x1.555552p-2});
  Value* near = fma(b, b.CreateFMul(square, curve), magnitude, magnitude);
  Value* growth = b.CreateFAdd(exp_in_range(b, at_most(b, b.CreateFAdd(magnitude, magnitude), 20)), b.like(x, 1));
  Value* far = b.CreateFSub(b.like(x, 1), b.CreateFDiv(b.like(x, 2), growth));
  return b.CreateCopySign(b.CreateSelect(b.CreateFCmpOLT(magnitude, b.like(x, 1)), near, far), x);
}

Value* erf(Builder& b, Value* x) {
  Value* magnitude = b.abs(x);
  Value* near = fma(b,
                    polynomial(b, b.CreateFMul(x, x),
                               {0x1.4c344ep-14, -0x1.a50b0ep-11, 0x1.542e10p-8, -0x1.b7fe90p-6, 0x1.ce2d50p-4,
                                -0x1.812740p-2, 0x1.06eba8p-3}),
                    magnitude, magnitude);
  // From 4 on, the result rounds to 1.
  Value* beyond_one = b.CreateFSub(at_most(b, magnitude, 4), b.like(x, 1));
  Value* decay = polynomial(b, beyond_one,
                            {-0x1.b593e6p-23, -0x1.56a52ep-16, 0x1.2c66aap-12, -0x1.073cd0p-9, 0x1.4920f8p-7,
                             -0x1.547b82p-5, -0x1.afabbep-1, -0x1.51c9b0p+1, 0x1.330420p-27});
  constexpr double kErfcOfOne = 0x1.422616p-3;
  Value* far = fma(b, exp_in_range(b, decay), -kErfcOfOne, b.like(x, 1));
  return b.CreateCopySign(b.CreateSelect(b.CreateFCmpOLT(magnitude, b.like(x, 1)), near, far), x);
}

/// exp(-x^2) times a polynomial in 2 / (2 + |x|). It takes float64, since the exponential magnifies the square's error.
Value* erfc(Builder& b, Value* x) {
  // From here on, the result rounds to 0.
  Value* magnitude = in_float64(b, at_most(b, b.abs(x), 10.1));
  Value* two = b.like(magnitude, 2);
  Value* curve = polynomial(b, b.CreateFDiv(two, b.CreateFAdd(two, magnitude)),
                            {0x1.8a352888b36e8p-6, -0x1.e4a868ff8884cp-4, 0x1.744144f66fa61p-3, 0x1.e653cf76cd1b1p-6,
                             -0x1.680a8718f4f2cp-2, 0x1.0ffd942a1c7bdp-2, -0x1.c96e9d3a2cf4dp-5, 0x1.c70a8cc1384a6p-3,
                             0x1.e579d8c414be8p-3, 0x1.223583b72f7b9p-2, 0x1.20c3177445246p-2, 0x1.c20fec1f8f79ep-19});
  Value* tail = b.CreateFMul(curve, call_sleef(b, Op::Exp, b.CreateFMul(b.CreateFNeg(magnitude), magnitude)));
  return b.CreateFPTrunc(b.CreateSelect(b.CreateFCmpOLT(x, b.like(x, 0)), b.CreateFSub(two, tail), tail), x->getType());
}

/// In float64, where the difference of the two exponentials keeps enough digits.
Value* sinh_or_cosh(Builder& b, Op op, Value* x) {
  Value* magnitude = in_float64(b, b.abs(x));
  Value* rising = b.CreateFMul(call_sleef(b, Op::Exp, magnitude), b.like(magnitude, 0.5));
  Value* falling = b.CreateFDiv(b.like(magnitude, 0.25), rising);
  if (op == Op::Cosh) return b.CreateFPTrunc(b.CreateFAdd(rising, falling), x->getType());
  Value* far = b.CreateCopySign(b.CreateFPTrunc(b.CreateFSub(rising, falling), x->getType()), x);
  return b.CreateSelect(b.CreateFCmpOLT(b.abs(x), b.like(x, 0x1p-14)), x, far);
}

/// In float64 the squares are exact, and cannot overflow.
Value* hypot(Builder& b, Value* x, Value* y) {
  Type* wide = b.vector_of(b.getDoubleTy());
  Value* a = b.CreateFPExt(x, wide);
  Value* c = b.CreateFPExt(y, wide);
  Value* length = b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, fma(b, a, a, b.CreateFMul(c, c)));
  Value* infinity = b.like(x, HUGE_VAL);
  Value* is_infinite = b.CreateOr(b.CreateFCmpOEQ(b.abs(x), infinity), b.CreateFCmpOEQ(b.abs(y), infinity));
  return b.CreateSelect(is_infinite, infinity, b.CreateFPTrunc(length, x->getType()));
}

Value* on_vectors(Builder& b, Op op, ArrayRef<Value*> operands) {
  Value* x = operands[0];
  if (width_of(x) == 32 && b.isa != Isa::Sse2) {
    if (op == Op::Exp) return exponential(b, x, exp_in_range, -104, 89);
    if (op == Op::Exp2) return exponential(b, x, exp2_in_range, -151, 129);
    if (op == Op::Expm1) return expm1(b, x);
    if (op == Op::Log || op == Op::Log2 || op == Op::Log10) return log(b, op, x);
    if (op == Op::Log1p) return log1p(b, x);
    if (op == Op::Sin || op == Op::Cos) return sin_or_cos(b, op, x);
    if (op == Op::Tanh) return tanh(b, x);
    if (op == Op::Erf) return erf(b, x);
    if (op == Op::Erfc) return erfc(b, x);
    if (op == Op::Sinh || op == Op::Cosh) return sinh_or_cosh(b, op, x);
    if (op == Op::Hypot) return hypot(b, x, operands[1]);
  }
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

}  // namespace

Value* math_function(Builder& b, Op op, ArrayRef<Value*> operands) {
  if (traits_of(op).kind == engine::OpTraits::Kind::Rounding) return round(b, op, operands[0]);
  Values vectors;
  for (Value* operand : operands) vectors.push_back(b.widen(operand));
  Value* result = on_vectors(b, op, vectors);
  return is_vector(operands[0]) ? result : b.CreateExtractElement(result, b.int64(0));
}

}  // namespace weft::codegen::cpu
