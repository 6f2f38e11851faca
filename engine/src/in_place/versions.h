// Which nodes share a buffer. Each is a version of that buffer: what it holds after one more write.
#pragma once

#include <engine/indexed_graph.h>

#include <map>
#include <set>

#include "in_place/places.h"

namespace weft::engine {

struct VersionHome {
  Place place;
  /// Whether its first input is there before it, so that only the rest has to be written.
  bool has_base = false;
};

struct Versions {
  /// In the order in which they are written.
  std::map<NodeId, VersionHome> homes;
  /// How many buffers in the staging memory they take.
  std::size_t staged = 0;
};

/// `places` has those of the inputs and their views, and `destinations` those of the outputs.
Versions find_versions(const IndexedGraph& graph, const std::vector<std::optional<Place>>& places,
                       const std::vector<Place>& destinations, const std::set<BufferKey>& donated,
                       const std::set<std::int64_t>& wasteful_sizes);

}  // namespace weft::engine
