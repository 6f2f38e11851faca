// Compiled once for each target, with WEFT_ISA as its name and Eigen's namespace renamed to keep the copies apart.
// Eigen's public product allocates and blocks by the cache sizes that it finds, so this drives the layer below it.
#include "cpu/library/gemm.h"

#include <Eigen/Core>
#include <cmath>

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

// Eigen's products with a vector add in an order that depends on the matrix's strides, so these take their place. In
// both, term k goes to strand k % kStrands, the strands are joined by halves, and the last few terms follow in order.

template <class Real>
using Packet = typename blas::packet_traits<Real>::type;
template <class Real>
constexpr Index kStrands = blas::packet_traits<Real>::size;

template <class Real>
Packet<Real> packet_at(const Real* address) {
  return blas::ploadu<Packet<Real>>(address);
}

/// Rounds as Eigen's pmadd does on packets.
template <class Real>
Real multiply_add(Real a, Real b, Real c) {
#ifdef EIGEN_VECTORIZE_FMA
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

/// Adds the upper half of the strands to the lower, until one is left. Each has `rows` elements.
template <Index kCount, class Real>
void join_strands(Real* strands, Index rows) {
  for (Index i = 0; i < kCount / 2 * rows; ++i) strands[i] += strands[kCount / 2 * rows + i];
  if constexpr (kCount > 2) join_strands<kCount / 2>(strands, rows);
}

/// For contiguous rows, where a packet holds the strands of one row. Several rows overlap their latencies.
template <Index kRows, class Real>
void sum_along_rows(const Real* matrix, Index row_stride, const Real* vector, Index depth, Real* totals) {
  Packet<Real> sums[kRows] = {};
  for (Index k = 0; k < depth; k += kStrands<Real>) {
#pragma GCC unroll 8
    for (Index i = 0; i < kRows; ++i) {
      sums[i] = blas::pmadd(packet_at(matrix + i * row_stride + k), packet_at(vector + k), sums[i]);
    }
  }
#pragma GCC unroll 8
  for (Index i = 0; i < kRows; ++i) {
    Real strands[kStrands<Real>];
    blas::pstoreu(strands, sums[i]);
    join_strands<kStrands<Real>>(strands, 1);
    totals[i] = strands[0];
  }
}

/// For any other strides. Adds kTerms terms to each of kCount strands of every row.
template <Index kCount, Index kTerms, class Real>
void add_columns(const Matrix<Real> matrix, const Real* vector, Index rows, Real* strands) {
  const Index packed_rows = matrix.row_stride == 1 ? rows - rows % kStrands<Real> : 0;
  for (Index s = 0; s < kCount; ++s, strands += rows) {
    const Real* columns[kTerms];
    Packet<Real> factors[kTerms];
#pragma GCC unroll 8
    for (Index t = 0; t < kTerms; ++t) {
      columns[t] = from_column(matrix, s + t * kCount).data;
      factors[t] = blas::pset1<Packet<Real>>(vector[s + t * kCount]);
    }
    for (Index i = 0; i < packed_rows; i += kStrands<Real>) {
      Packet<Real> sum = packet_at(strands + i);
#pragma GCC unroll 8
      for (Index t = 0; t < kTerms; ++t) sum = blas::pmadd(packet_at(columns[t] + i), factors[t], sum);
      blas::pstoreu(strands + i, sum);
    }
    for (Index i = packed_rows; i < rows; ++i) {
      for (Index t = 0; t < kTerms; ++t) {
        strands[i] = multiply_add(columns[t][i * matrix.row_stride], vector[s + t * kCount], strands[i]);
      }
    }
  }
}

/// Leaves each row's total at the start of `strands`. The depth is a multiple of kStrands.
template <class Real>
void sum_in_strands(const Matrix<Real>& matrix, const Real* vector, Index rows, Index depth, Real* strands) {
  constexpr Index kJoint = 4;
  if (matrix.column_stride == 1) {
    Index i = 0;
    for (; i + kJoint <= rows; i += kJoint) {
      sum_along_rows<kJoint>(matrix.data + i * matrix.row_stride, matrix.row_stride, vector, depth, strands + i);
    }
    for (; i < rows; ++i) sum_along_rows<1>(matrix.data + i * matrix.row_stride, 0, vector, depth, strands + i);
    return;
  }
  for (Index i = 0; i < kStrands<Real> * rows; ++i) strands[i] = 0;
  Index k = 0;
  for (; k + kJoint * kStrands<Real> <= depth; k += kJoint * kStrands<Real>) {
    add_columns<kStrands<Real>, kJoint>(from_column(matrix, k), vector + k, rows, strands);
  }
  for (; k < depth; k += kStrands<Real>)
    add_columns<kStrands<Real>, 1>(from_column(matrix, k), vector + k, rows, strands);
  join_strands<kStrands<Real>>(strands, rows);
}

/// result += matrix vector, where the vector is one row.
template <class Real>
void add_matrix_times_vector(const Matrix<Real>& matrix, const Matrix<Real>& vector, Index rows, Index depth,
                             Real* result, Real* scratch) {
  Real* const totals = scratch + kGemvDepth;
  for (Index k = 0; k < depth; k += kGemvDepth) {
    const Index length = least(kGemvDepth, depth - k);
    const Index whole = length - length % kStrands<Real>;
    const Real* dense = with_contiguous_rows(from_column(vector, k), 1, length, scratch).data;
    sum_in_strands(from_column(matrix, k), dense, rows, whole, totals);
    for (Index j = whole; j < length; ++j) add_columns<1, 1>(from_column(matrix, k + j), dense + j, rows, totals);
    for (Index i = 0; i < rows; ++i) {
      // Of two NaNs, the two ways to sum need not keep the same.
      const Real sum = result[i] + totals[i];
      result[i] = std::isnan(sum) ? Real{NAN} : sum;
    }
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
  if (p.rows == 1) {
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
