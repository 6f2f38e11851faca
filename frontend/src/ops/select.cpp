// Ops that read at positions that tensors give.
#include <weft/functions.h>

#include <algorithm>
#include <array>

#include "gradient/rules.h"
#include "ops/index_checks.h"

namespace weft {

using namespace frontend;

Tensor gather(const Tensor& input, Int dim, const Tensor& index) {
  const std::size_t axis = axis_of("gather", dim, input);
  const DType dtype = input.dtype();
  if (index.numel() == 0) {
    return make_tensor(with_zero_gradient(filled(0, dtype, index.shape()), Expr(node_of(input))), dtype,
                       input.device());
  }
  check_index("gather", input, index);
  check_within("gather", index, "the input", input, axis);
  const Expr at = for_each_part(positions_in("gather", input, axis, index), dtype);
  return with_rank_of(index, pick(node_at_least_1d(input, dtype), axis, at), dtype);
}

Tensor take_along_dim(const Tensor& input, const Tensor& indices, const OptionalDimOptions& options) {
  constexpr const char* kOp = "take_along_dim";
  check_same_device(kOp, input, indices);
  if (!options.dim) return gather(input.flatten(), 0, indices.flatten());
  check_int64(kOp, "indices", indices);
  const std::size_t axis = existing_axis(kOp, *options.dim, input);
  if (indices.dim() != input.dim()) {
    fail("{}: the indices have shape {}, but must have as many dims as the input, of shape {}", kOp,
         to_string(indices.shape()), to_string(input.shape()));
  }
  Shape shape = input.shape();
  const std::int64_t size = std::exchange(shape[axis], indices.shape()[axis]);
  shape = broadcast_shapes(kOp, shape, indices.shape());
  const Expr wrapped =
      element_count(shape) == 0 ? Expr(node_of(indices)) : checked_indices(kOp, Op::WrapIndex, node_of(indices), size);
  const Expr at = for_each_part(engine::broadcast(wrapped, shape), input.dtype());
  shape[axis] = size;
  return make_tensor(pick(node_of(input.expand(shape)), axis, at), input.dtype(), input.device());
}

Tensor index_select(const Tensor& input, Int dim, const Tensor& index) {
  const std::size_t axis = axis_of("index_select", dim, input);
  check_index("index_select", input, index);
  if (index.dim() > 1 || (input.dim() == 0 && index.numel() != 1)) {
    fail("index_select: the index must be a vector, of one element for an input of rank 0, but has shape {}",
         to_string(index.shape()));
  }
  const Expr x = node_at_least_1d(input, input.dtype());
  Shape shape = x.shape();
  shape[axis] = index.numel();
  const Expr at = placed(positions_in("index_select", input, axis, index), shape, axis);
  return with_rank_of(input, pick(x, axis, at), input.dtype());
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  check_same_device("masked_select", input, mask);
  check_mask("masked_select", "the mask", mask);
  const Shape shape = broadcast_shapes("masked_select", input.shape(), mask.shape());
  return read_selection(
      select_items("masked_select", input.expand(shape), std::array{IndexItem(Tensor(mask.expand(shape)))}));
}

Tensor one_hot(const Tensor& input, const OneHotOptions& options) {
  check_int64("one_hot", "the tensor", input);
  std::int64_t classes = options.num_classes;
  if (classes == -1 && input.numel() > 0)
    classes = checked_add(std::max<std::int64_t>(input.max().item<std::int64_t>(), 0), 1);
  if (classes < 1)
    fail("one_hot: num_classes must be positive, or -1 for a tensor that is not empty, but is {}", classes);
  Shape shape = input.shape();
  shape.push_back(classes);
  check_shape("one_hot", shape);
  const Expr own = placed(checked_indices("one_hot", Op::CheckIndex, node_of(input), classes), shape, 0);
  return make_tensor((own == positions(shape, shape.size() - 1)).to(DType::Int64), DType::Int64, input.device());
}

Tensor nonzero(const Tensor& input) {
  const Shape& shape = input.shape();
  Expr rest = true_positions(node_as(input, DType::Bool), input.device());
  const std::int64_t count = rest.shape()[0];
  if (count == 0 || shape.empty())
    return zeros({count, input.dim()}, {.dtype = DType::Int64, .device = input.device()});
  std::vector<NodePtr> columns(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; rest = rest / shape[axis]) {
    columns[axis] = placed(axis == 0 ? rest : rest % shape[axis], {count, 1}, 0);
  }
  return make_tensor(engine::concatenate(columns, 1), DType::Int64, input.device(), {1, count});
}

std::vector<Tensor> nonzero_tuple(const Tensor& input) {
  return nonzero(input.view(at_least_1d(input.shape()))).unbind(1);
}

}  // namespace weft
