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
void compute(const engine::Call& call, const Arrays& inputs, const Array& result);

}  // namespace weft::runtime::reference
