// The library's exceptions as Python's.
#include <weft/error.h>

#include "bindings.h"

namespace weft::python {

void bind_errors(nb::module_& module) {
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<OutOfMemory> out_of_memory(module, "OutOfMemoryError", error);
}

}  // namespace weft::python
