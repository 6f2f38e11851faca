#include <weft/gradients.h>

#include "c/boundary.h"

using namespace weft;
using namespace weft::c;

weft_status weft_tensor_requires_grad(const weft_tensor* tensor, int32_t* result) {
  return guarded([&] {
    *required(result, "the place for the result") = required(tensor, "the tensor")->value.requires_grad() ? 1 : 0;
  });
}

weft_status weft_backward(const weft_tensor* tensor, const weft_tensor* gradient, int32_t retain_graph,
                          int32_t create_graph) {
  return guarded([&] {
    BackwardOptions options{.retain_graph = retain_graph != 0 || create_graph != 0, .create_graph = create_graph != 0};
    if (gradient != nullptr) options.gradient = gradient->value;
    required(tensor, "the tensor")->value.backward(options);
  });
}

weft_status weft_tensor_grad(const weft_tensor* tensor, weft_tensor** result) {
  return guarded([&] { hand_over({required(tensor, "the tensor")->value.grad()}, result); });
}

weft_status weft_zero_grad(weft_tensor* tensor) {
  return guarded([&] { required(tensor, "the tensor")->value.zero_grad(); });
}

int32_t weft_set_grad_enabled(int32_t enabled) {
  const bool was_enabled = is_grad_enabled();
  set_grad_enabled(enabled != 0);
  return was_enabled ? 1 : 0;
}
