#include "bindings.h"

NB_MODULE(_native, module) {
  using namespace weft::python;
  // Tensors that live until the interpreter ends are no leak of ours.
  nb::set_leak_warnings(false);
  module.attr("__version__") = WEFT_VERSION;
  bind_errors(module);
  bind_dtypes_and_devices(module);
  bind_process(module);
  bind_observer(module);
  bind_tensor(module);
  bind_indexing(module);
  bind_ops(module);
  bind_control_flow(module);
  bind_exchange(module);
  bind_files(module);
  bind_translation(module);
  bind_two_pass_plan(module);
}
