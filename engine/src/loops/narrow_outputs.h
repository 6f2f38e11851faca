#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Where views read little of a loop's output, the loop gets results for those alone.
///
///   history[-1]       ->  one more state, which no step reads
///   history[:, 3]     ->  an output of h[3], unless the loop is pointwise, and so runs only where it is read
IndexedGraph narrow_outputs(IndexedGraph graph);

}  // namespace weft::engine
