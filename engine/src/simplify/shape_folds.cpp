#include "simplify/shape_folds.h"

#include <algorithm>
#include <utility>

namespace weft::engine {
namespace {

// Shorter blocks cost more in partial results than their parallelism gains.
constexpr std::int64_t kMinBlock = 256;
// Where the accumulator is no wider than PyTorch's, a longer sum would drift further than its cascade does.
constexpr std::int64_t kMaxPlainSum = 8192;

NodePtr combine(Combiner combiner, NodePtr state, const std::vector<NodePtr>& values) {
  switch (combiner) {
    case Combiner::Sum:
      return elementwise(Op::Add, {std::move(state), values[0]});
    case Combiner::Product:
      return elementwise(Op::Mul, {std::move(state), values[0]});
    case Combiner::Linear:
      return elementwise(Op::Add, {elementwise(Op::Mul, {values[0], std::move(state)}), values[1]});
    default:
      return elementwise(combiner == Combiner::Max ? Op::Max : Op::Min, {std::move(state), values[0]});
  }
}

NodePtr initial_state(Combiner combiner, DType dtype, const Shape& shape) {
  return constant(dtype, shape, combiner == Combiner::Linear ? 0 : identity_of(combiner, dtype));
}

bool is_last_axis(const Shape& shape, std::size_t axis) {
  return element_count(std::span(shape).subspan(axis + 1)) == 1;
}

bool is_short(const Node& node, const Scan& scan) {
  const bool has_plain_step = scan.combiner <= Combiner::Min || scan.combiner == Combiner::Linear;
  const std::int64_t length = node.shape[scan.axis];
  return has_plain_step && (length == 1 || (length <= kShortAxis && is_last_axis(node.shape, scan.axis) &&
                                            element_count(node.shape) > length));
}

NodePtr unrolled_scan(const Node& node, const Scan& scan) {
  const DType wide = accumulator_dtype(scan.combiner, node.dtype);
  std::vector<NodePtr> results;
  NodePtr state;
  for (std::int64_t i = 0; i < node.shape[scan.axis]; ++i) {
    std::vector<NodePtr> values;
    values.reserve(node.inputs.size());
    for (const NodePtr& input : node.inputs) values.push_back(cast(slice(input, scan.axis, i, 1), wide));
    state = combine(scan.combiner, state ? state : initial_state(scan.combiner, wide, values[0]->shape), values);
    results.push_back(cast(state, node.dtype));
  }
  return concatenate(results, scan.axis);
}

NodePtr unrolled_reduction(Combiner combiner, const NodePtr& x, const std::vector<std::size_t>& axes, DType wide) {
  std::vector<NodePtr> terms{x};
  for (const std::size_t axis : axes) {
    std::vector<NodePtr> finer;
    for (const NodePtr& term : terms) {
      for (std::int64_t i = 0; i < x->shape[axis]; ++i) finer.push_back(slice(term, axis, i, 1));
    }
    terms = std::move(finer);
  }
  NodePtr state = initial_state(combiner, wide, terms[0]->shape);
  for (const NodePtr& term : terms) state = combine(combiner, state, {cast(term, wide)});
  return state;
}

std::int64_t term_count(const Shape& shape, const std::vector<std::size_t>& axes) {
  std::int64_t terms = 1;
  for (const std::size_t axis : axes) terms *= shape[axis];
  return terms;
}

/// How many terms one tile should fold, so that there are enough tiles.
std::int64_t terms_per_tile(const Shape& shape, const std::vector<std::size_t>& axes, const Target& target) {
  const std::int64_t terms = term_count(shape, axes);
  const std::int64_t points = element_count(shape);
  std::size_t last = shape.size() - 1;
  while (shape[last] == 1) --last;
  const std::int64_t row = last == axes.back() ? 1 : shape[last];
  const std::int64_t tiles = points / terms / row * ceil_div(row, target.min_row);
  if (tiles >= std::min(target.min_tiles, ceil_div(points, target.small_points))) return terms;
  const std::int64_t most_blocks = std::max<std::int64_t>(256, 4 * target.min_tiles);
  return std::max({kMinBlock, target.tile_points / std::min(row, target.good_row), terms / most_blocks});
}

/// Blocks of about `terms` terms, as long as possible on the inner axes.
PerAxis<std::int64_t> blocks_of(std::int64_t terms, const Shape& shape, const std::vector<std::size_t>& axes,
                                const Target& target) {
  PerAxis<std::int64_t> blocks(shape.size(), 1);
  for (std::size_t i = axes.size(); i-- > 0 && terms > 1;) {
    const std::size_t axis = axes[i];
    blocks[axis] = std::min(shape[axis], terms < target.lanes ? terms : round_up(terms, target.lanes));
    terms /= shape[axis];
  }
  return blocks;
}

NodePtr shaped_reduction(Combiner combiner, NodePtr x, std::vector<std::size_t> axes, const Target& target) {
  const DType dtype = x->dtype;
  const bool rounds = is_floating(dtype) && combiner == Combiner::Sum;
  const DType wide = rounds && is_half(dtype) ? DType::Float32 : accumulator_dtype(combiner, dtype);
  do {
    std::erase_if(axes, [&](std::size_t axis) { return x->shape[axis] == 1; });
    const std::int64_t terms = term_count(x->shape, axes);
    if (terms <= kShortAxis) return cast(unrolled_reduction(combiner, x, axes, wide), dtype);
    std::int64_t block = terms_per_tile(x->shape, axes, target);
    if (rounds && dtype != DType::Float32) block = std::min(block, kMaxPlainSum);
    const auto blocks = blocks_of(2 * block > terms ? terms : block, x->shape, axes, target);
    x = reduce_blocks(combiner, cast(x, wide), blocks);
  } while (term_count(x->shape, axes) > 1);
  return cast(x, dtype);
}

NodePtr shaped_reduction(const Node& node, const Reduce& reduce, const Target& target) {
  const NodePtr& x = node.inputs[0];
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < node.rank(); ++axis) {
    if (reduce.blocks[axis] == 1) continue;
    if (node.shape[axis] > 1) {
      const DType wide = accumulator_dtype(reduce.combiner, node.dtype);
      return cast(reduce_blocks(reduce.combiner, cast(x, wide), reduce.blocks), node.dtype);
    }
    axes.push_back(axis);
  }
  return shaped_reduction(reduce.combiner, x, std::move(axes), target);
}

/// One position of a scan is a reduction, which stores nothing on the way there.
NodePtr as_reduction(NodePtr node, const Target& target) {
  const Node& source = *node->inputs[0];
  const auto* scan = source.as<Scan>();
  // A product stays in order, as regrouping it could overflow.
  if (scan == nullptr || scan->combiner > Combiner::Min || scan->combiner == Combiner::Product) return node;
  IndexMap map = node->as<View>()->map;
  if (map[scan->axis].variables_used() != 0) return node;
  const NodePtr terms = slice(source.inputs[0], scan->axis, 0, std::exchange(map[scan->axis].offset, 0) + 1);
  return view(shaped_reduction(scan->combiner, terms, {scan->axis}, target), node->shape, std::move(map));
}

}  // namespace

IndexedGraph shape_folds(IndexedGraph graph, const Target& target) {
  std::vector<bool> is_only_view(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    is_only_view[id] = graph[id].as<View>() != nullptr && graph.uses(graph.input(id, 0)) == 1;
  }
  return std::move(graph).rewritten([&](NodeId id, NodePtr node) {
    if (const auto* reduce = node->as<Reduce>()) return shaped_reduction(*node, *reduce, target);
    if (const auto* scan = node->as<Scan>()) {
      if (is_short(*node, *scan)) return unrolled_scan(*node, *scan);
      if (node->shape[scan->axis] == 1)
        return node->inputs[scan->combiner == Combiner::ComplexProductImaginary ? 1 : 0];
    }
    return is_only_view[id] ? as_reduction(std::move(node), target) : node;
  });
}

}  // namespace weft::engine
