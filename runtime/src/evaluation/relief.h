// Evaluation that nobody asked for, which keeps pending work within its budget.
#pragma once

#include <engine/node.h>
#include <weft/device.h>

#include <span>

namespace weft::runtime {

/// Looks at all pending work, if enough has been built or allocated since the last look.
void relieve_if_due();

/// Counts the strides between looks from now, so that like work which follows is cut at the same places.
void restart_strides();

/// Whether this thread has a KeepPending.
bool keeps_pending();

/// Evaluates the nodes together, and tells whether that worked. An error is kept for whoever asks for their values.
bool try_to_evaluate(std::span<const engine::NodePtr> nodes, Device device);

}  // namespace weft::runtime
