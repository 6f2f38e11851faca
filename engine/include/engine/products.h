// What a plan should know about the factors of its matrix products.
#pragma once

#include <engine/graph.h>

namespace weft::engine {

/// Whether a product does this node's work on its way to the multiplier, and so reads fewer bytes: a cast from half
/// precision or 8 bits to float32, or a scale on the latter.
bool is_converted_in_registers(const Node& node);

struct FixedFactors {
  /// It reads the packed factors from further input slots.
  Graph graph;
  /// One output for each of those, from the same slots as before.
  Graph packing;
};

/// Lays out the weights of products with many rows as a CPU's kernels walk them, in panels of `panel_bytes` of
/// results. That changes no bit. `is_fixed` tells for each input slot whether it is the same in every run.
///
///   x @ w.t(), w of [1536, 384]   ->  x @ p.permute(1, 0, 2).reshape(384, 1536), with p of [96, 384, 16]
FixedFactors pack_fixed_factors(const Graph& graph, const std::vector<bool>& is_fixed, std::int64_t panel_bytes);

}  // namespace weft::engine
