// Picks the order in which a scan or a reduction of floats takes its terms, as a width (see loop_ir.h). Only the
// node's own shape and the target count, so that the node rounds alike in every plan. The choice suits a row-major
// input; the passes that follow may do nothing that changes it.
//
//   x.cumsum(0), of [1000, 64]     1: there are columns for the lanes, and each goes in order
//   x.cumsum(1), x.sum(1)          16: the lanes run along the fold
#pragma once

#include <engine/plan.h>

namespace weft::engine {

/// 0 for other nodes, and for folds that give the same bits in any order.
std::int64_t fold_width(const Node& node, const Target& target);

/// Whether regrouping the terms can change the result.
bool rounds(Combiner combiner, DType dtype);

/// The elements that follow one another for each position on the axis.
std::int64_t columns_after(const Shape& shape, std::size_t axis);

}  // namespace weft::engine
