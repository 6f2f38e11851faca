#include "simplify/shape_products.h"

#include <engine/layout.h>
#include <engine/loop.h>
#include <engine/traits.h>

#include <algorithm>

#include "planned_nodes.h"

namespace weft::engine {
namespace {

// The second factor is read again for every few rows, from the L2 cache at worst.
constexpr std::int64_t kMaxFactorElements = 1 << 16;
// A sum in order is then as accurate as a library's.
constexpr std::int64_t kMaxDepth = 512;
// A deeper sum of products loses more by its float64 total than it gains by fusing.
constexpr std::int64_t kMaxDepthWithVector = 32;
// With more, packing the factors, as a library does, pays.
constexpr std::int64_t kMaxRows = 256;
// A GPU's library uses units that generated code does not, and wins as soon as its launch is repaid.
constexpr std::int64_t kMaxTermsOnThreadBlocks = 1 << 22;

/// Both factors, as [batch..., m, k, n].
NodeList spread_factors(const Node& product) {
  const std::size_t depth_axis = product.rank() - 1;
  Shape terms = product.inputs[0]->shape;
  terms.push_back(product.shape.back());
  NodeList factors;
  for (const std::size_t missing : {depth_axis + 1, depth_axis - 1}) {
    IndexMap map = identity_map(terms.size());
    map.erase(map.begin() + static_cast<std::ptrdiff_t>(missing));
    factors.push_back(view(product.inputs[factors.size()], terms, std::move(map)));
  }
  return factors;
}

NodePtr shaped_product(NodePtr product, const Target& target) {
  const std::size_t depth_axis = product->rank() - 1;
  const std::int64_t rows = product->shape[depth_axis - 1];
  const std::int64_t depth = product->inputs[0]->shape.back();
  const std::int64_t columns = product->shape.back();
  if (depth == 1 || (depth <= kShortAxis && std::min(rows, columns) <= kShortAxis)) {
    const NodeList factors = spread_factors(*product);
    const auto term = [&](const NodePtr& factor, std::int64_t k) {
      return reshape(slice(factor, depth_axis, k, 1), product->shape);
    };
    NodePtr total = constant(product->dtype, product->shape, 0);
    for (std::int64_t k = 0; k < depth; ++k) {
      total = elementwise(Op::Add, {total, elementwise(Op::Mul, {term(factors[0], k), term(factors[1], k)})});
    }
    return total;
  }
  // A product with a vector uses each element of the matrix once, so it has to read it as it lies.
  if (rows == 1 || columns == 1) {
    if (depth > kMaxDepthWithVector) return product;
    return reshape(reduce(Combiner::Sum, elementwise(Op::Mul, spread_factors(*product)), {depth_axis}), product->shape);
  }
  const bool is_small = depth <= kMaxDepth && rows <= kMaxRows && columns <= kMaxFactorElements / depth &&
                        (!target.has_thread_blocks || element_count(product->shape) <= kMaxTermsOnThreadBlocks / depth);
  if (!is_small) return product;
  return reshape(dot(spread_factors(*product), depth_axis), product->shape);
}

NodePtr packed(const NodePtr& factor) {
  const auto* buffer = factor->as<Input>();
  if (buffer == nullptr && factor->as<View>() == nullptr) return factor;
  const Strides strides = buffer != nullptr
                              ? buffer->strides
                              : layout_through(*factor, {0, row_major_strides(factor->inputs[0]->shape)})->strides;
  if (std::abs(strides.back()) <= 1) return factor;
  Shape distinct = factor->shape;
  for (std::size_t axis = 0; axis < distinct.size(); ++axis) {
    if (strides[axis] == 0) distinct[axis] = 1;
  }
  return broadcast(copy_of(view(factor, distinct, identity_map(distinct.size()))), factor->shape);
}

}  // namespace

IndexedGraph shape_products(IndexedGraph graph, const Target& target) {
  return std::move(graph).rewritten([&](NodeId, NodePtr node) {
    return node->as<Matmul>() != nullptr ? shaped_product(std::move(node), target) : node;
  });
}

IndexedGraph pack_factors(IndexedGraph graph) {
  if (std::ranges::none_of(graph.nodes(), [](const NodePtr& x) { return is_dot(*x) || x->as<Loop>() != nullptr; })) {
    return graph;
  }
  return std::move(graph).rewritten([](NodeId, NodePtr node) {
    const auto* repeat = node->as<Loop>();
    if (repeat == nullptr && !is_dot(*node)) return node;
    NodeList inputs = node->inputs;
    if (repeat == nullptr) {
      inputs[1] = packed(inputs[1]);
    } else {
      const IndexedGraph body(repeat->body->graph);
      for (const NodePtr& inner : body.nodes()) {
        const auto* leaf = is_dot(*inner) ? inner->inputs[1]->as<StandIn>() : nullptr;
        const bool is_invariant = leaf != nullptr && leaf->slot >= repeat->body->states + repeat->body->sequences;
        if (is_invariant) inputs[leaf->slot] = packed(inputs[leaf->slot]);
      }
    }
    return inputs == node->inputs ? node : with_inputs(*node, std::move(inputs));
  });
}

}  // namespace weft::engine
