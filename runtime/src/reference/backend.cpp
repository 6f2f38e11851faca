// The reference evaluator: one node at a time, unfused. It defines what the primitives mean.
#include <engine/check.h>
#include <engine/float_mode.h>
#include <runtime/backend.h>
#include <runtime/counters.h>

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

void compute(const Node& node, const Arrays& inputs, const Array& result) {
  std::visit(
      [&]<class Kind>(const Kind& primitive) {
        using namespace engine;
        if constexpr (std::same_as<Kind, Data> || std::same_as<Kind, Input> || std::same_as<Kind, Constant> ||
                      std::same_as<Kind, View>) {
          throw_internal_error("this node computes nothing");
        } else {
          compute(primitive, inputs, result);
        }
      },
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
  if (const auto* view = node.as<engine::View>()) return viewed(inputs[0], node.shape, view->map);
  if (node.as<engine::Reshape>() != nullptr && is_row_major(inputs[0].shape, inputs[0].strides)) {
    return inputs[0].restrided(node.shape, row_major_strides(node.shape));
  }
  return std::nullopt;
}

class Evaluator final : public Executable {
 public:
  explicit Evaluator(engine::Graph graph) : graph_(std::move(graph)) {
    std::unordered_map<const Node*, std::size_t> step_of;
    for (const engine::NodePtr& node : engine::topological_order(graph_.roots())) {
      const std::size_t now = steps_.size();
      step_of[node.get()] = now;
      steps_.push_back({.node = node.get(), .last_use = now});
      for (const engine::NodePtr& input : node->inputs) {
        const std::size_t producer = step_of.at(input.get());
        steps_[now].inputs.push_back(producer);
        steps_[producer].last_use = now;
      }
    }
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i) {
      steps_[step_of.at(graph_.outputs[i].node.get())].outputs.push_back(i);
    }
  }

  /// Each intermediate has an allocation of its own.
  [[nodiscard]] std::int64_t workspace_bytes() const override { return 0; }

  void run(const RunBuffers& buffers) const override {
    const DefaultFloatMode mode;
    std::unordered_map<std::size_t, Array> live;
    for (std::size_t now = 0; now < steps_.size(); ++now) {
      const Step& step = steps_[now];
      Arrays inputs;
      for (const std::size_t input : step.inputs) inputs.push_back(live.at(input));
      Array value = run_step(step, inputs, buffers);
      if (step.last_use > now) live.emplace(now, std::move(value));
      for (const std::size_t input : step.inputs) {
        if (steps_[input].last_use == now) live.erase(input);
      }
    }
  }

 private:
  struct Step {
    const Node* node = nullptr;
    std::size_t last_use = 0;
    std::vector<std::size_t> inputs = {};
    std::vector<std::size_t> outputs = {};
  };

  [[nodiscard]] Array run_step(const Step& step, const Arrays& inputs, const RunBuffers& buffers) const {
    const Node& node = *step.node;
    Arrays outputs;
    for (const std::size_t i : step.outputs) {
      const Strides& strides = graph_.outputs[i].strides;
      outputs.push_back({node.dtype, node.shape, strides.empty() ? row_major_strides(node.shape) : strides,
                         static_cast<std::byte*>(buffers.outputs[i]), nullptr});
    }
    std::optional<Array> value = without_work(node, inputs, buffers);
    if (!value) {
      const bool fills_output = !outputs.empty() && is_row_major(node.shape, outputs.back().strides);
      value = fills_output ? outputs.back() : Array::allocate(node.dtype, node.shape);
      if (fills_output) outputs.pop_back();
      compute(node, inputs, *value);
    }
    if (value->count() == 0) return *value;
    for (const Array& output : outputs) copy(*value, output);
    count_kernels(std::ssize(outputs));
    return *value;
  }

  engine::Graph graph_;
  std::vector<Step> steps_;
};

class ReferenceBackend final : public HostBackend {
 public:
  std::shared_ptr<const Executable> compile(const engine::Graph& graph) override {
    return std::make_shared<Evaluator>(graph);
  }

  std::string explain(const engine::Graph& graph, Emit form) override {
    if (form != Emit::Plan) fail("explain: the reference evaluator generates no code, so its only form is the plan");
    std::string text = "unfused, one node at a time:\n";
    std::unordered_map<const Node*, std::size_t> numbers;
    for (const engine::NodePtr& node : engine::topological_order(graph.roots())) {
      const std::size_t number = numbers.size();
      numbers[node.get()] = number;
      text += fmt::format("  %{} = {}", number, engine::describe(*node));
      for (const engine::NodePtr& input : node->inputs) text += fmt::format(" %{}", numbers.at(input.get()));
      text += fmt::format(" : {}{}\n", name_of(node->dtype), to_string(node->shape));
    }
    return text;
  }
};

}  // namespace
}  // namespace reference

Backend& reference_backend() {
  static auto* const backend = new reference::ReferenceBackend;
  return *backend;
}

}  // namespace weft::runtime
