#include "cpu/plan_task.h"

#include <alloca.h>
#include <engine/check.h>
#include <runtime/counters.h>
#include <runtime/interruption.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "cpu/kernel_task.h"

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Isa;
using engine::Repetition;

/// A new routine counts for the first kernel that needs it.
std::int64_t count_new_kernels(const TunedPlan& tuned, std::vector<CachedRoutine> routines) {
  return std::ranges::count_if(tuned.steps, [&](const std::vector<TunedCell>& cells) {
    bool is_new = false;
    for (const TunedCell& cell : cells)
      is_new |= !cell.product && std::exchange(routines[cell.source].was_compiled, false);
    return is_new;
  });
}

std::unique_ptr<Task> make_call_task(const engine::LibraryCall& call) {
  const auto refuse = [](const engine::Matmul&) -> std::unique_ptr<Task> {
    throw_internal_error("a matrix product is no nest");
  };
  return std::visit(engine::Cases{refuse, [&](const auto& kind) { return make_task(kind, call); }}, call.call);
}

std::unique_ptr<Task> make_loop_task(Repetition loop, Isa isa);

class PlanTask final : public Task {
 public:
  /// `loop` is the one whose body this is, if any. If that runs within tiles, so does this task, for all its steps.
  PlanTask(engine::KernelPlan plan, Isa isa, const Repetition* loop) {
    TunedPlan tuned(plan, isa, loop != nullptr);
    const auto start = std::chrono::steady_clock::now();
    routines_ = obtain_routines(tuned.sources);
    if (const std::int64_t compiled = count_new_kernels(tuned, routines_); compiled > 0) {
      count_compiles(compiled,
                     std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    for (std::size_t step = 0; step < plan.steps.size(); ++step) {
      tasks_.push_back(std::visit(
          engine::Cases{[&](engine::Kernel& kernel) {
                          return make_kernel_task(std::move(kernel), std::move(tuned.steps[step]), tuned.sources,
                                                  routines_,
                                                  loop != nullptr && loop->is_within_tiles() ? loop : nullptr);
                        },
                        [](const engine::LibraryCall& call) { return make_call_task(call); },
                        [&](Repetition& inner) { return make_loop_task(std::move(inner), isa); }},
          plan.steps[step]));
      scratch_bytes_ = std::max(scratch_bytes_, tasks_.back()->scratch_bytes());
      launches_ = checked_add(launches_, tasks_.back()->launches());
    }
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override { return scratch_bytes_; }
  [[nodiscard]] std::int64_t launches() const override { return launches_; }

  void run(const Memory& memory) const override {
    for (const std::unique_ptr<Task>& task : tasks_) {
      Interruption::poll(Interruption::current());
      task->run(memory);
    }
  }

 private:
  std::vector<CachedRoutine> routines_;
  std::vector<std::unique_ptr<Task>> tasks_;
  std::int64_t scratch_bytes_ = 0;
  std::int64_t launches_ = 0;
};

class StepByStep final : public Task {
 public:
  StepByStep(Repetition loop, Isa isa) : loop_(std::move(loop)), body_(*loop_.body, isa, &loop_) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return body_.scratch_bytes(); }
  [[nodiscard]] std::int64_t launches() const override { return checked_mul(loop_.steps, body_.launches()); }

  void run(const Memory& memory) const override {
    const std::size_t slots = loop_.inputs.size() + loop_.outputs.size();
    const std::span addresses(static_cast<void**>(alloca(slots * sizeof(void*))), slots);
    for (std::int64_t step = 0; step < loop_.steps; ++step) {
      const RunBuffers buffers = memory.buffers->for_step(loop_, step, addresses);
      body_.run({&buffers, memory.scratch});
    }
  }

 private:
  const Repetition loop_;
  const PlanTask body_;
};

std::unique_ptr<Task> make_loop_task(Repetition loop, Isa isa) {
  if (loop.is_within_tiles()) return std::make_unique<PlanTask>(*loop.body, isa, &loop);
  return std::make_unique<StepByStep>(std::move(loop), isa);
}

}  // namespace

std::unique_ptr<Task> make_plan_task(engine::KernelPlan plan, Isa isa) {
  return std::make_unique<PlanTask>(std::move(plan), isa, nullptr);
}

}  // namespace weft::runtime::cpu
