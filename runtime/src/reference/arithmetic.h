// Arithmetic that elementwise ops, scans and reductions share. Integers wrap, and NaN wins.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

namespace weft::runtime::reference {

inline std::int64_t add(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
inline std::int64_t multiply(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}
inline std::int64_t negate(std::int64_t a) { return multiply(a, -1); }

template <std::floating_point Real>
Real add(Real a, Real b) {
  return a + b;
}
template <std::floating_point Real>
Real multiply(Real a, Real b) {
  return a * b;
}

template <class Number>
Number larger(Number a, Number b) {
  return a > b || std::isnan(a) ? a : b;
}
template <class Number>
Number smaller(Number a, Number b) {
  return a < b || std::isnan(a) ? a : b;
}

}  // namespace weft::runtime::reference
