#pragma once

#include <optional>

#include "rolling/candidates.h"

namespace weft::engine::rolling {

/// How far back the source of an op's operand lies, if that is the same a period later, and no more than the longest
/// lag. The loop then computes that source itself.
std::optional<std::int64_t> inner_distance(const Trace& trace, const Candidate& candidate, std::int64_t position,
                                           std::size_t operand);

/// The positions within a period of `from` at which a step may begin, so that few and small values cross into the
/// next. Of those it prefers the ones in step with the ends of the stretch, which leave no part of a step outside.
std::vector<std::int64_t> find_cuts(const Trace& trace, const Candidate& candidate, std::int64_t from);

}  // namespace weft::engine::rolling
