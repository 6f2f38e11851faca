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

/// Appends all that would define the node if it had this primitive, apart from which inputs it has and, for Data,
/// which storage.
void append_signature(const Node& node, const Primitive& primitive, Signature& signature);

}  // namespace weft::engine
