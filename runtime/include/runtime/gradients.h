// engine/gradient.h, for live nodes.
#pragma once

#include <engine/gradient.h>

namespace weft::runtime {

engine::NodeList gradients(std::span<const engine::Seed> seeds, std::span<const engine::OriginPtr> targets,
                           const engine::BackwardOptions& options);

}  // namespace weft::runtime
