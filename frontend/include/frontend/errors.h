// The kinds of weft::Error that Python has exceptions of its own for.
#pragma once

#include <engine/check.h>

namespace weft::frontend {

/// A dim or an index is out of range, or an index does not fit its tensor.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// A call's arguments fit none of its op's forms.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

template <class Kind, class... Arguments>
[[noreturn]] void fail_with(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Kind(fmt::vformat(format, fmt::make_format_args(arguments...)));
}

}  // namespace weft::frontend
