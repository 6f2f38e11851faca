// A traced function, compiled for one arrangement of buffers.
#pragma once

#include <runtime/compile.h>
#include <weft/plan.h>

#include "plan/trace.h"

namespace weft::frontend {

struct Arrangement {
  std::vector<Strides> input_strides;
  std::vector<Strides> output_strides;
  /// Ordered by output, and then by input.
  std::vector<InPlace> shared;
};

class Variant {
 public:
  /// The trace must outlive it.
  Variant(const Trace& trace, const std::vector<TensorSpec>& inputs, Arrangement arrangement, Device device);

  [[nodiscard]] bool fits(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs,
                          const std::vector<InPlace>& shared) const;
  [[nodiscard]] std::size_t workspace_bytes() const;
  [[nodiscard]] std::string explain(Device device, runtime::Emit form) const;

  void run(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs, void* workspace,
           void* stream) const;
  /// Takes the address of each first element. Random numbers start at `random_start`.
  void run(std::span<const void* const> inputs, std::span<void* const> outputs, void* workspace, void* stream,
           std::uint64_t random_start) const;

 private:
  const Trace& trace_;
  Device device_;
  Arrangement arrangement_;
  engine::Graph graph_;
  std::vector<engine::Donation> donations_;
  std::shared_ptr<const runtime::Executable> executable_;
};

}  // namespace weft::frontend
