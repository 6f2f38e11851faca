#include "compare.h"

#include <engine/ops.h>
#include <engine/shape.h>
#include <frontend/tensor_access.h>
#include <frontend/tensor_files.h>

#include <algorithm>
#include <cmath>
#include <complex>

namespace weft::cli {
namespace {

using Complex = std::complex<double>;

struct Bound {
  double relative;
  double absolute;
};

Bound bound_for(DType dtype, const Tolerance& given) {
  const DType part = frontend::storage_dtype(dtype);
  const Bound usual = part == DType::Float16    ? Bound{1e-3, 1e-5}
                      : part == DType::BFloat16 ? Bound{1.6e-2, 1e-5}
                      : part == DType::Float32  ? Bound{1.3e-6, 1e-5}
                                                : Bound{1e-7, 1e-7};
  return {given.relative.value_or(usual.relative), given.absolute.value_or(usual.absolute)};
}

class Elements {
 public:
  explicit Elements(const Tensor& tensor)
      : array_(frontend::to_host(tensor)), bytes_(array_.bytes()), part_(frontend::storage_dtype(array_.dtype)) {}

  [[nodiscard]] bool is_exact() const { return !is_floating(part_); }
  [[nodiscard]] std::int64_t integer(std::int64_t i) const { return engine::integer_from_bits(bits(i), part_); }
  [[nodiscard]] Complex number(std::int64_t i) const {
    return is_complex(array_.dtype) ? Complex(real(2 * i), real(2 * i + 1)) : real(i);
  }
  [[nodiscard]] std::string text(std::int64_t i) const {
    if (is_exact()) return std::to_string(integer(i));
    const int digits = part_ == DType::Float64 ? 17 : 9;
    std::string text = fmt::format("{:.{}g}", number(i).real(), digits);
    return is_complex(array_.dtype) ? fmt::format("{}{:+.{}g}j", text, number(i).imag(), digits) : text;
  }

 private:
  [[nodiscard]] engine::Bits bits(std::int64_t i) const {
    engine::Bits bits = 0;
    std::copy_n(bytes_.begin() + i * size_of(part_), size_of(part_), reinterpret_cast<char*>(&bits));
    return bits;
  }
  [[nodiscard]] double real(std::int64_t i) const { return engine::double_from_bits(bits(i), part_); }

  frontend::HostArray array_;
  std::string_view bytes_;
  DType part_;
};

bool is_close(Complex got, Complex wanted, Bound bound) {
  const auto is_nan = [](Complex z) { return std::isnan(z.real()) || std::isnan(z.imag()); };
  if (got == wanted || (is_nan(got) && is_nan(wanted))) return true;
  const double error = std::abs(got - wanted);
  return std::isfinite(error) && error <= bound.absolute + bound.relative * std::abs(wanted);
}

Shape position_of(std::int64_t element, Shape shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    element /= std::exchange(shape[axis], element % shape[axis]);
  }
  return shape;
}

}  // namespace

std::optional<std::string> difference(const Tensor& result, const Tensor& expected, const Tolerance& tolerance) {
  if (result.dtype() != expected.dtype() || result.shape() != expected.shape()) {
    return fmt::format("got {} {}, but expected {} {}", name_of(result.dtype()), to_string(result.shape()),
                       name_of(expected.dtype()), to_string(expected.shape()));
  }
  const Elements got(result);
  const Elements wanted(expected);
  const std::int64_t count = result.numel();
  const Bound bound = bound_for(result.dtype(), tolerance);
  std::int64_t wrong = 0;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const bool agrees =
        got.is_exact() ? got.integer(i) == wanted.integer(i) : is_close(got.number(i), wanted.number(i), bound);
    if (!agrees && wrong++ == 0) first = i;
  }
  if (wrong == 0) return std::nullopt;
  return fmt::format(
      "{} of {} elements differ{}; the first, at {}, is {}, but expected {}", wrong, count,
      got.is_exact() ? ""
                     : fmt::format(" by more than atol {:.3g} and rtol {:.3g} allow", bound.absolute, bound.relative),
      to_string(position_of(first, result.shape())), got.text(first), wanted.text(first));
}

}  // namespace weft::cli
