#pragma once

#include <engine/node.h>

#include <vector>

namespace weft::engine {

struct Output {
  NodePtr node;
  /// Of the buffer that receives it. Empty stands for row-major.
  Strides strides = {};
};

/// A computation that is cut loose from its tensors: it has Input and Scalar nodes and no Data, and nothing changes it.
/// A run supplies one buffer for each input slot and for each output, and the bits for each scalar slot.
struct Graph {
  std::vector<Output> outputs;
};

}  // namespace weft::engine
