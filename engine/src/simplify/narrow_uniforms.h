#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// A scatter reads its operands from memory, with any strides. So where one has the same value everywhere, one element
/// is stored in place of all.
///
///   scatter(zeros[k], index, ones[n])  ->  scatter(broadcast(zeros[1]), index, broadcast(ones[1]))
IndexedGraph narrow_uniforms(IndexedGraph graph);

}  // namespace weft::engine
