#pragma once

#include <engine/node.h>
#include <weft/device.h>

#include <span>

namespace weft::runtime {

/// A backward pass, which began at the birth `start`, has built these gradients.
void note_backward(std::uint64_t start, std::span<const engine::NodePtr> totals,
                   std::span<const std::pair<engine::NodePtr, Device>> losses);

/// Evaluates this thread's step (runtime/gradients.h), if a parameter was updated since that was last done.
void finish_training_step();

}  // namespace weft::runtime
