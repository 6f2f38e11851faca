#include "plan/saved_values.h"

#include <engine/check.h>
#include <engine/indexed_graph.h>
#include <engine/traits.h>

#include <algorithm>
#include <map>
#include <set>

namespace weft::frontend {
namespace {

using engine::IndexedGraph;
using engine::Node;
using engine::NodeId;
using engine::NodePtr;

class ForwardNodes {
 public:
  ForwardNodes(const Trace& trace, std::ptrdiff_t outputs) {
    const IndexedGraph graph({{trace.graph.outputs.begin(), trace.graph.outputs.begin() + outputs}});
    for (NodeId id = 0; id < graph.size(); ++id) ids_.emplace(&graph[id], id);
  }

  /// The stacked states of a loop belong to the forward pass, though it reads only the loop's other results.
  [[nodiscard]] std::optional<ForwardValue> find(const Node& node) const {
    const auto* result = node.as<engine::Result>();
    const auto found = ids_.find(result != nullptr ? node.inputs[0].get() : &node);
    if (found == ids_.end()) return std::nullopt;
    return ForwardValue{found->second, result != nullptr ? result->index : 0};
  }

 private:
  std::map<const Node*, NodeId> ids_;
};

bool is_worth_saving(const Node& node, std::span<const std::size_t> unsteady) {
  if (const auto* input = node.as<engine::Input>()) return std::ranges::count(unsteady, input->slot) > 0;
  return engine::is_from_library(node) || node.as<engine::Reduce>() != nullptr;
}

}  // namespace

SavedValues keep_forward_part(Trace& trace, std::size_t forward_outputs, std::span<const std::size_t> unsteady) {
  const ForwardNodes forward(trace, static_cast<std::ptrdiff_t>(forward_outputs));
  const IndexedGraph graph(trace.graph);
  std::vector<bool> is_needed(graph.size());
  for (std::size_t slot = forward_outputs; slot < trace.outputs.size(); ++slot) is_needed[graph.output(slot)] = true;
  std::map<ForwardValue, NodePtr> chosen;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    if (const auto value = forward.find(graph[id]); value && is_worth_saving(graph[id], unsteady)) {
      chosen.emplace(*value, graph.nodes()[id]);
    } else {
      for (const NodeId input : graph.inputs(id)) is_needed[input] = true;
    }
  }

  trace.outputs.resize(forward_outputs);
  trace.graph.outputs.resize(forward_outputs);
  SavedValues saved;
  for (const auto& [value, node] : chosen) {
    saved.values.push_back(value);
    saved.specs.push_back({node->dtype, node->shape, row_major_strides(node->shape)});
    trace.outputs.push_back({node->dtype, node->shape});
    trace.graph.outputs.push_back({node});
  }
  return saved;
}

void keep_backward_part(Trace& trace, std::size_t forward_outputs, std::size_t inputs, const SavedValues& saved) {
  const auto dropped = static_cast<std::ptrdiff_t>(forward_outputs);
  const ForwardNodes forward(trace, dropped);
  trace.outputs.erase(trace.outputs.begin(), trace.outputs.begin() + dropped);
  const IndexedGraph whole({{trace.graph.outputs.begin() + dropped, trace.graph.outputs.end()}});
  const auto reading_saved = [&](NodeId id, const NodePtr& node) {
    const std::optional<ForwardValue> value = forward.find(whole[id]);
    if (value && engine::result_types(*node).empty() && std::ranges::binary_search(saved.values, *value)) {
      const auto at = static_cast<std::size_t>(std::ranges::lower_bound(saved.values, *value) - saved.values.begin());
      ensure(saved.specs[at].dtype == node->dtype && saved.specs[at].shape == node->shape,
             "two traces of a forward pass differ");
      return engine::input(node->dtype, node->shape, {inputs + at, 0, saved.specs[at].strides});
    }
    const auto* input = node->as<engine::Input>();
    if (input == nullptr || input->slot < inputs) return node;
    return engine::input(node->dtype, node->shape, {input->slot + saved.values.size(), input->offset, input->strides});
  };
  trace.graph = IndexedGraph(whole).rewritten(reading_saved).graph();
}

std::vector<std::size_t> inputs_read(const Trace& trace, std::size_t inputs) {
  std::set<std::size_t> slots;
  const IndexedGraph graph(trace.graph);
  for (const NodePtr& node : graph.nodes()) {
    if (const auto* input = node->as<engine::Input>(); input != nullptr && input->slot < inputs) {
      slots.insert(input->slot);
    }
  }
  return {slots.begin(), slots.end()};
}

}  // namespace weft::frontend
