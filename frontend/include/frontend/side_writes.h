#pragma once

#include <frontend/program.h>

#include <algorithm>

namespace weft::frontend {

/// Whether the call may write to an operand beside giving its result: to running statistics, or for a max_norm.
inline bool has_side_writes(const Statement& call) {
  if (call.op == "batch_norm" || call.op == "instance_norm") return true;
  constexpr std::size_t kPositionOfMaxNorm = 3;
  return call.op.starts_with("embedding") &&
         (call.arguments.size() > kPositionOfMaxNorm ||
          std::ranges::any_of(call.keywords, [](const auto& keyword) { return keyword.first == "max_norm"; }));
}

}  // namespace weft::frontend
