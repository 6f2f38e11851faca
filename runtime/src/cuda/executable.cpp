#include "cuda/executable.h"

#include <engine/float_mode.h>
#include <runtime/counters.h>

#include <algorithm>
#include <array>
#include <deque>

#include "cpu/threads.h"
#include "cuda/capture.h"
#include "cuda/fft.h"

namespace weft::runtime::cuda {
namespace {

using codegen::cuda::Alignment;
using codegen::cuda::Command;
using codegen::cuda::Launch;
using codegen::cuda::MatrixProduct;

constexpr double kCyclesToCompile = 3e8;

struct LoadedProgram {
  LoadedProgram(const engine::Graph& graph, Alignment alignment, Card& card) {
    codegen::cuda::Program program = codegen::cuda::make_program(graph, alignment);
    const std::int64_t count = std::ssize(program.sources);
    kernels.resize(program.sources.size());
    cpu::parallel_for(count, cpu::workers_for(count, kCyclesToCompile * static_cast<double>(count)),
                      [&](int /*worker*/, std::size_t begin, std::size_t end) {
                        for (std::size_t k = begin; k < end; ++k)
                          kernels[k] = card.kernels.get(card.context, program.sources[k]);
                      });
    commands = std::move(program.commands);
    workspace_bytes = library_workspace.byte_offset = program.workspace_bytes;
    const Context::Current current(card.context);
    const BesideCapture allowed;
    if (program.multiplies_matrices) {
      card.blas.prepare();
      workspace_bytes = checked_add(program.workspace_bytes, card.blas.workspace_bytes());
    }
    for (const codegen::cuda::FourierBatch& batch : program.fourier_batches) {
      const FftPlan& plan = fft_plans.emplace_back(batch, card.context);
      workspace_bytes = std::max(workspace_bytes, checked_add(program.workspace_bytes, plan.workspace_bytes()));
    }
  }

  std::vector<LoadedKernel> kernels;
  std::vector<Command> commands;
  std::deque<FftPlan> fft_plans;
  engine::Location library_workspace{engine::Location::Space::Workspace};
  std::int64_t workspace_bytes = 0;
};

/// Puts the commands of one run on its stream.
class Enqueuer {
 public:
  Enqueuer(const LoadedProgram& program, const RunBuffers& buffers, Card& card)
      : program_(program),
        buffers_(buffers),
        library_workspace_(buffers.at(program.library_workspace)),
        card_(card),
        stream_(buffers.stream != nullptr ? buffers.stream : card.context.stream()),
        graph_(capturing_graph(stream_)) {}

  [[nodiscard]] Handle graph() const { return graph_; }

  void enqueue(const std::vector<Command>& commands) {
    for (const Command& command : commands) std::visit(*this, command);
  }

  void operator()(const codegen::cuda::Repeat& repeat) {
    const RunBuffers outer = buffers_;
    SmallVector<void*, 32> addresses(repeat.loop.inputs.size() + repeat.loop.outputs.size());
    for (std::int64_t step = 0; step < repeat.loop.steps; ++step) {
      buffers_ = outer.for_step(repeat.loop, step, addresses);
      enqueue(repeat.commands);
    }
    buffers_ = outer;
  }

  void operator()(const Launch& launch) {
    count_kernels(1);
    words_ = launch.table.words;
    for (const auto& [word, space, slot] : launch.table.relocations) {
      words_[word] += reinterpret_cast<std::intptr_t>(buffers_.at({space, slot, 0}));
    }
    for (const auto& [word, slot] : launch.table.supplied)
      words_[word] = static_cast<std::int64_t>(buffers_.scalars[slot]);
    void* table = launch.table_in_memory ? buffers_.at(*launch.table_in_memory) : nullptr;
    if (table != nullptr) copy_table(table);
    void* const parameter = table != nullptr ? static_cast<void*>(&table) : words_.data();
    if (!launch.can_fault) return launch_blocks(launch, parameter, nullptr);
    if (graph_ != nullptr) return launch_blocks(launch, parameter, card_.context.fault_record_of_replays());
    card_.context.with_fault_record(stream_, [&](void* fault) { launch_blocks(launch, parameter, fault); });
  }

  void operator()(const MatrixProduct& product) const {
    count_kernels(1);
    card_.blas.multiply(product,
                        {buffers_.at(product.left.location), buffers_.at(product.right.location),
                         buffers_.at(product.result), library_workspace_},
                        stream_);
  }

  void operator()(const codegen::cuda::FourierCall& call) const {
    count_kernels(1);
    program_.fft_plans[call.batch].run(buffers_.at(call.source), buffers_.at(call.result), library_workspace_, stream_);
  }

 private:
  /// The driver takes its own copy of unpinned memory before the call returns, but each replay reads the original.
  void copy_table(void* destination) const {
    const std::int64_t* source = words_.data();
    if (graph_ != nullptr) {
      const auto lasting = std::make_shared<std::vector<std::int64_t>>(words_);
      keep_with_graph(graph_, lasting);
      source = lasting->data();
    }
    driver().copy_to_device(destination, source, words_.size() * sizeof(std::int64_t), stream_);
  }

  void launch_blocks(const Launch& launch, void* table, void* fault) const {
    const std::int64_t limit = card_.context.max_blocks();
    for (std::int64_t first = 0; first < launch.blocks; first += limit) {
      std::array<void*, 3> parameters{table, static_cast<void*>(&fault), &first};
      driver().launch(program_.kernels[launch.source].function(),
                      static_cast<unsigned>(std::min(limit, launch.blocks - first)), 1, 1,
                      static_cast<unsigned>(launch.threads), 1, 1, static_cast<unsigned>(launch.shared_bytes), stream_,
                      parameters.data(), nullptr);
    }
  }

  const LoadedProgram& program_;
  RunBuffers buffers_;
  void* library_workspace_;
  Card& card_;
  Handle stream_;
  /// Null unless the stream is being captured.
  Handle graph_;
  std::vector<std::int64_t> words_;
};

class CudaExecutable final : public Executable, public std::enable_shared_from_this<CudaExecutable> {
 public:
  CudaExecutable(const engine::Graph& graph, Card& card)
      : graph_(graph), card_(card), usual_(graph, Alignment::Packs, card) {}

  [[nodiscard]] std::int64_t workspace_bytes() const override { return usual_.workspace_bytes; }

  void run(const RunBuffers& buffers) const override {
    const DefaultFloatMode mode;
    const auto is_aligned = [](const void* base) {
      return reinterpret_cast<std::intptr_t>(base) % codegen::cuda::kPackBytes == 0;
    };
    const bool all_aligned =
        std::ranges::all_of(buffers.inputs, is_aligned) && std::ranges::all_of(buffers.outputs, is_aligned);
    const LoadedProgram& program = all_aligned ? usual_ : unaligned();
    const Context::Current current(card_.context);
    Enqueuer enqueuer(program, buffers, card_);
    if (enqueuer.graph() != nullptr) keep_with_graph(enqueuer.graph(), shared_from_this());
    enqueuer.enqueue(program.commands);
  }

 private:
  /// Only a caller's own buffers can need it, so it is compiled when they do.
  const LoadedProgram& unaligned() const {
    const std::scoped_lock lock(mutex_);
    if (!unaligned_) unaligned_.emplace(graph_, Alignment::Elements, card_);
    return *unaligned_;
  }

  engine::Graph graph_;
  Card& card_;
  LoadedProgram usual_;
  mutable std::mutex mutex_;
  mutable std::optional<LoadedProgram> unaligned_;
};

}  // namespace

std::shared_ptr<const Executable> make_executable(const engine::Graph& graph, Card& card) {
  return std::make_shared<CudaExecutable>(graph, card);
}

}  // namespace weft::runtime::cuda
