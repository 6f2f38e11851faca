#include "rolling/first_values.h"

#include <engine/traits.h>

#include <algorithm>

#include "index_maps.h"
#include "rolling/windows.h"

namespace weft::engine::rolling {
namespace {

/// From an index into a view's source to one into the view, along the axes that it walks one by one.
IndexMap inverse_of(const Node& window, const Shape& source) {
  const auto* view = window.as<View>();
  if (view == nullptr) return identity_map(source.size());
  IndexMap inverse(window.rank(), Affine::constant(0, source.size()));
  for (std::size_t axis = 0; axis < source.size(); ++axis) {
    const Affine& index = view->map[axis];
    const std::size_t v = index.first_variable();
    if (index.variables_used() != 1 || std::abs(index.factors[v]) != 1 || inverse[v].variables_used() > 0) continue;
    inverse[v].offset = -index.offset * index.factors[v];
    inverse[v].factors[axis] = index.factors[v];
  }
  return inverse;
}

}  // namespace

std::optional<FirstValue> first_value(const Trace& trace, const Shape& state, std::span<const FirstRead> reads) {
  const IndexedGraph& graph = trace.graph;
  const auto serves = [&](const FirstValue& guess) {
    const NodePtr& source = graph.nodes()[guess.node];
    if (!is_uniform(*source) && !stays_inside(whole_box(state), guess.map, source->shape)) return false;
    const NodePtr value = direct_view(source, state, guess.map);
    return std::ranges::all_of(reads, [&](const FirstRead& read) {
      ++trace.effort;
      const Node& window = graph[read.window];
      const auto* view = window.as<View>();
      return same_window(graph[read.operand], view != nullptr ? *direct_view(value, window.shape, view->map) : *value);
    });
  };
  if (reads.empty()) return std::nullopt;
  const auto& [window, operand] = *std::ranges::max_element(reads, {}, [&](const FirstRead& read) {
    return std::pair(graph[read.window].as<View>() == nullptr, graph[read.window].bytes());
  });
  FirstValue guess{trace.source(operand), identity_map(state.size())};
  if (graph[guess.node].shape == state && serves(guess)) return guess;
  guess.map = inverse_of(graph[window], state);
  if (const auto* view = graph[operand].as<View>()) guess.map = compose(view->map, guess.map, state.size());
  return serves(guess) ? std::optional(std::move(guess)) : std::nullopt;
}

}  // namespace weft::engine::rolling
