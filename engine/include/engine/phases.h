// Writing in place. A graph is functional: each write makes a new tensor. This pass lets a chain of writes share one
// buffer, and cuts the graph into phases such that whatever reads an old element runs before that is replaced.
//
//   cache[:, t] = x @ w;  y = f(cache)     ->  1. the slice of cache = x @ w     2. y = f(cache)
//   a[1:] += a[:-1]                        ->  1. staging = a[1:] + a[:-1]       2. a[1:] = staging
//
// It does so where the caller donates an input's buffer to an output, and for a long chain that would be copied again
// and again. Any other graph is one phase.
#pragma once

#include <engine/plan.h>
#include <engine/signature.h>

namespace weft::engine {

/// The output's buffer starts at the input's address. Their shapes, strides and dtypes may differ.
struct Donation {
  std::size_t input = 0;
  std::size_t output = 0;
};

/// A graph for make_plan. Where its elements lie and what its scalars are is no part of it, so like phases share one.
struct PhaseGraph {
  Graph graph;
  Signature signature;
};

struct Phase {
  /// A position in Phases::graphs.
  std::size_t graph = 0;
  /// For each of that graph's slots. The workspace is the staging memory.
  std::vector<Location> inputs = {};
  std::vector<Location> outputs = {};
  /// The slots of the whole graph's scalars.
  std::vector<std::size_t> scalars = {};
};

struct Phases {
  std::vector<PhaseGraph> graphs;
  std::vector<Phase> in_order;
  /// A multiple of kBufferAlignment.
  std::int64_t staging_bytes = 0;
};

enum class InPlaceChains : std::uint8_t { Donated, DonatedAndWasteful };

Phases split_into_phases(const Graph& graph, std::span<const Donation> donations, InPlaceChains chains);

/// What a node would write if it were computed in the buffer of its first input.
struct Update {
  std::int64_t elements = 0;
  std::int64_t pieces = 0;

  /// Whether writing the pieces one by one is much cheaper than copying a tensor of this size.
  [[nodiscard]] bool pays(std::int64_t size) const;
};

/// Nothing for a node that has to be computed whole. A node that only renames axes writes nothing.
std::optional<Update> update_by(const Node& node);

}  // namespace weft::engine
