#pragma once

#include <engine/affine.h>

#include "record/script.h"

namespace weft::frontend {

/// Any affine view, as slices, windows, a permutation, a broadcast and a flip.
///
///   result[i, j] = x[2 + 3 * j - i]   ->   x[lowest:highest + 1].unfold(0, size, 3).permute(1, 0).flip(0)
Id spell_view(Script& script, Id x, Shape source, const Shape& shape, engine::IndexMap map);

}  // namespace weft::frontend
