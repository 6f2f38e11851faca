#include "bindings.h"

NB_MODULE(_native, module) {
  using namespace weft::python;
  module.attr("__version__") = WEFT_VERSION;
  bind_errors(module);
  bind_process(module);
}
