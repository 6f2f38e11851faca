#pragma once

#include <fmt/core.h>
#include <weft/error.h>

#include <source_location>

namespace weft {

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args arguments);
[[noreturn]] void throw_internal_error(const char* what, std::source_location where = std::source_location::current());

/// Reports the user's mistake. A message names the op, the rule and the actual values.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_error(format, fmt::make_format_args(arguments...));
}

/// Reports Weft's own mistake, as std::logic_error.
inline void ensure(bool holds, const char* what, std::source_location where = std::source_location::current()) {
  if (!holds) throw_internal_error(what, where);
}

}  // namespace weft
