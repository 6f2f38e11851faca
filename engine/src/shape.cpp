#include <engine/check.h>
#include <engine/shape.h>

#include <algorithm>

namespace weft {

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("the size {} + {} does not fit 64 bits", a, b);
  return sum;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("the size {} * {} does not fit 64 bits", a, b);
  return product;
}

std::int64_t element_count(std::span<const std::int64_t> shape) {
  std::int64_t count = 1;
  bool overflows = false;
  for (const std::int64_t size : shape) {
    if (size == 0) return 0;
    overflows |= __builtin_mul_overflow(count, size, &count);
  }
  if (overflows) fail("the number of elements of shape {} does not fit 64 bits", to_string(shape));
  return count;
}

Strides row_major_strides(const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = checked_mul(strides[axis], std::max<std::int64_t>(shape[axis], 1));
  }
  return strides;
}

bool is_row_major(const Shape& shape, const Strides& strides) {
  if (element_count(shape) == 0) return true;
  std::int64_t expected = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides, const Shape& new_shape) {
  if (element_count(shape) == 0) return shape == new_shape ? strides : row_major_strides(new_shape);

  // New axes are cut, from the last, out of runs of old axes that are evenly spaced.
  Strides result(new_shape.size());
  std::size_t unused = shape.size();
  std::int64_t left_in_run = 1;
  std::int64_t stride = 1;
  for (std::size_t axis = new_shape.size(); axis-- > 0;) {
    while (left_in_run % new_shape[axis] != 0) {
      --unused;
      if (shape[unused] == 1) continue;
      if (left_in_run == 1) stride = strides[unused];
      if (strides[unused] != stride * left_in_run) return std::nullopt;
      left_in_run *= shape[unused];
    }
    result[axis] = stride;
    stride *= new_shape[axis];
    left_in_run /= new_shape[axis];
  }
  return result;
}

std::string to_string(std::span<const std::int64_t> sizes) {
  std::string text = "[";
  for (const std::int64_t size : sizes) text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + "]";
}

}  // namespace weft
