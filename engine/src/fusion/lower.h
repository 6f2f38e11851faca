#pragma once

#include "fusion/inline_nodes.h"
#include "stage.h"

namespace weft::engine {

/// Writes the loop IR for what inlining decided. The stages come out with writers before readers.
///
///   cat([ones(1), x]).cumprod(0)     v0 = within i0 [1, n)
///                                    v1 = load x[i0 - 1] if v0
///                                    v2 = where v0, v1, 1
///                                    v3 = scan product v2
///                                    store out[i0] = v3
std::vector<Stage> lower(const IndexedGraph& graph, Inlining inlining);

}  // namespace weft::engine
