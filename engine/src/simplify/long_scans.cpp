#include "simplify/long_scans.h"

#include <engine/loop.h>

#include <optional>

#include "fold_widths.h"

namespace weft::engine {
namespace {

struct Limits {
  /// How many points a chunk has, and how many chunks make a scan long.
  std::int64_t chunk;
  std::int64_t chunks;
  /// With this many tiles busy, reading the input twice would cost more than it gains.
  std::int64_t enough_tiles;
};

Limits limits_of(const Target& target) {
  return target.has_thread_blocks ? Limits{4096, 8, 256} : Limits{target.tile_points, 64, 2};
}

std::optional<Op> joining_op(Combiner combiner, DType dtype) {
  if (combiner == Combiner::Sum) return Op::Add;
  if (combiner == Combiner::Max) return Op::Max;
  if (combiner == Combiner::Min) return Op::Min;
  return combiner == Combiner::Product && !is_floating(dtype) ? std::optional(Op::Mul) : std::nullopt;
}

/// How many positions along the axis make a tile's worth of points.
std::int64_t chunk_for(const Shape& shape, std::size_t axis, const Target& target) {
  const std::int64_t columns = std::min(columns_after(shape, axis), std::max<std::int64_t>(target.min_row / 2, 1));
  return std::max<std::int64_t>(limits_of(target).chunk / columns / 16, 1) * 16;
}

/// A divisor of the length spares a copy of the result, and a multiple of four keeps chunks aligned.
std::int64_t chunk_length(std::int64_t length, std::int64_t wanted) {
  for (const std::int64_t step : {4, 1}) {
    for (std::int64_t candidate = wanted; candidate >= wanted / 4; candidate -= step) {
      if (length % candidate == 0) return candidate;
    }
  }
  return wanted;
}

bool is_worth_splitting(const Node& node, const Target& target) {
  const auto* scan = node.as<Scan>();
  if (scan == nullptr || element_count(node.shape) == 0 || !joining_op(scan->combiner, node.dtype)) return false;
  // On a CPU, a sum that goes in order stays so, and none may overflow by its grouping, for which float32 has the room.
  const std::int64_t width = fold_width(node, target);
  if (!target.has_thread_blocks && (width == 1 || (width > 1 && node.dtype != DType::Float32))) return false;
  const Limits limits = limits_of(target);
  const std::int64_t tiles = element_count(std::span(node.shape).first(scan->axis)) *
                             ceil_div(columns_after(node.shape, scan->axis), target.min_row);
  const std::int64_t length = node.shape[scan->axis];
  const std::int64_t chunk = chunk_for(node.shape, scan->axis, target);
  // A few cores would lose more by that copy than they gain.
  return tiles < limits.enough_tiles && length >= limits.chunks * chunk &&
         (target.has_thread_blocks || length % chunk_length(length, chunk) == 0);
}

NodePtr identities(Combiner combiner, const Node& like, std::size_t axis, std::int64_t count) {
  Shape shape = like.shape;
  shape[axis] = count;
  return constant(like.dtype, shape, identity_of(combiner, like.dtype));
}

NodePtr split_scan(const NodePtr& x, Combiner combiner, std::size_t axis, const Target& target) {
  const std::int64_t length = x->shape[axis];
  const std::int64_t chunk = chunk_length(length, chunk_for(x->shape, axis, target));
  const std::int64_t count = ceil_div(length, chunk);
  const NodePtr padded = concatenate({x, identities(combiner, *x, axis, count * chunk - length)}, axis);
  Shape shape = x->shape;
  shape[axis] = chunk;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), count);

  const NodePtr chunks = cast(reshape(padded, shape), accumulator_dtype(combiner, x->dtype));
  const NodePtr totals = reduce(combiner, chunks, {axis + 1});
  const NodePtr shifted =
      concatenate({identities(combiner, *totals, axis, 1), slice(totals, axis, 0, count - 1)}, axis);
  const NodePtr carries = broadcast(scan(combiner, {shifted}, axis), shape);
  const NodePtr joined = elementwise(*joining_op(combiner, x->dtype), {carries, scan(combiner, {chunks}, axis + 1)});
  return slice(reshape(cast(joined, x->dtype), padded->shape), axis, 0, length);
}

/// A loop rounds as its steps would one by one.
NodePtr with_split_body(const NodePtr& node, const Target& target) {
  const Graph& body = node->as<Loop>()->body->graph;
  const Graph split = split_long_scans(IndexedGraph(body), target).graph();
  if (std::ranges::equal(split.outputs, body.outputs, {}, &Output::node, &Output::node)) return node;
  const NodeList results = loop(parts_of(*node, split));
  return (*std::ranges::find_if(results, [](const NodePtr& result) { return !result->inputs.empty(); }))->inputs[0];
}

}  // namespace

IndexedGraph split_long_scans(IndexedGraph graph, const Target& target) {
  const auto rule = [&](NodeId, const NodePtr& node) {
    if (node->as<Loop>() != nullptr) return with_split_body(node, target);
    const auto* scan = node->as<Scan>();
    return is_worth_splitting(*node, target) ? split_scan(node->inputs[0], scan->combiner, scan->axis, target) : node;
  };
  return std::move(graph).rewritten(rule);
}

}  // namespace weft::engine
