// The reference evaluator: one node at a time, unfused. It defines what the primitives mean.
#include <engine/check.h>
#include <engine/float_mode.h>
#include <engine/indexed_graph.h>
#include <engine/loop.h>
#include <runtime/backend.h>
#include <runtime/counters.h>
#include <runtime/interruption.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "reference/primitives.h"

namespace weft::runtime {
namespace reference {
namespace {

using engine::Node;

void compute(const engine::Iota&, const Arrays&, const Array& result) {
  std::iota(result.elements<std::int64_t>(), result.elements<std::int64_t>() + result.count(), std::int64_t{0});
}

void compute(const engine::Reshape&, const Arrays& inputs, const Array& result) {
  copy(inputs[0], result.restrided(inputs[0].shape, row_major_strides(inputs[0].shape)));
}

void compute(const engine::Loop& loop, const Arrays& inputs, const Arrays& results);

/// Fills one array for each of the node's results.
void compute(const Node& node, const Arrays& inputs, const Arrays& results) {
  const auto compute_kind = [&]<class Kind>(const Kind& kind) {
    using namespace engine;
    if constexpr (std::same_as<Kind, Data> || std::same_as<Kind, Input> || std::same_as<Kind, Constant> ||
                  std::same_as<Kind, Scalar> || std::same_as<Kind, View> || std::same_as<Kind, Result> ||
                  std::same_as<Kind, StandIn>) {
      throw_internal_error("this node computes nothing");
    } else if constexpr (std::same_as<Kind, Sort> || std::same_as<Kind, Loop>) {
      compute(kind, inputs, results);
    } else {
      compute(kind, inputs, results[0]);
    }
  };
  std::visit(engine::Cases{compute_kind, [&](const engine::Call& call) { std::visit(compute_kind, call); }},
             node.primitive);
  count_kernels(1);
}

Array viewed(const Array& source, const Shape& shape, const engine::IndexMap& map) {
  std::int64_t offset = 0;
  Strides strides(shape.size(), 0);
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    offset += map[axis].offset * source.strides[axis];
    for (std::size_t v = 0; v < shape.size(); ++v) strides[v] += map[axis].factors[v] * source.strides[axis];
  }
  return source.restrided(shape, std::move(strides), offset);
}

Array repeated(const Node& node, engine::Bits bits) {
  const auto element = std::make_shared<std::array<std::byte, sizeof bits>>();
  std::memcpy(element->data(), &bits, sizeof bits);
  return {node.dtype, node.shape, Strides(node.rank(), 0), element->data(), element};
}

/// The node's value, if that is memory which already exists.
std::optional<Array> without_work(const Node& node, const Arrays& inputs, const RunBuffers& buffers) {
  if (const auto* input = node.as<engine::Input>()) {
    auto* memory = static_cast<std::byte*>(const_cast<void*>(buffers.inputs[input->slot]));
    return Array{node.dtype, node.shape, input->strides, memory + input->offset * size_of(node.dtype), nullptr};
  }
  if (const auto* constant = node.as<engine::Constant>()) return repeated(node, constant->bits);
  if (const auto* scalar = node.as<engine::Scalar>()) return repeated(node, buffers.scalars[scalar->slot]);
  if (const auto* result = node.as<engine::Result>()) return inputs[result->index];
  if (const auto* view = node.as<engine::View>()) return viewed(inputs[0], node.shape, view->map);
  if (node.as<engine::Reshape>() != nullptr && is_row_major(inputs[0].shape, inputs[0].strides)) {
    return inputs[0].restrided(node.shape, row_major_strides(node.shape));
  }
  return std::nullopt;
}

class Evaluator final : public Executable {
 public:
  explicit Evaluator(const engine::Graph& graph) : graph_(graph) {
    for (std::size_t slot = 0; slot < graph.outputs.size(); ++slot) slots_.emplace(graph_.output(slot), slot);
  }

  /// Each intermediate has an allocation of its own.
  [[nodiscard]] std::int64_t workspace_bytes() const override { return 0; }

  void run(const RunBuffers& buffers) const override {
    const DefaultFloatMode mode;
    std::vector<Arrays> results(graph_.size());
    std::vector<std::size_t> uses(graph_.size());
    for (engine::NodeId id = 0; id < graph_.size(); ++id) {
      Interruption::poll(Interruption::current());
      Arrays inputs;
      for (const engine::NodeId input : graph_.inputs(id)) {
        inputs.insert(inputs.end(), results[input].begin(), results[input].end());
        if (++uses[input] == graph_.uses(input)) results[input].clear();
      }
      results[id] = results_of(id, inputs, buffers);
      uses[id] = slots_.count(id);
      if (uses[id] == graph_.uses(id)) results[id].clear();
    }
  }

 private:
  [[nodiscard]] Arrays results_of(engine::NodeId id, const Arrays& inputs, const RunBuffers& buffers) const {
    const Node& node = graph_[id];
    if (const std::vector<engine::TensorType> types = result_types(node); !types.empty()) {
      Arrays results;
      for (const auto& [dtype, shape] : types) results.push_back(Array::allocate(dtype, shape));
      compute(node, inputs, results);
      return results;
    }
    Arrays outputs;
    for (auto [entry, end] = slots_.equal_range(id); entry != end; ++entry) {
      const Strides& strides = graph_.outputs()[entry->second].strides;
      outputs.push_back({node.dtype, node.shape, strides.empty() ? row_major_strides(node.shape) : strides,
                         static_cast<std::byte*>(buffers.outputs[entry->second]), nullptr});
    }
    std::optional<Array> value = without_work(node, inputs, buffers);
    if (!value) {
      const bool fills_output = !outputs.empty() && is_row_major(node.shape, outputs.back().strides);
      value = fills_output ? outputs.back() : Array::allocate(node.dtype, node.shape);
      if (fills_output) outputs.pop_back();
      compute(node, inputs, {*value});
    }
    if (value->count() == 0) return {*value};
    for (const Array& output : outputs) copy(*value, output);
    count_kernels(std::ssize(outputs));
    return {*value};
  }

  engine::IndexedGraph graph_;
  /// The outputs that each node is.
  std::unordered_multimap<engine::NodeId, std::size_t> slots_;
};

void compute(const engine::Loop& loop, const Arrays& inputs, const Arrays& results) {
  const engine::LoopBody& body = *loop.body;
  const auto slice_at = [](const Array& all, std::int64_t position) {
    return all.restrided({all.shape.begin() + 1, all.shape.end()}, {all.strides.begin() + 1, all.strides.end()},
                         position * all.strides[0]);
  };
  Arrays seen = inputs;
  Arrays spares;
  engine::NodeList leaves;
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    if (body.is_state(slot)) {
      spares.push_back(Array::allocate(inputs[slot].dtype, inputs[slot].shape));
      seen[slot] = dense(inputs[slot], inputs[slot].dtype);
    }
    if (body.is_sequence(slot)) seen[slot] = slice_at(inputs[slot], 0);
    leaves.push_back(engine::input(seen[slot].dtype, seen[slot].shape, {slot, 0, seen[slot].strides}));
  }
  engine::Graph graph;
  for (engine::NodePtr& output : applied(body.graph, leaves)) graph.outputs.push_back({std::move(output)});
  const Evaluator evaluator(graph);

  std::vector<const void*> sources(inputs.size());
  std::vector<void*> targets(results.size());
  std::ranges::transform(seen, sources.begin(), &Array::first);
  for (std::int64_t left = loop.steps; left > 0; --left) {
    const std::int64_t position = loop.is_reversed ? left - 1 : loop.steps - left;
    for (std::size_t slot = body.states; body.is_sequence(slot); ++slot) {
      sources[slot] = slice_at(inputs[slot], position).first;
    }
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      // The states take turns in two arrays, and end in the results.
      targets[slot] = body.is_state(slot) ? (left % 2 == 1 ? results : spares)[slot].first
                                          : slice_at(results[slot], position).first;
    }
    evaluator.run({sources, targets});
    std::copy_n(targets.begin(), body.states, sources.begin());
  }
}

class ReferenceBackend final : public HostBackend {
 public:
  std::shared_ptr<const Executable> compile(const engine::Graph& graph) override {
    return std::make_shared<Evaluator>(graph);
  }

  std::string explain(const engine::Graph& graph, Emit form) override {
    if (form != Emit::Plan) fail("explain: the reference evaluator generates no code, so its only form is the plan");
    return "unfused, one node at a time:\n" + to_string(engine::IndexedGraph(graph));
  }
};

}  // namespace
}  // namespace reference

Backend& reference_backend() {
  static auto* const backend = new reference::ReferenceBackend;
  return *backend;
}

}  // namespace weft::runtime
