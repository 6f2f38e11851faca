#pragma once

#include <engine/indexed_graph.h>
#include <engine/plan.h>

namespace weft::engine {

/// Turns matrix products into work that fuses. Only a GPU's large ones are left to its library. Only a product's own
/// shape decides, since each form rounds in its own way.
///
///   xyz @ rotation, of depth 3     ->  x * rotation[0] + y * rotation[1] + z * rotation[2]
///   h @ v, of depth 16             ->  (h * v).sum(-1)
///   h @ w                          ->  a Dot reduction of h[:, :, None] and w[None]
///   x.t() @ g, of [32, 32]         ->  the sum of a batch of such, each on a part of the depth
IndexedGraph shape_products(IndexedGraph graph, const Target& target);

}  // namespace weft::engine
