// What holds for the whole process or thread: counts, threads, memory, the seed and the gradient mode.
#include <weft/libtorch.h>
#include <weft/resources.h>
#include <weft/stats.h>

#include "gil.h"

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
      nb::sig("def stats() -> dict[str, Any]"),
      "The process's running totals: `kernels` that were launched, those `compiled` anew, and `compile_ms`.");
  module.def("get_num_threads", &get_num_threads, "The most threads that work on one kernel.");
  module.def("set_num_threads", &set_num_threads, nb::arg("count"), "Takes 1 to 1024, and changes no result.");
  module.def(
      "manual_seed", [](const nb::int_& seed) { manual_seed(PyLong_AsUnsignedLongLongMask(seed.ptr())); },
      nb::arg("seed"));
  module.def("is_grad_enabled", &is_grad_enabled, "Whether this thread records ops for their gradients.");
  module.def("set_grad_enabled", &set_grad_enabled);
  module.def("has_cuda", [] { return released(cuda::is_available); });
  module.def("synchronize", [](Device device) { released([&] { synchronize(device); }); });
  module.def(
      "release_idle_memory", [](Device device) { released([&] { release_idle_memory(device); }); },
      nb::arg("device") = Device::cpu(), nb::sig(R"(def release_idle_memory(device: DeviceLike = "cpu") -> None)"),
      "Gives the memory that no tensor uses back to the system.");
}

}  // namespace weft::python
