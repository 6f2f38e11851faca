#pragma once

#include <weft/weft.h>

#include "support/catch.h"

namespace weft::testing {

using Doubles = std::vector<double>;
using Tensors = std::vector<Tensor>;

inline Doubles values(const Tensor& x) { return x.to_vector<double>(); }

inline Tensor parameter(const Literal& data, Device device = Device::reference()) {
  return tensor(data, {.dtype = DType::Float64, .device = device, .requires_grad = true});
}

inline Tensor random_parameter(const Shape& shape, Device device = Device::reference()) {
  return randn(shape, {.dtype = DType::Float64, .device = device}).eval().requires_grad_();
}

inline void check_close(const Tensors& got, const Tensors& wanted) {
  REQUIRE(got.size() == wanted.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    INFO("tensor " << i);
    REQUIRE(got[i].shape() == wanted[i].shape());
    CHECK((got[i] - wanted[i]).abs().max().item<double>() <= 1e-11 * (1 + wanted[i].abs().max().item<double>()));
  }
}

}  // namespace weft::testing
