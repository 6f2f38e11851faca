// The dims that a reduction folds, and the shape of its result.
#pragma once

#include <algorithm>
#include <numeric>

#include "ops/along.h"

namespace weft::frontend {

class Reduction {
 public:
  /// No dims stand for all of them.
  Reduction(const char* op, const Tensor& input, const Dims& dims, bool keepdim)
      : op_(op), input_(input), axes_(axes_of(op, dims, input)), keepdim_(keepdim) {
    if (!dims.empty()) return;
    axes_.resize(input.shape().size());
    std::iota(axes_.begin(), axes_.end(), 0);
  }

  /// The number of elements that go into each result.
  [[nodiscard]] std::int64_t count() const {
    std::int64_t count = 1;
    for (const std::size_t axis : axes_) count *= input_.shape()[axis];
    return count;
  }

  /// For reductions that have no identity.
  void require_elements() const {
    if (count() == 0)
      fail("{}: a dim that is reduced must not be empty, but the shape is {}", op_, to_string(input_.shape()));
  }

  /// Leaves size 1 on the reduced axes, so that the result broadcasts against the input.
  [[nodiscard]] Expr operator()(Combiner combiner, const Expr& x) const { return fold(combiner, x, axes_); }
  [[nodiscard]] const std::vector<std::size_t>& axes() const { return axes_; }
  [[nodiscard]] Expr mean(const Expr& x) const { return (*this)(Combiner::Sum, x) / count(); }

  [[nodiscard]] Tensor result(const Expr& folded, DType dtype) const {
    ViewAxes kept = whole_axes(folded.shape());
    erase_if(kept, [&](const ViewAxis& axis) { return !keepdim_ && std::ranges::count(axes_, axis.source) > 0; });
    return make_tensor(view_node(folded.to(storage_dtype(dtype)), kept), dtype, input_.device());
  }

 private:
  const char* op_;
  Tensor input_;
  std::vector<std::size_t> axes_;
  bool keepdim_;
};

/// The dtype that a norm takes its input in.
inline DType norm_dtype(const char* op, const Tensor& input, std::optional<DType> wanted) {
  check_dtype(op, input.dtype(), kFloat | kComplex);
  const DType dtype = wanted.value_or(input.dtype());
  if (is_complex(dtype) != is_complex(input.dtype()) || promote(dtype, input.dtype()) != dtype) {
    fail("{}: dtype {} must be of the same kind as the input's {}, and not narrower", op, name_of(dtype),
         name_of(input.dtype()));
  }
  return dtype;
}

}  // namespace weft::frontend
