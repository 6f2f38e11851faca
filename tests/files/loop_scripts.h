// Graph files with loops, written briefly, and run both rolled and unrolled.
#pragma once

#include <frontend/program.h>
#include <weft/weft.h>

namespace weft::testing {

/// Statements end at a `;` or a line's end, and are `id = op(arguments)`, `id = x[index]`, `x[index] = value`,
/// `for t in arguments` or `end`. Arguments are JSON, but that `%name` needs no quotes, and keywords follow a `|`.
/// The inputs are x, float32 [n, 3], and w, int64 [3, n]. The output is y.
std::string graph_of_script(const std::string& script);

NamedTensors inputs_of_length(std::int64_t n, Device device);
frontend::GraphProgram unrolled(frontend::GraphProgram program);
/// The dtype, the shape, the strides and the bytes of y, and the next random number. Or else the error.
std::string outcome_of(const frontend::GraphProgram& program, const NamedTensors& inputs, Device device);
/// How many nodes of the engine it takes to build the outputs for that length.
std::uint64_t nodes_to_build(const frontend::GraphProgram& program, std::int64_t n);

}  // namespace weft::testing
