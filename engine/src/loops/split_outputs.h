#pragma once

#include <engine/indexed_graph.h>
#include <engine/plan.h>

namespace weft::engine {

/// A loop that is stored writes its outputs whole. Where one is a piece of one of the graph's outputs, each piece
/// becomes an output of its own, so that the loop can write in place. `places` gets where each of the new outputs lies
/// in the old.
///
///   output cat([first[None], history])     ->     outputs first and history, one row further on
IndexedGraph split_outputs(IndexedGraph graph, std::vector<Location>* places);

}  // namespace weft::engine
