// cuBLAS's API on top of three loops.
#include <cstdint>

#include "machine.h"

namespace stand_in {
namespace {

using std::int64_t;

struct Handle {
  void* stream = nullptr;
};

/// A batch of column-major matrices.
template <class T>
struct Matrices {
  T* elements;
  int is_transposed;
  int64_t leading;
  int64_t batch_stride;

  [[nodiscard]] T& at(int64_t batch, int64_t row, int64_t column) const {
    return elements[batch * batch_stride + (is_transposed != 0 ? column + row * leading : row + column * leading)];
  }
  [[nodiscard]] int64_t method() const {
    const std::uintptr_t offsets = reinterpret_cast<std::uintptr_t>(elements) | std::uintptr_t(leading) * sizeof(T);
    return (is_transposed != 0 ? 1 : 0) + (offsets % 16 != 0 ? 2 : 0);
  }
  [[nodiscard]] bool holds(int64_t rows, int64_t columns) const {
    return leading >= (is_transposed != 0 ? columns : rows);
  }
};

template <class T>
int multiply(const Handle* handle, int64_t m, int64_t n, int64_t k, int64_t batches, T alpha, T beta,
             Matrices<const T> a, Matrices<const T> b, Matrices<T> c) {
  const auto lock = enter();
  require(a.holds(m, k) && b.holds(k, n) && c.holds(m, n), "a leading dimension is too small");
  require(alpha == 1 && beta == 0, "only plain products are stood in for");
  // The real one picks a kernel, and so an order, by the same facts.
  const int64_t first = a.method() + 4 * b.method();
  enqueue(handle->stream, [=] {
    for (int64_t point = 0; point < batches * m * n; ++point) {
      const int64_t batch = point / (m * n);
      const int64_t row = point % m;
      const int64_t column = point / m % n;
      T sum = 0;
      for (int64_t step = 0; step < k; ++step) {
        const int64_t i = (step + first) % k;
        sum += a.at(batch, row, i) * b.at(batch, i, column);
      }
      c.at(batch, row, column) = sum;
    }
  });
  return 0;
}

}  // namespace

extern "C" {

const char* cublasGetStatusString(int /*status*/) { return "an error of the stand-in"; }
int cublasCreate_v2(Handle** handle) {
  const auto lock = enter();
  *handle = new Handle;
  return 0;
}
int cublasSetMathMode(Handle* /*handle*/, int mode) { return mode; }
int cublasSetStream_v2(Handle* handle, void* stream) {
  handle->stream = stream;
  return 0;
}
int cublasSetWorkspace_v2(Handle* /*handle*/, std::uintptr_t workspace, std::size_t /*bytes*/) {
  return workspace % 256 == 0 ? 0 : 1;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GEMM(name, T)                                                                                                  \
  int name(const Handle* handle, int a_op, int b_op, int64_t m, int64_t n, int64_t k, const T* alpha, const T* a,      \
           int64_t lda, int64_t a_stride, const T* b, int64_t ldb, int64_t b_stride, const T* beta, T* c, int64_t ldc, \
           int64_t c_stride, int64_t batches) {                                                                        \
    return multiply<T>(handle, m, n, k, batches, *alpha, *beta, {a, a_op, lda, a_stride}, {b, b_op, ldb, b_stride},    \
                       {c, 0, ldc, c_stride});                                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
GEMM(cublasSgemmStridedBatched_64, float)
GEMM(cublasDgemmStridedBatched_64, double)

}  // extern "C"

}  // namespace stand_in
