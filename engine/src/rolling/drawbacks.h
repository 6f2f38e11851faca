#pragma once

#include "rolling/step.h"

namespace weft::engine::rolling {

/// Tells the loops that are better left unrolled.
class Drawbacks {
 public:
  explicit Drawbacks(const Trace& trace) : trace_(trace) {}

  /// Empty if there is none.
  std::string_view of(const FoundLoop& loop);

 private:
  bool could_add_a_fault(const FoundLoop& loop);

  const Trace& trace_;
  /// For each node, some elements that the outputs need. Found on first use.
  std::vector<std::optional<Box>> needed_;
};

}  // namespace weft::engine::rolling
