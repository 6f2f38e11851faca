#pragma once

#include <engine/layout.h>
#include <engine/plan.h>

namespace weft::engine {

/// An input, an output, or as a slot of the workspace, one tensor in the staging memory.
using BufferKey = std::pair<Location::Space, std::size_t>;

struct Place {
  BufferKey buffer;
  Layout layout;
};

/// The axes from the outermost in.
std::vector<std::size_t> memory_order(const Strides& strides);

/// Whether the node's elements would have the same addresses at both.
bool coincide(const Node& node, const Place& a, const Place& b);
bool overlap(const Node& a, const Place& place_of_a, const Node& b, const Place& place_of_b);

Place place_of_piece(const Node& piecewise, std::size_t piece, Place whole);
/// Where the first input has to lie for the node to be computed at `place` without moving it.
std::optional<Place> place_of_base(const Node& node, const Place& place);

/// The scatter that is the node's only piece, if it scatters into a view of the node's base.
const Node* nested_scatter(const Node& node);

}  // namespace weft::engine
