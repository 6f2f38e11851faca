// Spreads a few very long scans over many tiles, with no tile waiting for another:
//
//   cumsum(x)  ->  chunks = reshape(float64(x), [n, length])
//                  carries = cumsum(cat(0, sum(chunks, 1)[:-1]))
//                  reshape(float32(carries + cumsum(chunks, 1)))
//
// Each scan of a chain is split by itself, so each has the true totals of the one before. Floating-point products and
// linear scans stay whole, since the product of a chunk may overflow where the scan in order does not.
#pragma once

#include <engine/indexed_graph.h>
#include <engine/plan.h>

namespace weft::engine {

IndexedGraph split_long_scans(IndexedGraph graph, const Target& target);

}  // namespace weft::engine
