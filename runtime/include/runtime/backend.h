#pragma once

#include <engine/plan.h>
#include <weft/device.h>

#include <memory>
#include <span>
#include <string>

namespace weft::runtime {

/// The memory of one run, all on the back end's device. No output shares a byte with another output,
/// with the workspace or with an element that is read. Two cases are exempt: an output of elementwise work alone that
/// replaces the elements it is computed from one for one, and a scatter that is in place.
struct RunBuffers {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  /// Aligned to engine::kBufferAlignment.
  void* workspace = nullptr;
  /// A CUstream, or null for the thread's current one.
  void* stream = nullptr;
  /// On the host.
  std::span<const engine::Bits> scalars = {};

  /// For any location outside scratch.
  [[nodiscard]] void* at(const engine::Location& location) const {
    using Space = engine::Location::Space;
    const void* const base = location.space == Space::Input    ? inputs[location.slot]
                             : location.space == Space::Output ? outputs[location.slot]
                                                               : workspace;
    return reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(base) + location.byte_offset);
  }

  /// Those of a loop's body at one step. `addresses` has room for its inputs and its outputs.
  [[nodiscard]] RunBuffers for_step(const engine::Repetition& loop, std::int64_t step,
                                    std::span<void*> addresses) const {
    const std::size_t count = loop.inputs.size();
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      addresses[i] = at((i < count ? loop.inputs[i] : loop.outputs[i - count]).at(step));
    }
    return {{addresses.data(), count}, addresses.subspan(count), at(loop.workspace), stream, scalars};
  }
};

/// A compiled graph. Many threads may run it at once, each with its own workspace.
class Executable {
 public:
  virtual ~Executable() = default;
  /// All that a run needs beside its inputs and outputs, scratch included.
  [[nodiscard]] virtual std::int64_t workspace_bytes() const = 0;
  /// Throws weft::Error for a fault; on a GPU, the next synchronisation does.
  virtual void run(const RunBuffers& buffers) const = 0;
};

enum class Emit : std::uint8_t { Plan, Loops, Dot, Llvm, Asm, Cuda, Ptx, Passes };

class Backend {
 public:
  virtual ~Backend() = default;

  /// Uninitialised memory, aligned to engine::kBufferAlignment. Throws weft::Error if there is none.
  virtual std::shared_ptr<void> allocate(std::int64_t bytes) = 0;
  virtual void release_idle_memory() = 0;
  virtual void copy_from_host(void* destination, const void* source, std::int64_t bytes) = 0;
  /// Synchronises first.
  virtual void copy_to_host(void* destination, const void* source, std::int64_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Throws the faults of the thread's work so far. It waits only if some of that work can fault.
  virtual void report_faults() {}
  /// For destructors: waits for all queued work, and leaves its faults to the next synchronisation.
  virtual void drain() noexcept = 0;
  /// Whether work on this stream is recorded as a CUDA graph instead of being done.
  virtual bool is_captured(void* /*stream*/) { return false; }

  /// How wide the panels are in which its matrix products like a factor (engine/products.h), or 0.
  [[nodiscard]] virtual std::int64_t panel_bytes() const { return 0; }
  virtual std::shared_ptr<const Executable> compile(const engine::Graph& graph) = 0;
  /// Needs no hardware. Throws weft::Error for a form that this back end does not have.
  virtual std::string explain(const engine::Graph& graph, Emit form) = 0;
};

/// What the back ends that compute in host memory, on the caller's time, have in common.
class HostBackend : public Backend {
 public:
  std::shared_ptr<void> allocate(std::int64_t bytes) final;
  void release_idle_memory() final;
  void copy_from_host(void* destination, const void* source, std::int64_t bytes) final;
  void copy_to_host(void* destination, const void* source, std::int64_t bytes) final;
  void synchronize() final {}
  void drain() noexcept final {}
};

/// Back ends live as long as the process, so that a global tensor may outlive everything else.
Backend& backend_of(Device device);
Backend& cpu_backend();
Backend& reference_backend();
Backend& cuda_backend(int index);

/// Pooled host memory, as Backend::allocate describes it.
std::shared_ptr<void> allocate_host(std::int64_t bytes);

}  // namespace weft::runtime
