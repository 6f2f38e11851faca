#include "plan/variant.h"

#include <engine/check.h>
#include <engine/region.h>

#include <algorithm>

#include "tensor/random_counters.h"

namespace weft::frontend {
namespace {

bool has_strides(const ConstBuffer& buffer, const Strides& strides) {
  if (element_count(buffer.shape) == 0) return true;
  return buffer.strides.empty() ? is_row_major(buffer.shape, strides)
                                : engine::same_strides(buffer.shape, buffer.strides, strides);
}

/// In terms of the node, where a complex number is two reals.
Strides storage_strides(const TensorSpec& spec, Strides strides) {
  const Strides dense = row_major_strides(spec.shape);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (spec.shape[axis] == 1) strides[axis] = dense[axis];
    if (is_complex(spec.dtype)) strides[axis] *= 2;
  }
  if (is_complex(spec.dtype)) strides.push_back(1);
  return strides;
}

}  // namespace

Variant::Variant(const Trace& trace, const std::vector<TensorSpec>& inputs, Arrangement arrangement, Device device)
    : trace_(trace), device_(device), arrangement_(std::move(arrangement)) {
  const auto with_strides = [&](engine::NodeId, const NodePtr& node) {
    const auto* input = node->as<engine::Input>();
    if (input == nullptr || input->slot >= inputs.size()) return node;
    const Strides strides = storage_strides(inputs[input->slot], arrangement_.input_strides[input->slot]);
    return engine::input(node->dtype, node->shape, {input->slot, 0, strides});
  };
  graph_ = engine::IndexedGraph(trace.graph).rewritten(with_strides).graph();
  for (std::size_t i = 0; i < graph_.outputs.size(); ++i) {
    graph_.outputs[i].strides = storage_strides(trace.outputs[i], arrangement_.output_strides[i]);
  }
  for (const InPlace& pair : arrangement_.shared) donations_.push_back({pair.input, pair.output});
  executable_ = runtime::compile(graph_, donations_, device);
}

std::size_t Variant::workspace_bytes() const {
  // The slack lets the caller's workspace start anywhere.
  const std::int64_t bytes = executable_->workspace_bytes();
  return static_cast<std::size_t>(bytes > 0 ? checked_add(bytes, engine::kBufferAlignment - 1) : 0);
}

std::string Variant::explain(Device device, runtime::Emit form) const {
  return runtime::explain(graph_, donations_, device, form);
}

bool Variant::fits(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs,
                   const std::vector<InPlace>& shared) const {
  return shared == arrangement_.shared && std::ranges::equal(inputs, arrangement_.input_strides, has_strides) &&
         std::ranges::equal(outputs, arrangement_.output_strides, has_strides);
}

void Variant::run(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs, void* workspace,
                  void* stream) const {
  SmallVector<const void*, 16> sources;
  for (const ConstBuffer& input : inputs) sources.push_back(input.data);
  SmallVector<void*, 8> targets;
  for (const Buffer& output : outputs) targets.push_back(const_cast<void*>(output.data));
  run(sources, targets, workspace, stream, trace_.draws > 0 ? take_start(trace_.draws) : 0);
}

void Variant::run(std::span<const void* const> inputs, std::span<void* const> outputs, void* workspace, void* stream,
                  std::uint64_t random_start) const {
  if (trace_.draws > 0 && runtime::backend_of(device_).is_captured(stream)) {
    fail(
        "plan: one that draws random numbers cannot be captured, as each replay would repeat them; make them an input");
  }
  SmallVector<const void*, 16> sources(inputs.begin(), inputs.end());
  for (const runtime::StoragePtr& storage : trace_.captured) sources.push_back(storage->address());
  SmallVector<engine::Bits, 16> scalars(trace_.scalars.begin(), trace_.scalars.end());
  if (trace_.draws > 0) scalars.push_back(random_start);
  const std::int64_t start = round_up(reinterpret_cast<std::intptr_t>(workspace), engine::kBufferAlignment);
  executable_->run({sources, outputs, reinterpret_cast<void*>(start), stream, scalars});
}

}  // namespace weft::frontend
