// What the text of a program says about each of its loops.
#pragma once

#include <frontend/program.h>

#include <map>
#include <set>

namespace weft::frontend {

struct Growth {
  std::int64_t dim = 0;
  bool is_at_front = false;
  bool operator==(const Growth&) const = default;
};

struct LoopNames {
  /// Those whose values from before a round may matter to it, or to what follows the loop.
  std::vector<std::string> inputs;
  /// The inputs that the body binds again.
  std::set<std::string> carried;
  /// Carried names that it binds only as in `a = a + b`, which for a list is an append.
  std::set<std::string> added_to;
  /// Carried names that it binds only as in `a = cat([a, b], dim)`, or only as in `a = cat([b, a], dim)`.
  std::map<std::string, Growth> grown;
  /// The other names that it binds.
  std::vector<std::string> locals;
  /// The names that it binds, and whose last values are read after the loop.
  std::set<std::string> read_later;
  /// Only a write can tell an alias from a copy.
  bool is_followed_by_writes = false;
  /// Of the loops that nest here, counting itself.
  std::size_t depth = 1;
  /// Why its rounds must run one by one, if the text alone shows that.
  std::string obstacle;
};

/// Sets Statement::names for every loop.
void note_loop_names(GraphProgram& program);

}  // namespace weft::frontend
