// One block of a matrix product, by Eigen's kernels. The order of its additions depends on its sizes, and on no stride.
#pragma once

#include <cstdint>

namespace weft::runtime::cpu {

template <class Real>
struct Matrix {
  const Real* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// c = a b, where a is `rows` by `depth` and b is `depth` by `columns`.
template <class Real>
struct Product {
  Matrix<Real> a;
  Matrix<Real> b;
  Real* c;
  std::int64_t c_row_stride;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

/// How much of the depth is packed at a time: a panel of b then fills half of the smallest L1 cache in use.
constexpr std::int64_t kGemmDepth = 128;
/// How much of the depth a product with a vector sums at a time.
constexpr std::int64_t kGemvDepth = 4096;

/// The scratch that a product needs, in elements: twice its packed panels, for operands that must be copied first.
constexpr std::int64_t gemm_scratch(std::int64_t rows, std::int64_t columns) {
  return 2 * (rows + columns) * kGemmDepth + kGemvDepth;
}

// Eigen fixes its vector width when it is compiled, so gemm.cpp is compiled once for each of these.
namespace sse2 {
template <class Real>
void multiply(const Product<Real>& product, Real* scratch);
}
namespace avx2 {
template <class Real>
void multiply(const Product<Real>& product, Real* scratch);
}
namespace avx512 {
template <class Real>
void multiply(const Product<Real>& product, Real* scratch);
}

}  // namespace weft::runtime::cpu
