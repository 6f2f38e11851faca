#include "ops/layers/dropout.h"

#include <engine/float_mode.h>
#include <weft/functions.h>

#include <cmath>

#include "ops/layers/parameters.h"
#include "tensor/strides.h"

namespace weft {
namespace frontend {

void check_dropout(const char* op, double p) {
  const DefaultFloatMode mode;
  if (std::isnan(p) || p < 0 || p > 1) fail("{}: the probability of dropout must be from 0 to 1, but is {}", op, p);
}

Expr survivors(const Shape& shape, double p) { return Expr(node_of(rand(shape))) >= p; }

double survivor_factor(double p) {
  const DefaultFloatMode mode;
  return p < 1 ? 1 / (1 - p) : 0;
}

}  // namespace frontend

using namespace frontend;

Tensor dropout(const Tensor& input, const DropoutOptions& options) {
  check_dropout("dropout", options.p);
  if (!options.training || Number(options.p).equals(0) || input.numel() == 0) return input;
  if (options.p == 1) return input * zeros({}, {.dtype = input.dtype(), .device = input.device()});
  check_dtype("dropout", input.dtype(), kFloat);
  const Expr x = node_of(input);
  const Expr factors = choose(survivors(x.shape(), options.p), like(x, survivor_factor(options.p)), like(x, 0));
  return make_tensor(x * factors, input.dtype(), input.device(), preserved_strides(input));
}

}  // namespace weft
