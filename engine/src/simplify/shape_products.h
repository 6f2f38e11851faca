#pragma once

#include <engine/indexed_graph.h>
#include <engine/plan.h>

namespace weft::engine {

/// Takes small matrix products from the library, so that they fuse with their neighbours and run inside a loop's tiles.
/// Only a product's own shape decides, since each form rounds in its own way.
///
///   xyz @ rotation, of depth 3     ->  x * rotation[0] + y * rotation[1] + z * rotation[2]
///   h @ v, of depth 16             ->  (h * v).sum(-1)
///   h @ w, where w fits the cache  ->  a Dot reduction of h[:, :, None] and w[None]
IndexedGraph shape_products(IndexedGraph graph, const Target& target);

/// The lanes of a Dot run along the rows of its second factor, so this copies one whose rows are not contiguous. For a
/// loop's invariant it does so before the loop.
IndexedGraph pack_factors(IndexedGraph graph);

}  // namespace weft::engine
