// Views, aliases and the order of writes.
#include <complex>
#include <functional>
#include <random>
#include <thread>

#include "helpers.h"

namespace {

weft::Device each_host_device() { return GENERATE(weft::Device::reference(), weft::Device::cpu()); }

/// Adds one view, with arguments that suit the tensor.
Tensor random_view(const Tensor& x, std::mt19937& random) {
  const auto below = [&](std::int64_t limit) {
    return static_cast<std::int64_t>(random() % static_cast<std::uint32_t>(limit));
  };
  if (x.dim() == 0) return x.unsqueeze(0);
  const std::int64_t dim = below(x.dim());
  const std::int64_t size = x.size(dim);
  switch (below(7)) {
    case 0:
      return x.slice(dim, below(size), size, 1 + below(3));
    case 1:
      return x.select(dim, below(size));
    case 2:
      return x.transpose(dim, -1);
    case 3:
      return x.unfold(dim, 1 + below(size), 1 + below(3));
    case 4:
      return x.is_contiguous() && x.numel() % 2 == 0 ? x.view({2, -1}) : x.unsqueeze(dim);
    case 5:
      return x.is_contiguous() ? x.flatten() : x.squeeze();
    default:
      Shape shape = x.shape();
      shape.insert(shape.begin(), 2);
      return x.expand(shape);
  }
}

}  // namespace

TEST_CASE("Assignment to a temporary view writes to its base") {
  const Tensor x = ramp({2, 4}, each_host_device());
  x[":, 1::2"] = -1;
  x("{}, :{}", 1, 2) += 10;
  x.slice(1, 2, 3) = x[":, :1"];
  CHECK(ints(x) == Ints{0, -1, 0, -1, 14, 9, 14, -1});
  x.chunk(2)[0] = x[1] * 2;
  x.t()[3] = 7;
  weft::select(x, 1, 0) -= 8;
  x.view({8})["5"] %= 4;
  CHECK(ints(x) == Ints{20, 18, 28, 7, 6, 1, 14, 7});
}

TEST_CASE("Assignment through masks and indices writes to the base") {
  const Tensor x = ramp({6}, each_host_device());
  x[x > 3] += 10;
  x["[0, 1, 0]"] = x["1:4"];
  x("{}", x == 2) = -2;
  CHECK(ints(x) == Ints{3, -2, -2, 3, 14, 15});
}

TEST_CASE("A masked write of one value evaluates nothing") {
  const Tensor x = ramp({2, 3}, weft::Device::cpu()).eval();
  const std::int64_t before = weft::stats().kernels;
  x[x > 3] = 0;
  x("{}", x[":, 0"] > 0) = x[0] * 2;
  CHECK(weft::stats().kernels == before);
  CHECK(ints(x) == Ints{0, 1, 2, 0, 2, 4});
}

TEST_CASE("A named selection is a copy of its own moment") {
  const Tensor x = ramp({4});
  const Tensor mask = x > 1;
  const auto picked = x[mask];
  x.fill_(9);
  mask.fill_(true);
  picked[0] = -1;
  picked.slice(0, 1) += 2;
  CHECK(ints(picked) == Ints{-1, 5});
  CHECK(ints(x) == Ints{9, 9, 9, 9});
}

TEST_CASE("An assignment to a temporary copy is refused") {
  const Tensor x = ramp({2, 3});
  const auto lost = ContainsSubstring("would be lost");
  CHECK_THROWS_WITH(x.t().reshape({6}) = 1, lost);
  CHECK_THROWS_WITH(x.t().flatten()[0] += 1, lost);
  CHECK_THROWS_WITH(x["[1, 0]"]["0"] = 1, lost);
  CHECK_THROWS_WITH(x["[1, 0]"]["0"]["[0]"] = 1, lost);
  CHECK_THROWS_WITH(x[x > 0].slice(0, 1) = 1, lost);
  CHECK_THROWS_WITH(weft::chunk(x[x > 0], 2)[1] = 1, lost);
  CHECK_THROWS_WITH(x.flip(0)["0"] = 1, lost);
  CHECK_THROWS_WITH(x.t().contiguous().t()[0] = 1, lost);
  CHECK_THROWS_WITH(weft::split(x + 1, 1)[0] = 1, lost);
  CHECK(ints(x) == Ints{0, 1, 2, 3, 4, 5});
}

TEST_CASE("An assignment through a temporary that something else shares is kept") {
  const Tensor x = ramp({3});
  x.contiguous()[0] = 7;
  x.to(DType::Int64).slice(0, 2) = 8;
  CHECK(ints(x) == Ints{7, 1, 8});
  const auto parts = (x * 2).chunk(3);
  parts[1] = -1;
  CHECK(ints(weft::cat(parts)) == Ints{14, -1, 16});
}

TEST_CASE("Copies alias, and assignment to a name rebinds it") {
  const Tensor x = ramp({3});
  Tensor alias = x;
  alias += 1;
  alias = x * 10;
  alias += 1;
  CHECK(ints(x) == Ints{1, 2, 3});
  CHECK(ints(alias) == Ints{11, 21, 31});
}

TEST_CASE("Pending readers see the old value, and views see the new one") {
  const Tensor x = ramp({4}, each_host_device());
  const Tensor pending = x + 100;
  const Tensor view = x["1:"].eval();
  x["1:"] += x[":-1"];
  CHECK(ints(pending) == Ints{100, 101, 102, 103});
  CHECK(ints(view) == Ints{1, 3, 5});
}

TEST_CASE("Strides decide what aliases") {
  const auto aliases = [](const Tensor& base, const std::function<Tensor(const Tensor&)>& op) {
    op(base).fill_(-1);
    return base.min().item<int>() == -1;
  };
  const auto flatten = [](const Tensor& x) -> Tensor { return x.flatten(); };
  CHECK(aliases(ramp({2, 3}), flatten));
  CHECK(aliases(ramp({2, 4})[":, ::2"], flatten));
  CHECK_FALSE(aliases(ramp({2, 3}).t() + 1, flatten));
  CHECK(aliases(ramp({2, 3}), weft::contiguous));
  CHECK_FALSE(aliases(ramp({2, 3}).t(), weft::contiguous));
  CHECK(aliases(ramp({2}), [](const Tensor& x) { return x.to(DType::Int64); }));
  CHECK_FALSE(aliases(ramp({2}), [](const Tensor& x) { return weft::cat({x}); }));
}

TEST_CASE("A write through any chain of views reaches the elements that the chain reads") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const Tensor base = ramp({4, 6});
    Tensor view = base;
    for (unsigned step = 0; step <= seed % 5; ++step) view = random_view(view, random);
    Ints expected = ints(base);
    const Ints named = ints(view);
    bool repeats = false;
    for (std::size_t i = 0; i < named.size(); ++i) {
      std::int64_t& element = expected.at(static_cast<std::size_t>(named[i]));
      repeats = repeats || element >= 100;
      element = 100 + static_cast<std::int64_t>(i);
    }
    INFO("seed " << seed);
    if (repeats) {
      CHECK_THROWS_WITH(view.fill_(0), ContainsSubstring("names an element twice"));
    } else {
      view.copy_(ramp(view.shape()) + 100);
      CHECK(ints(base) == expected);
    }
  }
}

TEST_CASE("Views of another dtype alias") {
  const Tensor z = literal({std::complex(1.0, 2.0), std::complex(3.0, 4.0)});
  z.imag()[0] = 5;
  z.view_as_real()["1, 0"] *= 2;
  CHECK(z.to_vector<std::complex<float>>() == std::vector<std::complex<float>>{{1, 5}, {6, 4}});

  const Tensor x = literal({1.0, 2.0});
  x.view(DType::UInt8)["7"] |= 0x80;
  CHECK(ints(x) == Ints{1, -2});
}

TEST_CASE("cat writes to out, and resizes it if it must") {
  const Tensor x = ramp({2});
  const Tensor base = ramp({6});
  weft::cat({x, x}, {.out = base["2:"]});
  CHECK(ints(base) == Ints{0, 1, 0, 1, 0, 1});
  CHECK_THROWS_WITH(weft::cat({x, x}, {.out = base["3:"]}), ContainsSubstring("out is a view of shape [3]"));
  const Tensor out = ramp({0});
  weft::cat({x, x}, 0, {.out = out});
  CHECK(ints(out) == Ints{0, 1, 0, 1});
}

TEST_CASE("Reading a pending tensor piece by piece does not compute it each time") {
  const Tensor x = ramp({50}, weft::Device::cpu()).cumsum(0);
  const std::int64_t before = weft::stats().kernels;
  for (std::int64_t i = 0; i < 50; ++i) CHECK(x[i].item<std::int64_t>() == i * (i + 1) / 2);
  CHECK(weft::stats().kernels - before <= 2);
}

TEST_CASE("Threads may read one tensor at once") {
  const Tensor shared = ramp({8, 8}, each_host_device()) * 2;
  const Tensor positive = shared[shared > 0];
  Ints sums(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) {
      threads.emplace_back([&, i] { sums[i] = (shared[i].eval().sum() + positive.numel()).item<std::int64_t>(); });
    }
  }
  for (std::int64_t i = 0; i < 8; ++i) CHECK(sums[static_cast<std::size_t>(i)] == 128 * i + 56 + 63);
}
