// Calls a function on tensors that have no values, to learn its graph.
#pragma once

#include <engine/graph.h>
#include <weft/function.h>

namespace weft::frontend {

struct Trace {
  /// Without strides.
  std::vector<TensorSpec> outputs;
  /// One for each output. The first slots are the function's inputs, whole and row-major; `captured` has the rest.
  std::vector<engine::NodePtr> roots;
  std::vector<std::shared_ptr<void>> captured;
};

/// What becomes of costly work that does not depend on the inputs.
enum class KnownWork : std::uint8_t { DoNow, Keep };

Trace trace(const Function& function, const std::vector<TensorSpec>& inputs, Device device, KnownWork known_work);

/// Copies the roots of a captured graph, with other nodes in place of some. `replacement` gives null to keep a node,
/// and never sees what lies only under nodes that it replaced.
std::vector<engine::NodePtr> substitute(std::span<const engine::NodePtr> roots,
                                        const std::function<engine::NodePtr(const engine::NodePtr&)>& replacement);

}  // namespace weft::frontend
