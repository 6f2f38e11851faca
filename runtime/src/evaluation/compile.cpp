#include <engine/float_mode.h>
#include <engine/passes.h>
#include <engine/rolling.h>
#include <fmt/core.h>
#include <runtime/compile.h>
#include <runtime/counters.h>

#include <algorithm>

#include "evaluation/executable_cache.h"
#include "evaluation/live_nodes.h"

namespace weft::runtime {
namespace {

// The reference evaluator is what the others are checked against, so it gets the graph as it was built.
engine::Graph rolled_for(Device device, const engine::Graph& graph, engine::RollingReport* report = nullptr) {
  return device == Device::reference() ? graph : roll_loops(graph, report);
}

engine::Phases phases_of(const engine::Graph& graph, std::span<const engine::Donation> donations, Device device) {
  using enum engine::InPlaceChains;
  return split_into_phases(graph, donations, device == Device::reference() ? Donated : DonatedAndWasteful);
}

std::shared_ptr<const Executable> executable_for(engine::PhaseGraph phase, Device device) {
  const std::size_t words = phase.signature.size();
  ExecutableKey key(std::move(phase.signature), device);
  GraphLock lock = lock_graphs();
  std::shared_ptr<const Executable> executable = key.find();
  lock.unlock();
  if (executable) return executable;
  count_planned_graph();
  executable = backend_of(device).compile(phase.graph);
  std::move(key).insert(executable, words);
  return executable;
}

/// The workspace is the staging memory, and then that of the phase which is running.
class PhasedExecutable final : public Executable {
 public:
  PhasedExecutable(engine::Phases phases, Device device)
      : phases_(std::move(phases.in_order)), staging_bytes_(phases.staging_bytes) {
    for (const engine::Phase& phase : phases_)
      words_ += sizeof(phase) / sizeof(std::int64_t) + phase.inputs.size() + phase.outputs.size();
    for (engine::PhaseGraph& graph : phases.graphs) {
      words_ += graph.signature.size();
      executables_.push_back(executable_for(std::move(graph), device));
      phase_bytes_ = std::max(phase_bytes_, executables_.back()->workspace_bytes());
    }
  }

  /// Its size, for the cache.
  [[nodiscard]] std::size_t words() const { return words_; }
  [[nodiscard]] std::int64_t workspace_bytes() const override { return checked_add(staging_bytes_, phase_bytes_); }

  void run(const RunBuffers& buffers) const override {
    SmallVector<const void*, 16> inputs;
    SmallVector<void*, 8> outputs;
    SmallVector<engine::Bits, 16> scalars;
    // No allocation may fail between two phases, when a donated buffer is half written.
    for (const engine::Phase& phase : phases_) {
      inputs.reserve(phase.inputs.size());
      outputs.reserve(phase.outputs.size());
      scalars.reserve(phase.scalars.size());
    }
    for (const engine::Phase& phase : phases_) {
      inputs.resize(phase.inputs.size());
      outputs.resize(phase.outputs.size());
      scalars.resize(phase.scalars.size());
      const auto address = [&](const engine::Location& location) { return buffers.at(location); };
      std::ranges::transform(phase.inputs, inputs.begin(), address);
      std::ranges::transform(phase.outputs, outputs.begin(), address);
      std::ranges::transform(phase.scalars, scalars.begin(), [&](std::size_t slot) { return buffers.scalars[slot]; });
      void* const workspace = address({engine::Location::Space::Workspace, 0, staging_bytes_});
      executables_[phase.graph]->run({inputs, outputs, workspace, buffers.stream, scalars});
    }
  }

 private:
  std::vector<engine::Phase> phases_;
  std::vector<std::shared_ptr<const Executable>> executables_;
  std::int64_t staging_bytes_;
  std::int64_t phase_bytes_ = 0;
  std::size_t words_ = 0;
};

std::string explain_phases(const engine::Graph& graph, std::span<const engine::Donation> donations, Device device,
                           Emit form) {
  const engine::Phases phases = phases_of(graph, donations, device);
  Backend& backend = backend_of(device);
  if (phases.in_order.size() <= 1) return backend.explain(phases.graphs.empty() ? graph : phases.graphs[0].graph, form);

  std::vector<std::size_t> runs(phases.graphs.size());
  for (const engine::Phase& phase : phases.in_order) ++runs[phase.graph];
  const bool is_prose = form == Emit::Plan || form == Emit::Loops || form == Emit::Passes;
  std::string text;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (i > 0) text += '\n';
    if (is_prose) text += fmt::format("phase {}{}\n", i + 1, runs[i] > 1 ? fmt::format(", run {} times", runs[i]) : "");
    text += backend.explain(phases.graphs[i].graph, form);
  }
  return text;
}

std::shared_ptr<const PhasedExecutable> compile_phases(engine::Graph graph, std::span<const engine::Donation> donations,
                                                       Device device) {
  const DefaultFloatMode mode;
  graph = rolled_for(device, graph);
  engine::Phases phases = phases_of(graph, donations, device);
  graph = {};  // Planning a long graph needs the memory.
  return std::make_shared<PhasedExecutable>(std::move(phases), device);
}

}  // namespace

std::shared_ptr<const Executable> compile(engine::Graph graph, std::span<const engine::Donation> donations,
                                          Device device) {
  return compile_phases(std::move(graph), donations, device);
}

std::shared_ptr<const Executable> compile_into_cache(engine::Graph graph, std::span<const engine::Donation> donations,
                                                     Device device, ExecutableKey key) {
  const std::shared_ptr<const PhasedExecutable> executable = compile_phases(std::move(graph), donations, device);
  std::move(key).insert(executable, executable->words());
  return executable;
}

std::string explain(const engine::Graph& graph, std::span<const engine::Donation> donations, Device device, Emit form) {
  const DefaultFloatMode mode;
  engine::RollingReport report;
  engine::Graph rolled;
  const auto roll = [&] { rolled = rolled_for(device, graph, &report); };
  std::string text;
  if (form == Emit::Passes && device != Device::reference()) {
    text = engine::describe_passes([&](const engine::PassObserver& observer) {
      observer("as captured", engine::IndexedGraph(graph));
      roll();
      observer("roll_loops", engine::IndexedGraph(rolled));
    });
  } else {
    roll();
  }
  if (form == Emit::Plan || form == Emit::Passes) {
    for (const std::string& note : report.notes) text += note + '\n';
  }
  return text + explain_phases(rolled, donations, device, form);
}

}  // namespace weft::runtime
