// Compiled once for each target, with WEFT_ISA as its name and Eigen's namespace renamed to keep the copies apart.
// Eigen's public product allocates and blocks by the cache sizes that it finds, so this drives the layer below it.
#include "cpu/library/gemm.h"

#include <Eigen/Core>

namespace weft::runtime::cpu::WEFT_ISA {
namespace {

using Eigen::ColMajor;
using Eigen::Index;
using Eigen::RowMajor;
namespace blas = Eigen::internal;

template <class Real, int kOrder>
using Mapper = blas::const_blas_data_mapper<Real, Index, kOrder>;

Index least(Index a, Index b) { return a < b ? a : b; }

template <class Real>
Matrix<Real> transposed(const Matrix<Real>& x) {
  return {x.data, x.column_stride, x.row_stride};
}

template <class Real>
Matrix<Real> from_column(const Matrix<Real>& x, Index column) {
  return {x.data + column * x.column_stride, x.row_stride, x.column_stride};
}

/// Row-major, in `spare` unless the rows are contiguous already.
template <class Real>
Matrix<Real> with_contiguous_rows(const Matrix<Real>& x, Index rows, Index columns, Real* spare) {
  if (x.column_stride == 1) return x;
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) spare[i * columns + j] = x.data[i * x.row_stride + j * x.column_stride];
  }
  return {spare, columns, 1};
}

/// Calls `use` with Eigen's view of the matrix and its order.
template <class Real, class Use>
void with_mapper(const Matrix<Real>& x, Index rows, Index columns, Real* spare, Use use) {
  if (x.row_stride == 1 && (x.column_stride != 1 || columns == 1)) {
    return use(Mapper<Real, ColMajor>(x.data, x.column_stride), std::integral_constant<int, ColMajor>());
  }
  const Matrix<Real> dense = with_contiguous_rows(x, rows, columns, spare);
  use(Mapper<Real, RowMajor>(dense.data, dense.row_stride), std::integral_constant<int, RowMajor>());
}

/// result += matrix vector, where the vector is one row.
template <class Real>
void add_matrix_times_vector(const Matrix<Real>& matrix, const Matrix<Real>& vector, Index rows, Index depth,
                             Real* result, Real* scratch) {
  const Index step = matrix.row_stride == 1 || matrix.column_stride == 1 ? kGemvDepth : kGemmDepth;
  for (Index k = 0; k < depth; k += step) {
    const Index length = least(step, depth - k);
    const Mapper<Real, ColMajor> dense(with_contiguous_rows(from_column(vector, k), 1, length, scratch).data, 1);
    with_mapper(from_column(matrix, k), rows, length, scratch + kGemvDepth, [&](auto view, auto order) {
      blas::general_matrix_vector_product<Index, Real, decltype(view), order, false, Real, Mapper<Real, ColMajor>,
                                          false>::run(rows, length, view, dense, result, 1, Real{1});
    });
  }
}

/// Eigen's result is column-major, so it computes the transpose: b is its left operand and a its right.
template <class Real>
void add_matrix_times_matrix(const Product<Real>& p, Real* scratch) {
  using Traits = blas::gebp_traits<Real, Real>;
  using Result = blas::blas_data_mapper<Real, Index, ColMajor, Eigen::Unaligned, 1>;
  Real* left = scratch;
  Real* right = left + p.columns * kGemmDepth;
  Real* spare = right + p.rows * kGemmDepth;
  for (Index k = 0; k < p.depth; k += kGemmDepth) {
    const Index depth = least(kGemmDepth, p.depth - k);
    with_mapper(from_column(transposed(p.b), k), p.columns, depth, spare, [&](auto view, auto order) {
      blas::gemm_pack_lhs<Real, Index, decltype(view), Traits::mr, Traits::LhsProgress,
                          typename Traits::LhsPacket4Packing, order>()(left, view, depth, p.columns);
    });
    with_mapper(transposed(from_column(p.a, k)), depth, p.rows, spare, [&](auto view, auto order) {
      blas::gemm_pack_rhs<Real, Index, decltype(view), Traits::nr, order>()(right, view, depth, p.rows);
    });
    blas::gebp_kernel<Real, Real, Index, Result, Traits::mr, Traits::nr, false, false>()(
        Result(p.c, p.c_row_stride), left, right, p.columns, depth, p.rows, Real{1});
  }
}

/// Packing would cost more than it saves.
template <class Real>
void multiply_plainly(const Product<Real>& p) {
  for (Index i = 0; i < p.rows; ++i) {
    for (Index j = 0; j < p.columns; ++j) {
      const Real* a = p.a.data + i * p.a.row_stride;
      const Real* b = p.b.data + j * p.b.column_stride;
      Real sum = 0;
      for (Index k = 0; k < p.depth; ++k) sum += a[k * p.a.column_stride] * b[k * p.b.row_stride];
      p.c[i * p.c_row_stride + j] = sum;
    }
  }
}

}  // namespace

template <class Real>
void multiply(const Product<Real>& p, Real* scratch) {
  if (p.rows * p.columns * p.depth <= 128) return multiply_plainly(p);
  for (Index i = 0; i < p.rows; ++i) {
    for (Index j = 0; j < p.columns; ++j) p.c[i * p.c_row_stride + j] = 0;
  }
  if (p.rows == 1 && p.columns == 1 && p.a.column_stride == 1) {
    add_matrix_times_vector<Real>({p.a.data, 0, 1}, transposed(p.b), 1, p.depth, p.c, scratch);
  } else if (p.rows == 1) {
    add_matrix_times_vector(transposed(p.b), p.a, p.columns, p.depth, p.c, scratch);
  } else if (p.columns == 1 && p.c_row_stride == 1) {
    add_matrix_times_vector(p.a, transposed(p.b), p.rows, p.depth, p.c, scratch);
  } else {
    add_matrix_times_matrix(p, scratch);
  }
}

template void multiply(const Product<float>&, float*);
template void multiply(const Product<double>&, double*);

}  // namespace weft::runtime::cpu::WEFT_ISA
