#pragma once

#include <engine/indexed_graph.h>
#include <engine/plan.h>

namespace weft::engine {

/// Adds the copies that a Dot needs of its factors. A uniform one gets an element in memory. A second factor whose rows
/// are not contiguous is transposed if a loop would do that at every step, or if a GPU's threads run along those rows.
IndexedGraph store_factors(IndexedGraph graph, const Target& target);

}  // namespace weft::engine
