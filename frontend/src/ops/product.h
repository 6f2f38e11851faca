#pragma once

#include "tensor/expr.h"

namespace weft::frontend {

/// [batch..., m, k] times [batch..., k, n]. The engine multiplies only floats. `given` is the dtype that both had
/// before they were widened, if that is known.
inline Expr batched_product(const Expr& a, const Expr& b, std::optional<DType> given = std::nullopt) {
  if (is_floating(a.dtype())) return engine::matmul(a, b, given && is_half(*given) ? given : std::nullopt);
  Shape terms = a.shape();
  terms.push_back(b.shape().back());
  ViewAxes right = whole_axes(b.shape());
  right.insert(right.end() - 2, {terms[a.rank() - 2]});
  Shape shape = terms;
  shape.erase(shape.end() - 2);
  return reshaped(fold(Combiner::Sum, placed(a, terms, 0) * view_node(b, right), {a.rank() - 1}), shape);
}

}  // namespace weft::frontend
