// What evaluation costs over many steps, in kernels, compiles and bytes.
#include <engine/indexed_graph.h>
#include <frontend/tensor_access.h>
#include <pthread.h>
#include <runtime/counters.h>
#include <runtime/evaluate.h>
#include <runtime/variable.h>

#include <functional>
#include <random>

#include "support/catch.h"
#include "support/workloads.h"

namespace weft::testing {
namespace {

const void* address_of(const Tensor& tensor) {
  return runtime::data_of(frontend::node_of(tensor)).value().storage->address();
}

std::size_t pending_nodes(const Tensor& tensor) {
  const engine::Output root{frontend::node_of(tensor)};
  return engine::IndexedGraph(runtime::capture({&root, 1}).graph).size();
}

void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  const auto start = [](void* argument) -> void* {
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, start, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace

TEST_CASE("A result is stored in the order of axes that PyTorch gives it") {
  const Tensor x = sample({3, 40, 50});
  const Tensor y = x.permute({2, 0, 1}) * 2;
  CHECK(cost_of([&] { y.eval().eval(); }).kernels == 1);
  CHECK(runtime::data_of(frontend::node_of(y)).value().strides == y.strides());
  CHECK(cost_of([&] { return y["1, 2, 3"].item<float>() + y["2, 1, 0"].item<float>(); }).kernels == 0);
  CHECK(equal(y, (x * 2).permute({2, 0, 1})));
  y["1, 2"] = 5;
  CHECK(y.eval()["1, 2, 3"].item<float>() == 5);
}

TEST_CASE("The ANOVA loop over a thousand shapes compiles a few kernels") {
  std::mt19937 random(1);
  const auto size = [&](unsigned most) { return static_cast<std::int64_t>(8 + random() % (most - 7)); };
  const Stats cost = cost_of([&] {
    for (int i = 0; i < 1000; ++i) {
      const Shape shape{size(100), size(50), size(100)};
      anova(tensor(std::vector<float>(static_cast<std::size_t>(shape[0] * shape[1] * shape[2])), shape)).eval();
    }
  });
  CHECK(cost.kernels == 1000);
  CHECK(cost.compiled <= 8);
}

TEST_CASE("Writes at different offsets with different scalars compile a few kernels") {
  const std::int64_t length = GENERATE(2010, 100'000);
  const Tensor x = tensor(std::vector<float>(static_cast<std::size_t>(length)));
  const Stats cost = cost_of([&] {
    for (int i = 0; i < 2000; ++i) {
      x("{}:{}", i, i + 1 + i % 7) = i;
      x.eval();
    }
  });
  CHECK(cost.compiled <= 8);
  CHECK(equal(x[":2000"], arange(2000)));
}

TEST_CASE("A small write to a large tensor happens in place, unless something could see it") {
  const Tensor x = arange(1 << 20).view({1024, 1024}).clone().eval();
  const void* const buffer = address_of(x);
  x["5, 2:4"] = -1;
  x["7"] += x["5"];
  x.view({-1})["0"] = 9;
  CHECK(x["7, :4"].to_vector<int>() == std::vector{12288, 12290, 7169, 7170});
  CHECK(x["0, 0"].item<int>() == 9);
  CHECK(address_of(x.eval()) == buffer);

  const Tensor small_reader = x["8"] + 1;
  x["8"] = 0;
  CHECK(address_of(x.eval()) == buffer);
  CHECK(small_reader["0"].item<int>() == 8 * 1024 + 1);

  const Tensor large_reader = x + 1;
  x["9"] = 0;
  CHECK(address_of(x.eval()) != buffer);
  CHECK(large_reader["9, 0"].item<int>() == 9 * 1024 + 1);

  const Tensor copy = x.reshape({-1}).clone().eval();
  x["0"] = 4;
  CHECK(x.eval()["0, 0"].item<int>() == 4);
  CHECK(copy["0"].item<int>() == 9);
}

TEST_CASE("Appending costs one small kernel, on any dim, and older handles keep their values") {
  const std::int64_t dim = GENERATE(0, 1, 2);
  const bool evaluates_cache = GENERATE(true, false);
  Shape shape{3, 4, 5};
  shape[static_cast<std::size_t>(dim)] = 1000;
  const Tensor rows = sample(shape);
  Tensor cache = rows.narrow(dim, 0, 1);
  Tensor older;
  std::int64_t moves = 0;
  const void* buffer = nullptr;
  const std::int64_t kernels_before = stats().kernels;
  for (std::int64_t length = 1; length < 1000; ++length) {
    cache = cat({cache, rows.narrow(dim, length, 1)}, dim);
    (evaluates_cache ? cache : cache.narrow(dim, 0, 1) + 1).eval();
    if (length == 600) older = cache;
    if (length > 10) moves += std::exchange(buffer, address_of(cache)) != buffer ? 1 : 0;
  }
  CHECK(moves <= 8);
  CHECK(stats().kernels - kernels_before <= (evaluates_cache ? 1000 : 2000) + 16);
  const Tensor branch = cat({older, zeros_like(rows.narrow(dim, 0, 1))}, dim).eval();
  CHECK(equal(cache, rows));
  CHECK(equal(older, rows.narrow(dim, 0, 601)));
  CHECK(branch.select(dim, 601).abs().sum().item<float>() == 0);
}

TEST_CASE("An append to a view of a grown tensor's bytes leaves that tensor as it is") {
  Tensor grown = ones({6}, {.dtype = DType::Int32}).eval();
  for (int i = 0; i < 2; ++i) grown = cat({grown, grown[":1"]}).eval();
  const Tensor bytes = grown.narrow(0, GENERATE(0, 1), 2).view(DType::UInt8).eval();
  CHECK(cat({bytes, bytes[":1"] + 6}).eval()["-1"].item<int>() == 7);
  CHECK(grown.to_vector<int>() == std::vector(8, 1));
}

TEST_CASE("A loop that never evaluates its state does steady work") {
  Tensor state = zeros({1000}, {.dtype = DType::Int64});
  std::size_t most_pending = 0;
  std::int64_t memory_when_warm = 0;
  for (int step = 1; step <= 2000; ++step) {
    state = state + 1;
    REQUIRE(state.sum().item<int>() == 1000 * step);
    most_pending = std::max(most_pending, pending_nodes(state));
    if (step == 100) memory_when_warm = runtime::memory_in_use();
  }
  CHECK(most_pending <= 8);
  CHECK(runtime::memory_in_use() == memory_when_warm);
}

TEST_CASE("A chain of any depth evaluates, or is dropped, on a small stack") {
  const auto chain = [] {
    const runtime::KeepPending whole;
    Tensor x = arange(16).eval();
    for (int i = 0; i < 200'000; ++i) x = x + 1;
    return x;
  };
  std::int64_t last = 0;
  const Stats cost = cost_of([&] {
    on_small_stack([&] {
      chain();
      last = chain().eval()["-1"].item<std::int64_t>();
    });
  });
  CHECK(last == 200'015);
  CHECK(cost.compiled <= 8);
}

TEST_CASE("A chain of five million small ops is never pending whole") {
  Tensor x = arange(16).eval();
  std::size_t most_pending = 0;
  const Stats cost = cost_of([&] {
    for (int i = 1; i <= 5'000'000; ++i) {
      x = x + 1;
      if (i % 250'000 == 0) most_pending = std::max(most_pending, pending_nodes(x));
    }
  });
  // At the 2 kB that it takes to hold and plan a node, this many are 200 MB.
  CHECK(most_pending <= 100'000);
  CHECK(cost.compiled <= 8);
  CHECK(x["-1"].item<int>() == 5'000'015);
}

TEST_CASE("Holding a value without naming it changes nothing that is stored, and keeps the value") {
  const Tensor x = sample({1000, 1000});
  const auto kernels_of_two_reads = [&](bool holds) {
    engine::NodePtr held;
    Tensor total;
    return cost_of([&] {
             const Tensor product = x.matmul(x);
             Tensor between = product.exp();
             if (holds) held = frontend::node_of(between);
             total = between.sum(1);
             between = Tensor();
             total.eval();
             CHECK((!holds || !runtime::data_of(held)));
           })
        .kernels;
  };
  CHECK(kernels_of_two_reads(true) == kernels_of_two_reads(false));

  const Tensor before = x.clone().to(Device::reference());
  const engine::NodePtr held = frontend::node_of(x);
  x["0"] = 0;
  x.eval();
  CHECK(equal(frontend::make_tensor(held, DType::Float32, Device::cpu()).to(Device::reference()), before));
}

TEST_CASE("New scalars and new random numbers plan nothing") {
  const Tensor weights = sample({300, 40});
  const Tensor counts = arange(40).eval();
  std::int64_t planned = 0;
  for (int step = 0; step < 50; ++step) {
    const double rate = 0.1 / (step + 1);
    const Tensor before = weights.clone();
    weights -= rate * randn(weights.shape()) + (counts < step + 100).to(DType::Float32) * (step + 2.5);
    weights.eval();
    CHECK((weights - before + step + 2.5).abs().max().item<double>() < 7 * rate + 1e-3);
    if (step == 1) planned = runtime::planned_graphs();
  }
  CHECK(runtime::planned_graphs() == planned);
}

TEST_CASE("A sort runs once, whichever of its results is read first") {
  const Tensor x = tensor({3.0, 1.0, 2.0, 1.0});
  const bool values_first = GENERATE(true, false);
  const auto [values, indices] = x.sort();
  CHECK(cost_of([&] { (values_first ? values : indices).eval(); }).kernels == 1);
  CHECK(cost_of([&] { (values_first ? indices : values).eval(); }).kernels == 0);
  CHECK(values.to_vector<float>() == std::vector<float>{1, 1, 2, 3});
  CHECK(indices.to_vector<int>() == std::vector{1, 3, 2, 0});
}

TEST_CASE("Reading a few elements of a huge tensor never stores it, and reading many does once") {
  const Tensor huge = arange(std::int64_t{1} << 40) * 3;
  for (std::int64_t i = 0; i < 20; ++i) CHECK(huge("{}", i).item<std::int64_t>() == 3 * i);
  const Tensor large = arange(1 << 22) * 3;
  const Stats cost = cost_of([&] {
    for (std::int64_t i = 0; i < 1000; ++i) REQUIRE(large("{}", i).item<std::int64_t>() == 3 * i);
  });
  CHECK(cost.kernels <= 20);
}

TEST_CASE("A cat of ten thousand pieces is one kernel") {
  const Tensor x = arange(30'000).eval();
  std::vector<Tensor> pieces;
  for (int i = 10'000; i-- > 0;) pieces.push_back(x("{}:{}", 3 * i, 3 * i + 3) * 2);
  const Tensor joined = cat(pieces);
  CHECK(cost_of([&] { joined.eval(); }).kernels == 1);
  CHECK(equal(joined, x.view({-1, 3}).flip({0}).flatten() * 2));
}

}  // namespace weft::testing
