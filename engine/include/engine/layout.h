#pragma once

#include <engine/node.h>

#include <optional>

namespace weft::engine {

/// Where a tensor's elements lie in a buffer.
struct Layout {
  std::int64_t offset = 0;
  Strides strides;
};

/// The layout of a View or a Reshape, given that of its input. Some reshapes have none.
std::optional<Layout> layout_through(const Node& node, const Layout& input);

}  // namespace weft::engine
