// x[index] and x[index] = value.
#include <frontend/errors.h>
#include <frontend/index_items.h>

#include <algorithm>

#include "gil.h"
#include "observer.h"
#include "values.h"

namespace weft::python {
namespace {

using frontend::IndexItem;
using Self = nb::pointer_and_handle<Tensor>;

/// As Python's own slices do, it clamps what 64 bits cannot hold.
std::optional<std::int64_t> bound_of(PyObject* bound) {
  if (bound == Py_None) return std::nullopt;
  const std::int64_t value = PyNumber_AsSsize_t(bound, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return value;
}

IndexItem item_of(nb::handle item, Device device) {
  if (item.ptr() == Py_Ellipsis) return frontend::Ellipsis{};
  if (PySlice_Check(item.ptr())) {
    const auto* slice = reinterpret_cast<PySliceObject*>(item.ptr());
    return frontend::Slice{bound_of(slice->start), bound_of(slice->stop), bound_of(slice->step).value_or(1)};
  }
  const frontend::Value value = to_value(item);
  if (!std::holds_alternative<frontend::List>(value)) return frontend::item_of(value, device);
  return released([&] { return frontend::item_of(value, device); });
}

/// PyTorch reads a short list that holds more than numbers, such as x[[rows, columns]], as the items of an index.
bool is_several_items(nb::handle index) {
  constexpr std::size_t kLongest = 31;
  if (nb::isinstance<nb::tuple>(index)) return true;
  if (!nb::isinstance<nb::list>(index) || nb::len(index) > kLongest) return false;
  for (const nb::handle item : index) {
    PyObject* const raw = item.ptr();
    if (raw == Py_None || raw == Py_Ellipsis || PySlice_Check(raw) || PySequence_Check(raw) != 0) return true;
  }
  return false;
}

nb::tuple items_in(nb::handle index) { return is_several_items(index) ? nb::tuple(index) : nb::make_tuple(index); }

PerAxis<IndexItem> items_of(nb::handle index, Device device) {
  PerAxis<IndexItem> items;
  for (const nb::handle item : items_in(index)) items.push_back(item_of(item, device));
  return items;
}

nb::object getitem(Self self, nb::handle index) {
  if (is_observed()) return observe("getitem", nb::make_tuple(self.h, items_in(index)));
  const Tensor tensor = *self.p;
  const PerAxis<IndexItem> items = items_of(index, tensor.device());
  return to_python(released([&] { return frontend::read_items(tensor, items); }));
}

void setitem(Self self, nb::handle index, nb::handle source) {
  if (is_observed()) {
    observe("setitem", nb::make_tuple(self.h, items_in(index), source));
    return;
  }
  const Tensor tensor = *self.p;
  const PerAxis<IndexItem> items = items_of(index, tensor.device());
  const frontend::Value value = to_value(source);
  released([&] { frontend::write_items(tensor, items, value); });
}

}  // namespace

void bind_indexing(nb::module_& /*module*/) {
  nb::borrow<nb::class_<Tensor>>(nb::type<Tensor>())
      .def("__getitem__", getitem, nb::arg("index").none(), nb::sig("def __getitem__(self, index: Any, /) -> Tensor"))
      .def("__setitem__", setitem, nb::arg("index").none(), nb::arg("value").none(),
           nb::sig("def __setitem__(self, index: Any, value: Operand, /) -> None"));
}

}  // namespace weft::python
