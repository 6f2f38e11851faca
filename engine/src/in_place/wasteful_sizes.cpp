#include "in_place/wasteful_sizes.h"

#include <engine/phases.h>
#include <engine/traits.h>

#include <algorithm>
#include <map>

#include "in_place/places.h"
#include "simplify/flatten_pieces.h"
#include "simplify/simplify.h"

namespace weft::engine {
namespace {

// This many versions cost more to compile than fusion gains, however small they are.
constexpr std::int64_t kManyWrites = 16;
// Copying less takes no longer than planning the phases would.
constexpr std::int64_t kManyBytes = 16 << 20;
// A write of up to one element in this many is small, and pieces that add up to half as many tensors are too much.
constexpr std::int64_t kSmallShare = 8;

bool is_write(const Node& node) {
  return node.as<Scatter>() != nullptr || (node.as<Piecewise>() != nullptr && node.inputs[0]->shape == node.shape);
}

bool continues_chain(const Node& node) { return is_write(node) && is_write(source_of(*node.inputs[0])); }

bool is_small(const Node& write) { return update_by(write)->elements <= element_count(write.shape) / kSmallShare; }

}  // namespace

std::set<std::int64_t> find_wasteful_sizes(const IndexedGraph& graph) {
  // Most graphs have too few writes to be worth a closer look.
  std::int64_t links = 0;
  double bytes = 0;
  for (const NodePtr& node : graph.nodes()) {
    if (!continues_chain(*node)) continue;
    ++links;
    if (is_small(*node)) bytes += static_cast<double>(node->bytes());
  }
  if (links + 1 < kManyWrites && bytes < kManyBytes) return {};

  std::set<std::int64_t> sizes;
  std::map<std::int64_t, std::int64_t> copies;
  const IndexedGraph fused = flatten_pieces(simplify(graph));
  for (const NodePtr& node : fused.nodes()) {
    if (!is_write(*node)) continue;
    const std::int64_t size = element_count(node->shape);
    const Update update = *update_by(*node);
    const std::int64_t count = continues_chain(*node) && is_small(*node) ? ++copies[size] : 0;
    const bool copies_often = count >= kManyWrites || (count > 0 && node->bytes() >= kManyBytes / count);
    const bool keeps_much = update.pieces >= kManyWrites && update.elements / (kSmallShare / 2) >= size;
    if (copies_often || keeps_much) sizes.insert(size);
  }
  return sizes;
}

bool is_wasteful(const Node& node, const std::set<std::int64_t>& sizes) {
  const Node* const scatter = nested_scatter(node);
  return is_write(node) && (sizes.contains(element_count(node.shape)) ||
                            (scatter != nullptr && sizes.contains(element_count(scatter->shape))));
}

}  // namespace weft::engine
