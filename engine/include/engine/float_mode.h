#pragma once

#include <cfenv>

namespace weft {

/// While it lives, the thread rounds to nearest, keeps subnormals and traps on nothing. Then the thread gets its own
/// mode back, with its flags as they were.
///
/// Compilers move arithmetic across calls. So work in the scope must read its operands from memory and leave its
/// results there, or pass them to another function.
class DefaultFloatMode {
 public:
  DefaultFloatMode() noexcept;
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode();

 private:
  unsigned sse_state_;
  /// Saving the whole environment is slow, and few callers need it.
  bool is_usual_;
  std::fenv_t environment_;
};

/// For a conversion of one number, which the volatile copies keep inside the scope.
template <class Result, class Value, class... Rest>
Result in_default_float_mode(Result (*convert)(Value, Rest...), Value value, Rest... rest) {
  const DefaultFloatMode mode;
  const volatile Value argument = value;
  const volatile Result result = convert(argument, rest...);
  return result;
}

}  // namespace weft
