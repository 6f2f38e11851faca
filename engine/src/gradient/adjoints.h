// The table of adjoints: for each primitive, what its inputs get of its gradient. At ties and zeros it follows the op
// of PyTorch that the primitive is, such as maximum, amax and cummax. A composite that differs has a rule (history.h).
#pragma once

#include <engine/history.h>

#include "gradient/sum.h"

namespace weft::engine {

/// A set of the values in y = f(a, b, rest...).
enum Reads : std::uint8_t { kNone = 0, kA = 1, kB = 2, kRest = 4, kY = 8 };
inline Reads input_at(std::size_t position) { return position == 0 ? kA : position == 1 ? kB : kRest; }

/// What the adjoint for one input reads.
unsigned reads_of(const Primitive& primitive, std::size_t input);

/// One term for each input of the origin, a primitive with one result. The saved values that `is_needed` calls for
/// are in the arguments.
Terms adjoints(const Origin& origin, const RuleArguments& arguments, std::span<const bool> is_needed);

/// What stands in for the table where there are several results.
struct Rule {
  /// Gives any number of terms for each input.
  std::function<std::vector<Terms>(const RuleArguments&, std::span<const bool> is_needed)> adjoints;
  /// Whether it reads nodes of its own, beside its arguments.
  bool holds_nodes = false;
};

/// Tracks the outputs that are floats as the results of a rule's origin.
NodeList as_results(NodeList outputs, const OriginPtr& whole);

}  // namespace weft::engine
