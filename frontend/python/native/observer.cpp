#include "observer.h"

#include <nanobind/stl/string_view.h>

#include <utility>

namespace weft::python {
namespace {

thread_local PyObject* observer = nullptr;

}  // namespace

bool is_observed() { return observer != nullptr; }

nb::object observe(std::string_view name, nb::handle arguments, nb::handle keywords) {
  struct Suspension {
    ~Suspension() { observer = suspended; }
    PyObject* suspended = std::exchange(observer, nullptr);
  } const suspension;
  return nb::handle(suspension.suspended)(name, arguments, keywords);
}

void bind_observer(nb::module_& module) {
  module.def("is_observed", is_observed);
  module.def("observe", observe);
  module.def(
      "swap_observer",
      [](nb::object next) {
        PyObject* const last = std::exchange(observer, next.is_none() ? nullptr : next.release().ptr());
        return last != nullptr ? nb::steal(last) : nb::none();
      },
      nb::arg("observer").none());
}

}  // namespace weft::python
