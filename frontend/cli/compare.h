#pragma once

#include <weft/tensor.h>

#include "commands.h"

namespace weft::cli {

/// Describes the first difference, if there is one. Each float may differ by the absolute tolerance, plus the relative
/// one times its own expected magnitude. NaN equals NaN.
std::optional<std::string> difference(const Tensor& result, const Tensor& expected, const Tolerance& tolerance);

}  // namespace weft::cli
