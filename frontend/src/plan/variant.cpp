#include "plan/variant.h"

#include <engine/plan.h>

#include <algorithm>

#include "plan/region.h"

namespace weft::frontend {
namespace {

bool has_strides(const ConstBuffer& buffer, const Strides& strides) {
  if (element_count(buffer.shape) == 0) return true;
  return buffer.strides.empty() ? is_row_major(buffer.shape, strides)
                                : same_strides(buffer.shape, buffer.strides, strides);
}

char* aligned(void* workspace) {
  const std::int64_t address = reinterpret_cast<std::intptr_t>(workspace);
  return reinterpret_cast<char*>(round_up(address, engine::kBufferAlignment));
}

}  // namespace

Variant::Variant(const Trace& trace, const std::vector<TensorSpec>& inputs, Arrangement arrangement, Device device)
    : arrangement_(std::move(arrangement)), schedule_(make_schedule(trace, inputs, arrangement_)) {
  std::int64_t largest = 0;
  for (const Step& step : schedule_.steps) {
    executables_.push_back(runtime::backend_of(device).compile(step.graph));
    largest = std::max(largest, executables_.back()->workspace_bytes());
  }
  // The slack lets the caller's workspace start anywhere.
  const std::int64_t bytes = checked_add(schedule_.staging_bytes, largest);
  if (bytes > 0) workspace_bytes_ = static_cast<std::size_t>(checked_add(bytes, engine::kBufferAlignment - 1));
}

bool Variant::fits(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs,
                   const std::vector<InPlace>& shared) const {
  return shared == arrangement_.shared && std::ranges::equal(inputs, arrangement_.input_strides, has_strides) &&
         std::ranges::equal(outputs, arrangement_.output_strides, has_strides);
}

void Variant::run(std::vector<const void*> slots, void* workspace, void* stream) const {
  char* const staging = aligned(workspace);
  slots.push_back(staging);
  std::vector<void*> targets;
  for (std::size_t i = 0; i < executables_.size(); ++i) {
    targets.clear();
    for (const auto& [slot, byte_offset] : schedule_.steps[i].targets) {
      targets.push_back(static_cast<char*>(const_cast<void*>(slots[slot])) + byte_offset);
    }
    executables_[i]->run({slots, targets, staging + schedule_.staging_bytes, stream});
  }
}

}  // namespace weft::frontend
