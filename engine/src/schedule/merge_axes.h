#pragma once

#include "stage.h"

namespace weft::engine {

/// Joins neighbouring axes that every access walks as one, so that rows are long and loops are few.
///
///   for i < 1000, for j < 3: out[3i + j] = x[3i + j]     ->     for i < 3000: out[i] = x[i]
void merge_axes(std::vector<NestAxis>& axes, std::vector<Part>& parts, const Target& target);

/// Whether the bodies can walk an axis and the next, which has `length`, as one.
bool can_merge(const std::vector<Part>& parts, std::size_t outer, std::int64_t length, const Target& target);

}  // namespace weft::engine
