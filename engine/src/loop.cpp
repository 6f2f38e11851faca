#include <engine/check.h>
#include <engine/float_mode.h>
#include <engine/indexed_graph.h>
#include <engine/loop.h>
#include <engine/traits.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace weft::engine {
namespace {

bool has_type(const Node& node, DType dtype, const Shape& shape) { return node.dtype == dtype && node.shape == shape; }

Shape shape_of_slice(const Node& sequence) { return {sequence.shape.begin() + 1, sequence.shape.end()}; }

NodePtr in_slot(const Node& like, std::size_t slot) {
  return std::make_shared<Node>(like.dtype, like.shape, StandIn{slot}, NodeList{});
}

/// Copies the work that depends on the stand-ins, and takes what else that reads as further inputs of the loop.
class BodyCutter {
 public:
  void add_input(NodePtr input, const Node& stand_in) {
    ensure(copies_.try_emplace(&stand_in, Copy{in_slot(stand_in, inputs.size()), true}).second, "a stand-in repeats");
    inputs.push_back(std::move(input));
    first_birth_ = std::min(first_birth_, stand_in.birth);
  }

  NodePtr copy_of(const NodePtr& root) {
    for (std::vector path{&root}; !path.empty();) {
      const Node& node = **path.back();
      const std::size_t depth = path.size();
      const bool is_new = !copies_.contains(&node);
      if (is_new && node.birth >= first_birth_) {
        for (const NodePtr& input : node.inputs) {
          if (!copies_.contains(input.get())) path.push_back(&input);
        }
      }
      if (path.size() > depth) continue;
      path.pop_back();
      if (is_new) copies_.emplace(&node, node.birth >= first_birth_ ? copied(node) : Copy{});
    }
    return in_body(root);
  }

  NodeList inputs;

 private:
  struct Copy {
    /// Null for an invariant that the body has not read yet.
    NodePtr node;
    bool varies = false;
  };

  Copy copied(const Node& node) {
    if (std::ranges::none_of(node.inputs, [&](const NodePtr& x) { return copies_.at(x.get()).varies; })) return {};
    NodeList operands;
    for (const NodePtr& input : node.inputs) operands.push_back(in_body(input));
    return {with_inputs(node, std::move(operands)), true};
  }

  NodePtr in_body(const NodePtr& node) {
    NodePtr& copy = copies_.at(node.get()).node;
    if (!copy) {
      copy = in_slot(*node, inputs.size());
      inputs.push_back(node);
    }
    return copy;
  }

  std::unordered_map<const Node*, Copy> copies_;
  std::uint64_t first_birth_ = std::numeric_limits<std::uint64_t>::max();
};

Signature signature_of(const LoopBody& body, const IndexedGraph& graph) {
  Signature signature;
  const auto add = [&](std::size_t number) { signature.push_back(static_cast<std::int64_t>(number)); };
  for (const std::size_t count : {body.states, body.sequences, graph.size(), graph.outputs().size()}) add(count);
  for (NodeId id = 0; id < graph.size(); ++id) {
    append_signature(graph[id], graph[id].primitive, signature);
    std::ranges::for_each(graph.inputs(id), add);
  }
  for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) add(graph.output(slot));
  return signature;
}

NodeList after_no_steps(const LoopParts& parts) {
  NodeList results;
  for (const LoopParts::State& state : parts.states) results.push_back(state.first);
  for (const NodePtr& output : parts.outputs) {
    Shape shape = output->shape;
    shape.insert(shape.begin(), 0);
    results.push_back(constant(output->dtype, shape, 0));
  }
  return results;
}

}  // namespace

bool Loop::operator==(const Loop& other) const {
  return steps == other.steps && is_reversed == other.is_reversed && body->signature == other.body->signature;
}

NodePtr stand_in(DType dtype, const Shape& shape) {
  return std::make_shared<Node>(dtype, shape, StandIn{}, NodeList{});
}

NodeList loop(const LoopParts& parts) {
  if (parts.steps == 0 || parts.states.size() + parts.outputs.size() == 0) return after_no_steps(parts);
  const DefaultFloatMode mode;
  BodyCutter cutter;
  for (const auto& [first, stand_in, next] : parts.states) {
    ensure(has_type(*stand_in, first->dtype, first->shape) && has_type(*next, first->dtype, first->shape),
           "a loop's state changes its type");
    cutter.add_input(first, *stand_in);
  }
  for (const auto& [whole, stand_in] : parts.sequences) {
    ensure(whole->rank() > 0 && whole->shape[0] == parts.steps &&
               has_type(*stand_in, whole->dtype, shape_of_slice(*whole)),
           "a sequence does not fit its loop");
    cutter.add_input(whole, *stand_in);
  }
  const auto body = std::make_shared<LoopBody>();
  body->states = parts.states.size();
  body->sequences = parts.sequences.size();
  for (const LoopParts::State& state : parts.states) body->graph.outputs.push_back({cutter.copy_of(state.next)});
  for (const NodePtr& output : parts.outputs) body->graph.outputs.push_back({cutter.copy_of(output)});
  const IndexedGraph graph(body->graph);
  body->can_fault = std::ranges::any_of(graph.nodes(), [](const NodePtr& node) { return can_fault(*node); });
  body->signature = signature_of(*body, graph);
  return with_results(Loop{body, parts.steps, parts.is_reversed}, std::move(cutter.inputs));
}

LoopParts parts_of(const Node& loop) { return parts_of(loop, loop.as<Loop>()->body->graph); }

LoopParts parts_of(const Node& loop, const Graph& body) {
  const auto& [closed, steps, is_reversed] = *loop.as<Loop>();
  LoopParts parts{steps, is_reversed};
  NodeList values = loop.inputs;
  for (std::size_t slot = 0; slot < closed->states + closed->sequences; ++slot) {
    const NodePtr& input = loop.inputs[slot];
    values[slot] = stand_in(input->dtype, closed->is_state(slot) ? input->shape : shape_of_slice(*input));
    if (closed->is_state(slot)) {
      parts.states.push_back({input, values[slot]});
    } else {
      parts.sequences.push_back({input, values[slot]});
    }
  }
  const std::vector<NodePtr> results = applied(body, values);
  for (std::size_t i = 0; i < closed->states; ++i) parts.states[i].next = results[i];
  parts.outputs.assign(results.begin() + std::ssize(parts.states), results.end());
  return parts;
}

std::vector<NodePtr> applied(const Graph& body, std::span<const NodePtr> values) {
  const IndexedGraph graph(body);
  std::vector<NodePtr> copies(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (const auto* leaf = node.as<StandIn>()) {
      copies[id] = values[leaf->slot];
      continue;
    }
    NodeList inputs;
    for (const NodeId input : graph.inputs(id)) inputs.push_back(copies[input]);
    copies[id] = std::make_shared<Node>(node.dtype, node.shape, node.primitive, std::move(inputs));
    if (node.as<Result>() != nullptr) copies[id]->inputs[0]->results.push_back(copies[id]);
  }
  std::vector<NodePtr> outputs(body.outputs.size());
  for (std::size_t slot = 0; slot < outputs.size(); ++slot) outputs[slot] = copies[graph.output(slot)];
  return outputs;
}

}  // namespace weft::engine
