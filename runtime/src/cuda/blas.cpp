#include "cuda/blas.h"

#include <engine/check.h>

namespace weft::runtime::cuda {
namespace {

using codegen::cuda::MatrixProduct;
using std::int64_t;

/// It allows neither TF32 nor any other loss of precision.
constexpr int kDefaultMath = 0;
constexpr std::size_t kWorkspaceAlignment = 256;

[[noreturn]] void throw_blas_error(const char* function, int status);

struct Cublas {
  template <class... Parameters>
  using Function = CheckedFunction<throw_blas_error, Parameters...>;
  template <class T>
  using Gemm = Function<Handle, int, int, int64_t, int64_t, int64_t, const T*, const void*, int64_t, int64_t,
                        const void*, int64_t, int64_t, const T*, void*, int64_t, int64_t, int64_t>;

  SharedLibrary library{
      {"libcublas.so.13", "libcublas.so.12"},
      "matmul needs cuBLAS 12 or 13; install it (the CUDA toolkit, or the package libcublas), and put "
      "its folder on LD_LIBRARY_PATH if it is not a standard one"};
  const char* (*error_text)(int) = library.function<const char*(int)>("cublasGetStatusString");
  Function<Handle*> create{library, "cublasCreate_v2"};
  Function<Handle, int> set_math_mode{library, "cublasSetMathMode"};
  Function<Handle, Handle> set_stream{library, "cublasSetStream_v2"};
  Function<Handle, void*, std::size_t> set_workspace{library, "cublasSetWorkspace_v2"};
  Gemm<float> sgemm{library, "cublasSgemmStridedBatched_64"};
  Gemm<double> dgemm{library, "cublasDgemmStridedBatched_64"};
};

const Cublas& cublas() {
  static const Cublas loaded;
  return loaded;
}

void throw_blas_error(const char* function, int status) {
  fail("cuBLAS: {} failed: {}", function, cublas().error_text(status));
}

/// cuBLAS is column-major, so it sees every matrix transposed, and the factors change places.
template <class T>
void call(const Cublas::Gemm<T>& gemm, Handle handle, const MatrixProduct& product, const Blas::Addresses& at) {
  const T one = 1;
  const T zero = 0;
  gemm(handle, product.right.is_transposed, product.left.is_transposed, product.columns, product.rows, product.depth,
       &one, at.right, product.right.leading_stride, product.right.batch_stride, at.left, product.left.leading_stride,
       product.left.batch_stride, &zero, at.result, product.columns, product.rows * product.columns, product.batch);
}

}  // namespace

void Blas::prepare() {
  const std::scoped_lock lock(mutex_);
  if (handle_ != nullptr) return;
  cublas().create(&handle_);
  cublas().set_math_mode(handle_, kDefaultMath);
}

void Blas::multiply(const MatrixProduct& product, const Addresses& addresses, Handle stream) {
  const Cublas& api = cublas();
  // With a workspace of its own, a product gives the same bits whatever runs on other streams.
  void* workspace = addresses.workspace;
  std::size_t space = MatrixProduct::kWorkspaceBytes;
  const std::size_t usable = space - kWorkspaceAlignment;
  std::align(kWorkspaceAlignment, usable, workspace, space);

  const std::scoped_lock lock(mutex_);
  api.set_stream(handle_, stream);
  api.set_workspace(handle_, workspace, usable);
  if (product.dtype == DType::Float32) {
    call<float>(api.sgemm, handle_, product, addresses);
  } else {
    call<double>(api.dgemm, handle_, product, addresses);
  }
}

}  // namespace weft::runtime::cuda
