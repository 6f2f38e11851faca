// Reads and writes the one row of a batch, element by element.
#pragma once

#include "lanes.h"

namespace weft::runtime::cpu::WEFT_ISA {

/// Shows the source and the target as complex rows of the full length, whatever part of that they hold.
template <class Real>
class LongRow {
 public:
  LongRow(FftShape shape, const FftBatch<Real>& batch)
      : shape_(shape), source_(batch.source), factor_(batch.factor), target_(batch.target) {}

  [[nodiscard, gnu::always_inline]] Complex<Real> read(std::int64_t k) const {
    if (!shape_.is_real) return {part(k, 0), part(k, 1)};
    if (shape_.is_forward || is_own_image(k)) return {part(k, 0), 0};
    if (2 * k < shape_.length) return {part(k, 0), part(k, 1)};
    return {part(shape_.length - k, 0), -part(shape_.length - k, 1)};
  }

  /// Calls `use` with a function that gives the complex elements that the source holds. For a plain source it is one
  /// that vectorises.
  template <class Use>
  void with_elements(Use use) const {
    if (source_.stride != 2 || source_.part_stride != 1 || factor_.first != nullptr) {
      return use([this](std::int64_t k) { return Complex<Real>(part(k, 0), part(k, 1)); });
    }
    use([first = source_.first](std::int64_t k) { return Complex<Real>(first[2 * k], first[2 * k + 1]); });
  }

  /// Drops what the target does not hold.
  void write(std::int64_t k, Complex<Real> value) const {
    if (shape_.is_real && shape_.is_forward && 2 * k > shape_.length) return;
    target_.at(k, 0) = one_nan(value.r);
    if (shape_.is_real && !shape_.is_forward) return;
    target_.at(k, 1) = shape_.is_real && is_own_image(k) ? 0 : one_nan(value.i);
  }

 private:
  template <class Element>
  struct Strided {
    explicit Strided(const FftRows<Element>& rows)
        : first(rows.starts[0]), stride(rows.stride), part_stride(rows.part_stride) {}
    [[nodiscard]] Element& at(std::int64_t k, int part) const { return first[k * stride + part * part_stride]; }

    Element* first;
    std::int64_t stride;
    std::int64_t part_stride;
  };

  /// The spectrum of a real signal is its own conjugate in reverse, so it is real at these frequencies.
  [[nodiscard]] bool is_own_image(std::int64_t k) const { return k == 0 || 2 * k == shape_.length; }
  [[nodiscard]] Real part(std::int64_t k, int which) const {
    return factor_.first == nullptr ? source_.at(k, which) : source_.at(k, which) * factor_.at(k, which);
  }

  const FftShape shape_;
  const Strided<const Real> source_;
  const Strided<const Real> factor_;
  const Strided<Real> target_;
};

/// Dense complex numbers, as the one row of a batch.
template <class Real>
FftRows<Real> dense_row(Real* first) {
  return {{first}, 2, 1};
}

}  // namespace weft::runtime::cpu::WEFT_ISA
