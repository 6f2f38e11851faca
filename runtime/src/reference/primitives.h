// One plain loop for each primitive that computes. Each fills `result`, which is row-major and not empty.
#pragma once

#include <engine/node.h>

#include "reference/array.h"

namespace weft::runtime::reference {

using Arrays = std::vector<Array>;

void compute(const engine::Elementwise& elementwise, const Arrays& inputs, const Array& result);
void compute(const engine::Scan& scan, const Arrays& inputs, const Array& result);
void compute(const engine::Reduce& reduce, const Arrays& inputs, const Array& result);
void compute(const engine::Piecewise& piecewise, const Arrays& inputs, const Array& result);
void compute(const engine::Gather& gather, const Arrays& inputs, const Array& result);
void compute(const engine::Matmul& matmul, const Arrays& inputs, const Array& result);
void compute(const engine::Sort& sort, const Arrays& inputs, const Arrays& results);
void compute(const engine::TruePositions& positions, const Arrays& inputs, const Array& result);
void compute(const engine::Scatter& kind, const Arrays& inputs, const Array& result);
void compute(const engine::Fourier& transform, const Arrays& inputs, const Array& result);

}  // namespace weft::runtime::reference
