// Working without the GIL.
#pragma once

#include <runtime/interruption.h>

#include <memory>

#include "bindings.h"

namespace weft::python {

/// While one exists, other threads run Python, and an evaluation ends with the exception of a signal's handler.
class Released {
 public:
  Released();
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released();

 private:
  PyThreadState* state_;
  runtime::Interruption interruption_;
};

/// Building an op may evaluate, so this is for anything that takes or makes tensors. The work should copy the
/// handles that it uses, since another thread may rebind those of Python's objects.
template <class Work>
auto released(const Work& work) {
  const Released scope;
  return work();
}

/// For an object that the library will drop on any thread and under any lock, where waiting for the GIL could hang.
std::shared_ptr<PyObject> held_by_library(nb::object object);

}  // namespace weft::python
