// The class Tensor, with what it tells of itself. ops.cpp, indexing.cpp and weft/_methods.py add the rest.
#include <frontend/errors.h>
#include <frontend/host_language.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <weft/cuda_stream.h>
#include <weft/plan.h>

#include "gil.h"
#include "observer.h"
#include "values.h"

namespace weft::python {
namespace {

using Self = nb::pointer_and_handle<Tensor>;

nb::handle size_type;

nb::tuple tuple_of(std::span<const std::int64_t> integers) {
  nb::list items;
  for (const std::int64_t integer : integers) items.append(integer);
  return nb::tuple(items);
}

nb::object size(Self self, std::optional<std::int64_t> dim) {
  if (is_observed()) return observe("size", dim ? nb::make_tuple(self.h, *dim) : nb::make_tuple(self.h));
  return dim ? nb::int_(self.p->size(*dim)) : size_type(tuple_of(self.p->shape()));
}

nb::object numel(Self self) {
  return is_observed() ? observe("numel", nb::make_tuple(self.h)) : nb::int_(self.p->numel());
}

nb::object item(Self self) {
  if (is_observed()) return observe("item", nb::make_tuple(self.h));
  const Number number = released([tensor = *self.p] { return tensor.item(); });
  if (number.kind() == DType::Bool) return nb::bool_(number.as_integer() != 0);
  if (number.kind() == DType::Int64) return nb::int_(number.as_integer());
  if (number.kind() == DType::Float64) return nb::float_(number.real());
  return nb::steal(PyComplex_FromDoubles(number.real(), number.imag()));
}

nb::object stride(const Tensor& self, std::optional<std::int64_t> dim) {
  return dim ? nb::object(nb::int_(self.stride(*dim))) : tuple_of(self.strides());
}

void construct(Tensor* self, const nb::args& arguments) {
  new (self) Tensor(nb::cast<Tensor>(nb::module_::import_("weft._arrays").attr("untyped_tensor")(*arguments)));
}

void bind_evaluation(nb::module_& module) {
  module.def("evaluate", [](const std::vector<Tensor>& tensors) { released([&] { eval(tensors); }); });
  module.def("evaluate_on_stream", [](const std::vector<Tensor>& tensors, std::uintptr_t stream) {
    released([&] {
      const CudaStreamScope scope(reinterpret_cast<void*>(stream), tensors.at(0).device());
      eval(tensors);
    });
  });
  module.def("text_of", [](const Tensor& x) { return released([x] { return to_string(x); }); });
  module.def("explain", [](const std::vector<Tensor>& tensors, std::string_view form, std::optional<Device> device) {
    return released([&] { return explain(tensors, form, device); });
  });
}

}  // namespace

void bind_tensor(nb::module_& module) {
  size_type = nb::object(nb::module_::import_("weft._types").attr("Size")).release();
  nb::class_<Tensor>(module, "Tensor", nb::dynamic_attr(), nb::is_weak_referenceable(),
                     "An array that is computed when its values are asked for. Views alias it, as in PyTorch.")
      .def("__init__", construct, nb::sig("def __init__(self, *data_or_sizes: Any) -> None"))
      .def_prop_ro(
          "dtype", [](const Tensor& self) { return dtype_object(self.dtype()); }, nb::sig("def dtype(self) -> DType"))
      .def_prop_ro("device", &Tensor::device, nb::sig("def device(self) -> Device"))
      .def_prop_ro(
          "shape", [](Self self) { return size(self, std::nullopt); }, nb::sig("def shape(self) -> Size"))
      .def_prop_ro("ndim", &Tensor::dim, nb::sig("def ndim(self) -> Int"))
      .def_prop_ro("is_leaf", &Tensor::is_leaf, nb::sig("def is_leaf(self) -> Bool"))
      .def("size", size, nb::arg("dim") = nb::none(), nb::sig("def size(self, dim: Int | None = None) -> Any"),
           "The shape, or the size of one dim.")
      .def("dim", &Tensor::dim, nb::sig("def dim(self) -> Int"), "The number of dims.")
      .def("numel", numel, nb::sig("def numel(self) -> Int"), "The number of elements.")
      .def("stride", stride, nb::arg("dim") = nb::none(), nb::sig("def stride(self, dim: Int | None = None) -> Any"),
           "The strides that PyTorch would give it. They decide what aliases, not how the elements are stored.")
      .def("is_contiguous", &Tensor::is_contiguous, nb::sig("def is_contiguous(self) -> Bool"),
           "Whether its strides are row-major.")
      .def("item", item, nb::sig("def item(self) -> Any"), "Computes the only element, as a Python number.");
  module.def("requires_grad", &Tensor::requires_grad);
  module.def("are_aliases", frontend::are_aliases);
  module.def("rebind", [](Tensor& name, const Tensor& value) { name = value; });
  bind_evaluation(module);
}

}  // namespace weft::python
