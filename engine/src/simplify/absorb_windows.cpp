#include "simplify/absorb_windows.h"

#include <engine/traits.h>

#include <algorithm>

namespace weft::engine {
namespace {

bool has_smaller_factors(const Node& rows) {
  const auto* map = rows.as<Elementwise>();
  if (map == nullptr || map->op != Op::Mul) return false;
  std::int64_t saved = element_count(rows.shape);
  for (const NodePtr& factor : rows.inputs) {
    const Node& source = source_of(*factor);
    if (traits_of(source).role != Traits::Role::Memory) saved -= element_count(source.shape);
  }
  return saved > 0;
}

bool can_absorb(const NodePtr& node) { return node->as<Fourier>() != nullptr && has_smaller_factors(*node->inputs[0]); }

}  // namespace

IndexedGraph absorb_windows(IndexedGraph graph) {
  if (std::ranges::none_of(graph.nodes(), can_absorb)) return graph;
  return std::move(graph).rewritten([](NodeId, const NodePtr& node) {
    return can_absorb(node) ? with_inputs(*node, node->inputs[0]->inputs) : node;
  });
}

}  // namespace weft::engine
