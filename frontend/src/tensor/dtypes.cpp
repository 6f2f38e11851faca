#include "tensor/dtypes.h"

#include <engine/check.h>
#include <engine/float_mode.h>
#include <frontend/tensor_access.h>

#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>

#include "tensor/expr.h"
#include "tensor/impl.h"

namespace weft {
namespace frontend {
namespace {

int kind_of(DType dtype) { return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

DType default_of_kind(DType kind) {
  if (is_complex(kind)) return DType::Complex64;
  return is_floating(kind) ? DType::Float32 : kind;
}

/// `weak` counts only if it is of a higher kind.
std::optional<DType> outrank(std::optional<DType> strong, std::optional<DType> weak) {
  if (!strong || !weak) return strong ? strong : weak;
  if (kind_of(*weak) <= kind_of(*strong)) return strong;
  return is_floating(*strong) ? complex_dtype(*strong) : *weak;
}

engine::Bits bits_of(const Number& number, DType dtype) {
  if (is_integral(number.kind())) return engine::bits_from_integer(number.as_integer(), dtype);
  if (dtype == DType::Bool) return number.equals(0) ? 0 : 1;
  return engine::bits_from_double(number.real(), dtype);
}

template <class T>
double cast_to_double(T value) {
  return static_cast<double>(value);
}

bool fits_float(double value, DType dtype) { return !std::isfinite(value) || std::abs(value) <= largest_finite(dtype); }

bool fits(const Number& number, DType dtype) {
  if (dtype == DType::Bool) return true;
  if (!is_complex(dtype) && number.imag() != 0) return false;
  if (!is_integer(dtype)) {
    return fits_float(number.real(), storage_dtype(dtype)) && fits_float(number.imag(), storage_dtype(dtype));
  }
  const bool exact = is_integral(number.kind());
  if (dtype == DType::Int64) return exact || (number.real() >= -0x1p63 && number.real() <= 0x1p63);
  // PyTorch lets a negative integer wrap into uint8.
  if (dtype == DType::UInt8) return number.real() >= (exact ? -255 : 0) && number.real() <= 255;
  const double limit = std::ldexp(1.0, static_cast<int>(size_of(dtype)) * 8 - 1);
  return number.real() >= -limit && number.real() <= limit - 1;
}

}  // namespace

DType storage_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

Shape storage_shape(Shape shape, DType dtype) {
  if (is_complex(dtype)) shape.push_back(2);
  return shape;
}

Number load(const void* element, DType dtype) {
  if (is_complex(dtype)) {
    const DType part = storage_dtype(dtype);
    const void* second = static_cast<const std::byte*>(element) + size_of(part);
    return std::complex<double>(load(element, part).real(), load(second, part).real());
  }
  engine::Bits bits = 0;
  std::memcpy(&bits, element, static_cast<std::size_t>(size_of(dtype)));
  if (dtype == DType::Bool) return bits != 0;
  if (is_integer(dtype)) return engine::integer_from_bits(bits, dtype);
  return engine::double_from_bits(bits, dtype);
}

DType complex_dtype(DType part) { return part == DType::Float64 ? DType::Complex128 : DType::Complex64; }

double largest_finite(DType dtype) {
  return dtype == DType::Float16    ? 65504
         : dtype == DType::BFloat16 ? 0x1.fep127
         : dtype == DType::Float32  ? std::numeric_limits<float>::max()
                                    : std::numeric_limits<double>::max();
}

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == DType::UInt8 && b == DType::Int8) return DType::Int16;
  if (a == DType::Float16 && b == DType::BFloat16) return DType::Float32;
  if (a == DType::Float64 && b == DType::Complex64) return DType::Complex128;
  return b;
}

DType default_dtype(const Number& number) { return default_of_kind(number.kind()); }

DType result_type(std::span<const Operand> operands) {
  std::array<std::optional<DType>, 3> by_strength;
  for (const Operand& operand : operands) {
    const TensorImpl* const tensor = Access::impl(operand);
    const bool is_number = tensor == nullptr || tensor->is_number;
    const DType own = tensor != nullptr ? tensor->geometry.dtype : operand.number().kind();
    const DType dtype = is_number ? default_of_kind(own) : own;
    std::optional<DType>& so_far = by_strength[is_number ? 2 : tensor->geometry.shape.empty() ? 1 : 0];
    so_far = promote(so_far.value_or(dtype), dtype);
  }
  return *outrank(by_strength[0], outrank(by_strength[1], by_strength[2]));
}

bool can_cast(DType from, DType to) { return kind_of(from) <= kind_of(to); }

std::string to_text(const Number& number) {
  if (number.kind() == DType::Bool) return number.equals(0) ? "False" : "True";
  if (number.kind() == DType::Int64) return std::to_string(number.as_integer());
  if (is_complex(number.kind())) return fmt::format("({}{:+}j)", number.real(), number.imag());
  return fmt::format("{}", number.real());
}

Number fitting(const char* op, const Number& number, DType dtype) {
  const DefaultFloatMode mode;
  if (!fits(number, dtype)) fail("{}: the value {} does not fit {}", op, to_text(number), name_of(dtype));
  return number;
}

engine::NodePtr filled(const Number& number, DType dtype, const Shape& shape) {
  if (!is_complex(dtype)) return engine::constant(dtype, shape, bits_of(number, dtype));
  const DType part = storage_dtype(dtype);
  return join({filled(number, part, shape), filled(number.imag(), part, shape)});
}

engine::NodePtr convert(engine::NodePtr node, DType from, DType to) {
  if (is_complex(from) == is_complex(to)) return engine::cast(std::move(node), storage_dtype(to));
  if (is_complex(to)) {
    const Expr real = engine::cast(std::move(node), storage_dtype(to));
    return join({real, like(real, 0)});
  }
  const Parts z = parts_of(std::move(node));
  return to == DType::Bool ? z.real.to(to) | z.imag.to(to) : z.real.to(to);
}

engine::NodePtr node_as(const Tensor& tensor, DType dtype) { return convert(node_of(tensor), tensor.dtype(), dtype); }

}  // namespace frontend

double detail::nearest_double(float value) { return in_default_float_mode(frontend::cast_to_double<float>, value); }
double detail::nearest_double(std::int64_t value) {
  return in_default_float_mode(frontend::cast_to_double<std::int64_t>, value);
}
double detail::nearest_double(std::uint64_t value) {
  return in_default_float_mode(frontend::cast_to_double<std::uint64_t>, value);
}

void detail::store(const char* op, Number number, DType dtype, void* element) {
  // A float overflows to infinity, as in any cast.
  if (is_integer(dtype) || !is_zero(number.imag())) frontend::fitting(op, number, dtype);
  const DType part = frontend::storage_dtype(dtype);
  const auto size = static_cast<std::size_t>(size_of(part));
  const engine::Bits real = frontend::bits_of(number, part);
  std::memcpy(element, &real, size);
  if (!is_complex(dtype)) return;
  const engine::Bits imag = frontend::bits_of(number.imag(), part);
  std::memcpy(static_cast<std::byte*>(element) + size, &imag, size);
}

}  // namespace weft
