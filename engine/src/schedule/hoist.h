#pragma once

#include "stage.h"

namespace weft::engine {

/// A body with its numbers taken out, so that other sizes, offsets and scalars get the same code.
struct Hoisted {
  struct Start {
    BufferId buffer;
    /// In elements.
    std::int64_t offset = 0;
    bool is_written = false;
  };
  Code code;
  std::vector<std::int64_t> arguments;
  /// Where each stream's pointer goes.
  std::vector<Start> starts;
  std::vector<SuppliedArgument> supplied;
};

/// Also lets accesses share streams, and turns stores to neighbouring elements into one.
///
///   store out[2i] = a; store out[2i + 1] = b; load x[64i + 640]    ->    store s0 = a, b; load s1[$0 * i]
Hoisted hoist(Body body, const std::vector<Access>& accesses);

struct CodeHash {
  std::size_t operator()(const Code& code) const;
};

}  // namespace weft::engine
