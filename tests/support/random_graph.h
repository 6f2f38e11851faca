// Seeded random graphs of every primitive but library calls, on int64, so that results are exact.
#pragma once

#include <engine/graph.h>
#include <weft/device.h>

namespace weft::testing {

struct RandomGraph {
  engine::Graph graph;
  std::vector<std::vector<std::int64_t>> inputs;
};

/// No tensor has more than `most_elements` elements.
RandomGraph random_graph(std::uint64_t seed, std::int64_t most_elements);

/// The outputs as a back end computes them.
std::vector<std::vector<std::int64_t>> run_on(const RandomGraph& graph, Device device);

}  // namespace weft::testing
