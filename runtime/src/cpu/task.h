#pragma once

#include <engine/plan.h>
#include <runtime/backend.h>

#include <cstddef>

namespace weft::runtime::cpu {

/// Where the locations of a plan lie during one run.
struct Memory {
  const RunBuffers* buffers = nullptr;
  /// The running task's own part of the workspace, or one worker's share of that.
  std::byte* scratch = nullptr;

  [[nodiscard]] std::byte* at(const engine::Location& location) const {
    const bool is_scratch = location.space == engine::Location::Space::Scratch;
    return is_scratch ? scratch + location.byte_offset : static_cast<std::byte*>(buffers->at(location));
  }
};

/// One step of a plan, ready to run. It allocates nothing.
class Task {
 public:
  virtual ~Task() = default;
  /// For all its workers together.
  [[nodiscard]] virtual std::int64_t scratch_bytes() const = 0;
  [[nodiscard]] virtual std::int64_t launches() const { return 1; }
  virtual void run(const Memory& memory) const = 0;
};

std::unique_ptr<Task> make_task(const engine::Sort& sort, engine::LibraryCall call);
std::unique_ptr<Task> make_task(const engine::TruePositions& positions, engine::LibraryCall call);
std::unique_ptr<Task> make_task(const engine::Scatter& scatter, engine::LibraryCall call);
std::unique_ptr<Task> make_task(const engine::Fourier& transform, engine::LibraryCall call);

/// The offset, in elements, of the `position`th point in row-major order over the operand's first `axes` axes.
inline std::int64_t offset_of(const engine::CallOperand& operand, std::size_t axes, std::int64_t position) {
  std::int64_t offset = 0;
  for (std::size_t axis = axes; axis-- > 0; position /= operand.shape[axis]) {
    offset += position % operand.shape[axis] * operand.strides[axis];
  }
  return offset;
}

/// Calls `use` with a zero of the unsigned type that is as wide as the dtype.
template <class Use>
void with_bits_of(DType dtype, Use use) {
  const std::int64_t bytes = size_of(dtype);
  if (bytes == 1) return use(std::uint8_t{});
  if (bytes == 2) return use(std::uint16_t{});
  if (bytes == 4) return use(std::uint32_t{});
  use(std::uint64_t{});
}

}  // namespace weft::runtime::cpu
