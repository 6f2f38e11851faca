// cuBLAS's API on top of three loops.
#include <bit>
#include <cstdint>

#include "machine.h"

namespace stand_in {
namespace {

using std::int64_t;

struct Handle {
  void* stream = nullptr;
};

struct BFloat16 {
  std::uint16_t bits;
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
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

template <class Factor, class T>
int multiply(const Handle* handle, int64_t m, int64_t n, int64_t k, int64_t batches, T alpha, T beta,
             Matrices<const Factor> a, Matrices<const Factor> b, Matrices<T> c) {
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
        sum += T(a.at(batch, row, i)) * T(b.at(batch, i, column));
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
  allocate_at_once();
  *handle = new Handle;
  return 0;
}
int cublasSetMathMode(Handle* /*handle*/, int mode) { return mode; }
int cublasSetStream_v2(Handle* handle, void* stream) {
  handle->stream = stream;
  return 0;
}
int cublasSetWorkspace_v2(Handle* /*handle*/, std::uintptr_t workspace, std::size_t bytes) {
  return workspace % 256 == 0 && bytes >= 32 << 20 ? 0 : 1;
}

int cublasGemmStridedBatchedEx_64(const Handle* handle, int a_op, int b_op, int64_t m, int64_t n, int64_t k,
                                  const void* alpha, const void* a, int a_type, int64_t lda, int64_t a_stride,
                                  const void* b, int b_type, int64_t ldb, int64_t b_stride, const void* beta, void* c,
                                  int c_type, int64_t ldc, int64_t c_stride, int64_t batches, int compute_type,
                                  int /*algorithm*/) {
  const auto in = [&]<class Factor, class T>(Factor, T) {
    return multiply<Factor, T>(handle, m, n, k, batches, *static_cast<const T*>(alpha), *static_cast<const T*>(beta),
                               {static_cast<const Factor*>(a), a_op, lda, a_stride},
                               {static_cast<const Factor*>(b), b_op, ldb, b_stride},
                               {static_cast<T*>(c), 0, ldc, c_stride});
  };
  const bool is_wide = a_type == 1;
  require(b_type == a_type && c_type == (is_wide ? 1 : 0) && compute_type == (is_wide ? 70 : 68),
          "the types do not agree");
  if (is_wide) return in(0.0, 0.0);
  if (a_type == 0) return in(0.0F, 0.0F);
  require(a_type == 2 || a_type == 14, "no such type is stood in for");
  return a_type == 2 ? in(_Float16{}, 0.0F) : in(BFloat16{}, 0.0F);
}

}  // extern "C"

}  // namespace stand_in
