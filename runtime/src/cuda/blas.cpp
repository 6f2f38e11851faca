#include "cuda/blas.h"

#include <engine/check.h>

namespace weft::runtime::cuda {
namespace {

using codegen::cuda::MatrixProduct;
using std::int64_t;

/// It allows neither TF32 nor any other loss of precision.
constexpr int kDefaultMath = 0;
constexpr int kComputeInFloat32 = 68;
constexpr int kComputeInFloat64 = 70;
constexpr int kDefaultAlgorithm = -1;
constexpr int64_t kWorkspaceAlignment = 256;
constexpr int kHopper = 90;

[[noreturn]] void throw_blas_error(const char* function, int status);

struct Cublas {
  template <class... Parameters>
  using Function = CheckedFunction<throw_blas_error, Parameters...>;

  SharedLibrary library{
      usable_names("libcublas.so.13", "libcublas.so.12"),
      "matmul needs the cuBLAS named there; install it (the CUDA toolkit, or the package libcublas), and put "
      "its folder on LD_LIBRARY_PATH if it is not a standard one"};
  const char* (*error_text)(int) = library.function<const char*(int)>("cublasGetStatusString");
  Function<Handle*> create{library, "cublasCreate_v2"};
  Function<Handle, int> set_math_mode{library, "cublasSetMathMode"};
  Function<Handle, Handle> set_stream{library, "cublasSetStream_v2"};
  Function<Handle, void*, std::size_t> set_workspace{library, "cublasSetWorkspace_v2"};
  /// The sizes, then alpha, two factors, beta and the result, where a matrix has an address, a type and two strides.
  Function<Handle, int, int, int64_t, int64_t, int64_t, const void*, const void*, int, int64_t, int64_t, const void*,
           int, int64_t, int64_t, const void*, void*, int, int64_t, int64_t, int64_t, int, int>
      gemm{library, "cublasGemmStridedBatchedEx_64"};
};

const Cublas& cublas() {
  static const Cublas loaded;
  return loaded;
}

void throw_blas_error(const char* function, int status) {
  fail("cuBLAS: {} failed: {}", function, cublas().error_text(status));
}

/// The cudaDataType.
int type_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? 2 : 14;
  return dtype == DType::Float32 ? 0 : 1;
}

/// cuBLAS is column-major, so it sees every matrix transposed, and the factors change places.
template <class Result>
void call(Handle handle, const MatrixProduct& product, const Blas::Addresses& at) {
  constexpr bool kIsWide = std::is_same_v<Result, double>;
  const Result one = 1;
  const Result zero = 0;
  const int type = type_of(product.dtype);
  cublas().gemm(handle, product.right.is_transposed, product.left.is_transposed, product.columns, product.rows,
                product.depth, &one, at.right, type, product.right.leading_stride, product.right.batch_stride, at.left,
                type, product.left.leading_stride, product.left.batch_stride, &zero, at.result,
                type_of(kIsWide ? DType::Float64 : DType::Float32), product.columns, product.rows * product.columns,
                product.batch, kIsWide ? kComputeInFloat64 : kComputeInFloat32, kDefaultAlgorithm);
}

}  // namespace

// As NVIDIA recommends.
Blas::Blas(int capability) : usable_bytes_(capability >= kHopper ? 32 << 20 : 4 << 20) {}

int64_t Blas::workspace_bytes() const { return usable_bytes_ + kWorkspaceAlignment; }

void Blas::prepare() {
  const std::scoped_lock lock(mutex_);
  if (handle_ != nullptr) return;
  cublas().create(&handle_);
  cublas().set_math_mode(handle_, kDefaultMath);
}

void Blas::multiply(const MatrixProduct& product, const Addresses& addresses, Handle stream) {
  const Cublas& api = cublas();
  // With a workspace of its own, a product gives the same bits whatever runs on other streams.
  const int64_t workspace = round_up(reinterpret_cast<std::intptr_t>(addresses.workspace), kWorkspaceAlignment);

  const std::scoped_lock lock(mutex_);
  api.set_stream(handle_, stream);
  api.set_workspace(handle_, reinterpret_cast<void*>(workspace), static_cast<std::size_t>(usable_bytes_));
  (product.dtype == DType::Float64 ? call<double> : call<float>)(handle_, product, addresses);
}

}  // namespace weft::runtime::cuda
