#pragma once

#include <engine/node.h>

#include <span>
#include <vector>

namespace weft::engine {

struct Output {
  NodePtr node;
  /// Of the buffer that receives it. Empty stands for row-major.
  Strides strides = {};
};

/// A computation that is cut loose from its tensors: it has Input nodes and no Data, and nothing changes it.
/// A run supplies one buffer for each input slot and one for each output.
struct Graph {
  std::vector<Output> outputs;

  [[nodiscard]] std::vector<NodePtr> roots() const;
};

/// Every node that the roots need, once, after its inputs.
std::vector<NodePtr> topological_order(std::span<const NodePtr> roots);

}  // namespace weft::engine
