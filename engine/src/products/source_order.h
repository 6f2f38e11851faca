// A factor that is computed from transposed tensors would be stored transposed, element by element. A product reads
// either order at little cost, so the factor is computed in the order in which its sources lie.
//
//   bands @ spectra.mT.abs()   ->  bands @ spectra.abs().mT
#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Whether the node is a little elementwise work for a single reader, on tensors that are all transposed.
bool is_computed_across_sources(const IndexedGraph& graph, NodeId id);

/// The same elements, as the transposition of that work on the tensors as they lie.
NodePtr in_order_of_sources(const NodePtr& factor);

}  // namespace weft::engine
