// Small writes and appends that change an evaluated tensor's buffer rather than copy it.
#pragma once

#include "pending_work.h"

namespace weft::runtime {

/// The tensors in the work that are an evaluated tensor with a few small pieces over it or after it.
/// Needs the lock on graphs.
std::vector<engine::NodePtr> find_patched(const PendingWork& work);

/// Turns such a node into Data by writing only its pieces, unless something else could see the change.
void patch(const engine::NodePtr& node, Device device);

}  // namespace weft::runtime
