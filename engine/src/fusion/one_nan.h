// Which NaN an instruction gives depends on the order of its operands, which a compiler picks anew in each kernel.
// No op tells NaNs apart, so it is enough to settle those that can reach memory. Values that are only moved keep
// their bits.
//
//   store where(c, x, exp(y) * 2)     ->     store where(c, x, one_nan(exp(y) * 2))
#pragma once

#include <engine/loop_ir.h>

namespace weft::engine {

void settle_nans(Body& body);

}  // namespace weft::engine
