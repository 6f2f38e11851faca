// The weights that a plan's graph writes to, which carry over from each run to the next.
#pragma once

#include <weft/buffer.h>
#include <weft/files.h>

#include <functional>
#include <mutex>

namespace weft::frontend {

/// Each tensor has two buffers. A run reads one and writes the other, so a run that fails changes nothing.
class PlanState {
 public:
  /// Gets the buffers of the present values and of the next ones, in the order of their names.
  using Work = std::function<void(const std::vector<Buffer>& present, const std::vector<Buffer>& next)>;

  PlanState(const NamedTensors& values, Device device);

  /// Copies, which later runs leave alone.
  [[nodiscard]] NamedTensors values() const;

  /// Only one of these runs at a time. Once the work of advance() has succeeded, the next values are the present ones.
  void inspect(const Work& work) const;
  void advance(const Work& work);

 private:
  Device device_;
  std::vector<std::string> names_;
  std::vector<std::shared_ptr<void>> memory_;
  mutable std::mutex mutex_;
  std::vector<Buffer> present_;
  std::vector<Buffer> next_;
};

}  // namespace weft::frontend
