// What holds for the whole process: counts, threads and memory.
#include <weft/resources.h>
#include <weft/stats.h>

#include "bindings.h"

namespace weft::python {

void bind_process(nb::module_& module) {
  module.def(
      "stats",
      [] {
        const Stats totals = stats();
        nb::dict result;
        result["kernels"] = totals.kernels;
        result["compiled"] = totals.compiled;
        result["compile_ms"] = totals.compile_ms;
        return result;
      },
      "The process's running totals: `kernels` that were launched, those `compiled` anew, and `compile_ms`.");
  module.def("get_num_threads", &get_num_threads, "The most threads that work on one kernel.");
  module.def("set_num_threads", &set_num_threads, nb::arg("count"), "Takes 1 to 1024, and changes no result.");
}

}  // namespace weft::python
