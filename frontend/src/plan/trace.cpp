#include "plan/trace.h"

#include <frontend/file_io.h>
#include <frontend/tensor_access.h>
#include <runtime/evaluate.h>

#include <algorithm>
#include <unordered_map>

#include "tensor/checks.h"

namespace weft {

void detail::check_arity(std::size_t parameters, std::size_t inputs) {
  if (parameters != inputs) fail("the function takes {} tensors, but {} inputs are described", parameters, inputs);
}

namespace frontend {
namespace {

using engine::NodePtr;

std::vector<Tensor> placeholders(const std::vector<TensorSpec>& specs, Device device) {
  std::vector<Tensor> tensors;
  for (const TensorSpec& spec : specs) {
    check_shape(fmt::format("input {}", tensors.size()).c_str(), spec.shape);
    NodePtr node = runtime::placeholder(storage_dtype(spec.dtype), storage_shape(spec.shape, spec.dtype));
    tensors.push_back(make_tensor(std::move(node), spec.dtype, device));
  }
  return tensors;
}

/// Null for an empty tensor.
std::shared_ptr<void> memory_of(const Tensor& placeholder) {
  return runtime::data_of(node_of(placeholder)).value_or(engine::Data{}).memory;
}

/// Gives the inputs the first slots, in their order.
void renumber(const runtime::Capture& capture, const std::vector<TensorSpec>& inputs,
              const std::vector<std::shared_ptr<void>>& unknown, Trace& trace) {
  std::vector<std::size_t> slots;
  for (const std::shared_ptr<void>& memory : capture.inputs) {
    const auto position = static_cast<std::size_t>(std::ranges::find(unknown, memory) - unknown.begin());
    slots.push_back(position < inputs.size() ? position : inputs.size() + trace.captured.size());
    if (position == inputs.size()) trace.captured.push_back(memory);
  }
  trace.roots = substitute(capture.graph.roots(), [&](const NodePtr& node) -> NodePtr {
    const auto* input = node->as<engine::Input>();
    if (input == nullptr) return nullptr;
    const std::size_t slot = slots[input->slot];
    if (slot >= inputs.size()) return engine::input(node->dtype, node->shape, {slot, input->offset, input->strides});
    // eval() may have turned a reshape of the input into data of its own.
    const Shape shape = storage_shape(inputs[slot].shape, inputs[slot].dtype);
    return engine::reshape(engine::input(node->dtype, shape, {slot, 0, row_major_strides(shape)}), node->shape);
  });
}

}  // namespace

Trace trace(const Function& function, const std::vector<TensorSpec>& inputs, Device device, KnownWork known_work) {
  Trace result;
  std::vector<std::shared_ptr<void>> unknown;
  {
    std::vector<Tensor> tensors = placeholders(inputs, device);
    std::ranges::transform(tensors, std::back_inserter(unknown), memory_of);
    std::vector<NodePtr> roots;
    for (const Tensor& output : function(std::move(tensors))) {
      roots.push_back(in_context(fmt::format("output {}", roots.size()), [&] { return node_of(output.to(device)); }));
      result.outputs.push_back({output.dtype(), output.shape()});
    }
    if (known_work == KnownWork::DoNow) runtime::evaluate_known_work(roots, device);
    renumber(runtime::capture(roots), inputs, unknown, result);
  }
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    if (unknown[i].use_count() <= 1) continue;
    fail(
        "the function keeps a tensor that depends on input {}, but it is called only once, without values; make such "
        "state an input and an output",
        i);
  }
  return result;
}

std::vector<NodePtr> substitute(std::span<const NodePtr> roots,
                                const std::function<NodePtr(const NodePtr&)>& replacement) {
  const std::vector<NodePtr> order = engine::topological_order(roots);
  // Holds the nodes that are reached: replaced ones from the way down, and the others from the way up.
  std::unordered_map<const engine::Node*, NodePtr> copies;
  for (const NodePtr& root : roots) copies.try_emplace(root.get());
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    const auto reached = copies.find(node->get());
    if (reached == copies.end()) continue;
    reached->second = replacement(*node);
    if (reached->second) continue;
    for (const NodePtr& input : (*node)->inputs) copies.try_emplace(input.get());
  }
  const auto copies_of = [&](std::span<const NodePtr> nodes) {
    engine::NodeList result;
    for (const NodePtr& node : nodes) result.push_back(copies.at(node.get()));
    return result;
  };
  for (const NodePtr& node : order) {
    const auto reached = copies.find(node.get());
    if (reached == copies.end() || reached->second) continue;
    engine::NodeList inputs = copies_of(node->inputs);
    reached->second = inputs == node->inputs ? node
                                             : std::make_shared<engine::Node>(node->dtype, node->shape, node->primitive,
                                                                              std::move(inputs));
  }
  const engine::NodeList copied_roots = copies_of(roots);
  return {copied_roots.begin(), copied_roots.end()};
}

}  // namespace frontend
}  // namespace weft
