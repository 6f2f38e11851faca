#include "c/boundary.h"

#include <engine/ops.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace weft::c {
namespace {

static_assert(static_cast<DType>(WEFT_FLOAT16) == DType::Float16);
static_assert(static_cast<DType>(WEFT_COMPLEX128) == DType::Complex128);

/// Of a fixed size, since it must work when no memory is left.
thread_local std::array<char, 2048> last_error;

weft_status note(weft_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

/// Frees the handles that a function made, however it ends.
struct Results {
  explicit Results(std::size_t count) : handles(count) {}
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;
  ~Results() { std::ranges::for_each(handles, weft_tensor_free); }

  std::vector<weft_tensor*> handles;
};

}  // namespace

weft_status note_failure() noexcept {
  try {
    throw;
  } catch (const engine::FaultError& error) {
    return note(WEFT_FAULT, error.what());
  } catch (const OutOfMemory& error) {
    return note(WEFT_OUT_OF_MEMORY, error.what());
  } catch (const Error& error) {
    return note(WEFT_INVALID, error.what());
  } catch (const std::bad_alloc&) {
    return note(WEFT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return note(WEFT_INTERNAL, error.what());
  } catch (...) {
    return note(WEFT_INTERNAL, "an unknown exception");
  }
}

Shape sizes_from(const std::int64_t* first, std::size_t rank) {
  const std::span sizes = list_of(first, rank, "the shape");
  return {sizes.begin(), sizes.end()};
}

DType dtype_from(weft_dtype dtype) {
  if (dtype < WEFT_BOOL || dtype > WEFT_COMPLEX128) fail("there is no dtype {}", dtype);
  return static_cast<DType>(dtype);
}

Device device_from(weft_device device) {
  if (device < WEFT_CPU) fail("there is no device {}", device);
  if (device >= WEFT_CUDA) return Device::cuda(device - WEFT_CUDA);
  return device == WEFT_CPU ? Device::cpu() : Device::reference();
}

weft_device to_c(Device device) {
  if (device.is_cuda()) return WEFT_CUDA + device.index;
  return device == Device::cpu() ? WEFT_CPU : WEFT_REFERENCE;
}

TensorSpec spec_from(const weft_spec& spec) {
  return {dtype_from(spec.dtype), sizes_from(spec.shape, spec.rank),
          sizes_from(spec.strides, spec.strides == nullptr ? 0 : spec.rank)};
}

std::vector<std::string> names_from(const char* const* names, std::size_t count) {
  std::vector<std::string> list;
  for (const char* name : list_of(names, count, "the list of names")) list.emplace_back(required(name, "a name"));
  return list;
}

std::vector<Tensor> tensors_from(weft_tensor* const* handles, std::size_t count) {
  std::vector<Tensor> tensors;
  for (const weft_tensor* handle : list_of(handles, count, "the list of tensors")) {
    tensors.push_back(required(handle, "a tensor")->value);
  }
  return tensors;
}

void hand_over(const std::vector<Tensor>& tensors, weft_tensor** results) {
  const std::span places = list_of(results, tensors.size(), "the place for the result");
  std::vector<std::unique_ptr<weft_tensor>> handles;
  handles.reserve(tensors.size());
  for (const Tensor& tensor : tensors) handles.emplace_back(tensor.defined() ? new weft_tensor{tensor} : nullptr);
  for (std::size_t i = 0; i < handles.size(); ++i) places[i] = handles[i].release();
}

void check_callback(weft_status status) {
  if (status != WEFT_OK) fail("the function returned status {}; the last error was: {}", status, weft_last_error());
}

std::vector<Tensor> call_back(weft_function function, void* context, const std::vector<Tensor>& tensors,
                              std::size_t output_count) {
  Results inputs(tensors.size());
  hand_over(tensors, inputs.handles.data());
  std::vector<weft_tensor*> outputs(output_count);
  Results owned(output_count);
  const weft_status status = function(context, inputs.handles.data(), outputs.data());
  // An output may be an input's own handle, or that of another output.
  for (std::size_t i = 0; i < output_count; ++i) {
    if (std::ranges::count(inputs.handles, outputs[i]) + std::ranges::count(owned.handles, outputs[i]) == 0) {
      owned.handles[i] = outputs[i];
    }
  }
  check_callback(status);
  if (const auto unset = std::ranges::find(outputs, nullptr); unset != outputs.end()) {
    fail("the function did not set output {}", unset - outputs.begin());
  }
  return tensors_from(outputs.data(), output_count);
}

}  // namespace weft::c

const char* weft_last_error() { return weft::c::last_error.data(); }
