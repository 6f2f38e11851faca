#include "plan/run_checks.h"

#include <engine/region.h>
#include <frontend/file_io.h>
#include <frontend/tensor_access.h>

#include "tensor/strides.h"

namespace weft::frontend {
namespace {

using engine::byte_range;
using engine::Region;

std::int64_t address_of(const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); }

Region region_of(const ConstBuffer& buffer) {
  return {address_of(buffer.data), size_of(buffer.dtype), buffer.shape,
          buffer.strides.empty() ? row_major_strides(buffer.shape) : buffer.strides};
}

bool meet(engine::Interval a, engine::Interval b) { return std::max(a.begin, b.begin) < std::min(a.end, b.end); }

/// Relative to the first element.
engine::Interval checked_range(const char* role, std::size_t position, const TensorSpec& spec, const Strides& strides) {
  if (!strides.empty() && strides.size() != spec.shape.size()) {
    fail("plan: {} {} has shape {}, but strides {}", role, position, to_string(spec.shape), to_string(strides));
  }
  try {
    return byte_range(size_of(spec.dtype), spec.shape, strides);
  } catch (const Error& error) {
    fail("plan: {} {}: {}", role, position, error.what());
  }
}

}  // namespace

void check_strides(const char* role, std::size_t position, const TensorSpec& spec, const Strides& strides) {
  checked_range(role, position, spec, strides);
}

void check_writable(std::size_t position, const TensorSpec& spec, const Strides& strides) {
  if (element_count(spec.shape) == 0) return;
  Strides magnitudes = strides;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    magnitudes[axis] = spec.shape[axis] == 1 ? 1 : std::abs(strides[axis]);
  }
  if (!overlaps_itself(spec.shape, magnitudes)) return;
  fail("plan: output {} overlaps itself, with shape {} and strides {}", position, to_string(spec.shape),
       to_string(strides));
}

CheckedBuffers::CheckedBuffers(const std::vector<ConstBuffer>& inputs, const std::vector<TensorSpec>& input_specs,
                               const std::vector<Buffer>& outputs, const std::vector<TensorSpec>& output_specs,
                               Device device)
    : input_count_(inputs.size()) {
  if (inputs.size() != input_specs.size() || outputs.size() != output_specs.size()) {
    fail("plan: it has {} inputs and {} outputs, but got buffers for {} and {}", input_specs.size(),
         output_specs.size(), inputs.size(), outputs.size());
  }
  entries_.reserve(inputs.size() + outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) add("input", i, inputs[i], input_specs[i], device);
  for (std::size_t i = 0; i < outputs.size(); ++i) add("output", i, outputs[i], output_specs[i], device);
}

void CheckedBuffers::add(const char* role, std::size_t position, const ConstBuffer& buffer, const TensorSpec& spec,
                         Device device) {
  if (buffer.dtype != spec.dtype || buffer.shape != spec.shape) {
    fail("plan: {} {} is {} {}, but was planned as {} {}", role, position, name_of(buffer.dtype),
         to_string(buffer.shape), name_of(spec.dtype), to_string(spec.shape));
  }
  if (buffer.device != device && (buffer.device.is_cuda() || device.is_cuda())) {
    fail("plan: {} {} is on {}, but the plan is for {}", role, position, buffer.device.name(), device.name());
  }
  const engine::Interval range = checked_range(role, position, spec, buffer.strides);
  const std::int64_t address = address_of(buffer.data);
  if (!range.empty()) {
    if (buffer.data == nullptr) fail("plan: {} {} is a null pointer", role, position);
    if (const std::int64_t alignment = size_of(storage_dtype(spec.dtype)); address % alignment != 0) {
      fail("plan: {} {} is at {}, but {} needs an address that is a multiple of {}", role, position, buffer.data,
           name_of(spec.dtype), alignment);
    }
  }
  entries_.push_back({&buffer, role, position, {address + range.begin, address + range.end}});
}

std::vector<InPlace> CheckedBuffers::shared() const {
  std::vector<InPlace> pairs;
  for (std::size_t i = input_count_; i < entries_.size(); ++i) {
    const Entry& output = entries_[i];
    for (std::size_t j = 0; j < i; ++j) {
      const Entry& other = entries_[j];
      if (!meet(output.addresses, other.addresses)) continue;
      if (j < input_count_ && output.buffer->data == other.buffer->data) {
        pairs.push_back({.input = other.position, .output = output.position});
      } else if (overlap(region_of(*output.buffer), region_of(*other.buffer))) {
        fail("plan: output {} overlaps {} {}{}", output.position, other.role, other.position,
             j < input_count_ ? ", and does not start at the same address" : "");
      }
    }
  }
  return pairs;
}

void CheckedBuffers::check_workspace(Workspace workspace, std::size_t needed) const {
  if (needed == 0) return;
  if (workspace.data == nullptr || workspace.bytes < needed) {
    fail("plan: these buffers need a workspace of {} bytes, but it has {}", needed,
         workspace.data == nullptr ? 0 : workspace.bytes);
  }
  const std::int64_t address = address_of(workspace.data);
  const auto bytes = static_cast<std::int64_t>(needed);
  for (const Entry& entry : entries_) {
    if (meet(entry.addresses, {address, address + bytes}) &&
        overlap(region_of(*entry.buffer), {address, 1, {bytes}, {1}})) {
      fail("plan: the workspace overlaps {} {}", entry.role, entry.position);
    }
  }
}

}  // namespace weft::frontend
