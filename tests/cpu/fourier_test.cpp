// Fourier transforms: short ones in lanes, long ones in two rounds, and Bluestein's for the lengths that do not split.
#include <engine/traits.h>

#include <cmath>
#include <complex>
#include <cstring>
#include <numbers>

#include "harness.h"

using namespace weft;
using namespace weft::test;
using namespace weft::engine;

namespace {

using enum Fourier::Kind;
constexpr std::array kKinds = {Forward, Backward, FromReal, ToReal};

Shape rows_of(const Fourier& transform, std::int64_t count) {
  Shape shape = transform.input_row();
  shape.insert(shape.begin(), count);
  return shape;
}

/// The same values in a buffer of their own, whose axes lie in this order.
NodePtr stored_as(Inputs& inputs, const NodePtr& x, const std::vector<std::size_t>& order) {
  const NodePtr moved = permute(x, order);
  const std::string bytes = inputs.run(moved, runtime::reference_backend());
  const auto size = static_cast<std::size_t>(size_of(x->dtype));
  Elements elements(bytes.size() / size);
  for (std::size_t i = 0; i < elements.size(); ++i) std::memcpy(&elements[i], &bytes[i * size], size);
  std::vector<std::size_t> inverse(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  return permute(inputs.of_bits(x->dtype, moved->shape, elements), inverse);
}

}  // namespace

TEST_CASE("the reference transform is the sum that defines it", "[fourier]") {
  for (const std::int64_t length : {1, 2, 3, 8, 12, 31, 64}) {
    std::vector<double> signal(static_cast<std::size_t>(2 * length));
    for (std::size_t i = 0; i < signal.size(); ++i) signal[i] = std::sin(static_cast<double>(i * i + 1));
    Inputs inputs;
    const NodePtr x = inputs.of(DType::Float64, {length, 2}, signal);
    for (const int sign : {-1, 1}) {
      const std::string bytes =
          inputs.run(fourier({sign < 0 ? Forward : Backward, length}, {x}), runtime::reference_backend());
      for (std::int64_t k = 0; k < length; ++k) {
        std::complex<double> error;
        std::memcpy(&error, &bytes[k * sizeof error], sizeof error);
        for (std::int64_t j = 0; j < length; ++j) {
          const double turns = static_cast<double>(j * k % length) / static_cast<double>(length);
          error -=
              std::complex(signal[2 * j], signal[2 * j + 1]) * std::polar(1.0, sign * 2 * std::numbers::pi * turns);
        }
        CHECK(std::abs(error) < 1e-13);
      }
    }
  }
}

TEST_CASE("Fourier transforms take any length", "[fourier]") {
  // The long ones are even and odd on each side of their matrix, have a large prime for one side, and do not split.
  const std::int64_t length =
      GENERATE(1, 2, 3, 7, 16, 26, 49, 169, 211, 400, 422, 64 * 66, 64 * 67, 65 * 66, 65 * 67, 9 * 457, 4099, 2 * 2053);
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    for (const Fourier::Kind kind : kKinds) {
      const Fourier transform{kind, length};
      Inputs inputs;
      const NodePtr result =
          fourier(transform, {inputs.uniform(dtype, rows_of(transform, length < 100 ? 19 : 2), -1, 1)});
      INFO(describe(*result) << " of " << length << " in " << dtype);
      inputs.check_near(result, dtype == DType::Float32 ? 1e-6 : 2e-15);
    }
  }
}

TEST_CASE("a row's transform has the same bits in any batch and layout, and with its window", "[fourier]") {
  // The threads share the work on one of the longest rows, and share out a batch of them.
  const std::int64_t length = GENERATE(45, 64 * 67, 30'000, 30'011);
  const std::int64_t count = length < 100 ? 35 : 13;
  for (const Fourier::Kind kind : kKinds) {
    const Fourier transform{kind, length};
    Inputs inputs;
    const Shape shape = rows_of(transform, count);
    const NodePtr x = inputs.uniform(DType::Float32, shape, -1, 1);
    const NodePtr window = broadcast(inputs.uniform(DType::Float32, transform.input_row(), -1, 1), shape);
    const NodePtr product = elementwise(Op::Mul, {x, window});
    const bool is_real = kind == FromReal;
    using Order = std::vector<std::size_t>;
    const NodePtr dense = stored_as(inputs, product, is_real ? Order{0, 1} : Order{0, 1, 2});
    const NodePtr across = stored_as(inputs, product, is_real ? Order{1, 0} : Order{1, 0, 2});
    const NodePtr planar = is_real ? across : stored_as(inputs, product, {2, 0, 1});
    INFO(describe(*fourier(transform, {x})) << " of " << length);
    for_each_target([&] {
      const std::string all = inputs.run(fourier(transform, {dense}));
      for (const NodePtr& rows : {across, planar, product}) CHECK((inputs.run(fourier(transform, {rows})) == all));
      const std::string last = inputs.run(fourier(transform, {slice(dense, 0, count - 1, 1)}));
      CHECK(all.ends_with(last));
    });
  }
}

TEST_CASE("a NaN spoils its own row alone, and none that a real signal cannot have", "[fourier]") {
  const std::int64_t length = GENERATE(8, 64 * 66, 2 * 2053);
  const Fourier transform{ToReal, length};
  const auto row = static_cast<std::size_t>(length + 2);
  std::vector<double> values(3 * row, 0.5);
  values[1] = values[row - 1] = values[row + 2] = -NAN;
  Inputs inputs;
  const NodePtr signals = fourier(transform, {inputs.of(DType::Float32, rows_of(transform, 3), values)});
  for_each_target([&] {
    const std::string bytes = inputs.run(signals);
    const std::size_t size = bytes.size() / 3;
    CHECK((bytes.substr(0, size) == bytes.substr(2 * size)));
    CHECK(bytes.substr(size, 4) == inputs.run(constant(DType::Float32, {}, bits_from_double(NAN, DType::Float32))));
  });
}
