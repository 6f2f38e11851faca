#include <frontend/binding.h>

#include <algorithm>

#include "c/boundary.h"

using namespace weft;
using namespace weft::c;

namespace {

void hand_over(GraphFile graph, weft_graph** result) {
  required(result, "the place for the result");
  *result = new weft_graph{std::move(graph)};
}

const char* name_at(const std::vector<std::string>& names, std::size_t position) {
  return position < names.size() ? names[position].c_str() : nullptr;
}

/// The input that each of the tensors is.
std::vector<std::string> names_for(const weft_graph& graph, const std::vector<Tensor>& tensors) {
  if (graph.value.has_bound_inputs()) return graph.input_names;
  const std::vector<TensorSpec> specs = frontend::specs_of(tensors);
  std::vector<std::string> names = frontend::inputs_described_by(specs, graph.value.program());
  if (const auto reason = frontend::input_ambiguity(names, specs)) fail("{}", *reason);
  return names;
}

void check_order_of_outputs(const GraphFile& graph) {
  if (graph.has_bound_outputs()) return;
  const auto& outputs = graph.program().outputs;
  const auto unlike = std::ranges::adjacent_find(outputs, std::not_equal_to(), &frontend::GraphProgram::Output::id);
  if (unlike != outputs.end()) fail("{}", frontend::only_order_tells("output", unlike[0].name, unlike[1].name));
}

}  // namespace

weft_status weft_graph_load(const char* path, weft_graph** result) {
  return guarded([&] { hand_over(GraphFile::load(required(path, "the path")), result); });
}

weft_status weft_graph_parse(const char* json, weft_graph** result) {
  return guarded([&] { hand_over(GraphFile::parse(required(json, "the text")), result); });
}

weft_status weft_graph_bind(const weft_graph* graph, const char* const* input_names, size_t input_count,
                            const char* const* output_names, size_t output_count, weft_graph** result) {
  return guarded([&] {
    const GraphFile& file = required(graph, "the graph")->value;
    hand_over(file.bind(names_from(input_names, input_count), names_from(output_names, output_count)), result);
  });
}

const char* weft_graph_input_name(const weft_graph* graph, size_t position) {
  return graph == nullptr ? nullptr : name_at(graph->input_names, position);
}

const char* weft_graph_output_name(const weft_graph* graph, size_t position) {
  return graph == nullptr ? nullptr : name_at(graph->output_names, position);
}

weft_status weft_graph_run(const weft_graph* graph, weft_tensor* const* inputs, size_t input_count, weft_device device,
                           weft_tensor** outputs, size_t output_count) {
  return guarded([&] {
    required(graph, "the graph");
    if (input_count != graph->input_names.size() || output_count != graph->output_names.size()) {
      fail("the graph has {} inputs and {} outputs, but the counts are {} and {}", graph->input_names.size(),
           graph->output_names.size(), input_count, output_count);
    }
    check_order_of_outputs(graph->value);
    const std::vector<Tensor> tensors = tensors_from(inputs, input_count);
    const std::vector<std::string> names = names_for(*graph, tensors);
    NamedTensors named;
    for (std::size_t i = 0; i < input_count; ++i) named.emplace(names[i], tensors[i]);
    named = graph->value.run(named, device_from(device));
    std::vector<Tensor> results(output_count);
    for (std::size_t i = 0; i < output_count; ++i) results[i] = named.at(graph->output_names[i]);
    hand_over(results, outputs);
  });
}

void weft_graph_free(weft_graph* graph) { delete graph; }
