#include "cuda/nvrtc.h"

#include <engine/check.h>

#include <algorithm>
#include <memory>
#include <regex>

#include "cuda/driver.h"

namespace weft::runtime::cuda {
namespace {

[[noreturn]] void throw_nvrtc_error(const char* function, int status);

struct Nvrtc {
  template <class... Parameters>
  using Function = CheckedFunction<throw_nvrtc_error, Parameters...>;

  SharedLibrary library{
      usable_names("libnvrtc.so.13", "libnvrtc.so.12"),
      "install the NVRTC named there (the CUDA toolkit, or the package cuda-nvrtc), and put its folder on "
      "LD_LIBRARY_PATH if it is not a standard one"};
  const char* (*error_text)(int) = library.function<const char*(int)>("nvrtcGetErrorString");
  Function<int*, int*> version{library, "nvrtcVersion"};
  Function<int*> count_targets{library, "nvrtcGetNumSupportedArchs"};
  Function<int*> targets{library, "nvrtcGetSupportedArchs"};
  Function<void**, const char*, const char*, int, const void*, const void*> create{library, "nvrtcCreateProgram"};
  Function<void*, int, const char* const*> compile{library, "nvrtcCompileProgram"};
  Function<void**> destroy{library, "nvrtcDestroyProgram"};
  Function<void*, std::size_t*> log_size{library, "nvrtcGetProgramLogSize"};
  Function<void*, char*> log{library, "nvrtcGetProgramLog"};
  Function<void*, std::size_t*> ptx_size{library, "nvrtcGetPTXSize"};
  Function<void*, char*> ptx{library, "nvrtcGetPTX"};
  Function<void*, std::size_t*> cubin_size{library, "nvrtcGetCUBINSize"};
  Function<void*, char*> cubin{library, "nvrtcGetCUBIN"};
};

const Nvrtc& nvrtc() {
  static const Nvrtc loaded;
  return loaded;
}

void throw_nvrtc_error(const char* function, int status) {
  fail("NVRTC: {} failed: {}", function, nvrtc().error_text(status));
}

std::string read(void* program, const Nvrtc::Function<void*, std::size_t*>& get_size,
                 const Nvrtc::Function<void*, char*>& get) {
  std::size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  get(program, bytes.data());
  return bytes;
}

std::string without_terminator(std::string text) {
  if (text.ends_with('\0')) text.pop_back();
  return text;
}

/// The newest capability that NVRTC knows and the card has.
int target_for(int capability) {
  int count = 0;
  nvrtc().count_targets(&count);
  std::vector<int> known(static_cast<std::size_t>(count));
  nvrtc().targets(known.data());
  std::erase_if(known, [&](int target) { return target > capability; });
  if (known.empty()) fail("NVRTC {} cannot compile for a card as old as sm_{}", nvrtc_version(), capability);
  return std::ranges::max(known);
}

Compiled compile(const std::string& source, int capability, bool may_take_all_registers) {
  const Nvrtc& api = nvrtc();
  void* program = nullptr;
  api.create(&program, source.c_str(), "weft.cu", 0, nullptr, nullptr);
  const auto destroy = [&](void** handle) { (void)api.destroy.status_of(handle); };
  const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);

  const int target = target_for(capability);
  const std::string architecture =
      fmt::format("--gpu-architecture={}_{}", target == capability ? "sm" : "compute", target);
  // Each op rounds once, as on the CPU.
  std::vector options{architecture.c_str(), "--std=c++17",      "--fmad=false",       "--ftz=false",
                      "--prec-div=true",    "--prec-sqrt=true", "--disable-warnings", "--ptxas-options=-v"};
  if (may_take_all_registers) options.push_back("--ptxas-options=--minnctapersm=1");
  const int status = api.compile.status_of(program, static_cast<int>(options.size()), options.data());
  std::string log = without_terminator(read(program, api.log_size, api.log));
  if (status != 0) {
    fail("NVRTC {} cannot compile a kernel for sm_{}: {}\n{}", nvrtc_version(), capability, api.error_text(status),
         log);
  }
  const std::string ptx = without_terminator(read(program, api.ptx_size, api.ptx));
  return {target == capability ? read(program, api.cubin_size, api.cubin) : ptx, ptx, std::move(log)};
}

}  // namespace

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  nvrtc().version(&major, &minor);
  return fmt::format("{}.{}", major, minor);
}

Compiled compile_cuda(const std::string& source, int capability) {
  Compiled compiled = compile(source, capability, false);
  if (!std::regex_search(compiled.log, std::regex("[1-9][0-9]* bytes spill"))) return compiled;
  // The assembler spills to fit more blocks on a multiprocessor, unless it is told that one will do.
  return compile(source, capability, true);
}

}  // namespace weft::runtime::cuda
