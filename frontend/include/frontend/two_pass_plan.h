// A graph file as one op of a host that has its own autograd: a forward plan, and backward plans that Weft's gradient
// rules make of the same graph. All run on the host's buffers.
#pragma once

#include <weft/plan.h>

#include <optional>
#include <span>

namespace weft::frontend {

/// Inputs and outputs go in the order that GraphFile::bind was given.
struct TwoPassOptions {
  std::vector<Strides> input_strides;
  /// The graph must give these dtypes and shapes.
  std::vector<TensorSpec> outputs;
  /// The inputs that the graph writes to. An output that turns out to be tracked needs a buffer of its own after all,
  /// so that the host can record the write.
  std::vector<InPlace> in_place;
  /// The inputs that want a gradient.
  std::vector<std::size_t> parameters;
  /// The inputs that may be written to before the backward pass, which therefore reads copies.
  std::vector<std::size_t> unsteady;
  Device device = Device::cpu();
};

/// The address of each first element. Nothing checks what lies there.
using Addresses = std::span<void* const>;

struct PassContext {
  /// Of saved_bytes(). A forward pass and the backward passes after it are given the same, and the same start.
  void* saved = nullptr;
  std::uint64_t random_start = 0;
  /// On a GPU, where a pass returns once its work is queued, unless that work can fault.
  void* stream = nullptr;
  /// On a GPU, of the pass's workspace_bytes(). The CPU takes one from its pool, whose pages stay mapped.
  void* workspace = nullptr;
};

class BackwardPlan;

class TwoPassPlan {
 public:
  /// Throws weft::Error if Weft cannot plan the graph, or has no gradient for it.
  TwoPassPlan(const GraphFile& graph, TwoPassOptions options);

  /// The outputs that depend on a parameter.
  [[nodiscard]] const std::vector<std::size_t>& tracked_outputs() const;
  /// The inputs that a backward pass reads.
  [[nodiscard]] const std::vector<std::size_t>& kept_inputs() const;
  [[nodiscard]] std::int64_t saved_bytes() const;
  [[nodiscard]] bool is_random() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] std::size_t workspace_bytes() const;

  /// Whether a written input shares memory with another, or with itself. The plan takes all for separate.
  [[nodiscard]] bool writes_to_shared_memory(Addresses inputs) const;
  void run(Addresses inputs, Addresses outputs, PassContext context) const;

  /// `arriving` has the strides of the gradient of each tracked output, or nothing where none arrives. `leaving` has
  /// those of each parameter's.
  [[nodiscard]] BackwardPlan backward(const std::vector<std::optional<Strides>>& arriving,
                                      const std::vector<Strides>& leaving) const;

 private:
  friend class BackwardPlan;
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

class BackwardPlan {
 public:
  /// The positions, among the parameters, of those that get a gradient.
  [[nodiscard]] const std::vector<std::size_t>& reached() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] std::size_t workspace_bytes() const;
  /// Takes the kept inputs, the gradients that arrive, and one buffer for each parameter that is reached.
  void run(Addresses kept, Addresses arriving, Addresses leaving, PassContext context) const;

 private:
  friend class TwoPassPlan;
  struct Impl;
  explicit BackwardPlan(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<const Impl> impl_;
};

}  // namespace weft::frontend
