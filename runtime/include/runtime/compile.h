// From a captured graph to something that runs: lazy tensors and plans both come this way.
#pragma once

#include <engine/phases.h>
#include <runtime/backend.h>

namespace weft::runtime {

/// Each donated input must start at its output's address in every run. Phases that were compiled lately are reused.
std::shared_ptr<const Executable> compile(engine::Graph graph, std::span<const engine::Donation> donations,
                                          Device device);

/// What such a run does. Needs no hardware.
std::string explain(const engine::Graph& graph, std::span<const engine::Donation> donations, Device device, Emit form);

}  // namespace weft::runtime
