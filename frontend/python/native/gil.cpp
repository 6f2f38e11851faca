#include "gil.h"

#include <unistd.h>

#include <atomic>
#include <utility>

namespace weft::python {
namespace {

struct Dropped {
  PyObject* object;
  Dropped* next;
};

/// What the library has let go of since a thread last took the GIL back.
constinit std::atomic<Dropped*> dropped = nullptr;

void free_dropped() {
  const nb::error_scope keeps_the_pending_exception;
  for (Dropped* next = dropped.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Dropped> item(std::exchange(next, next->next));
    Py_DECREF(item->object);
  }
}

bool has_handler_raised() {
  if (gettid() != getpid()) return false;  // Only the main thread runs handlers.
  const nb::gil_scoped_acquire gil;
  return PyErr_CheckSignals() != 0;
}

}  // namespace

Released::Released() : state_(PyEval_SaveThread()), interruption_(has_handler_raised) {}

Released::~Released() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python before 3.14 unwinds a daemon thread that comes back during shutdown, which here would end in abort().
    for (;;) pause();
  }
  if (dropped.load(std::memory_order_relaxed) != nullptr) free_dropped();
}

std::shared_ptr<PyObject> held_by_library(nb::object object) {
  auto* const item = new Dropped{object.release().ptr(), nullptr};
  return {item->object, [item](PyObject*) {
            while (!dropped.compare_exchange_weak(item->next, item)) {
            }
          }};
}

}  // namespace weft::python
