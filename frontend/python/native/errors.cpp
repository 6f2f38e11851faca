// The library's exceptions as Python's. Each is a weft.Error, and also what PyTorch would raise.
#include <engine/ops.h>
#include <frontend/errors.h>
#include <runtime/evaluate.h>
#include <runtime/interruption.h>

#include "bindings.h"

namespace weft::python {
namespace {

struct Exceptions {
  nb::handle error, index, argument, division, memory;
} exceptions;

nb::handle add_exception(nb::module_& module, const char* name, const char* doc, nb::handle bases) {
  const std::string full_name = fmt::format("weft._native.{}", name);
  const nb::handle type = PyErr_NewExceptionWithDoc(full_name.c_str(), doc, bases.ptr(), nullptr);
  if (!type) nb::raise_python_error();
  module.attr(name) = type;
  return type;
}

/// A message may quote a path or a file, neither of which need be UTF-8.
void raise(nb::handle type, const std::string& message) {
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
  PyErr_SetObject(type.ptr(), text.ptr());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const runtime::Interrupted&) {  // NOLINT(bugprone-empty-catch): a signal's handler has raised already.
  } catch (const engine::FaultError& fault) {
    const std::string message = fault.what();
    raise(message.ends_with("division by zero") ? exceptions.division : exceptions.index, message);
  } catch (const frontend::IndexError& error) {
    raise(exceptions.index, error.what());
  } catch (const frontend::ArgumentError& error) {
    raise(exceptions.argument, error.what());
  } catch (const runtime::UnknownValue&) {
    raise(exceptions.error,
          "the body of a scan is called only once, without values, so it has none for item(), `if`, printing, an index "
          "of rank 0 or a shape such as that of nonzero; use where and index_select, or a plain for loop");
  } catch (const OutOfMemory& error) {
    raise(exceptions.memory, error.what());
  } catch (const Error& error) {
    raise(exceptions.error, error.what());
  }
}

}  // namespace

void bind_errors(nb::module_& module) {
  exceptions.error =
      add_exception(module, "Error", "A fault in a shape, a dtype, an index, a file or a device.", PyExc_RuntimeError);
  const auto add_kind = [&](const char* name, const char* doc, nb::handle builtin) {
    return add_exception(module, name, doc, nb::make_tuple(exceptions.error, builtin));
  };
  exceptions.index = add_kind("OutOfRangeError", "A dim or an index does not fit its tensor.", PyExc_IndexError);
  exceptions.argument = add_kind("ArgumentError", "The arguments fit no form of the op.", PyExc_TypeError);
  exceptions.division = add_kind("DivisionError", "An integer was divided by zero.", PyExc_ZeroDivisionError);
  exceptions.memory = add_kind("OutOfMemoryError", "A device has no room for a tensor.", PyExc_MemoryError);
  nb::register_exception_translator(translate);
}

}  // namespace weft::python
