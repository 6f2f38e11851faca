// Tensors from the caller's data, and the operators. ops/functions.inc has the ops.
#pragma once

#include <weft/tensor.h>

namespace weft {

/// As in Python, integers give int64 and floats give float32.
Tensor tensor(const Literal& data, const CreateOptions& options = {});

/// Copies row-major elements of any dtype from the host.
Tensor from_bytes(const void* elements, DType dtype, const Shape& shape, Device device = Device::cpu());

namespace detail {

/// Takes over `count` elements on the host.
Tensor adopt(std::shared_ptr<void> elements, std::size_t count, DType dtype, const Shape& shape,
             const CreateOptions& options);

}  // namespace detail

/// The dtype is that of T. A vector that is moved in is not copied.
template <detail::Numeric T>
Tensor tensor(std::vector<T> elements, const Shape& shape, const CreateOptions& options = {}) {
  if constexpr (std::same_as<T, bool>) {
    const auto owner = std::make_shared<std::vector<unsigned char>>(elements.begin(), elements.end());
    return detail::adopt({owner, owner->data()}, owner->size(), DType::Bool, shape, options);
  } else {
    const auto owner = std::make_shared<std::vector<T>>(std::move(elements));
    return detail::adopt({owner, owner->data()}, owner->size(), dtype_of<T>(), shape, options);
  }
}

template <detail::Numeric T>
Tensor tensor(std::vector<T> elements) {
  const Shape shape{static_cast<std::int64_t>(elements.size())};
  return tensor(std::move(elements), shape);
}

/// Restarts the process's sequence of random numbers. Without this, each process has a seed of its own.
void manual_seed(std::uint64_t seed);

inline Tensor operator-(const Tensor& x) { return neg(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
/// PyTorch's `number / tensor` multiplies by the reciprocal, which rounds differently from div.
inline Tensor operator/(const Operand& a, const Operand& b) {
  return a.is_tensor() ? div(a, b) : mul(reciprocal(b.tensor()), a);
}
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Tensor operator<<(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Tensor operator>>(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }

}  // namespace weft
