#include "plan/trace.h"

#include <engine/indexed_graph.h>
#include <frontend/file_io.h>
#include <frontend/tensor_access.h>

#include <algorithm>

#include "tensor/checks.h"
#include "tensor/tracing.h"

namespace weft {

void detail::check_arity(std::size_t parameters, std::size_t inputs) {
  if (parameters != inputs) fail("the function takes {} tensors, but {} inputs are described", parameters, inputs);
}

namespace frontend {
namespace {

using engine::NodePtr;
using runtime::StoragePtr;

/// `unknown` has the storage of each input, and then that of the random numbers' start.
void take_over(runtime::Capture capture, const std::vector<StoragePtr>& unknown, Trace& trace) {
  const std::size_t inputs = unknown.size() - 1;
  std::vector<std::optional<std::size_t>> slots;
  for (const StoragePtr& storage : capture.arguments.inputs) {
    const auto position = static_cast<std::size_t>(std::ranges::find(unknown, storage) - unknown.begin());
    if (position < inputs) {
      slots.emplace_back(position);
    } else if (position == inputs || !storage) {
      slots.emplace_back();
    } else {
      slots.emplace_back(inputs + trace.captured.size());
      trace.captured.push_back(storage);
    }
  }
  trace.scalars = std::move(capture.arguments.scalars);
  const auto renumbered = [&](engine::NodeId, const NodePtr& node) {
    const auto* input = node->as<engine::Input>();
    if (input == nullptr) return node;
    return slots[input->slot]
               ? engine::input(node->dtype, node->shape, {*slots[input->slot], input->offset, input->strides})
               : engine::scalar(node->dtype, node->shape, trace.scalars.size());
  };
  trace.graph = engine::IndexedGraph(capture.graph).rewritten(renumbered).graph();
}

}  // namespace

Trace trace(const Function& function, const std::vector<TensorSpec>& inputs, Device device, KnownWork known_work) {
  Trace result;
  std::vector<std::weak_ptr<runtime::Storage>> placeholders;
  {
    Tracing tracing;
    std::vector<Tensor> tensors;
    std::vector<StoragePtr> unknown;
    for (const TensorSpec& spec : inputs) {
      check_shape(fmt::format("input {}", tensors.size()).c_str(), spec.shape);
      NodePtr node = runtime::placeholder(storage_dtype(spec.dtype), storage_shape(spec.shape, spec.dtype));
      unknown.push_back(storage_of(node));
      tensors.push_back(make_tensor(std::move(node), spec.dtype, device));
    }
    unknown.push_back(storage_of(tracing.random_start));
    placeholders.assign(unknown.begin(), unknown.end());

    std::vector<engine::Output> roots;
    for (const Tensor& output : function(std::move(tensors))) {
      roots.push_back({in_context(fmt::format("output {}", roots.size()), [&] { return node_of(output.to(device)); })});
      result.outputs.push_back({output.dtype(), output.shape()});
    }
    if (known_work == KnownWork::DoNow) runtime::evaluate_known_work(roots, device);
    runtime::Capture capture = runtime::capture(roots);
    if (known_work == KnownWork::DoNow) pack_known_factors(capture, device);
    take_over(std::move(capture), unknown, result);
    result.draws = tracing.draws;
  }
  for (std::size_t i = 0; i < placeholders.size(); ++i) {
    if (placeholders[i].expired()) continue;
    fail(
        "the function keeps a tensor that depends on {}, but it is called only once, without values; make such state "
        "an input and an output",
        i < inputs.size() ? fmt::format("input {}", i) : "its random numbers");
  }
  return result;
}

ReadersOnAnyStream::ReadersOnAnyStream(const Trace& trace, Device device)
    : backend_(trace.captured.empty() ? nullptr : &runtime::backend_of(device)) {
  if (backend_ != nullptr) backend_->synchronize();
}

ReadersOnAnyStream::~ReadersOnAnyStream() {
  if (backend_ != nullptr) backend_->drain();
}

}  // namespace frontend
}  // namespace weft
