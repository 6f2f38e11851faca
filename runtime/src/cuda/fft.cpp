#include "cuda/fft.h"

#include <engine/check.h>

#include <memory>

namespace weft::runtime::cuda {
namespace {

using Kind = engine::Fourier::Kind;

constexpr int kAllocationFailed = 2;
constexpr int kForward = -1;
constexpr int kInverse = 1;
constexpr std::size_t kWorkspaceAlignment = 256;

[[noreturn]] void throw_fft_error(const char* function, int status) {
  if (status == kAllocationFailed) fail("cuFFT: {} ran out of memory", function);
  fail("cuFFT: {} failed with cufftResult {}", function, status);
}

struct Cufft {
  template <class... Parameters>
  using Function = CheckedFunction<throw_fft_error, Parameters...>;
  using Size = long long;

  /// For one precision: the values of cufftType, and the functions that run such plans.
  struct Precision {
    int complex_type;
    int from_real_type;
    int to_real_type;
    Function<int, void*, void*, int> complex;
    Function<int, void*, void*> from_real;
    Function<int, void*, void*> to_real;
  };

  SharedLibrary library{usable_names("libcufft.so.12", "libcufft.so.11"),
                        "Fourier transforms need the cuFFT named there; install it (the CUDA toolkit, or the "
                        "package libcufft), and put its folder on LD_LIBRARY_PATH if it is not a standard one"};
  Function<int*> create{library, "cufftCreate"};
  Function<int> destroy{library, "cufftDestroy"};
  Function<int, int> set_auto_allocation{library, "cufftSetAutoAllocation"};
  Function<int, int, Size*, Size*, Size, Size, Size*, Size, Size, int, Size, std::size_t*> make_plan{
      library, "cufftMakePlanMany64"};
  Function<int, Handle> set_stream{library, "cufftSetStream"};
  Function<int, void*> set_work_area{library, "cufftSetWorkArea"};
  Precision float32{0x29, 0x2a, 0x2c, {library, "cufftExecC2C"}, {library, "cufftExecR2C"}, {library, "cufftExecC2R"}};
  Precision float64{0x69, 0x6a, 0x6c, {library, "cufftExecZ2Z"}, {library, "cufftExecD2Z"}, {library, "cufftExecZ2D"}};

  [[nodiscard]] const Precision& in(DType dtype) const { return dtype == DType::Float32 ? float32 : float64; }
};

const Cufft& cufft() {
  static const Cufft loaded;
  return loaded;
}

}  // namespace

FftPlan::Owner::Owner(const Context& context) : context(context) { cufft().create(&handle); }

FftPlan::Owner::~Owner() {
  release_quietly(context, [&] {
    // Work that is still queued reads the plan's tables.
    driver().synchronize_context();
    cufft().destroy(handle);
  });
}

FftPlan::FftPlan(const codegen::cuda::FourierBatch& batch, const Context& context) : batch_(batch), plan_(context) {
  const Cufft::Precision& precision = cufft().in(batch.dtype);
  const int type = batch.transform.is_complex()             ? precision.complex_type
                   : batch.transform.kind == Kind::FromReal ? precision.from_real_type
                                                            : precision.to_real_type;
  Cufft::Size length = batch.transform.length;
  cufft().set_auto_allocation(plan_.handle, 0);
  // Without layouts, the rows lie end to end, and the strides and distances are ignored.
  cufft().make_plan(plan_.handle, 1, &length, nullptr, 1, 1, nullptr, 1, 1, type, batch.rows, &work_bytes_);
}

std::int64_t FftPlan::workspace_bytes() const { return static_cast<std::int64_t>(work_bytes_ + kWorkspaceAlignment); }

void FftPlan::run(void* source, void* result, void* workspace, Handle stream) const {
  auto space = static_cast<std::size_t>(workspace_bytes());
  std::align(kWorkspaceAlignment, work_bytes_, workspace, space);
  const Cufft::Precision& precision = cufft().in(batch_.dtype);
  const Kind kind = batch_.transform.kind;

  const std::scoped_lock lock(mutex_);
  cufft().set_stream(plan_.handle, stream);
  cufft().set_work_area(plan_.handle, workspace);
  if (kind == Kind::FromReal) return precision.from_real(plan_.handle, source, result);
  if (kind == Kind::ToReal) return precision.to_real(plan_.handle, source, result);
  precision.complex(plan_.handle, source, result, kind == Kind::Forward ? kForward : kInverse);
}

}  // namespace weft::runtime::cuda
