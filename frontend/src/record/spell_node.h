#pragma once

#include <engine/node.h>

#include "record/script.h"

namespace weft::frontend {

/// Adds calls of PyTorch's ops that give exactly the value of a node, which is no Data, Input or Loop.
Id spell_node(Script& script, const engine::Node& node, const std::vector<Id>& inputs);

Value literal_from_bits(engine::Bits bits, DType dtype);

}  // namespace weft::frontend
