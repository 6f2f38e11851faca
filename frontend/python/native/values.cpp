#include "values.h"

#include <engine/check.h>
#include <nanobind/stl/string.h>

namespace weft::python {
namespace {

using frontend::List;
using frontend::Value;

/// The highest rank. It also ends a list that holds itself.
constexpr int kMaxNesting = 64;

Value value_at_depth(nb::handle object, int depth) {
  PyObject* const raw = object.ptr();
  if (PyFloat_CheckExact(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) {
    const std::int64_t integer = PyLong_AsLongLong(raw);
    if (integer == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
    return integer;
  }
  if (const Tensor* tensor = tensor_in(object)) return *tensor;
  if (object.is_none()) return {};
  if (depth > kMaxNesting) fail("lists nest deeper than the limit of {}", kMaxNesting);
  if (PyTuple_Check(raw) || PyList_Check(raw)) {
    // Converting an item may run code that changes a list.
    const nb::tuple snapshot(object);
    List items;
    items.reserve(snapshot.size());
    for (const nb::handle item : snapshot) items.push_back(value_at_depth(item, depth + 1));
    return items;
  }
  if (PyUnicode_Check(raw)) return nb::cast<std::string>(object);
  if (const std::optional<DType> dtype = dtype_in(object)) return *dtype;
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object).name();
  if (PyComplex_Check(raw)) return frontend::Complex{PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw)};
  return value_at_depth(nb::module_::import_("weft._arrays").attr("as_argument")(object), depth + 1);
}

}  // namespace

const Tensor* tensor_in(nb::handle object) {
  static PyTypeObject* const type = reinterpret_cast<PyTypeObject*>(nb::type<Tensor>().ptr());
  return PyObject_TypeCheck(object.ptr(), type) && nb::inst_ready(object) ? nb::inst_ptr<Tensor>(object) : nullptr;
}

nb::object to_python(Tensor tensor) { return tensor.defined() ? nb::cast(std::move(tensor)) : nb::none(); }

Value to_value(nb::handle object) { return value_at_depth(object, 0); }

nb::object to_python(Value value) {
  if (auto* tensor = std::get_if<Tensor>(&value)) return to_python(std::move(*tensor));
  if (const auto* flag = std::get_if<bool>(&value)) return nb::bool_(*flag);
  if (auto* list = std::get_if<List>(&value)) {
    nb::list items;
    for (Value& item : *list) items.append(to_python(std::move(item)));
    return nb::tuple(items);
  }
  ensure(std::holds_alternative<std::monostate>(value), "an op gives a value that Python has no form for");
  return nb::none();
}

}  // namespace weft::python
