// The functions that build nodes assert the rules, so a node is sound if they would build it again.
#include <engine/check.h>
#include <engine/indexed_graph.h>
#include <engine/loop.h>

#include <algorithm>

#include "planned_nodes.h"

namespace weft::engine {
namespace {

struct Rebuilder {
  const Node& node;
  const NodeList& x = node.inputs;

  NodePtr operator()(const Data&) const { throw_internal_error("a captured graph holds data"); }
  NodePtr operator()(const Input& place) const { return input(node.dtype, node.shape, place); }
  NodePtr operator()(const Constant& value) const { return constant(node.dtype, node.shape, value.bits); }
  NodePtr operator()(const Scalar& value) const { return scalar(node.dtype, node.shape, value.slot); }
  NodePtr operator()(const Iota&) const { return iota(node.shape.at(0)); }
  NodePtr operator()(const Elementwise& map) const {
    return map.op == Op::Cast ? cast(x.at(0), node.dtype) : elementwise(map.op, x);
  }
  NodePtr operator()(const View& window) const { return view(x.at(0), node.shape, window.map); }
  NodePtr operator()(const Reshape&) const { return reshape(x.at(0), node.shape); }
  NodePtr operator()(const Piecewise& pieces) const {
    std::int64_t missing = element_count(node.shape);
    for (const NodePtr& piece : x) missing -= std::min(missing, element_count(piece->shape));
    ensure(missing == 0, "the pieces do not cover their node");
    return piecewise(node.dtype, node.shape, x, pieces.placements);
  }
  NodePtr operator()(const Scan& fold) const { return scan(fold.combiner, x, fold.axis); }
  NodePtr operator()(const Reduce& fold) const {
    return is_dot(node) ? dot(node.dtype, x, fold.blocks) : reduce_blocks(fold.combiner, x.at(0), fold.blocks);
  }
  NodePtr operator()(const Gather& picks) const { return gather(x.at(0), picks.axes, {x.begin() + 1, x.end()}); }
  NodePtr operator()(const Call& call) const { return std::visit(*this, call); }
  NodePtr operator()(const Matmul& product) const { return matmul(x.at(0), x.at(1), product.narrow); }
  NodePtr operator()(const Sort& order) const { return argsort(x.at(0), order.count, order.descending)->inputs.at(0); }
  NodePtr operator()(const TruePositions&) const { return true_positions(x.at(0), node.shape.at(0)); }
  NodePtr operator()(const Scatter& kind) const { return scatter(x.at(0), kind.axis, x.at(1), x.at(2), kind.op); }
  NodePtr operator()(const Fourier& transform) const { return fourier(transform, x); }
  NodePtr operator()(const Loop& repeat) const {
    verify(IndexedGraph(repeat.body->graph));
    loop(parts_of(node));
    return constant(DType::Bool, {}, 0);
  }
  NodePtr operator()(const StandIn&) const { return stand_in(node.dtype, node.shape); }
  NodePtr operator()(const Result& result) const {
    const TensorType type = result_types(*x.at(0)).at(result.index);
    return constant(type.dtype, type.shape, 0);
  }
};

}  // namespace

void verify(const IndexedGraph& graph) {
  for (const NodePtr& node : graph.nodes()) {
    const NodePtr again = std::visit(Rebuilder{*node}, node->primitive);
    ensure(again->dtype == node->dtype && again->shape == node->shape, "a node's type does not follow from its inputs");
    for (const NodePtr& input : node->inputs) {
      ensure(result_types(*input).empty() == (node->as<Result>() == nullptr), "several results are read as one");
    }
  }
  for (const auto& [node, strides] : graph.outputs()) {
    ensure(strides.empty() || strides.size() == node->rank(), "an output needs one stride for each axis");
  }
}

}  // namespace weft::engine
