#include <frontend/program.h>

#include "c/boundary.h"

using namespace weft;
using namespace weft::c;

namespace {

void hand_over(GraphFile graph, weft_graph** result) {
  required(result, "the place for the result");
  *result = new weft_graph{std::move(graph)};
}

template <class Named>
const char* name_at(const std::vector<Named>& list, std::size_t position) {
  return position < list.size() ? list[position].name.c_str() : nullptr;
}

}  // namespace

weft_status weft_graph_load(const char* path, weft_graph** result) {
  return guarded([&] { hand_over(GraphFile::load(required(path, "the path")), result); });
}

weft_status weft_graph_parse(const char* json, weft_graph** result) {
  return guarded([&] { hand_over(GraphFile::parse(required(json, "the text")), result); });
}

const char* weft_graph_input_name(const weft_graph* graph, size_t position) {
  return graph == nullptr ? nullptr : name_at(graph->value.program().inputs, position);
}

const char* weft_graph_output_name(const weft_graph* graph, size_t position) {
  return graph == nullptr ? nullptr : name_at(graph->value.program().outputs, position);
}

weft_status weft_graph_run(const weft_graph* graph, weft_tensor* const* inputs, size_t input_count, weft_device device,
                           weft_tensor** outputs, size_t output_count) {
  return guarded([&] {
    const frontend::Program& program = required(graph, "the graph")->value.program();
    if (input_count != program.inputs.size() || output_count != program.outputs.size()) {
      fail("the graph has {} inputs and {} outputs, but the counts are {} and {}", program.inputs.size(),
           program.outputs.size(), input_count, output_count);
    }
    const std::vector<Tensor> tensors = tensors_from(inputs, input_count);
    NamedTensors named;
    for (std::size_t i = 0; i < input_count; ++i) named.emplace(program.inputs[i].name, tensors[i]);
    named = graph->value.run(named, device_from(device));
    std::vector<Tensor> results(output_count);
    for (std::size_t i = 0; i < output_count; ++i) results[i] = named.at(program.outputs[i].name);
    hand_over(results, outputs);
  });
}

void weft_graph_free(weft_graph* graph) { delete graph; }
