#include <engine/shape.h>
#include <frontend/tensor_files.h>
#include <weft/functions.h>

#include <algorithm>

#include "c/boundary.h"

using namespace weft;
using namespace weft::c;

weft_status weft_tensor_create(const void* elements, weft_dtype dtype, const int64_t* shape, size_t rank,
                               weft_device device, weft_tensor** result) {
  return guarded([&] {
    const Shape sizes = sizes_from(shape, rank);
    if (std::ranges::count(sizes, 0) == 0) required(elements, "the pointer to the elements");
    hand_over({from_bytes(elements, dtype_from(dtype), sizes, device_from(device))}, result);
  });
}

weft_status weft_tensor_load(const char* path, const char* name, weft_device device, weft_tensor** result) {
  return guarded([&] {
    const frontend::TensorFile file(required(path, "the path"));
    hand_over({file.read(file.named_or_only(name == nullptr ? "" : name), device_from(device))}, result);
  });
}

weft_status weft_tensor_spec(const weft_tensor* tensor, weft_spec* result) {
  return guarded([&] {
    const Tensor& x = required(tensor, "the tensor")->value;
    *required(result, "the place for the result") = {static_cast<weft_dtype>(x.dtype()), x.shape().size(),
                                                     x.shape().data(), nullptr};
  });
}

weft_status weft_tensor_device(const weft_tensor* tensor, weft_device* result) {
  return guarded(
      [&] { *required(result, "the place for the result") = to_c(required(tensor, "the tensor")->value.device()); });
}

weft_status weft_tensor_read(const weft_tensor* tensor, void* elements, size_t bytes) {
  return guarded([&] {
    const Tensor& x = required(tensor, "the tensor")->value;
    const auto needed = static_cast<std::size_t>(x.numel() * size_of(x.dtype()));
    if (bytes < needed) {
      fail("{} {} takes {} bytes, but there is room for {}", name_of(x.dtype()), to_string(x.shape()), needed, bytes);
    }
    if (needed > 0) x.copy_to_host(required(elements, "the place for the elements"));
  });
}

void weft_tensor_free(weft_tensor* tensor) { delete tensor; }

weft_status weft_eval(weft_tensor* const* tensors, size_t count) {
  return guarded([&] { eval(tensors_from(tensors, count)); });
}

weft_status weft_synchronize(weft_device device) {
  return guarded([&] { synchronize(device_from(device)); });
}
