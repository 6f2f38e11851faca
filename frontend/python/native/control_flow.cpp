// What calls back into Python, or takes no place in the op table: loops, backward passes and their rules.
#include <frontend/host_language.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <weft/gradients.h>
#include <weft/scan.h>

#include "gil.h"
#include "values.h"

namespace weft::python {
namespace {

using Tensors = std::vector<Tensor>;

detail::StatesAndOutputs scan(const nb::callable& body, const Tensors& initial, const Tensors& sequences,
                              std::int64_t dim, bool reverse, std::optional<std::int64_t> length) {
  const auto step = [&](Tensors& states, Tensors& slices) {
    const nb::gil_scoped_acquire gil;
    return nb::cast<detail::StatesAndOutputs>(body(Tensors(states), Tensors(slices)));
  };
  return released(
      [&] { return detail::scan(step, initial, sequences, {.dim = dim, .reverse = reverse, .length = length}); });
}

/// `rule` takes the gradients, the inputs and the outputs, and gives a tensor or None for each input.
Tensors with_rule(const nb::callable& forward, nb::object rule, const Tensors& inputs) {
  const auto call_forward = [&](Tensors& given) {
    const nb::gil_scoped_acquire gil;
    return nb::cast<Tensors>(forward(Tensors(given)));
  };
  const GradientRule call_rule = [held = held_by_library(std::move(rule))](const RuleArguments& at) {
    const nb::gil_scoped_acquire gil;
    Tensors gradients;
    for (const nb::handle gradient :
         nb::handle(held.get())(Tensors(at.grad_outputs), Tensors(at.inputs), Tensors(at.outputs))) {
      gradients.push_back(gradient.is_none() ? Tensor() : nb::cast<Tensor>(gradient));
    }
    return gradients;
  };
  return released([&] { return custom_gradient(call_forward, call_rule, inputs); });
}

void backward(const Tensor& output, const std::optional<Tensor>& gradient, std::optional<bool> retain_graph,
              bool create_graph) {
  const BackwardOptions options{.gradient = gradient, .retain_graph = retain_graph, .create_graph = create_graph};
  released([&options, output] { output.backward(options); });
}

// A thread that adds to a gradient holds its lock, and may want the GIL meanwhile.
nb::object grad_of(const Tensor& leaf) {
  return to_python(released([leaf] { return leaf.grad(); }));
}

void set_grad(const Tensor& leaf, const std::optional<Tensor>& gradient) {
  released([&gradient, leaf] { gradient ? frontend::set_grad(leaf, *gradient) : leaf.zero_grad(); });
}

}  // namespace

void bind_control_flow(nb::module_& module) {
  module.def("scan", scan);
  module.def("with_rule", with_rule);
  module.def("backward", backward);
  module.def("grad_of", grad_of);
  module.def("set_grad", set_grad);
}

}  // namespace weft::python
