// Which NaN an instruction gives depends on the order of its operands, which a compiler picks anew in each kernel.
// No op tells NaNs apart, so it is enough to settle those that can reach an output. Values that are only moved keep
// their bits.
//
//   store where(c, x, exp(y) * 2)     ->     store where(c, x, one_nan(exp(y) * 2))
#pragma once

#include <engine/indexed_graph.h>
#include <engine/loop_ir.h>

namespace weft::engine {

/// For each node, whether the bits of its NaNs can reach an output.
std::vector<bool> find_shown_nodes(const IndexedGraph& graph);

/// For the body that stores such a node.
void settle_nans(Body& body);

}  // namespace weft::engine
