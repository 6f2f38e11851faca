// Products of vectors and matrices.
#include <weft/functions.h>

#include <algorithm>

#include "gradient/rules.h"
#include "ops/product.h"
#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/expr.h"
#include "tensor/impl.h"

namespace weft {

using namespace frontend;

namespace {

Shape with_matrix(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

/// Half precision comes back as float32, not yet rounded.
Expr wide_product(const char* op, const Tensor& left, const Tensor& right) {
  check_same_device(op, left, right);
  check_same_dtype(op, "the second tensor", right, left);
  check_dtype(op, left.dtype(), left.numel() > 0 && right.numel() > 0 ? kNumeric : kReal);
  if (left.dim() == 0 || right.dim() == 0 || left.size(-1) != right.size(right.dim() == 1 ? 0 : -2)) {
    fail("{}: shapes {} and {} cannot be multiplied: the first's last size must be the second's number of rows", op,
         to_string(left.shape()), to_string(right.shape()));
  }
  const DType dtype = left.dtype() == DType::Bool ? DType::UInt8 : widened(left.dtype());
  const Expr a = node_as(left, dtype);
  const Expr b = node_as(right, dtype);
  if (a.rank() == 1 && b.rank() == 1) return reshaped(fold(Combiner::Sum, a * b, {0}), {});

  const std::int64_t inner = a.shape().back();
  const std::int64_t columns = b.rank() == 1 ? 1 : b.shape().back();
  if (b.rank() <= 2) {
    // All the rows of a batch make one large product.
    Shape shape(a.shape().begin(), a.shape().end() - 1);
    const Expr product =
        batched_product(reshaped(a, {element_count(shape), inner}), reshaped(b, {inner, columns}), left.dtype());
    if (b.rank() == 2) shape.push_back(columns);
    return reshaped(product, shape);
  }
  const std::int64_t rows = a.rank() == 1 ? 1 : a.shape()[a.rank() - 2];
  const auto batch_of = [](const Expr& x) {
    return x.rank() < 2 ? Shape{} : Shape(x.shape().begin(), x.shape().end() - 2);
  };
  Shape batch = broadcast_shapes(op, batch_of(a), batch_of(b));
  const Expr product = batched_product(engine::broadcast(a, with_matrix(batch, rows, inner)),
                                       engine::broadcast(b, with_matrix(batch, inner, columns)), left.dtype());
  batch.push_back(columns);
  return a.rank() == 1 ? reshaped(product, batch) : product;
}

Tensor rounded_like(const Tensor& input, const Expr& value) {
  return make_tensor(value.to(input.dtype()), input.dtype(), input.device());
}

/// For the ops that take matrices, or batches of them, and broadcast nothing.
Expr strict_product(const char* op, const Tensor& left, const Tensor& right, std::int64_t rank) {
  if (left.dim() != rank || right.dim() != rank || (rank == 3 && left.size(0) != right.size(0))) {
    fail("{}: the factors must be {}, but have shapes {} and {}", op,
         rank == 2 ? "matrices" : "batches of equally many matrices", to_string(left.shape()),
         to_string(right.shape()));
  }
  return wide_product(op, left, right);
}

Tensor rounded_to(const char* op, std::optional<DType> out_dtype, const Tensor& factor, const Expr& value) {
  const DType dtype = out_dtype.value_or(factor.dtype());
  if (dtype != factor.dtype() && dtype != widened(factor.dtype())) {
    fail("{}: out_dtype must be that of the factors, or float32 for half precision, but is {} for {}", op,
         name_of(dtype), name_of(factor.dtype()));
  }
  return make_tensor(value.to(dtype), dtype, factor.device());
}

}  // namespace

Tensor matmul(const Tensor& input, const Tensor& other) {
  return rounded_like(input, wide_product("matmul", input, other));
}

Tensor dot(const Tensor& input, const Tensor& other) {
  if (input.dim() != 1 || input.shape() != other.shape()) {
    fail("dot: the tensors must be vectors of one size, but have shapes {} and {}", to_string(input.shape()),
         to_string(other.shape()));
  }
  return rounded_like(input, wide_product("dot", input, other));
}

Tensor linear(const Tensor& input, const Tensor& weight, const LinearOptions& options) {
  if (weight.dim() < 1 || weight.dim() > 2 || input.dim() == 0 || input.size(-1) != weight.size(-1)) {
    fail("linear: the weight must have 1 or 2 dims and the input's last size, but the shapes are {} and {}",
         to_string(weight.shape()), to_string(input.shape()));
  }
  const Expr product = wide_product("linear", input, weight.t());
  if (!options.bias) return rounded_like(input, product);
  const Tensor bias = tensor_argument("linear", "bias", *options.bias);
  check_same_device("linear", input, bias);
  check_same_dtype("linear", "bias", bias, input);
  if (!broadcasts_to(bias.shape(), product.shape())) {
    fail("linear: a bias of shape {} does not broadcast to the result's shape {}", to_string(bias.shape()),
         to_string(product.shape()));
  }
  return rounded_like(input, product + node_as(bias, product.dtype()));
}

Tensor mm(const Tensor& input, const Tensor& mat2, const MmOptions& options) {
  return rounded_to("mm", options.out_dtype, input, strict_product("mm", input, mat2, 2));
}

Tensor bmm(const Tensor& input, const Tensor& mat2, const MmOptions& options) {
  return rounded_to("bmm", options.out_dtype, input, strict_product("bmm", input, mat2, 3));
}

Tensor addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, const AddmmOptions& options) {
  const Expr product = strict_product("addmm", mat1, mat2, 2);
  check_same_device("addmm", input, mat1);
  if (input.dtype() != options.out_dtype) check_same_dtype("addmm", "mat1", mat1, input);
  if (!broadcasts_to(input.shape(), product.shape())) {
    fail("addmm: an input of shape {} does not broadcast to the product's shape {}", to_string(input.shape()),
         to_string(product.shape()));
  }
  const auto scaled = [](const Expr& term, const Number& factor) {
    if (factor.equals(0)) return with_zero_gradient(like(term, 0), term);
    return factor.equals(1) ? term : term * fitting("addmm", factor, term.dtype());
  };
  const Expr sum = scaled(product, mat1.size(1) == 0 ? Number(0) : options.alpha) +
                   scaled(node_as(input, product.dtype()), options.beta);
  return rounded_to("addmm", options.out_dtype, mat1, sum);
}

Tensor outer(const Tensor& input, const Tensor& vec2) {
  check_same_device("outer", input, vec2);
  if (input.dim() != 1 || vec2.dim() != 1) {
    fail("outer: the tensors must be vectors, but have shapes {} and {}", to_string(input.shape()),
         to_string(vec2.shape()));
  }
  return input.unsqueeze(1) * vec2;
}

Tensor cross(const Tensor& input, const Tensor& other, const OptionalDimOptions& options) {
  check_same_device("cross", input, other);
  check_same_dtype("cross", "the second tensor", other, input);
  check_dtype("cross", input.dtype(), kNumeric | kComplex);
  const Shape& shape = input.shape();
  const std::int64_t dim = options.dim.value_or(std::ranges::find(shape, 3) - shape.begin());
  if (options.dim) existing_axis("cross", dim, input);
  if (dim == input.dim() || other.dim() != input.dim() || input.size(dim) != 3 || other.size(dim) != 3) {
    fail("cross: the tensors must have one rank, and size 3 along the dim, but have shapes {} and {}", to_string(shape),
         to_string(other.shape()));
  }
  broadcast_shapes("cross", shape, other.shape());
  const std::vector<Tensor> a = input.unbind(dim);
  const std::vector<Tensor> b = other.unbind(dim);
  const auto minor = [&](std::size_t i, std::size_t j) { return a[i] * b[j] - a[j] * b[i]; };
  return stack({minor(1, 2), minor(2, 0), minor(0, 1)}, dim).contiguous();
}

}  // namespace weft
