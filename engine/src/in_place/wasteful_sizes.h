#pragma once

#include <engine/indexed_graph.h>

#include <set>

namespace weft::engine {

/// The element counts of the tensors whose writes fusion would serve badly. It serves a chain well if each read sees
/// one earlier piece, since the pieces are then put together once, at the end.
///
///   o[t] = f(o[t - 1])                    fused
///   o[a:a + 32, b:b + 32] += 1            reads straddle pieces, so each version would be stored whole
///   w[:, k + 1:] -= f(w[:, k])            each piece would live until the end, though little of it shows
std::set<std::int64_t> find_wasteful_sizes(const IndexedGraph& graph);

/// Whether the node is a write to such a tensor.
bool is_wasteful(const Node& node, const std::set<std::int64_t>& sizes);

}  // namespace weft::engine
