#pragma once

#include <weft/dtype.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace weft {

/// These three throw weft::Error where 64 bits overflow.
std::int64_t checked_add(std::int64_t a, std::int64_t b);
std::int64_t checked_mul(std::int64_t a, std::int64_t b);
std::int64_t element_count(std::span<const std::int64_t> shape);

/// For a positive divisor.
constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

Strides row_major_strides(const Shape& shape);
/// Ignores the strides of axes of size 1.
bool is_row_major(const Shape& shape, const Strides& strides);
/// The strides that show the same elements in the same order under `new_shape`, if there are any.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides, const Shape& new_shape);

/// "[2, 3]"
std::string to_string(std::span<const std::int64_t> sizes);

}  // namespace weft
