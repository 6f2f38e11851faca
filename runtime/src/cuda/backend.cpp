#include <engine/check.h>
#include <engine/float_mode.h>
#include <runtime/backend.h>

#include "cuda/executable.h"
#include "cuda/nvrtc.h"

namespace weft::runtime {
namespace {

/// What `explain` shows PTX for, with or without a card.
constexpr int kExplainedCapability = 90;

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : index_(index) {}

  std::shared_ptr<void> allocate(std::int64_t bytes) override { return card().context.allocate(bytes); }
  void copy_from_host(void* destination, const void* source, std::int64_t bytes) override {
    card().context.copy_from_host(destination, source, bytes);
  }
  void copy_to_host(void* destination, const void* source, std::int64_t bytes) override {
    card().context.copy_to_host(destination, source, bytes);
  }
  void synchronize() override { card().context.synchronize(); }
  void report_faults() override { card().context.report_faults(); }
  bool is_captured(void* stream) override { return card().context.is_captured(stream); }
  void release_idle_memory() override { card().context.release_idle_memory(); }
  void drain() noexcept override {
    cuda::release_quietly(card().context, [] { cuda::driver().synchronize_context(); });
  }

  std::shared_ptr<const Executable> compile(const engine::Graph& graph) override {
    const DefaultFloatMode mode;
    return cuda::make_executable(graph, card());
  }

  std::string explain(const engine::Graph& graph, Emit form) override {
    const DefaultFloatMode mode;
    if (form == Emit::Plan) return describe_plan(codegen::cuda::make_plan(graph));
    if (form == Emit::Loops) return describe_loops(codegen::cuda::make_plan(graph));
    if (form == Emit::Dot) return draw_plan(codegen::cuda::make_plan(graph));
    if (form == Emit::Passes)
      return engine::describe_passes([&](const auto& log) { codegen::cuda::make_plan(graph, log); });
    if (form != Emit::Cuda && form != Emit::Ptx)
      fail("explain: llvm and asm are forms of the cpu device; cuda has cuda and ptx");
    const codegen::cuda::Program program = codegen::cuda::make_program(graph);
    std::string text = describe_commands(program);
    int count = 0;
    for (const std::string& source : program.sources) {
      text += fmt::format("// Source {}\n{}\n", count++,
                          form == Emit::Cuda ? source : cuda::compile_cuda(source, kExplainedCapability).ptx);
    }
    return text;
  }

 private:
  /// The driver loads here, so that `explain` does without.
  cuda::Card& card() {
    const std::scoped_lock lock(mutex_);
    if (card_ == nullptr) card_ = new cuda::Card{cuda::Context::of(index_)};
    return *card_;
  }

  int index_;
  std::mutex mutex_;
  cuda::Card* card_ = nullptr;
};

}  // namespace

Backend& cuda_backend(int index) {
  static std::mutex mutex;
  static auto* const backends = new std::map<int, CudaBackend>;
  const std::scoped_lock lock(mutex);
  return backends->try_emplace(index, index).first->second;
}

}  // namespace weft::runtime
