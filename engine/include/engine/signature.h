#pragma once

#include <engine/node.h>

#include <cstdint>
#include <vector>

namespace weft::engine {

/// Numbers that identify a node or a graph, for use as a key.
using Signature = std::vector<std::int64_t>;

struct SignatureHash {
  std::size_t operator()(const Signature& signature) const;
};

/// Appends all that defines the node, apart from which inputs it has and, for Data, which memory.
void append_signature(const Node& node, Signature& signature);

}  // namespace weft::engine
