// A traced function, compiled for one arrangement of buffers.
#pragma once

#include <runtime/backend.h>

#include "plan/schedule.h"

namespace weft::frontend {

class Variant {
 public:
  Variant(const Trace& trace, const std::vector<TensorSpec>& inputs, Arrangement arrangement, Device device);

  [[nodiscard]] bool fits(const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs,
                          const std::vector<InPlace>& shared) const;
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  [[nodiscard]] const std::vector<Step>& steps() const { return schedule_.steps; }

  /// `slots` has all of a step's slots but the last.
  void run(std::vector<const void*> slots, void* workspace, void* stream) const;

 private:
  Arrangement arrangement_;
  Schedule schedule_;
  std::vector<std::shared_ptr<const runtime::Executable>> executables_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace weft::frontend
