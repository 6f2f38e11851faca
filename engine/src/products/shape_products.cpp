#include "products/shape_products.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "products/factors.h"
#include "products/source_order.h"

namespace weft::engine {
namespace {

// A deeper sum of products loses more by its float64 total than it gains by fusing.
constexpr std::int64_t kMaxDepthWithVector = 32;
// A smaller result has too few tiles for the threads, which then share its depth.
constexpr std::int64_t kMinResultOfWholeDepth = 1 << 13;
constexpr std::int64_t kMinPartOfDepth = 1024;
constexpr std::int64_t kMinTermsInParts = 1 << 21;
constexpr std::int64_t kMaxParts = 32;
// More rows take several tiles, each of which would transpose the factor again.
constexpr std::int64_t kMaxRowsOfTurnedFactor = 192;

// A GPU's library uses units that generated code does not, and wins as soon as its launch is repaid.
constexpr std::int64_t kMaxTermsOnThreadBlocks = 1 << 22;
// A thread adds its terms in order, which is then as accurate as the library.
constexpr std::int64_t kMaxDepthOnThreadBlocks = 512;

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

NodePtr unrolled(const Node& product, std::int64_t depth) {
  const NodeList factors = spread_factors(product);
  const auto term = [&](const NodePtr& factor, std::int64_t k) {
    return reshape(slice(factor, product.rank() - 1, k, 1), product.shape);
  };
  NodePtr total = constant(product.dtype, product.shape, 0);
  for (std::int64_t k = 0; k < depth; ++k) {
    total = elementwise(Op::Add, {total, elementwise(Op::Mul, {term(factors[0], k), term(factors[1], k)})});
  }
  return total;
}

std::int64_t parts_of_depth(std::int64_t depth, std::int64_t results) {
  if (results >= kMinResultOfWholeDepth || depth < kMinTermsInParts / results) return 1;
  std::int64_t parts = std::clamp<std::int64_t>(depth / kMinPartOfDepth, 1, kMaxParts);
  while (depth % parts != 0) --parts;
  return parts;
}

NodePtr in_parts(const Node& product, std::int64_t parts) {
  NodeList factors;
  for (const std::size_t depth_axis : {product.rank() - 1, product.rank() - 2}) {
    const NodePtr& whole = product.inputs[factors.size()];
    Shape shape = whole->shape;
    shape[depth_axis] /= parts;
    IndexMap map = identity_map(shape.size() + 1);
    map[depth_axis + 1].factors[0] = shape[depth_axis];
    map.erase(map.begin());
    shape.insert(shape.begin(), parts);
    factors.push_back(view(whole, shape, std::move(map)));
  }
  const NodePtr batch = matmul(factors[0], factors[1]);
  return reshape(reduce(Combiner::Sum, as_dot(*batch, batch->shape), {0}), product.shape);
}

/// Takes back the cast that widened a factor, so that the library reads it where it lies.
NodePtr narrowed(const NodePtr& factor, DType narrow) {
  if (factor->dtype == narrow) return factor;
  if (const auto* seen = factor->as<View>()) return view(narrowed(factor->inputs[0], narrow), factor->shape, seen->map);
  if (factor->as<Reshape>() != nullptr) return reshape(narrowed(factor->inputs[0], narrow), factor->shape);
  const auto* step = factor->as<Elementwise>();
  const bool was_widened = step != nullptr && step->op == Op::Cast && factor->inputs[0]->dtype == narrow;
  return was_widened ? factor->inputs[0] : cast(factor, narrow);
}

NodePtr shaped_product(NodePtr product, const Shape& wanted, const Target& target) {
  const std::size_t depth_axis = product->rank() - 1;
  const std::int64_t rows = product->shape[depth_axis - 1];
  const std::int64_t depth = product->inputs[0]->shape.back();
  const std::int64_t columns = product->shape.back();
  const std::int64_t results = element_count(product->shape);
  if (depth == 1 || (depth <= kShortAxis && std::min(rows, columns) <= kShortAxis)) return unrolled(*product, depth);
  const bool has_vector = rows == 1 || columns == 1;
  if ((has_vector && depth <= kMaxDepthWithVector) || (rows == 1 && columns == 1)) {
    return reshape(reduce(Combiner::Sum, elementwise(Op::Mul, spread_factors(*product)), {depth_axis}), product->shape);
  }
  if (target.has_thread_blocks) {
    if (has_vector) return product;
    if (depth > kMaxDepthOnThreadBlocks || results > kMaxTermsOnThreadBlocks / depth) {
      const std::optional<DType> narrow = product->as<Matmul>()->narrow;
      if (!narrow) return product;
      return matmul(narrowed(product->inputs[0], *narrow), narrowed(product->inputs[1], *narrow), narrow);
    }
  } else if (const std::int64_t parts = parts_of_depth(depth, results); parts > 1) {
    return in_parts(*product, parts);
  }
  return as_dot(*product, wanted);
}

}  // namespace

IndexedGraph shape_products(IndexedGraph graph, const Target& target) {
  std::unordered_map<NodeId, Shape> reshaped;
  std::unordered_set<NodeId> turned;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].as<Matmul>() != nullptr && !target.has_thread_blocks &&
        graph[id].shape[graph[id].rank() - 2] <= kMaxRowsOfTurnedFactor &&
        is_computed_across_sources(graph, graph.input(id, 1))) {
      turned.insert(id);
    }
    if (graph[id].as<Reshape>() != nullptr && graph[id].inputs[0]->as<Matmul>() != nullptr) {
      reshaped.try_emplace(graph.input(id, 0), graph[id].shape);
    }
  }
  return std::move(graph).rewritten([&](NodeId id, NodePtr node) {
    if (node->as<Matmul>() == nullptr) return node;
    const Shape wanted = reshaped.contains(id) ? reshaped[id] : node->shape;
    if (turned.contains(id)) node = with_inputs(*node, {node->inputs[0], in_order_of_sources(node->inputs[1])});
    return shaped_product(std::move(node), wanted, target);
  });
}

}  // namespace weft::engine
