// engine/gradient.h for live nodes, and the steps of a training loop.
//
// A step is a forward pass, a backward pass and the updates that follow. It is evaluated whole, as soon as an updated
// parameter is used again or any value is asked for. So each step of a loop is the same graph, which is planned once,
// and no step waits on the work of the one before. Each thread has its own.
#pragma once

#include <engine/gradient.h>
#include <weft/device.h>

namespace weft::runtime {

/// `losses` are stored with the step, if anything still wants them then.
engine::NodeList gradients(std::span<const engine::Seed> seeds, std::span<const engine::OriginPtr> targets,
                           const engine::BackwardOptions& options,
                           std::span<const std::pair<engine::NodePtr, Device>> losses);

/// A parameter has a new value.
void note_update(Device device);
/// A parameter is about to be used. If its value is newer than the backward pass, that ends the step.
void note_use(const engine::Node& parameter);

engine::NodePtr as_row_update(const engine::NodePtr& update);

}  // namespace weft::runtime
