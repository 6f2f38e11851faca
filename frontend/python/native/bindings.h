// The parts of the module weft._native, one for each file.
#pragma once

#include <nanobind/nanobind.h>

namespace weft::python {

namespace nb = nanobind;

void bind_errors(nb::module_& module);
void bind_process(nb::module_& module);

}  // namespace weft::python
