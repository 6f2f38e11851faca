#pragma once

#include "repl/history.h"

namespace weft::cli {

/// The part of a session that leads to `outputs`, as a graph. Its inputs are `inputs`, and the random and loaded
/// tensors that it needs. An input's sizes are free if the graph reads them.
frontend::GraphProgram program_of(History history, const std::set<std::string>& inputs,
                                  const std::vector<std::string>& outputs, Device device);

}  // namespace weft::cli
