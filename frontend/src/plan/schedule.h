// Cuts a traced function into steps that are right for one arrangement of buffers. With no buffer shared there is
// one step. Otherwise each shared output is written as early as is safe, and later steps read it from its buffer:
//
//   cache[:, t] = x @ w;  y = f(cache)     ->  1. the slice of cache = x @ w     2. y = f(cache)
//   a[1:] += a[:-1]                        ->  1. staging = a[1:] + a[:-1]       2. a[1:] = staging
#pragma once

#include <weft/plan.h>

#include "plan/trace.h"

namespace weft::frontend {

struct Arrangement {
  std::vector<Strides> input_strides;
  std::vector<Strides> output_strides;
  /// Ordered by output, and then by input.
  std::vector<InPlace> shared;
};

/// All steps number their slots alike: the inputs, the captured tensors, the outputs, and last the staging memory.
struct Step {
  struct Target {
    std::size_t slot = 0;
    std::int64_t byte_offset = 0;
  };
  engine::Graph graph;
  /// One for each output of the graph.
  std::vector<Target> targets;
};

struct Schedule {
  std::vector<Step> steps;
  /// A multiple of engine::kBufferAlignment.
  std::int64_t staging_bytes = 0;
};

Schedule make_schedule(const Trace& trace, const std::vector<TensorSpec>& inputs, const Arrangement& arrangement);

}  // namespace weft::frontend
