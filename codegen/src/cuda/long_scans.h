// Spreads a few very long scans over many blocks, with no block waiting for another:
//
//   cumsum(x)  ->  chunks = reshape(float64(x), [n, length])
//                  carries = cumsum(cat(0, sum(chunks, 1)[:-1]))
//                  reshape(float32(carries + cumsum(chunks, 1)))
//
// Each scan of a chain is split by itself, so each has the true totals of the one before. Floating-point products and
// linear scans stay whole, since the product of a chunk may overflow where the scan in order does not.
#pragma once

#include <engine/graph.h>

namespace weft::codegen::cuda {

engine::Graph split_long_scans(const engine::Graph& graph);

}  // namespace weft::codegen::cuda
