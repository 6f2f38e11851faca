#pragma once

#include "stage.h"

namespace weft::engine {

/// Moves another axis to the end, where the lanes go, if its accesses are much nearer to consecutive or it fills the
/// lanes much better. It keeps the order of each fold's terms, and the promises of Target::has_thread_blocks.
///
///   x.t().sum(1)                  for column, for row  ->  for row, for column
///   stack(100 vectors, dim=-1)    lanes run along each vector, and not across the single column that it fills
void order_axes(Stage& stage, const Target& target);

}  // namespace weft::engine
