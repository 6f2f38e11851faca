// The commonest math functions are inlined where there is FMA, since a call to SLEEF spills every vector register.
// Polynomials in float32 are minimax fits, rounded one coefficient at a time. Those in float64 are Taylor's.
#include "cpu/math.h"

#include <llvm/IR/IntrinsicsX86.h>

#include <cmath>
#include <numbers>

#include "cpu/sleef.h"

namespace weft::codegen::cpu {
namespace {

using engine::Op;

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

/// The sum of coefficient(k) * x^k.
Value* series(Builder& b, Value* x, int terms, function_ref<double(int)> coefficient) {
  Value* sum = b.like(x, coefficient(terms - 1));
  for (int k = terms - 1; k-- > 0;) sum = fma(b, sum, x, b.like(x, coefficient(k)));
  return sum;
}

/// Adding this to a small number rounds it, and leaves the integer in the low bits.
double rounder_of(Value* x) { return width_of(x) == 32 ? 0x1.8p23 : 0x1.8p52; }

constexpr double kLn2High = 0x1.62e43p-1;
constexpr double kLn2Low = -0x1.05c61p-29;

/// Which powers of two a function may need. Those outside the normal range take two steps without AVX-512.
enum class Powers : std::uint8_t { Normal, Any };

Value* times_power_of_two(Builder& b, Value* x, Value* exponent, Powers powers = Powers::Any) {
  if (b.isa == Isa::Avx512) {
    return by_registers(b, {x, exponent}, [&](auto in) {
      Value* current_rounding = b.getInt32(4);
      const auto scale = width_of(x) == 32 ? llvm::Intrinsic::x86_avx512_mask_scalef_ps_512
                                           : llvm::Intrinsic::x86_avx512_mask_scalef_pd_512;
      Value* all_lanes = llvm::Constant::getAllOnesValue(b.getIntNTy(length_of(in[0])));
      return b.CreateIntrinsic(in[0]->getType(), scale, {in[0], in[1], in[0], all_lanes, current_rounding});
    });
  }
  const auto [bias, place] = width_of(x) == 32 ? std::pair(127, 23U) : std::pair(1023, 52U);
  const auto times = [&](Value* y, Value* bits) { return b.CreateFMul(y, b.CreateBitCast(bits, x->getType())); };
  const int steps = powers == Powers::Any ? 2 : 1;
  Value* biased = b.bits_of(b.CreateFAdd(exponent, b.like(x, rounder_of(x) + bias * steps)));
  if (steps == 1) return times(x, b.CreateShl(biased, place));
  Value* half = b.CreateShl(b.CreateLShr(biased, 1), place);
  return times(times(x, half), b.CreateSub(b.CreateShl(biased, place), half));
}

/// NaN stays.
Value* at_most(Builder& b, Value* x, double limit) {
  return b.CreateSelect(b.CreateFCmpOLT(b.like(x, limit), x), b.like(x, limit), x);
}

Value* at_least(Builder& b, Value* x, double limit) {
  return b.CreateSelect(b.CreateFCmpOGT(b.like(x, limit), x), b.like(x, limit), x);
}

Value* nearest_product(Builder& b, Value* x, double factor) {
  return b.CreateFSub(fma(b, x, factor, b.like(x, rounder_of(x))), b.like(x, rounder_of(x)));
}

/// For x from -104 to 89.
Value* exp_in_range(Builder& b, Value* x, Powers powers) {
  Value* n = nearest_product(b, x, std::numbers::log2e);
  Value* r = fma(b, n, -kLn2Low, fma(b, n, -kLn2High, x));
  Value* near_one =
      polynomial(b, r, {0x1.6a452cp-10, 0x1.1239aap-7, 0x1.5558b8p-5, 0x1.555492p-3, 0x1.fffffcp-2, 1, 1});
  return times_power_of_two(b, near_one, n, powers);
}

/// How many terms a series in float64 takes depends on the dtype of the final result.
enum class Digits : std::uint8_t { OfFloat32, OfFloat64 };

/// For x from -746 to 710.
Value* exp_in_float64(Builder& b, Value* x, Digits digits) {
  Value* n = nearest_product(b, x, std::numbers::log2e);
  Value* r = fma(b, n, -0x1.abc9e3b39803fp-56, fma(b, n, -std::numbers::ln2, x));
  const bool is_full = digits == Digits::OfFloat64;
  Value* near_one = series(b, r, is_full ? 14 : 9, [](int k) { return 1 / std::tgamma(k + 1); });
  return times_power_of_two(b, near_one, n, is_full ? Powers::Any : Powers::Normal);
}

/// log((1 + z) / (1 - z)), for |z| up to 0.172.
Value* log_of_ratio(Builder& b, Value* z, Digits digits) {
  return b.CreateFMul(
      z, series(b, b.CreateFMul(z, z), digits == Digits::OfFloat64 ? 10 : 7, [](int k) { return 2.0 / (2 * k + 1); }));
}

/// For x from -151 to 129.
Value* exp2_in_range(Builder& b, Value* x) {
  Value* n = nearest_product(b, x, 1);
  Value* near_one =
      polynomial(b, b.CreateFSub(x, n),
                 {0x1.416b52p-13, 0x1.5f082ep-10, 0x1.3b2de0p-7, 0x1.c6af7cp-5, 0x1.ebfbdcp-3, 0x1.62e430p-1, 1});
  return times_power_of_two(b, near_one, n);
}

Value* exponential(Builder& b, Op op, Value* x) {
  // Masked scores are often -inf, and a real underflow is slow on some processors.
  const auto [lowest, highest] = op == Op::Exp2      ? std::pair(-151, 129)
                                 : width_of(x) == 32 ? std::pair(-104, 89)
                                                     : std::pair(-746, 710);
  Value* vanishes = b.CreateFCmpOLT(x, b.like(x, lowest));
  Value* zero = b.like(x, 0);
  Value* inside = b.CreateSelect(vanishes, zero, at_most(b, x, highest));
  return b.CreateSelect(vanishes, zero,
                        op == Op::Exp2      ? exp2_in_range(b, inside)
                        : width_of(x) == 32 ? exp_in_range(b, inside, Powers::Any)
                                            : exp_in_float64(b, inside, Digits::OfFloat64));
}

/// 2^n * (1 - 2^-n + r + ...), where the leading terms cancel, and so their rounding errors are added back.
Value* expm1(Builder& b, Value* x) {
  Value* one = b.like(x, 1);
  Value* inside = at_least(b, at_most(b, x, 89), -18);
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
  Value* shifted = fma(b, magnitude, 2 / std::numbers::pi, b.like(x, rounder_of(x)));
  Value* n = b.CreateFSub(shifted, b.like(x, rounder_of(x)));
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
  Value* growth =
      b.CreateFAdd(exp_in_range(b, at_most(b, b.CreateFAdd(magnitude, magnitude), 20), Powers::Normal), b.like(x, 1));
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
  Value* far = fma(b, exp_in_range(b, decay, Powers::Normal), -kErfcOfOne, b.like(x, 1));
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
  Value* tail =
      b.CreateFMul(curve, exp_in_float64(b, b.CreateFMul(b.CreateFNeg(magnitude), magnitude), Digits::OfFloat32));
  return b.CreateFPTrunc(b.CreateSelect(b.CreateFCmpOLT(x, b.like(x, 0)), b.CreateFSub(two, tail), tail), x->getType());
}

/// In float64, where the difference of the two exponentials keeps enough digits.
Value* sinh_or_cosh(Builder& b, Op op, Value* x) {
  Value* magnitude = in_float64(b, b.abs(x));
  Value* rising = b.CreateFMul(exponential(b, Op::Exp, magnitude), b.like(magnitude, 0.5));
  Value* falling = b.CreateFDiv(b.like(magnitude, 0.25), rising);
  if (op == Op::Cosh) return b.CreateFPTrunc(b.CreateFAdd(rising, falling), x->getType());
  Value* far = b.CreateCopySign(b.CreateFPTrunc(b.CreateFSub(rising, falling), x->getType()), x);
  return b.CreateSelect(b.CreateFCmpOLT(b.abs(x), b.like(x, 0x1p-14)), x, far);
}

/// In float64 the squares are exact, and cannot overflow.
Value* hypot(Builder& b, Value* x, Value* y) {
  Value* a = in_float64(b, x);
  Value* c = in_float64(b, y);
  Value* length = b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, fma(b, a, a, b.CreateFMul(c, c)));
  Value* infinity = b.like(x, HUGE_VAL);
  Value* is_infinite = b.CreateOr(b.CreateFCmpOEQ(b.abs(x), infinity), b.CreateFCmpOEQ(b.abs(y), infinity));
  return b.CreateSelect(is_infinite, infinity, b.CreateFPTrunc(length, x->getType()));
}

/// In float64, since the exponential magnifies the logarithm's error.
Value* power(Builder& b, Value* x, Value* y) {
  Value* magnitude = b.abs(x);
  const Logarithm parts = logarithm(b, magnitude);
  Value* f = in_float64(b, parts.f);
  Value* log = fma(b, in_float64(b, parts.n), std::numbers::ln2,
                   log_of_ratio(b, b.CreateFDiv(f, b.CreateFAdd(f, b.like(f, 2))), Digits::OfFloat32));
  Value* exponent = at_least(b, at_most(b, b.CreateFMul(in_float64(b, y), log), 90), -105);
  Value* size = b.CreateFPTrunc(exp_in_float64(b, exponent, Digits::OfFloat32), x->getType());

  const auto has_fraction = [&](Value* z) { return b.CreateFCmpUNE(round(b, Op::Trunc, z), z); };
  Value* zero = b.like(x, 0);
  Value* vanishes = b.CreateAnd(b.CreateFCmpOEQ(x, zero), b.CreateFCmpOGT(y, zero));
  Value* is_odd = b.CreateAnd(has_fraction(b.CreateFMul(y, b.like(y, 0.5))), b.CreateNot(has_fraction(y)));
  Value* result = b.CreateCopySign(b.CreateSelect(vanishes, zero, size), b.CreateSelect(is_odd, x, zero));
  result = b.CreateSelect(b.CreateAnd(b.CreateFCmpOLT(x, zero), has_fraction(y)), b.like(x, NAN), result);
  Value* is_special = b.CreateOr(b.CreateAnd(is_not_positive_normal(b, magnitude), b.CreateNot(vanishes)),
                                 b.CreateFCmpUEQ(b.abs(y), b.like(y, INFINITY)));
  return patch(b, result, is_special, [&] { return call_sleef(b, Op::Pow, {x, y}); });
}

/// In float64: the angle to the nearest axis or diagonal, whose tangent is at most 0.415.
Value* atan2(Builder& b, Value* y, Value* x) {
  using std::numbers::pi;
  Value* height = in_float64(b, b.abs(y));
  Value* width = in_float64(b, b.abs(x));
  const auto number = [&](double value) { return b.like(width, value); };
  Value* is_steep = b.CreateFCmpOGT(height, width);
  Value* low = b.CreateSelect(is_steep, width, height);
  Value* high = b.CreateSelect(is_steep, height, width);
  Value* is_diagonal = b.CreateFCmpOGT(low, b.CreateFMul(high, number(std::numbers::sqrt2 - 1)));
  const auto if_diagonal = [&](Value* term) { return b.CreateSelect(is_diagonal, term, number(0)); };
  Value* tangent = b.CreateFDiv(b.CreateFSub(low, if_diagonal(high)), b.CreateFAdd(high, if_diagonal(low)));
  Value* ratio =
      series(b, b.CreateFMul(tangent, tangent), 10, [](int k) { return (k % 2 == 0 ? 1.0 : -1.0) / (2 * k + 1); });
  Value* angle = fma(b, tangent, ratio, if_diagonal(number(pi / 4)));
  angle = b.CreateSelect(is_steep, b.CreateFSub(number(pi / 2), angle), angle);
  angle = b.CreateSelect(b.CreateFCmpOLT(in_float64(b, x), number(0)), b.CreateFSub(number(pi), angle), angle);
  Value* result = b.CreateCopySign(b.CreateFPTrunc(angle, x->getType()), y);
  // Two zeros, an infinity and a NaN all end as NaN.
  return patch(b, result, b.is_nan(result), [&] { return call_sleef(b, Op::Atan2, {y, x}); });
}

Value* on_vectors(Builder& b, Op op, ArrayRef<Value*> operands) {
  Value* x = operands[0];
  if (op == Op::Exp && b.isa != Isa::Sse2) return exponential(b, op, x);
  if (width_of(x) == 32 && b.isa != Isa::Sse2) {
    if (op == Op::Exp2) return exponential(b, op, x);
    if (op == Op::Pow) return power(b, x, operands[1]);
    if (op == Op::Atan) return atan2(b, x, b.like(x, 1));
    if (op == Op::Atan2) return atan2(b, x, operands[1]);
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
  return by_sleef(b, op, operands);
}

}  // namespace

Value* math_function(Builder& b, Op op, ArrayRef<Value*> operands) {
  if (traits_of(op).kind == engine::OpTraits::Kind::Rounding) return round(b, op, operands[0]);
  Values vectors;
  for (Value* operand : operands) vectors.push_back(b.widen(operand));
  Value* result = on_vectors(b, op, vectors);
  return is_vector(operands[0]) ? result : b.CreateExtractElement(result, b.int64(0));
}

Value* log1p_of_exp(Builder& b, Value* x) {
  Value* power = math_function(b, Op::Exp, x);
  if (width_of(x) == 32 || b.isa == Isa::Sse2) return math_function(b, Op::Log1p, power);
  // From the root of 2 on, the sum is halved.
  Value* is_halved = b.CreateFCmpOGT(power, b.like(x, std::numbers::sqrt2 - 1));
  const auto if_halved = [&](double term) { return b.CreateSelect(is_halved, b.like(x, term), b.like(x, 0)); };
  Value* z =
      b.CreateFDiv(b.CreateFSub(power, if_halved(1)), b.CreateFAdd(power, b.CreateFAdd(if_halved(1), b.like(x, 2))));
  return b.CreateFAdd(log_of_ratio(b, z, Digits::OfFloat64), if_halved(std::numbers::ln2));
}

}  // namespace weft::codegen::cpu
