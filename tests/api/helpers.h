#pragma once

#include <weft/weft.h>

#include "support/catch.h"

using weft::DType;
using weft::Shape;
using weft::Tensor;
using Ints = std::vector<std::int64_t>;

/// 0, 1, 2, ... in int64.
inline Tensor ramp(const Shape& shape, weft::Device device = weft::Device::reference()) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  return weft::arange(count, {.device = device}).view(shape).clone();
}

inline Tensor literal(const weft::Literal& data) { return weft::tensor(data, {.device = weft::Device::reference()}); }

inline Ints ints(const Tensor& x) { return x.to_vector<std::int64_t>(); }
