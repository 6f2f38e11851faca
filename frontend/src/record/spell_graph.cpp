#include "record/spell_graph.h"

#include <engine/loop.h>

#include <algorithm>

#include "record/spell_node.h"

namespace weft::frontend {
namespace {

using namespace engine;

/// The step of a loop, with an Input for each of the loop's own. Constants are as they are, since some ops need them
/// so.
IndexedGraph step_of(const Node& loop) {
  const LoopBody& body = *loop.as<Loop>()->body;
  NodeList leaves = loop.inputs;
  for (std::size_t slot = 0; slot < leaves.size(); ++slot) {
    const Node& whole = *loop.inputs[slot];
    if (slot >= body.states + body.sequences && whole.as<Constant>() != nullptr) continue;
    const Shape shape(whole.shape.begin() + (body.is_sequence(slot) ? 1 : 0), whole.shape.end());
    leaves[slot] = input(whole.dtype, shape, {slot, 0, row_major_strides(shape)});
  }
  Graph step;
  for (NodePtr& output : applied(body.graph, leaves)) step.outputs.push_back({std::move(output)});
  return IndexedGraph(step);
}

/// Each state is a row-major tensor of its own in every round, so that the loop is read back as it is written.
std::vector<Id> spell_loop(Script& script, const Node& node, std::vector<Id> inputs) {
  const auto& [body, steps, is_reversed] = *node.as<Loop>();
  std::vector<Id> results;
  for (const TensorType& type : result_types(node)) {
    const std::size_t slot = results.size();
    results.push_back(body->is_state(slot)
                          ? inputs[slot] = script.call("contiguous", {inputs[slot]})
                          : script.call("zeros", {integers(type.shape)}, {{"dtype", Value(type.dtype)}}));
  }
  const Arguments range =
      is_reversed ? Arguments{integer(steps - 1), integer(-1), integer(-1)} : Arguments{integer(steps)};
  script.repeat(range, [&, &body = body](const Id& round) {
    std::vector<Id> next = spell_graph(script, step_of(node), [&](const Node& leaf) {
      const std::size_t slot = leaf.as<Input>()->slot;
      return body->is_sequence(slot) ? script.getitem(inputs[slot], {round.text}) : inputs[slot];
    });
    for (std::size_t slot = 0; slot < next.size(); ++slot) {
      if (body->is_state(slot)) {
        next[slot] = script.call("contiguous", {next[slot]});
      } else {
        script.setitem(results[slot], {round.text}, next[slot]);
      }
    }
    // Last, since one state may be the next of another.
    for (std::size_t slot = 0; slot < body->states; ++slot) script.rebind(results[slot], "clone", {next[slot]});
  });
  return results;
}

}  // namespace

std::vector<Id> spell_graph(Script& script, const IndexedGraph& graph, const std::function<Id(const Node&)>& read) {
  std::vector<std::vector<Id>> ids(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (const auto* result = node.as<Result>(); result != nullptr && node.inputs[0]->as<Loop>() != nullptr) {
      ids[id] = {ids[graph.input(id, 0)][result->index]};
      continue;
    }
    std::vector<Id> inputs(node.inputs.size());
    std::ranges::transform(graph.inputs(id), inputs.begin(), [&](NodeId input) { return ids[input][0]; });
    if (node.as<Loop>() != nullptr) {
      ids[id] = spell_loop(script, node, std::move(inputs));
    } else {
      ids[id] = {node.as<Input>() != nullptr ? read(node) : spell_node(script, node, inputs)};
    }
  }
  std::vector<Id> outputs(graph.outputs().size());
  for (std::size_t slot = 0; slot < outputs.size(); ++slot) outputs[slot] = ids[graph.output(slot)][0];
  return outputs;
}

}  // namespace weft::frontend
