// Which of a graph's inputs and outputs each of the caller's tensors stands for. Tools reorder the keys of JSON
// freely, so the file's order never decides it: a name does, or else a dtype and a shape.
#pragma once

#include <frontend/program.h>
#include <weft/ahead.h>

#include <map>

namespace weft::frontend {

std::vector<std::string> names_of(const NamedTensors& tensors);
std::vector<Tensor> tensors_of(const NamedTensors& tensors);

/// For each of `wanted` that `offered` has, its spelling there: the same, or else one like "layer.0.weight" for
/// layer_0_weight. Throws weft::Error if two such spellings compete.
std::map<std::string, std::string> match_names(const std::vector<std::string>& wanted,
                                               const std::vector<std::string>& offered);
/// Those of `given` that the graph declares, under its names.
NamedTensors declared_among(const GraphProgram& program, const NamedTensors& given);

/// False if the declaration rules the tensor out. Otherwise `sizes` has each size that the input names.
bool bind_sizes(const GraphProgram::Input& input, const TensorSpec& spec, Sizes& sizes);
/// What the tensors among the graph's inputs bind. A tensor that does not fit is left for a run to report.
Sizes sizes_bound_by(const GraphProgram& program, const NamedTensors& tensors);
/// Throws weft::Error if one of its sizes is unbound.
TensorSpec declared_spec(const GraphProgram::Input& input, const Sizes& sizes);

std::vector<TensorSpec> specs_of(const std::vector<Tensor>& tensors);

/// The input, other than the weights, that each of `specs` describes. Equal specs take their inputs in any order. If
/// no choice fits, this gives the file's order, for a run to report why; if several do, it throws weft::Error.
std::vector<std::string> inputs_described_by(const std::vector<TensorSpec>& specs, const GraphProgram& program,
                                             const NamedTensors& weights = {});

/// Says why a list in no known order cannot stand for these inputs or outputs, if two that differ look alike.
/// Outputs of one id do not differ, and neither do tensors without elements.
std::optional<std::string> input_ambiguity(const std::vector<std::string>& names, const std::vector<TensorSpec>& specs);
std::optional<std::string> output_ambiguity(const GraphProgram& program, const std::vector<TensorSpec>& specs);

/// For where nothing but their positions would tell two inputs or outputs apart.
std::string only_order_tells(std::string_view role, std::string_view one, std::string_view other);

}  // namespace weft::frontend
