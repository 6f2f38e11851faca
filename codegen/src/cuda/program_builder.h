#pragma once

#include <unordered_map>

#include "cuda/emit.h"

namespace weft::codegen::cuda {

/// Collects commands. The workspace is a stack: what a step takes from it is free again after that step.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(Alignment alignment) : alignment_(alignment) {}

  void add_plan(const engine::KernelPlan& plan);
  /// Computes nodes into row-major memory. Their input slots stand for the operands.
  void add_graph(const std::vector<engine::NodePtr>& nodes, std::span<const engine::CallOperand> operands,
                 std::span<const engine::Location> results);
  /// A thread for each item, unless the routine sorts in shared memory.
  void add_routine(Routine routine, DType element, std::int64_t items, std::initializer_list<engine::Location> pointers,
                   std::initializer_list<std::int64_t> numbers);
  void add_product(const MatrixProduct& product);
  void add_fourier(const FourierBatch& batch, engine::Location source, engine::Location result);

  engine::Location take_workspace(std::int64_t bytes);
  /// Whether inputs and outputs are slices of a loop, some of which lie off the alignment of their buffers.
  [[nodiscard]] bool has_unaligned_slices() const { return has_unaligned_slices_; }
  /// Whether it is sure to be a multiple of kPackBytes.
  [[nodiscard]] bool is_aligned(const engine::Location& location) const;
  Program finish() && { return std::move(program_); }

 private:
  void add_launch(Emitted emitted);
  void add_loop(const engine::Repetition& loop);

  Alignment alignment_;
  bool has_unaligned_slices_ = false;
  Program program_;
  std::unordered_map<std::string, std::size_t> known_sources_;
  std::int64_t workspace_top_ = 0;
};

/// Turns a library call into kernels of its own, around which fused kernels do the plain work.
void add_library_call(const engine::LibraryCall& call, ProgramBuilder& builder);

}  // namespace weft::codegen::cuda
