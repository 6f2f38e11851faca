// Seeded random loops: a random body, written in one of the ways in which people write loops.
#pragma once

#include <engine/graph.h>
#include <runtime/evaluate.h>
#include <weft/tensor.h>

#include <string>

namespace weft::testing {

/// The pending work behind the tensors.
runtime::Capture capture_of(const std::vector<Tensor>& results);
/// Its Loop nodes, in order.
std::vector<engine::NodePtr> loops_of(const engine::Graph& graph);

/// Empty if the loop is rolled, and then gives the bits that evaluating after each step does, as weft::scan must too.
/// Otherwise what went wrong, and how the loop is written. The reference device is handed the rolled graph.
std::string rolled_disagreement(std::uint64_t seed, Device device);

}  // namespace weft::testing
