#include "simplify/shape_folds.h"

#include <engine/loop.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "fold_widths.h"
#include "planned_nodes.h"

namespace weft::engine {
namespace {

// Shorter blocks cost more in partial results than their parallelism gains.
constexpr std::int64_t kMinBlock = 256;
// Where the accumulator is no wider than PyTorch's, a longer sum would drift further than its cascade does.
constexpr std::int64_t kMaxPlainSum = 8192;
// A row of this many vectors repays a total of its own.
constexpr std::int64_t kVectorsInLongRow = 8;
// The tile of a loop across rows leaves room in the scratch for this many buffers.
constexpr std::int64_t kBuffersInTile = 6;
// The shares of their lanes that rows fill when both ways to scan them take as long.
constexpr double kPoorFillOfProduct = 0.75;
constexpr double kPoorFillOfSum = 0.6;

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

bool is_short(const Node& node, const Scan& scan) {
  const bool has_plain_step = traits_of(scan.combiner).step || scan.combiner == Combiner::Linear;
  const std::int64_t length = node.shape[scan.axis];
  return has_plain_step && (length == 1 || (length <= kShortAxis && columns_after(node.shape, scan.axis) == 1 &&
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

/// Whether transposing its rows costs less than the prefix steps along them. Those take a linear scan through products
/// of its factors, and the others through a whole vector for a row's last few terms.
bool is_faster_across_rows(const Node& node, const Scan& scan, const Target& target) {
  if (scan.combiner == Combiner::Linear) return true;
  const std::int64_t length = node.shape[scan.axis];
  const double fill = static_cast<double>(length) / static_cast<double>(round_up(length, target.lanes));
  return is_floating(node.dtype) && length > target.lanes &&
         ((scan.combiner == Combiner::Product && fill <= kPoorFillOfProduct) ||
          (scan.combiner == Combiner::Sum && fill <= kPoorFillOfSum));
}

bool suits_a_loop(const Node& node, const Scan& scan, const Target& target) {
  const std::int64_t length = node.shape[scan.axis];
  const std::int64_t row_bytes = length * size_of(node.dtype);
  return !target.has_thread_blocks && scan.axis + 1 == node.rank() && is_faster_across_rows(node, scan, target) &&
         element_count(node.shape) / length >= target.min_row * target.min_tiles &&
         row_bytes * target.min_row * kBuffersInTile <= target.scratch_bytes;
}

/// For a scan along the last axis.
NodePtr as_loop(const Node& node, Combiner combiner) {
  std::vector<std::size_t> steps_first(node.rank());
  std::iota(steps_first.begin(), steps_first.end(), 0);
  std::vector<std::size_t> steps_last = steps_first;
  std::rotate(steps_first.begin(), steps_first.end() - 1, steps_first.end());
  std::rotate(steps_last.begin(), steps_last.begin() + 1, steps_last.end());
  const Shape rows(node.shape.begin(), node.shape.end() - 1);
  const DType wide = accumulator_dtype(combiner, node.dtype);
  const NodePtr state = stand_in(wide, rows);
  LoopParts parts{node.shape.back()};
  std::vector<NodePtr> values;
  for (const NodePtr& input : node.inputs) {
    parts.sequences.push_back({permute(input, steps_first), stand_in(node.dtype, rows)});
    values.push_back(cast(parts.sequences.back().stand_in, wide));
  }
  parts.states = {{initial_state(combiner, wide, rows), state, combine(combiner, state, values)}};
  parts.outputs = {cast(parts.states[0].next, node.dtype)};
  return permute(loop(parts)[1], steps_last);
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

/// Rounds the total of a Reduce. A float always passes through arithmetic, so that its NaN is settled (one_nan.h) once
/// and not for each term.
NodePtr finished(const NodePtr& total, DType dtype) {
  if (total->dtype != dtype || !is_floating(dtype)) return cast(total, dtype);
  return elementwise(Op::Mul, {total, constant(dtype, total->shape, bits_from_double(1, dtype))});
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
  const std::int64_t row = columns_after(shape, axes.back());
  const std::int64_t tiles = points / terms / row * ceil_div(row, target.min_row);
  if (tiles >= std::min(target.min_tiles, ceil_div(points, target.small_points))) return terms;
  // A block is a tile of all the work that fuses with it, and on a CPU that has to fit the cache.
  const std::int64_t most_blocks = std::max<std::int64_t>(target.has_thread_blocks ? 256 : 4096, 4 * target.min_tiles);
  const std::int64_t tile_points =
      std::min(target.tile_points, std::max(target.least_tile_points, points / target.min_tiles));
  return std::max({kMinBlock, tile_points / std::min(row, target.good_row), terms / most_blocks});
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

/// Lanes lie along the last reduced axis, and fusion may not unroll one of floats, so a short one would leave most
/// idle.
bool ends_in_short_rows(const Shape& shape, const std::vector<std::size_t>& axes) {
  return axes.size() > 1 && shape[axes.back()] <= kShortAxis && shape[axes[axes.size() - 2]] > kShortAxis &&
         columns_after(shape, axes.back()) <= kShortAxis;
}

/// Cells run one after another, so they may cut the rows of a sum, as a cat wants, only if each has its own total.
bool has_long_rows(const Shape& shape, const std::vector<std::size_t>& axes, const Target& target) {
  return target.cells_carry_state && element_count(shape) > target.small_points &&
         shape[axes.back()] >= kVectorsInLongRow * target.lanes && columns_after(shape, axes.back()) == 1;
}

NodePtr shaped_reduction(Combiner combiner, NodePtr x, std::vector<std::size_t> axes, const Target& target) {
  const DType dtype = x->dtype;
  const DType wide = accumulator_dtype(combiner, dtype);
  const bool drifts = is_floating(dtype) && combiner == Combiner::Sum && dtype != DType::Float32;
  do {
    std::erase_if(axes, [&](std::size_t axis) { return x->shape[axis] == 1; });
    if (is_floating(dtype) && ends_in_short_rows(x->shape, axes)) {
      x = unrolled_reduction(combiner, x, {axes.back()}, wide);
      axes.pop_back();
    }
    const std::int64_t terms = term_count(x->shape, axes);
    if (terms <= kShortAxis) return cast(unrolled_reduction(combiner, x, axes, wide), dtype);
    std::int64_t block = terms_per_tile(x->shape, axes, target);
    if (drifts) block = std::min(block, kMaxPlainSum);
    if (2 * block > terms) block = terms;
    if (const std::int64_t row = x->shape[axes.back()];
        row < block && rounds(combiner, dtype) && has_long_rows(x->shape, axes, target)) {
      x = reduce(combiner, cast(x, wide), {axes.back()});
      axes.pop_back();
      // Blocks of as many terms as before let the totals of the rows stay in scratch.
      block = std::min(block / row, target.tile_points);
      if (block <= kShortAxis) continue;
    }
    x = reduce_blocks(combiner, cast(x, wide), blocks_of(block, x->shape, axes, target));
  } while (term_count(x->shape, axes) > 1);
  return finished(x, dtype);
}

NodePtr shaped_reduction(const Node& node, const Reduce& reduce, const Target& target) {
  const NodePtr& x = node.inputs[0];
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < node.rank(); ++axis) {
    if (reduce.blocks[axis] == 1) continue;
    if (node.shape[axis] > 1) {
      const DType wide = accumulator_dtype(reduce.combiner, node.dtype);
      return finished(reduce_blocks(reduce.combiner, cast(x, wide), reduce.blocks), node.dtype);
    }
    axes.push_back(axis);
  }
  return shaped_reduction(reduce.combiner, x, std::move(axes), target);
}

/// The last floats along an axis, as the greatest once all others are -inf. A scan runs inside that reduction, and the
/// cells before the last only advance its state.
NodePtr last_by_reduction(const NodePtr& x, std::size_t axis) {
  const std::int64_t length = x->shape[axis];
  const NodePtr position = view(iota(length), x->shape, {identity_map(x->rank())[axis]});
  const NodePtr last = constant(DType::Int64, x->shape, bits_from_integer(length - 1, DType::Int64));
  const DType wide = accumulator_dtype(Combiner::Max, x->dtype);
  const NodePtr candidates = elementwise(Op::Where, {elementwise(Op::Less, {position, last}),
                                                     initial_state(Combiner::Max, wide, x->shape), cast(x, wide)});
  return finished(reduce(Combiner::Max, candidates, {axis}), x->dtype);
}

/// A scan's result after `count` terms, bit for bit, or null if no reduction gives it.
NodePtr last_of_scan(const NodePtr& node, std::int64_t count, const Target& target) {
  const auto [combiner, axis] = *node->as<Scan>();
  const NodePtr terms = slice(node->inputs[0], axis, 0, count);
  if (!is_floating(node->dtype)) return shaped_reduction(combiner, terms, {axis}, target);
  if (fold_width(*node, target) == 1) {
    const DType wide = accumulator_dtype(combiner, node->dtype);
    if (count <= kShortAxis) return cast(unrolled_reduction(combiner, terms, {axis}, wide), node->dtype);
    const NodePtr total = reduce(combiner, cast(terms, wide), {axis});
    if (fold_width(*total, target) == 1) return finished(total, node->dtype);
  }
  return count > kShortAxis && target.cells_carry_state ? last_by_reduction(slice(node, axis, 0, count), axis)
                                                        : nullptr;
}

/// One position of a scan is a reduction, which stores nothing on the way there.
NodePtr as_reduction(NodePtr node, const Target& target) {
  const auto* scan = node->inputs[0]->as<Scan>();
  if (scan == nullptr || !traits_of(scan->combiner).step) return node;
  IndexMap map = node->as<View>()->map;
  if (map[scan->axis].variables_used() != 0) return node;
  const NodePtr last = last_of_scan(node->inputs[0], std::exchange(map[scan->axis].offset, 0) + 1, target);
  return last ? view(last, node->shape, std::move(map)) : node;
}

}  // namespace

IndexedGraph shape_folds(IndexedGraph graph, const Target& target) {
  std::vector<bool> is_only_view(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    is_only_view[id] = graph[id].as<View>() != nullptr && graph.uses(graph.input(id, 0)) == 1;
  }
  return std::move(graph).rewritten([&](NodeId id, NodePtr node) {
    if (is_dot(*node)) return node;
    if (const auto* reduce = node->as<Reduce>()) return shaped_reduction(*node, *reduce, target);
    if (const auto* scan = node->as<Scan>()) {
      if (is_short(*node, *scan)) return unrolled_scan(*node, *scan);
      if (suits_a_loop(*node, *scan, target)) return as_loop(*node, scan->combiner);
      if (node->shape[scan->axis] == 1)
        return node->inputs[scan->combiner == Combiner::ComplexProductImaginary ? 1 : 0];
    }
    return is_only_view[id] ? as_reduction(std::move(node), target) : node;
  });
}

}  // namespace weft::engine
