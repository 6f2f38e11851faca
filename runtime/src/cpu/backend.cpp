#include <engine/check.h>
#include <engine/float_mode.h>
#include <runtime/backend.h>
#include <runtime/counters.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "cpu/host.h"
#include "cpu/kernel_task.h"
#include "cpu/routine_cache.h"

namespace weft::runtime {
namespace cpu {
namespace {

using codegen::cpu::Isa;

engine::KernelPlan plan_for(const engine::Graph& graph, Isa isa, const engine::PassObserver& observer = {}) {
  return engine::make_plan(graph, {.lanes = lanes_of(isa)}, observer);
}

std::unique_ptr<Task> make_library_task(const engine::LibraryCall& call) {
  return std::visit([&](const auto& kind) { return make_task(kind, call); }, call.call);
}

/// A new routine counts for the first kernel that needs it.
std::int64_t count_new_kernels(const TunedPlan& tuned, std::vector<CachedRoutine> routines) {
  return std::ranges::count_if(tuned.steps, [&](const std::vector<TunedCell>& cells) {
    bool is_new = false;
    for (const TunedCell& cell : cells) is_new |= std::exchange(routines[cell.source].was_compiled, false);
    return is_new;
  });
}

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(engine::KernelPlan plan, Isa isa)
      : scratch_offset_(round_up(plan.workspace_bytes, engine::kBufferAlignment)) {
    TunedPlan tuned(plan, isa);
    const auto start = std::chrono::steady_clock::now();
    routines_ = obtain_routines(tuned.sources);
    if (const std::int64_t compiled = count_new_kernels(tuned, routines_); compiled > 0) {
      count_compiles(compiled,
                     std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }

    for (std::size_t step = 0; step < plan.steps.size(); ++step) {
      if (auto* kernel = std::get_if<engine::Kernel>(&plan.steps[step])) {
        tasks_.push_back(make_kernel_task(std::move(*kernel), std::move(tuned.steps[step]), tuned.sources, routines_));
      } else {
        tasks_.push_back(make_library_task(std::get<engine::LibraryCall>(plan.steps[step])));
      }
      scratch_bytes_ = std::max(scratch_bytes_, tasks_.back()->scratch_bytes());
    }
  }

  [[nodiscard]] std::int64_t workspace_bytes() const override { return checked_add(scratch_offset_, scratch_bytes_); }

  void run(const RunBuffers& buffers) const override {
    const DefaultFloatMode mode;
    count_kernels(std::ssize(tasks_));
    const Memory memory = {&buffers, static_cast<std::byte*>(buffers.workspace) + scratch_offset_};
    for (const std::unique_ptr<Task>& task : tasks_) task->run(memory);
  }

 private:
  std::vector<CachedRoutine> routines_;
  std::vector<std::unique_ptr<Task>> tasks_;
  /// The tasks' scratch follows the plan's own part of the workspace.
  std::int64_t scratch_offset_;
  std::int64_t scratch_bytes_ = 0;
};

std::string print_routines(const engine::KernelPlan& plan, Isa isa, Emit form) {
  std::string text;
  for (const codegen::cpu::Source& source : TunedPlan(plan, isa).sources) {
    text += fmt::format("{} code {}, for {}\n{}\n", form == Emit::Llvm ? ';' : '#', source.code - plan.codes.data(),
                        name_of(isa), form == Emit::Llvm ? print_llvm(source) : print_assembly(source));
  }
  return text;
}

class CpuBackend final : public HostBackend {
 public:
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
