#include "cuda/long_scans.h"

#include <engine/indexed_graph.h>
#include <engine/loop.h>

#include <optional>

namespace weft::codegen::cuda {
namespace {

using engine::Combiner;
using engine::Node;
using engine::NodePtr;
using engine::Op;

constexpr std::int64_t kChunk = 4096;
constexpr std::int64_t kLongScan = 8 * kChunk;
/// With this many blocks busy, reading the input twice would cost more than it gains.
constexpr std::int64_t kEnoughBlocks = 256;
constexpr std::int64_t kColumnsInBlock = 32;

std::optional<Op> joining_op(Combiner combiner, DType dtype) {
  if (combiner == Combiner::Sum) return Op::Add;
  if (combiner == Combiner::Max) return Op::Max;
  if (combiner == Combiner::Min) return Op::Min;
  return combiner == Combiner::Product && !is_floating(dtype) ? std::optional(Op::Mul) : std::nullopt;
}

std::int64_t columns_after(const Shape& shape, std::size_t axis) {
  return element_count(std::span(shape).subspan(axis + 1));
}

/// How many positions along the axis make a block's worth of points.
std::int64_t chunk_for(const Shape& shape, std::size_t axis) {
  return kChunk / std::min(columns_after(shape, axis), kColumnsInBlock / 2) / 16 * 16;
}

bool is_worth_splitting(const Node& node) {
  const auto* scan = node.as<engine::Scan>();
  if (scan == nullptr || !joining_op(scan->combiner, node.dtype)) return false;
  const std::int64_t blocks = element_count(std::span(node.shape).first(scan->axis)) *
                              ceil_div(columns_after(node.shape, scan->axis), kColumnsInBlock);
  return blocks < kEnoughBlocks && node.shape[scan->axis] * kChunk >= kLongScan * chunk_for(node.shape, scan->axis);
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

NodePtr identities(Combiner combiner, const Node& like, std::size_t axis, std::int64_t count) {
  Shape shape = like.shape;
  shape[axis] = count;
  return engine::constant(like.dtype, shape, identity_of(combiner, like.dtype));
}

NodePtr split_scan(const NodePtr& x, Combiner combiner, std::size_t axis) {
  const std::int64_t length = x->shape[axis];
  const std::int64_t chunk = chunk_length(length, chunk_for(x->shape, axis));
  const std::int64_t count = ceil_div(length, chunk);
  const NodePtr padded = engine::concatenate({x, identities(combiner, *x, axis, count * chunk - length)}, axis);
  Shape shape = x->shape;
  shape[axis] = chunk;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), count);

  const NodePtr chunks = engine::cast(engine::reshape(padded, shape), accumulator_dtype(combiner, x->dtype));
  const NodePtr totals = engine::reduce(combiner, chunks, {axis + 1});
  const NodePtr shifted =
      engine::concatenate({identities(combiner, *totals, axis, 1), engine::slice(totals, axis, 0, count - 1)}, axis);
  const NodePtr carries = engine::broadcast(engine::scan(combiner, {shifted}, axis), shape);
  const NodePtr joined =
      engine::elementwise(*joining_op(combiner, x->dtype), {carries, engine::scan(combiner, {chunks}, axis + 1)});
  return engine::slice(engine::reshape(engine::cast(joined, x->dtype), padded->shape), axis, 0, length);
}

/// A loop rounds as its steps would one by one.
NodePtr with_split_body(const NodePtr& node) {
  const engine::Graph& body = node->as<engine::Loop>()->body->graph;
  const engine::Graph split = split_long_scans(body);
  if (std::ranges::equal(split.outputs, body.outputs, {}, &engine::Output::node, &engine::Output::node)) return node;
  const engine::NodeList results = loop(parts_of(*node, split));
  return (*std::ranges::find_if(results, [](const NodePtr& result) { return !result->inputs.empty(); }))->inputs[0];
}

}  // namespace

engine::Graph split_long_scans(const engine::Graph& graph) {
  const auto rule = [](engine::NodeId, const NodePtr& node) {
    if (node->as<engine::Loop>() != nullptr) return with_split_body(node);
    const auto* scan = node->as<engine::Scan>();
    return is_worth_splitting(*node) ? split_scan(node->inputs[0], scan->combiner, scan->axis) : node;
  };
  return engine::IndexedGraph(graph).rewritten(rule).graph();
}

}  // namespace weft::codegen::cuda
