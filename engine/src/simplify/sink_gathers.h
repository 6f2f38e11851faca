#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Where a gather picks few elements of an elementwise result, it picks from the operands instead, so that the rest
/// are never computed.
///
///   (x - x.logsumexp(1, keepdim=True)).gather(1, i)   ->  x.gather(1, i) - x.logsumexp(1, keepdim=True)
///   (table * scale)[rows]                             ->  table[rows] * scale
IndexedGraph sink_gathers(IndexedGraph graph);

}  // namespace weft::engine
