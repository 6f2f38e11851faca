// What every function of the C API does at its edge: checking what comes in, and catching what would go out.
#pragma once

#include <engine/check.h>
#include <weft/c_api.h>
#include <weft/function.h>
#include <weft/graph_file.h>

#include <span>

struct weft_tensor {
  weft::Tensor value;
};

struct weft_graph {
  weft::GraphFile value;
  /// Callers borrow these.
  std::vector<std::string> input_names = value.input_names();
  std::vector<std::string> output_names = value.output_names();
};

namespace weft::c {

/// Keeps the message of the exception that is being handled, and gives its status.
weft_status note_failure() noexcept;

template <class Work>
weft_status guarded(const Work& work) noexcept {
  try {
    work();
    return WEFT_OK;
  } catch (...) {
    return note_failure();
  }
}

template <class T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) fail("{} is NULL", what);
  return pointer;
}

template <class T>
std::span<T> list_of(T* first, std::size_t count, const char* what) {
  return {count == 0 ? first : required(first, what), count};
}

Shape sizes_from(const std::int64_t* first, std::size_t rank);
DType dtype_from(weft_dtype dtype);
Device device_from(weft_device device);
weft_device to_c(Device device);
TensorSpec spec_from(const weft_spec& spec);
std::vector<std::string> names_from(const char* const* names, std::size_t count);
std::vector<Tensor> tensors_from(weft_tensor* const* handles, std::size_t count);

/// Gives the caller a handle for each tensor, or for none. An undefined tensor gives NULL.
void hand_over(const std::vector<Tensor>& tensors, weft_tensor** results);
/// Throws unless a function of the caller's returned WEFT_OK.
void check_callback(weft_status status);
/// Calls the caller's function on the tensors, and frees every handle that the call involves.
std::vector<Tensor> call_back(weft_function function, void* context, const std::vector<Tensor>& tensors,
                              std::size_t output_count);

}  // namespace weft::c
