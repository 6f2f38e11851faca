// What passes may ask about a primitive, so that none keeps a list of its own. ops.h has the tables for arithmetic.
#pragma once

#include <engine/node.h>

#include <string>

namespace weft::engine {

struct Traits {
  enum class Role : std::uint8_t {
    Memory,      // Its elements lie in a buffer.
    Uniform,     // One value everywhere.
    Positions,   // Its value follows from its index.
    Rearranges,  // Shows elements of its input.
    Maps,        // Each element needs one element, at most, of each input.
    Folds,       // Each element needs many.
    Library,     // A routine or a loop computes it whole.
  };
  std::string_view name;
  Role role;
  /// Of one element, in plain instructions, given its operands.
  std::int64_t cost = 0;
  /// Says more than the name, as "sum" does for a scan.
  std::string_view detail = {};
};

Traits traits_of(const Node& node);

inline bool is_uniform(const Node& node) { return traits_of(node).role == Traits::Role::Uniform; }
inline bool rearranges(const Node& node) { return traits_of(node).role == Traits::Role::Rearranges; }
inline bool is_from_library(const Node& node) { return traits_of(node).role == Traits::Role::Library; }
/// Whether running it alone would pass over memory.
inline bool does_work(const Node& node) { return !node.inputs.empty() && !rearranges(node); }
inline std::int64_t cost_of(const Node& node) { return traits_of(node).cost; }
/// For a loop, whether a node of its body can.
bool can_fault(const Node& node);

/// The first node at or under this one that does more than rearrange.
const Node& source_of(const Node& node);
/// A uniform node in another shape.
NodePtr resized(const Node& uniform, const Shape& shape);

/// A word or two for plans and pictures, such as "mul" or "scan sum".
std::string describe(const Node& node);

}  // namespace weft::engine
