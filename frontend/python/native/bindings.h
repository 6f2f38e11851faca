// The parts of the module weft._native, one for each file.
#pragma once

#include <nanobind/nanobind.h>

namespace weft::python {

namespace nb = nanobind;

void bind_errors(nb::module_& module);
void bind_process(nb::module_& module);
void bind_dtypes_and_devices(nb::module_& module);
void bind_observer(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_indexing(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_control_flow(nb::module_& module);
void bind_exchange(nb::module_& module);
void bind_files(nb::module_& module);
void bind_translation(nb::module_& module);
void bind_two_pass_plan(nb::module_& module);

}  // namespace weft::python
