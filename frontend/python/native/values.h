// Between Python's objects and the values that ops take and give.
#pragma once

#include <frontend/op_table.h>

#include "bindings.h"

namespace weft::python {

/// There is one object for each dtype, so that `is` works.
nb::object dtype_object(DType dtype);
std::optional<DType> dtype_in(nb::handle object);

/// Where tensors are made if nothing says otherwise.
Device default_device();

/// Null unless the object is a weft.Tensor.
const Tensor* tensor_in(nb::handle object);
/// An undefined tensor becomes None.
nb::object to_python(Tensor tensor);

/// Arrays of other libraries are copied. Raises TypeError for what no op takes.
frontend::Value to_value(nb::handle object);
/// Lists become tuples.
nb::object to_python(frontend::Value value);

}  // namespace weft::python
