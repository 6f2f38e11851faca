// Fourier transforms in extended precision: by halving where the length is a power of two, and otherwise as Bluestein's
// convolution of such a length.
#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>
#include <vector>

#include "reference/primitives.h"

namespace weft::runtime::reference {
namespace {

using Complex = std::complex<long double>;
using Row = std::vector<Complex>;

/// exp(-2 pi i step / steps), exact at the quarter turns.
Complex turned(std::size_t step, std::size_t steps) {
  const long double rest = static_cast<long double>(4 * step % steps) / static_cast<long double>(steps);
  Complex result = std::polar(1.0L, -std::numbers::pi_v<long double> / 2 * rest);
  for (std::size_t quarters = 4 * step / steps; quarters > 0; --quarters) result = {result.imag(), -result.real()};
  return result;
}

/// Spares an infinity the product with a zero.
Complex times(Complex x, Complex turn) { return turn == 1.0L ? x : x * turn; }

void conjugate(Row& row) {
  for (Complex& x : row) x = std::conj(x);
}

class ForwardTransform {
 public:
  explicit ForwardTransform(std::size_t length)
      : size_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length)), turns_(size_ / 2) {
    for (std::size_t k = 0; k < turns_.size(); ++k) turns_[k] = turned(k, size_);
    if (size_ == length) return;
    chirp_.resize(length);
    filter_.resize(size_);
    for (std::size_t k = 0, square = 0; k < length; ++k) {
      chirp_[k] = turned(square, 2 * length);
      filter_[k] = filter_[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<long double>(size_);
      square = (square + 2 * k + 1) % (2 * length);
    }
    by_halving(filter_);
  }

  void operator()(Row& row) const {
    if (chirp_.empty()) return by_halving(row);
    std::ranges::transform(row, chirp_, row.begin(), times);
    row.resize(size_);
    by_halving(row);
    std::ranges::transform(row, filter_, row.begin(), times);
    conjugate(row);
    by_halving(row);
    conjugate(row);
    row.resize(chirp_.size());
    std::ranges::transform(row, chirp_, row.begin(), times);
  }

 private:
  /// Each round splits every transform into those of its even and its odd frequencies, which it interleaves.
  void by_halving(Row& row) const {
    Row next(size_);
    for (std::size_t transforms = 1; transforms < size_; transforms *= 2) {
      for (std::size_t k = 0; k < size_ / 2; ++k) {
        const std::size_t first = k / transforms * transforms;
        next[first + k] = row[k] + row[k + size_ / 2];
        next[first + k + transforms] = times(row[k] - row[k + size_ / 2], turns_[first]);
      }
      row.swap(next);
    }
  }

  std::size_t size_;
  Row turns_;
  Row chirp_;
  Row filter_;
};

}  // namespace

void compute(const engine::Fourier& transform, const Arrays& inputs, const Array& result) {
  using enum engine::Fourier::Kind;
  const auto length = static_cast<std::size_t>(transform.length);
  const auto bins = static_cast<std::size_t>(transform.spectrum()[0]);
  const bool is_backward = transform.kind == Backward || transform.kind == ToReal;
  Array product = inputs[0];
  if (inputs.size() == 2) {
    product = Array::allocate(product.dtype, product.shape);
    compute(engine::Elementwise{engine::Op::Mul}, inputs, product);
  }
  const Array source = dense(product, DType::Float64);
  const Array target = Array::allocate(DType::Float64, result.shape);
  const double* from = source.elements<double>();
  const ForwardTransform forward(length);
  for (double *to = target.elements<double>(), *end = to + target.count(); to != end;) {
    Row row(length);
    if (transform.kind == FromReal) {
      for (Complex& x : row) x = *from++;
    } else {
      for (std::size_t k = 0; k < bins; ++k, from += 2) row[k] = {from[0], from[1]};
    }
    // Half a spectrum mirrors the other half, so a frequency that is its own mirror image is real.
    const auto make_symmetric = [&] {
      row[0].imag(0);
      if (length % 2 == 0) row[length / 2].imag(0);
      for (std::size_t k = bins; k < length; ++k) row[k] = std::conj(row[length - k]);
    };
    if (transform.kind == ToReal) make_symmetric();
    // The backward transform is the forward one of the row in reverse, from its second element on.
    if (is_backward) std::reverse(row.begin() + 1, row.end());
    forward(row);
    if (transform.kind == FromReal) make_symmetric();
    for (std::size_t k = 0; k < (transform.kind == ToReal ? length : bins); ++k) {
      *to++ = static_cast<double>(row[k].real());
      if (transform.kind != ToReal) *to++ = static_cast<double>(row[k].imag());
    }
  }
  copy(target, result);
}

}  // namespace weft::runtime::reference
