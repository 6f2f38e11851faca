// The prompt keeps a record of ops by standing between their callers and the library.
#pragma once

#include <string_view>

#include "bindings.h"

namespace weft::python {

/// Whether this thread has an observer.
bool is_observed();
/// Hands the call to the observer, which makes it unobserved.
nb::object observe(std::string_view name, nb::handle arguments, nb::handle keywords = nb::dict());

}  // namespace weft::python
