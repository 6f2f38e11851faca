// Which types compile in the place of a dim, a size or a count.
#pragma once

#include <weft/weft.h>

enum Axis { kRows, kColumns };

constexpr int kInt = 1;
constexpr int kSizeT = 2;
constexpr int kLongLong = 4;
constexpr int kIntegers = kInt | kSizeT | kLongLong;
constexpr int kBool = 8;
constexpr int kDouble = 16;
constexpr int kEnum = 32;

template <class Call, class... Types>
constexpr int types_taken() {
  int taken = 0;
  int bit = 1;
  for (const bool compiles : {std::invocable<Call, const weft::Tensor&, Types>...}) {
    taken |= compiles ? bit : 0;
    bit *= 2;
  }
  return taken;
}

template <class Call>
constexpr int types_taken(Call) {
  return types_taken<Call, int, std::size_t, long long, bool, double, Axis>();
}

/// The expression, over a tensor `x`, compiles for just these types of `n`.
#define WEFT_TAKES(types, ...)                                                                                      \
  static_assert(                                                                                                    \
      types_taken([]([[maybe_unused]] const weft::Tensor& x, auto n) -> decltype(void(__VA_ARGS__)) {}) == (types), \
      #__VA_ARGS__)
