// The checks of arguments that many ops share. `op` is the name that a message gives.
#pragma once

#include <engine/check.h>
#include <engine/shape.h>
#include <weft/tensor.h>

#include <span>

template <>
struct fmt::formatter<weft::Int> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(std::int64_t value, format_context& context) { return format_to(context.out(), "{}", value); }
};

namespace weft::frontend {

/// Wraps a negative dim. As in PyTorch, rank 0 counts as rank 1.
std::size_t axis_of(const char* op, std::int64_t dim, std::size_t rank);
inline std::size_t axis_of(const char* op, std::int64_t dim, const Tensor& x) {
  return axis_of(op, dim, x.shape().size());
}
/// Refuses rank 0.
std::size_t existing_axis(const char* op, std::int64_t dim, const Tensor& x);
/// Refuses a repeated dim, and gives nothing for rank 0.
std::vector<std::size_t> axes_of(const char* op, const Dims& dims, const Tensor& x);
std::int64_t required_dim(const char* op, std::optional<Int> dim);

/// Refuses negative sizes, and more elements than can be addressed.
void check_shape(const char* op, const Shape& shape);
/// Each result of a split costs memory, even when it is empty.
void check_part_count(const char* op, std::int64_t count);
Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);
bool broadcasts_to(std::span<const std::int64_t> from, const Shape& to);

Tensor tensor_argument(const char* op, const char* name, const Operand& argument);
void check_same_device(const char* op, Device a, Device b);
void check_same_device(const char* op, const Tensor& a, const Tensor& b);
void check_same_dtype(const char* op, const char* name, const Tensor& argument, const Tensor& input);
void check_mask(const char* op, const char* name, const Tensor& mask);

/// A set of kinds of dtype.
enum Kinds : std::uint8_t {
  kBool = 1,
  kInteger = 2,
  kFloat = 4,
  kComplex = 8,
  kNumeric = kInteger | kFloat,
  kReal = kBool | kNumeric,
  kAny = kReal | kComplex,
};

void check_dtype(const char* op, DType dtype, unsigned kinds);

}  // namespace weft::frontend
