// Ops that lay tensors side by side, and split_nd, which undoes one of them.
#include <engine/history.h>
#include <weft/functions.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/strides.h"
#include "tensor/tracing.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

DType common_dtype(const char* op, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail("{}: the list of tensors must not be empty", op);
  DType dtype = tensors[0].dtype();
  for (const Tensor& tensor : tensors) {
    check_same_device(op, tensors[0], tensor);
    dtype = promote(dtype, tensor.dtype());
  }
  return dtype;
}

void check_same_shapes(const char* op, const std::vector<Tensor>& tensors) {
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].shape() == tensors[0].shape()) continue;
    fail("{}: tensor {} has shape {}, but must have shape {}, as tensor 0 does", op, i, to_string(tensors[i].shape()),
         to_string(tensors[0].shape()));
  }
}

void check_joinable(const std::vector<Tensor>& tensors, std::size_t i, std::size_t model, std::size_t axis) {
  const Shape& shape = tensors[i].shape();
  const Shape& wanted = tensors[model].shape();
  if (shape.size() != wanted.size()) {
    fail("cat: tensor {} has shape {}, but must have {} dims, as tensor {} does", i, to_string(shape), wanted.size(),
         model);
  }
  for (std::size_t other = 0; other < shape.size(); ++other) {
    if (other == axis || shape[other] == wanted[other]) continue;
    fail("cat: tensor {} has shape {}, but dim {} must be {}, as in tensor {}", i, to_string(shape), other,
         wanted[other], model);
  }
}

/// PyTorch lets a tensor of shape [0] join any other.
bool is_placeholder(const Tensor& tensor) { return tensor.dim() == 1 && tensor.shape()[0] == 0; }

/// Joins a very long list in groups that have names for the while, so that evaluation can take them one at a time.
NodePtr in_groups(std::vector<NodePtr> pieces, std::size_t axis, Device device) {
  constexpr std::ptrdiff_t kGroup = 8192;
  if (std::ssize(pieces) <= 4 * kGroup) return engine::concatenate(pieces, axis);
  std::deque<runtime::Variable> names;
  std::vector<NodePtr> groups;
  for (auto next = pieces.begin(); next != pieces.end();) {
    const auto first = std::exchange(next, next + std::min(kGroup, pieces.end() - next));
    groups.push_back(engine::concatenate({std::move_iterator(first), std::move_iterator(next)}, axis));
    names.emplace_back(groups.back(), device);
  }
  return engine::concatenate(groups, axis);
}

Tensor joined(const std::vector<Tensor>& tensors, std::int64_t dim, DType dtype) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].dim() == 0) fail("cat: tensor {} has rank 0, so it has no dim to join along; use stack", i);
  }
  const auto model = static_cast<std::size_t>(std::ranges::find_if_not(tensors, is_placeholder) - tensors.begin());
  std::vector<NodePtr> placeholders;
  for (const Tensor& x : tensors | std::views::filter(is_placeholder)) placeholders.push_back(node_as(x, dtype));
  if (model == tensors.size()) return make_tensor(engine::concatenate(placeholders, 0), dtype, tensors[0].device());
  const std::size_t axis = axis_of("cat", dim, tensors[model]);
  std::vector<NodePtr> pieces;
  pieces.reserve(tensors.size());
  for (std::size_t i = model; i < tensors.size(); ++i) {
    if (is_placeholder(tensors[i])) continue;
    check_joinable(tensors, i, model, axis);
    pieces.push_back(node_as(tensors[i], dtype));
  }
  NodePtr node = engine::with_zero_gradient(in_groups(std::move(pieces), axis, tensors[0].device()), placeholders);
  Strides strides = joined_strides({node->shape.begin(), node->shape.begin() + tensors[model].dim()}, tensors);
  return make_tensor(std::move(node), dtype, tensors[0].device(), strides);
}

/// Adds leading dims of size 1.
std::vector<Tensor> with_least_rank(std::vector<Tensor> tensors, std::int64_t rank) {
  for (Tensor& tensor : tensors) {
    while (tensor.dim() < rank) tensor = tensor.unsqueeze(0);
  }
  return tensors;
}

/// Returns the paddings, one for each dim.
Shape checked_grid(const char* op, const Shape& shape, const Shape& counts, Shape paddings) {
  if (counts.size() != shape.size() || std::ranges::any_of(counts, [](std::int64_t count) { return count < 1; })) {
    fail("{}: the counts {} must be positive, one for each dim of shape {}", op, to_string(counts), to_string(shape));
  }
  if (paddings.empty()) paddings.resize(shape.size());
  if (paddings.size() != shape.size() || std::ranges::any_of(paddings, [](std::int64_t pad) { return pad < 0; })) {
    fail("{}: the paddings {} must not be negative, and be none or one for each dim of shape {}", op,
         to_string(paddings), to_string(shape));
  }
  return paddings;
}

/// Where a tile starts, given its row-major number. The tile's node may have one more axis than the grid.
Shape tile_origin(std::int64_t number, const Shape& counts, const Shape& tile) {
  Shape origin(tile.size(), 0);
  for (std::size_t axis = counts.size(); axis-- > 0; number /= counts[axis])
    origin[axis] = number % counts[axis] * tile[axis];
  return origin;
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, const CatOptions& options) {
  const DType dtype = common_dtype("cat", tensors);
  if (!options.out) return joined(tensors, options.dim, dtype);
  const Tensor out = tensor_argument("cat", "out", *options.out);
  check_same_device("cat", tensors[0], out);
  if (!can_cast(dtype, out.dtype()))
    fail("cat: the result is {}, which an out of {} cannot hold", name_of(dtype), name_of(out.dtype()));
  const Tensor result = joined(tensors, options.dim, out.dtype());
  if (result.shape() != out.shape() && out.numel() > 0 && !impl_of(out).steps.empty()) {
    fail("cat: out is a view of shape {}, which cannot take a result of shape {}", to_string(out.shape()),
         to_string(result.shape()));
  }
  if (result.shape() != out.shape() && out.requires_grad()) fail("cat: an out that requires grad cannot be resized");
  check_writable_when_traced("cat", *impl_of(out).base);
  result.shape() == out.shape() ? write("cat", out, node_of(result)) : rebind(out, result);
  return out;
}

Tensor stack(const std::vector<Tensor>& tensors, Int dim) {
  const DType dtype = common_dtype("stack", tensors);
  check_same_shapes("stack", tensors);
  const auto axis = static_cast<std::int64_t>(axis_of("stack", dim, tensors[0].shape().size() + 1));
  std::vector<Tensor> layers;
  layers.reserve(tensors.size());
  for (const Tensor& tensor : tensors) layers.push_back(tensor.unsqueeze(axis));
  Tensor result = joined(layers, axis, dtype);
  if (axis == tensors[0].dim()) return result;
  // PyTorch joins along the dim that is there, and then splits it.
  Shape unsplit = tensors[0].shape();
  unsplit[static_cast<std::size_t>(axis)] *= std::ssize(tensors);
  return make_tensor(node_of(result), dtype, result.device(),
                     *reshaped_strides(unsplit, joined_strides(unsplit, tensors), result.shape()));
}

Tensor hstack(const std::vector<Tensor>& tensors) {
  const DType dtype = common_dtype("hstack", tensors);
  return joined(with_least_rank(tensors, 1), tensors[0].dim() > 1 ? 1 : 0, dtype);
}

Tensor vstack(const std::vector<Tensor>& tensors) {
  return joined(with_least_rank(tensors, 2), 0, common_dtype("vstack", tensors));
}

Tensor concat_nd(const std::vector<Tensor>& inputs, const Shape& num_concats, const Shape& paddings) {
  const DType dtype = common_dtype("concat_nd", inputs);
  check_same_shapes("concat_nd", inputs);
  const Shape stripped = checked_grid("concat_nd", inputs[0].shape(), num_concats, paddings);
  if (element_count(num_concats) != std::ssize(inputs)) {
    fail("concat_nd: a grid of {} needs {} tiles, but got {}", to_string(num_concats), element_count(num_concats),
         inputs.size());
  }
  const Shape tile = storage_shape(inputs[0].shape(), dtype);
  Shape merged = tile;
  ViewAxes kept = whole_axes(tile);
  for (std::size_t axis = 0; axis < num_concats.size(); ++axis) {
    merged[axis] = checked_mul(tile[axis], num_concats[axis]);
    kept[axis].size = merged[axis] - stripped[axis];
    if (kept[axis].size < 0)
      fail("concat_nd: cannot strip {} from dim {} of merged size {}", stripped[axis], axis, merged[axis]);
  }
  engine::NodeList pieces;
  std::vector<engine::Placement> placements;
  for (const Tensor& input : inputs) {
    check_same_dtype("concat_nd", "each tile", input, inputs[0]);
    placements.push_back({tile_origin(std::ssize(pieces), num_concats, tile), Shape(tile.size(), 1)});
    pieces.push_back(node_of(input));
  }
  const Expr whole = engine::piecewise(storage_dtype(dtype), merged, std::move(pieces), std::move(placements));
  return make_tensor(view_node(whole, kept), dtype, inputs[0].device());
}

std::vector<Tensor> split_nd(const Tensor& input, const Shape& num_splits, const Shape& paddings) {
  const Shape added = checked_grid("split_nd", input.shape(), num_splits, paddings);
  check_part_count("split_nd", element_count(num_splits));
  Shape sides;
  Shape tile = storage_shape(input.shape(), input.dtype());
  for (std::size_t axis = added.size(); axis-- > 0;) {
    sides.insert(sides.end(), {0, added[axis]});
    const std::int64_t size = checked_add(tile[axis], added[axis]);
    if (size % num_splits[axis] != 0) {
      fail("split_nd: dim {} has padded size {}, which does not divide into {} tiles", axis, size, num_splits[axis]);
    }
    tile[axis] = size / num_splits[axis];
  }
  const NodePtr padded = node_of(pad(input, sides));
  std::vector<Tensor> tiles(static_cast<std::size_t>(element_count(num_splits)));
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const engine::IndexMap map = map_of(whole_axes(tile), tile_origin(static_cast<std::int64_t>(i), num_splits, tile));
    tiles[i] = make_tensor(engine::view(padded, tile, map), input.dtype(), input.device());
  }
  return tiles;
}

}  // namespace weft
