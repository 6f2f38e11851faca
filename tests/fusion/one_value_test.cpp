// Every read of a tensor sees the same bits, whatever was evaluated before.
#include <bit>
#include <cmath>

#include "support/catch.h"
#include "support/read_orders.h"
#include "support/seeds.h"
#include "support/workloads.h"

namespace weft::testing {
namespace {

Tensor sample_of_doubles(const Shape& shape) { return randn(shape, {.dtype = DType::Float64}).eval(); }

std::vector<double> values_of(const Tensor& x) { return x.to_vector<double>(); }

}  // namespace

TEST_CASE("The last element of a scan is the same alone and among others", "[one-value]") {
  const Tensor x = ones({64});
  x[0] = 1e30;
  x[1] = -1e30;
  const Tensor c = x.cumsum(0);
  CHECK(c[-1].item<float>() == 62);
  CHECK(c["-2:"].to_vector<float>() == std::vector<float>{61, 62});
}

TEST_CASE("One position of a long scan is the same alone and among others", "[one-value]") {
  const Tensor x = sample_of_doubles({40, 203});
  // In order these overflow for good, but the total of their group is finite.
  x["1, 16:20"] = tensor(std::vector<double>{1, 1.7e308, 1.7e308, -1.7e308});
  x["2, 16:20"] = tensor(std::vector<double>{1.7e308, 0, 1.7e308, -1.7e308});
  x[3] = -0.0;
  x["3, 1::7"] = 0;
  const Tensor terms = x.to(GENERATE(DType::Float64, DType::Float32, DType::BFloat16)).eval();
  const auto bits_of = [](const Tensor& y) {
    std::vector<std::uint64_t> bits;
    for (const double value : values_of(y)) bits.push_back(std::bit_cast<std::uint64_t>(value));
    return bits;
  };
  for (const std::int64_t last : {7, 100, 202}) {
    CHECK(bits_of(terms.cumsum(1).select(1, last).clone()) == bits_of(terms.cumsum(1).eval().select(1, last)));
    CHECK(bits_of(terms.cumprod(1).select(1, last).clone()) == bits_of(terms.cumprod(1).eval().select(1, last)));
    CHECK(bits_of(terms.cummax(1).values.select(1, last).clone()) ==
          bits_of(terms.cummax(1).values.eval().select(1, last)));
  }
}

TEST_CASE("A part of a scan that is cut into chunks, or run across its rows, is the same alone", "[one-value]") {
  for (const Shape& shape : {Shape{1 << 20}, Shape{600, 17}}) {
    // Terms of all sizes that cancel show the order of a sum, even in float64.
    const Tensor wild = (randn(shape) * 10).exp();
    const Tensor x = (wild - wild.roll({3}, {-1}) + randn(shape)).eval();
    const Tensor whole = x.cumsum(-1).eval();
    CHECK(equal(x.cumsum(-1)[":300"], whole[":300"]));
    CHECK(equal(x.cumsum(-1)["-200:"], whole["-200:"]));
    CHECK(equal(x.cumsum(-1)["..., -1"], whole["..., -1"]));
    CHECK(equal(x.cumsum(-1).narrow(0, 0, shape[0] / 2), whole.narrow(0, 0, shape[0] / 2)));
  }
}

TEST_CASE("A sum over several dims does not depend on gaps between rows, or on a cat of them", "[one-value]") {
  for (const std::int64_t length : {9, 10, 12, 14, 23, 141}) {
    INFO("rows of " << length);
    const Tensor spaced = sample_of_doubles({20, 11, length + 1}).slice(2, 1);
    const Tensor dense = spaced.clone().eval();
    const Tensor across = dense.permute({1, 2, 0}).contiguous().eval().permute({2, 0, 1});
    for (const Tensor& same : {spaced, across, cat(dense.chunk(2, 2), 2), cat(spaced.chunk(2, 1), 1)}) {
      CHECK(values_of(same.sum({1, 2})) == values_of(dense.sum({1, 2})));
      CHECK(values_of(same.sum()) == values_of(dense.sum()));
    }
  }
}

TEST_CASE("A scan holds the values that were read from it", "[one-value]") {
  for (int round = 0; round < 20; ++round) {
    const Tensor c = sample_of_doubles({1000}).abs().cumsum(0);
    CHECK(searchsorted(c, c[-1].item()).item<std::int64_t>() == 999);
    const Tensor r = sample_of_doubles({200, 300}).t().cumsum(1);
    CHECK((r == r.max().item()).any().item<bool>());
  }
}

TEST_CASE("Terms that overflow change no earlier result of a scan", "[one-value]") {
  const Tensor x = sample_of_doubles({50, 16});
  x[":, 14:"] = 1.7e308;
  x.eval();
  CHECK(values_of(x.cumsum(1)[":, :14"]) == values_of(x.cumsum(1).eval()[":, :14"]));
  CHECK(values_of(x.cumprod(1)[":, :14"]) == values_of(x.cumprod(1).eval()[":, :14"]));
}

TEST_CASE("A sine does not depend on its neighbours", "[one-value]") {
  const Tensor x = sample_of_doubles({4000, 2}) * 1e10;
  x[":, 1"] *= 1e20;
  x.eval();
  CHECK(values_of(x.sin()[":, 0"]) == values_of(x.sin().eval()[":, 0"]));
}

TEST_CASE("The greatest of many zeros is positive if any is, and the least negative", "[one-value]") {
  for (int position = 0; position < 40; ++position) {
    const Tensor x = full({40}, -0.0);
    x[position] = 0;
    CHECK_FALSE(std::signbit(x.eval().max().item<float>()));
    CHECK(std::signbit((-x).eval().min().item<float>()));
  }
  CHECK(std::signbit(full({40}, -0.0).eval().max().item<float>()));
}

TEST_CASE("The sign of the greatest zero does not depend on gaps between rows", "[one-value]") {
  const Tensor x = full({100, 4}, -0.0);
  x["50, 0"] = 0;
  const Tensor rows = x.eval()[":, :3"];
  CHECK(std::signbit(rows.max().item<float>()) == std::signbit(rows.clone().eval().max().item<float>()));
}

TEST_CASE("Arithmetic gives one NaN, and a copy keeps the one that it has", "[one-value]") {
  const Tensor x = tensor(std::vector<double>(40, -std::nan("7")));
  const auto bits_of_last = [](const Tensor& y) { return std::bit_cast<std::uint64_t>(values_of(y).back()); };
  for (const Tensor& y :
       {x + x.abs(), x.abs() + x, x.cumsum(0), x.sum(), x.max(), x.cumsum(0).flip({0}), cat({x, x * 2})}) {
    CHECK(bits_of_last(y) == 0x7ff8'0000'0000'0000);
  }
  CHECK(bits_of_last(cat({x * 2, x})) == 0xfff8'0000'0000'0007);
}

TEST_CASE("Large folds and products with a vector give the same bits in either layout", "[one-value]") {
  const Tensor x = sample_of_doubles({1030, 1043});
  const Tensor same = x.t().contiguous().eval().t();
  for (const std::int64_t dim : {0, 1}) {
    CHECK((values_of(x.sum(dim)) == values_of(same.sum(dim))));
    CHECK((values_of(x.cumsum(dim).amax(1 - dim)) == values_of(same.cumsum(dim).amax(1 - dim))));
  }
  CHECK(x.sum().item<double>() == same.sum().item<double>());
  const Tensor images = same.t().view({7, 149, 1030}).slice(1, 2).permute({2, 0, 1});
  CHECK((values_of(images.sum({1, 2})) == values_of(images.contiguous().eval().sum({1, 2}))));
  CHECK((values_of(x.matmul(x[0])) == values_of(same.matmul(x[0]))));
}

TEST_CASE("Random programs on real values give the same bits however they are read", "[one-value][random]") {
  for (const std::uint64_t seed : seeds(80)) {
    const std::string fault = second_value(seed, Device::cpu(), seed % 3 == 0 ? 3000 : 150'000);
    INFO("seed " << seed << ": " << fault);
    CHECK(fault.empty());
  }
}

}  // namespace weft::testing
