#pragma once

#include <runtime/backend.h>

#include "cuda/blas.h"
#include "cuda/kernel_cache.h"

namespace weft::runtime::cuda {

/// What all the executables of a card share. It outlives them.
struct Card {
  Context& context;
  KernelCache kernels = {};
  Blas blas{context.capability()};
};

std::shared_ptr<const Executable> make_executable(const engine::Graph& graph, Card& card);

}  // namespace weft::runtime::cuda
