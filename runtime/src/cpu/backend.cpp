#include <engine/check.h>
#include <engine/float_mode.h>
#include <runtime/backend.h>
#include <runtime/counters.h>

#include <utility>

#include "cpu/host.h"
#include "cpu/plan_task.h"
#include "cpu/routine_cache.h"
#include "cpu/tuning.h"

namespace weft::runtime {
namespace cpu {
namespace {

using codegen::cpu::Isa;

engine::KernelPlan plan_for(const engine::Graph& graph, Isa isa, const engine::PassObserver& observer = {}) {
  return engine::make_plan(graph, {.lanes = lanes_of(isa)}, observer);
}

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(engine::KernelPlan plan, Isa isa)
      : scratch_offset_(round_up(plan.workspace_bytes, engine::kBufferAlignment)),
        task_(make_plan_task(std::move(plan), isa)) {}

  [[nodiscard]] std::int64_t workspace_bytes() const override {
    return checked_add(scratch_offset_, task_->scratch_bytes());
  }

  void run(const RunBuffers& buffers) const override {
    const DefaultFloatMode mode;
    count_kernels(task_->launches());
    task_->run({&buffers, static_cast<std::byte*>(buffers.workspace) + scratch_offset_});
  }

 private:
  /// The scratch follows the plan's own part of the workspace.
  std::int64_t scratch_offset_;
  std::unique_ptr<Task> task_;
};

std::string print_routines(const engine::KernelPlan& plan, Isa isa, Emit form, bool is_body = false) {
  std::string text;
  for (const codegen::cpu::Source& source : TunedPlan(plan, isa, is_body).sources) {
    text += fmt::format("{} code {}, for {}\n{}\n", form == Emit::Llvm ? ';' : '#', source.code - plan.codes.data(),
                        name_of(isa), form == Emit::Llvm ? print_llvm(source) : print_assembly(source));
  }
  for (const engine::Step& step : plan.steps) {
    if (const auto* loop = std::get_if<engine::Repetition>(&step)) text += print_routines(*loop->body, isa, form, true);
  }
  return text;
}

class CpuBackend final : public HostBackend {
 public:
  [[nodiscard]] std::int64_t panel_bytes() const override {
    return vector_bytes(chosen_isa()) * panel_vectors(chosen_isa());
  }

  std::shared_ptr<const Executable> compile(const engine::Graph& graph) override {
    const DefaultFloatMode mode;
    const Isa isa = chosen_isa();
    try {
      return std::make_shared<CpuExecutable>(plan_for(graph, isa), isa);
    } catch (const std::bad_alloc&) {
      release_idle_memory();
      throw OutOfMemory("out of memory while compiling");
    }
  }

  std::string explain(const engine::Graph& graph, Emit form) override {
    const DefaultFloatMode mode;
    if (form == Emit::Cuda || form == Emit::Ptx) fail("explain: the forms cuda and ptx need the device cuda");
    const Isa isa = chosen_isa();
    if (form == Emit::Passes) return engine::describe_passes([&](const auto& log) { plan_for(graph, isa, log); });
    const engine::KernelPlan plan = plan_for(graph, isa);
    if (form == Emit::Plan) return engine::describe_plan(plan);
    if (form == Emit::Loops) return engine::describe_loops(plan);
    return form == Emit::Dot ? engine::draw_plan(plan) : print_routines(plan, isa, form);
  }
};

}  // namespace
}  // namespace cpu

Backend& cpu_backend() {
  static auto* const backend = new cpu::CpuBackend;
  return *backend;
}

}  // namespace weft::runtime
