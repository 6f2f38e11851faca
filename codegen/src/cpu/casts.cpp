// Op::Cast.
#include <cmath>

#include "cpu/arithmetic.h"

namespace weft::codegen::cpu {
namespace {

Type* with_element(Value* value, Type* element) { return value->getType()->getWithNewType(element); }
Value* as_float(Builder& b, Value* bits) { return b.CreateBitCast(bits, with_element(bits, b.getFloatTy())); }
Value* low_half(Builder& b, Value* bits) { return b.CreateTrunc(bits, with_element(bits, b.getInt16Ty())); }

constexpr std::uint32_t kExponentBiasGap = (127 - 15) << 23;
constexpr std::uint32_t kFloatInfinity = 0x7f800000;
/// The last place of a float32 near 0.5 is worth as much as that of a subnormal float16.
constexpr std::uint32_t kBitsOfOneHalf = 0x3f000000;

Value* float_from_half(Builder& b, Value* x, DType dtype) {
  if (dtype == DType::Float16 && b.isa != Isa::Sse2) {
    return b.CreateFPExt(b.CreateBitCast(x, with_element(x, b.getHalfTy())), with_element(x, b.getFloatTy()));
  }
  Value* bits = b.CreateZExt(x, with_element(x, b.getInt32Ty()));
  if (dtype == DType::BFloat16) return as_float(b, b.CreateShl(bits, 16));

  Value* magnitude = b.CreateAnd(bits, 0x7fff);
  Value* near_half = as_float(b, b.CreateOr(magnitude, kBitsOfOneHalf));
  Value* subnormal = b.bits_of(b.CreateFSub(near_half, b.like(near_half, 0.5)));
  Value* result = b.CreateAdd(b.CreateShl(magnitude, 13), b.like(bits, kExponentBiasGap));
  result = b.CreateSelect(b.CreateICmpSLT(magnitude, b.like(bits, 0x400)), subnormal, result);
  result = b.CreateSelect(b.CreateICmpSLT(magnitude, b.like(bits, 0x7c00)), result, b.CreateOr(result, kFloatInfinity));
  return as_float(b, b.CreateOr(result, b.CreateShl(b.CreateAnd(bits, 0x8000), 16)));
}

/// Ties go to even.
Value* round_off(Builder& b, Value* bits, unsigned places) {
  Value* odd = b.CreateAnd(b.CreateLShr(bits, places), 1);
  return b.CreateLShr(b.CreateAdd(b.CreateAdd(bits, b.like(bits, (1 << (places - 1)) - 1)), odd), places);
}

Value* half_from_float(Builder& b, Value* x, DType dtype) {
  if (dtype == DType::Float16 && b.isa != Isa::Sse2)
    return b.bits_of(b.CreateFPTrunc(x, with_element(x, b.getHalfTy())));
  Value* bits = b.bits_of(x);
  if (dtype == DType::BFloat16) {
    return low_half(b, b.CreateSelect(b.is_nan(x), b.like(bits, 0x7fc0), round_off(b, bits, 16)));
  }

  Value* magnitude = b.abs(x);
  Value* subnormal = b.CreateSub(b.bits_of(b.CreateFAdd(magnitude, b.like(x, 0.5))), b.like(bits, kBitsOfOneHalf));
  Value* result = round_off(b, b.CreateSub(b.bits_of(magnitude), b.like(bits, kExponentBiasGap)), 13);
  result = b.CreateSelect(b.CreateFCmpOLT(magnitude, b.like(x, 0x1p-14)), subnormal, result);
  result = b.CreateSelect(b.CreateFCmpOGE(magnitude, b.like(x, 65520)), b.like(bits, 0x7c00), result);
  result = b.CreateSelect(b.is_nan(x), b.like(bits, 0x7e00), result);
  return low_half(b, b.CreateOr(result, b.CreateAnd(b.CreateLShr(bits, 16), 0x8000)));
}

/// LLVM's own saturating conversion goes lane by lane.
Value* saturate(Builder& b, Value* x, DType to) {
  const bool is_signed = to != DType::UInt8;
  Type* type = with_element(x, b.type_of(to));
  const unsigned width = type->getScalarSizeInBits();
  const unsigned value_bits = is_signed ? width - 1 : width;
  const double limit = std::ldexp(1.0, static_cast<int>(value_bits));

  Value* lowest = b.like(x, is_signed ? -limit : 0);
  Value* fits = b.CreateFCmpOLT(x, b.like(x, limit));
  Value* held = b.CreateSelect(fits, b.CreateSelect(b.CreateFCmpOGT(x, lowest), x, lowest), b.like(x, 0));
  Value* result = b.CreateFPToSI(held, type->getWithNewBitWidth(std::max(width, 32U)));
  Value* highest = llvm::ConstantInt::get(result->getType(), (std::uint64_t{1} << value_bits) - 1);
  return b.CreateTrunc(b.CreateSelect(b.CreateFCmpOGE(x, b.like(x, limit)), highest, result), type);
}

Value* cast_between_full_types(Builder& b, Value* x, DType from, DType to) {
  if (from == to) return x;
  Type* type = with_element(x, b.type_of(to));
  if (to == DType::Bool) return is_real(x) ? b.CreateFCmpUNE(x, b.like(x, 0)) : b.CreateIsNotNull(x);
  if (is_real(x)) return is_floating(to) ? b.CreateFPCast(x, type) : saturate(b, x, to);
  const bool is_signed = from > DType::UInt8;
  if (!is_floating(to)) return b.CreateIntCast(x, type, is_signed);
  if (from == DType::Bool) return b.CreateSelect(x, llvm::ConstantFP::get(type, 1), llvm::ConstantFP::get(type, 0));
  return is_signed ? b.CreateSIToFP(x, type) : b.CreateUIToFP(x, type);
}

}  // namespace

Value* cast(Builder& b, Value* x, DType from, DType to) {
  if (from == to) return x;
  const auto full = [](DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; };
  Value* result = cast_between_full_types(b, is_half(from) ? float_from_half(b, x, from) : x, full(from), full(to));
  return is_half(to) ? half_from_float(b, result, to) : result;
}

}  // namespace weft::codegen::cpu
