#pragma once

#include <engine/node.h>
#include <weft/device.h>

namespace weft::runtime {

/// Turns a small write into Data by writing only its pieces, unless something else could see the change.
void write_in_place(const engine::NodePtr& node, Device device);

}  // namespace weft::runtime
