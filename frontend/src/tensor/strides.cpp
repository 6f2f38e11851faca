#include "tensor/strides.h"

#include <algorithm>
#include <numeric>

#include "tensor/impl.h"

namespace weft::frontend {
namespace {

/// From the innermost axis outwards.
using AxisOrder = PerAxis<std::size_t>;

Strides dense_strides(const Shape& shape, const AxisOrder& order) {
  Strides strides(shape.size());
  std::int64_t stride = 1;
  for (const std::size_t axis : order) {
    strides[axis] = stride;
    stride = checked_mul(stride, std::max<std::int64_t>(shape[axis], 1));
  }
  return strides;
}

/// The axes with more than one element, by rising stride.
AxisOrder by_stride(const Shape& shape, const Strides& strides) {
  AxisOrder order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) order.push_back(axis);
  }
  std::ranges::sort(order, {}, [&](std::size_t axis) { return strides[axis]; });
  return order;
}

bool is_dense(const Shape& shape, const Strides& strides) {
  if (is_row_major(shape, strides)) return true;
  const AxisOrder order = by_stride(shape, strides);
  const Strides dense = dense_strides(shape, order);
  return std::ranges::all_of(order, [&](std::size_t axis) { return strides[axis] == dense[axis]; });
}

/// Positive if axis a belongs outside axis b, negative if inside, and 0 if no operand says.
int compare_axes(std::size_t a, std::size_t b, const Shape& shape, const std::vector<Strides>& operands) {
  for (const Strides& strides : operands) {
    if (strides[a] == 0 || strides[b] == 0) continue;
    if (strides[a] != strides[b]) return strides[a] > strides[b] ? 1 : -1;
    if (shape[a] > shape[b]) return 1;
  }
  return 0;
}

AxisOrder channels_last_order(std::size_t rank) { return rank == 4 ? AxisOrder{1, 3, 2, 0} : AxisOrder{1, 4, 3, 2, 0}; }

bool looks_channels_last(const Tensor& x) {
  const Shape& shape = x.shape();
  const Strides& strides = strides_of(x);
  if ((shape.size() != 4 && shape.size() != 5) || strides[1] == 0) return false;
  std::int64_t least = 0;
  for (const std::size_t axis : channels_last_order(shape.size())) {
    if (shape[axis] == 0 || strides[axis] < least || (axis == 0 && least == strides[1])) return false;
    least = strides[axis] * shape[axis];
  }
  return true;
}

}  // namespace

Strides strides_following(const Shape& shape, const std::vector<Strides>& operands) {
  AxisOrder order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  // The comparison is not a strict order, so only this insertion sort gives PyTorch's answer.
  for (std::size_t next = 1; next < order.size(); ++next) {
    std::size_t moving = next;
    for (std::size_t other = next; other-- > 0;) {
      const int comparison = compare_axes(order[other], order[moving], shape, operands);
      if (comparison < 0) break;
      if (comparison == 0) continue;
      std::swap(order[other], order[moving]);
      moving = other;
    }
  }
  return dense_strides(shape, order);
}

Strides broadcast_strides(const Tensor& x, const Shape& shape) {
  Strides strides(shape.size(), 0);
  const std::size_t added = shape.size() - x.shape().size();
  for (std::size_t axis = added; axis < shape.size(); ++axis) {
    if (x.shape()[axis - added] == shape[axis]) strides[axis] = strides_of(x)[axis - added];
  }
  return strides;
}

Strides preserved_strides(const Tensor& x) {
  const Strides& strides = strides_of(x);
  return is_dense(x.shape(), strides) ? strides : strides_following(x.shape(), {strides});
}

Strides elementwise_strides(const Shape& shape, std::span<const Operand> operands) {
  const auto all_have = [&](const auto& order) {
    return std::ranges::all_of(operands, [&](const Operand& operand) {
      const TensorImpl* const x = Access::impl(operand);
      return x == nullptr || x->geometry.shape.empty() ||
             (x->geometry.shape == shape && order(shape, x->geometry.strides));
    });
  };
  // As slices of contiguous tensors have.
  const auto falling_strides = [](const Shape&, const Strides& strides) {
    return std::ranges::adjacent_find(strides, std::less_equal{}) == strides.end();
  };
  if (shape.size() < 2 || all_have(falling_strides) || all_have(is_row_major)) return row_major_strides(shape);
  std::vector<Strides> strides;
  for (const Operand& operand : operands) {
    if (operand.is_tensor()) strides.push_back(broadcast_strides(operand.tensor(), shape));
  }
  return strides_following(shape, strides);
}

Strides joined_strides(const Shape& shape, std::span<const Tensor> inputs) {
  if (!std::ranges::all_of(inputs, looks_channels_last)) return row_major_strides(shape);
  return dense_strides(shape, channels_last_order(shape.size()));
}

bool overlaps_itself(const Shape& shape, const Strides& strides) {
  if (is_row_major(shape, strides)) return false;
  const AxisOrder order = by_stride(shape, strides);
  std::int64_t span = 1;
  std::int64_t count = 1;
  std::size_t tangled = 0;
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (strides[order[i]] == 0) return true;
    if (strides[order[i]] < span) tangled = i + 1;
    span += strides[order[i]] * (shape[order[i]] - 1);
    count *= shape[order[i]];
    if (count > span) return true;
  }
  if (tangled == 0) return false;
  // Strided windows can interleave without touching, which only a count of their offsets shows.
  std::vector<std::int64_t> offsets{0};
  for (std::size_t i = 0; i < tangled; ++i) {
    const std::size_t inner = offsets.size();
    for (std::size_t at = 0; at < inner * static_cast<std::size_t>(shape[order[i]] - 1); ++at) {
      offsets.push_back(offsets[at] + strides[order[i]]);
    }
  }
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end();
}

}  // namespace weft::frontend
