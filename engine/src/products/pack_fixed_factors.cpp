#include <engine/indexed_graph.h>
#include <engine/loop_ir.h>
#include <engine/products.h>
#include <engine/signature.h>
#include <engine/traits.h>

#include <map>

#include "products/factors.h"
#include "simplify/simplify.h"

namespace weft::engine {
namespace {

// With fewer, a product waits for memory anyway, and a second copy of the weights would only take room.
constexpr std::int64_t kMinRows = 16;
// A factor of up to this many panels may be one wide panel.
constexpr std::int64_t kMaxPanelsInOne = 4;

/// The same elements as an Input, before any widening, or null.
NodePtr as_input(const NodePtr& node) {
  if (node->as<Input>() != nullptr) return node;
  if (!rearranges(*node) && (node->inputs.size() != 1 || !is_converted_in_registers(*node))) return nullptr;
  NodePtr source = as_input(node->inputs[0]);
  if (!source || !rearranges(*node)) return source;
  source = absorbed_by_leaf(std::make_shared<Node>(source->dtype, node->shape, node->primitive, NodeList{source}));
  return source->as<Input>() != nullptr ? source : nullptr;
}

class Packer {
 public:
  Packer(const std::vector<bool>& is_fixed, std::int64_t panel_bytes)
      : is_fixed_(is_fixed), panel_bytes_(panel_bytes) {}

  NodePtr with_packed_factor(NodePtr product) {
    const NodePtr& left = product->inputs[0];
    const NodePtr& right = product->inputs[1];
    const std::int64_t results = element_count(product->shape);
    if (const NodePtr factor = packed(right, results, false)) return with_inputs(*product, {left, factor});
    if (const NodePtr factor = packed(left, results, true)) return with_inputs(*product, {factor, right});
    return product;
  }

  Graph packing;

 private:
  NodePtr packed(const NodePtr& factor, std::int64_t results, bool is_left) {
    NodePtr stored = as_input(is_left ? exchanged(factor, 0) : factor);
    if (!stored || !is_fixed_[stored->as<Input>()->slot]) return nullptr;
    const std::size_t depth_axis = stored->rank() - 2;
    for (std::size_t axis = 0; axis < depth_axis; ++axis) {
      if (is_broadcast_along(*stored, axis)) stored = as_input(slice(stored, axis, 0, 1));
    }
    const std::int64_t depth = stored->shape[depth_axis];
    const std::int64_t width = panel_width(stored->shape.back(), factor->dtype);
    if (width == 0 || depth <= kShortAxis || results / (element_count(stored->shape) / depth) < kMinRows)
      return nullptr;

    // The steps of an unrolled loop have to share one node.
    Signature key{is_left ? 1 : 0};
    append_signature(*stored, stored->primitive, key);
    NodePtr& known = known_[key];
    if (!known) {
      Shape split = stored->shape;
      split.back() /= width;
      split.push_back(width);
      const NodePtr panels = exchanged(reshape(stored, split), 1);
      known = input(stored->dtype, panels->shape,
                    {is_fixed_.size() + packing.outputs.size(), 0, row_major_strides(panels->shape)});
      known = cast(reshape(exchanged(known, 1), stored->shape), factor->dtype);
      if (is_left) known = exchanged(known, 0);
      packing.outputs.push_back({panels});
    }
    return broadcast(known, factor->shape);
  }

  /// 0 if none suits.
  [[nodiscard]] std::int64_t panel_width(std::int64_t columns, DType dtype) const {
    const std::int64_t best = panel_bytes_ / size_of(dtype);
    if (columns % best == 0) return best;
    return columns > kShortAxis && columns <= kMaxPanelsInOne * best ? columns : 0;
  }

  const std::vector<bool>& is_fixed_;
  std::int64_t panel_bytes_;
  std::map<Signature, NodePtr> known_;
};

}  // namespace

FixedFactors pack_fixed_factors(const Graph& graph, const std::vector<bool>& is_fixed, std::int64_t panel_bytes) {
  Packer packer(is_fixed, panel_bytes);
  const IndexedGraph result = IndexedGraph(graph).rewritten([&](NodeId, NodePtr node) {
    return node->as<Matmul>() != nullptr ? packer.with_packed_factor(std::move(node)) : node;
  });
  return {result.graph(), std::move(packer.packing)};
}

}  // namespace weft::engine
