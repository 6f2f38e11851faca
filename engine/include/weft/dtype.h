#pragma once

#include <weft/small_vector.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

namespace weft {

/// One item for each axis of a tensor.
template <class T>
using PerAxis = SmallVector<T, 5>;

using Shape = PerAxis<std::int64_t>;
/// Counted in elements.
using Strides = PerAxis<std::int64_t>;

enum class DType : std::uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

constexpr bool is_floating(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Float64; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::Complex64; }
/// True for the integer types, and false for bool.
constexpr bool is_integer(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::Int64; }

/// The size of one element in bytes.
std::int64_t size_of(DType dtype);
/// PyTorch's name without its prefix, such as "float32".
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
std::ostream& operator<<(std::ostream& stream, DType dtype);

}  // namespace weft
