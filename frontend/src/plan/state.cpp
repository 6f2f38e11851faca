#include "plan/state.h"

#include <engine/shape.h>
#include <frontend/tensor_files.h>
#include <runtime/backend.h>

namespace weft::frontend {
namespace {

std::int64_t byte_count(const Buffer& buffer) { return element_count(buffer.shape) * size_of(buffer.dtype); }

}  // namespace

PlanState::PlanState(const NamedTensors& values, Device device) : device_(device) {
  runtime::Backend& backend = runtime::backend_of(device);
  for (const auto& [name, tensor] : values) {
    const HostArray array = to_host(tensor);
    const std::int64_t bytes = std::ssize(array.bytes());
    const auto allocate = [&] { return bytes > 0 ? memory_.emplace_back(backend.allocate(bytes)).get() : nullptr; };
    void* const first = allocate();
    if (bytes > 0) backend.copy_from_host(first, array.memory.get(), bytes);
    names_.push_back(name);
    present_.emplace_back(first, array.dtype, array.shape, Strides{}, device);
    next_.emplace_back(allocate(), array.dtype, array.shape, Strides{}, device);
  }
  // Runs may be on other streams than these copies.
  backend.synchronize();
}

NamedTensors PlanState::values() const {
  const std::lock_guard lock(mutex_);
  NamedTensors values;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    HostArray array{present_[i].dtype, present_[i].shape, nullptr};
    if (const std::int64_t bytes = byte_count(present_[i]); bytes > 0) {
      array.memory = runtime::allocate_host(bytes);
      runtime::backend_of(device_).copy_to_host(array.memory.get(), present_[i].data, bytes);
    }
    values.emplace(names_[i], from_host(std::move(array), device_));
  }
  return values;
}

void PlanState::inspect(const Work& work) const {
  const std::lock_guard lock(mutex_);
  work(present_, next_);
}

void PlanState::advance(const Work& work) {
  const std::lock_guard lock(mutex_);
  work(present_, next_);
  // A GPU reports its faults only here, and the next run may be on another stream.
  synchronize(device_);
  std::swap(present_, next_);
}

}  // namespace weft::frontend
