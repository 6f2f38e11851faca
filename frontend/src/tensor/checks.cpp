#include "tensor/checks.h"

#include <frontend/errors.h>

#include <algorithm>

namespace weft::frontend {

std::size_t axis_of(const char* op, std::int64_t dim, std::size_t rank) {
  const std::int64_t count = std::max<std::int64_t>(static_cast<std::int64_t>(rank), 1);
  if (dim < -count || dim >= count)
    fail_with<IndexError>("{}: dim {} is out of range, which is {} to {}", op, dim, -count, count - 1);
  return static_cast<std::size_t>(dim < 0 ? dim + count : dim);
}

std::size_t existing_axis(const char* op, std::int64_t dim, const Tensor& x) {
  if (x.dim() == 0) fail_with<IndexError>("{}: a tensor of rank 0 has no dim {}", op, dim);
  return axis_of(op, dim, x);
}

std::vector<std::size_t> axes_of(const char* op, const Dims& dims, const Tensor& x) {
  std::vector<std::size_t> axes;
  for (const std::int64_t dim : dims) {
    const std::size_t axis = axis_of(op, dim, x);
    if (std::ranges::count(axes, axis) > 0) fail("{}: dim {} appears twice in {}", op, axis, to_string(dims));
    axes.push_back(axis);
  }
  if (x.dim() == 0) axes.clear();
  return axes;
}

std::int64_t required_dim(const char* op, std::optional<Int> dim) {
  if (!dim) fail("{}: dim is required", op);
  return *dim;
}

void check_shape(const char* op, const Shape& shape) {
  constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;
  constexpr std::size_t kMaxRank = 64;
  if (shape.size() > kMaxRank) fail("{}: rank {} is above the limit of {}", op, shape.size(), kMaxRank);
  std::int64_t extent = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("{}: shape {} has a negative size", op, to_string(shape));
    if (size > 0 && __builtin_mul_overflow(extent, size, &extent)) extent = INT64_MAX;
  }
  if (extent > kMaxElements) fail("{}: shape {} spans more than 2^56 elements", op, to_string(shape));
}

void check_part_count(const char* op, std::int64_t count) {
  constexpr std::int64_t kMaxParts = std::int64_t{1} << 22;
  if (count > kMaxParts) fail("{}: {} parts are more than the limit of {}", op, count, kMaxParts);
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  if (a == b) return a;
  Shape result = a.size() > b.size() ? a : b;
  const Shape& shorter = a.size() > b.size() ? b : a;
  for (std::size_t back = 1; back <= shorter.size(); ++back) {
    std::int64_t& size = result[result.size() - back];
    const std::int64_t other = shorter[shorter.size() - back];
    if (size == 1) size = other;
    if (other != 1 && other != size) {
      fail("{}: shapes {} and {} do not broadcast: at dim -{} the sizes must be equal, or one must be 1", op,
           to_string(a), to_string(b), back);
    }
  }
  check_shape(op, result);
  return result;
}

bool broadcasts_to(std::span<const std::int64_t> from, const Shape& to) {
  const auto fits = [](std::int64_t size, std::int64_t target) { return size == 1 || size == target; };
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits);
}

Tensor tensor_argument(const char* op, const char* name, const Operand& argument) {
  if (!argument.is_tensor()) fail("{}: {} must be a tensor, not a number", op, name);
  return argument.tensor();
}

void check_same_device(const char* op, Device a, Device b) {
  if (a != b) fail("{}: the tensors must be on one device, but are on {} and {}", op, a.name(), b.name());
}

void check_same_device(const char* op, const Tensor& a, const Tensor& b) {
  check_same_device(op, a.device(), b.device());
}

void check_same_dtype(const char* op, const char* name, const Tensor& argument, const Tensor& input) {
  if (argument.dtype() == input.dtype()) return;
  fail("{}: {} must have the input's dtype {}, but has {}", op, name, name_of(input.dtype()),
       name_of(argument.dtype()));
}

void check_mask(const char* op, const char* name, const Tensor& mask) {
  if (mask.dtype() != DType::Bool) fail("{}: {} must be bool, but is {}", op, name, name_of(mask.dtype()));
}

void check_dtype(const char* op, DType dtype, unsigned kinds) {
  const Kinds kind = is_complex(dtype) ? kComplex : is_floating(dtype) ? kFloat : is_integer(dtype) ? kInteger : kBool;
  if ((kinds & kind) != 0) return;
  std::string taken;
  for (const auto& [each, name] :
       {std::pair{kBool, "bool"}, {kInteger, "integer"}, {kFloat, "floating-point"}, {kComplex, "complex"}}) {
    if ((kinds & each) != 0) taken += (taken.empty() ? "" : " or ") + std::string(name);
  }
  fail("{}: the dtype must be {}, but is {}", op, taken, name_of(dtype));
}

}  // namespace weft::frontend
