#pragma once

#include <weft/tensor.h>

#include <optional>

namespace weft::cli {

/// Describes the first difference, if there is one. Floats may differ by `tolerance` times the largest finite
/// magnitude in `expected`; without it, by a share that suits the dtype. NaN equals NaN.
std::optional<std::string> difference(const Tensor& result, const Tensor& expected, std::optional<double> tolerance);

}  // namespace weft::cli
