// These run on whatever answers as the CUDA driver: the stand-in, or a real one.
#include <frontend/host_language.h>
#include <runtime/backend.h>
#include <runtime/counters.h>
#include <runtime/evaluate.h>
#include <weft/cuda_stream.h>
#include <weft/weft.h>

#include <array>
#include <future>

#include "cases.h"
#include "streams.h"
#include "support/catch.h"
#include "support/random_loop.h"
#include "support/read_orders.h"
#include "support/seeds.h"

namespace weft::testing {
namespace {

using namespace engine;
using Numbers = std::vector<std::int64_t>;

constexpr Device kCuda = Device::cuda();

void check_all(const std::vector<Case>& cases) {
  skip_without_device();
  for (const Case& test : cases) check_against_reference(test);
}

NodePtr on_device(const Numbers& values) {
  return runtime::upload(DType::Int64, {std::ssize(values)}, values.data(), kCuda);
}

NodePtr evaluated(const NodePtr& node) {
  runtime::evaluate(node, kCuda);
  return node;
}

Numbers values_of(const NodePtr& node) {
  Numbers values(static_cast<std::size_t>(element_count(node->shape)));
  runtime::download(node, kCuda, values.data());
  return values;
}

NodePtr checked(const Numbers& indices, double size) {
  const NodePtr index = on_device(indices);
  return apply(Op::CheckIndex, index, filled(index, size));
}

}  // namespace

TEST_CASE("The headline chains give the reference results", "[device][results]") { check_all(headline_cases(64)); }
TEST_CASE("Every op gives the reference results on every dtype", "[device][results]") { check_all(arithmetic_cases()); }
TEST_CASE("Conversions to and from float64 give the reference's bits at every exponent", "[device][results]") {
  skip_without_device();
  // Each sign and exponent, with last bits on both sides of a tie, after an even place, an odd one and a full carry.
  const auto patterns = [](Inputs& in, DType dtype, int fraction_bits, const std::vector<Bits>& fractions) {
    const std::int64_t count = (std::int64_t{1} << (8 * size_of(dtype) - fraction_bits)) * std::ssize(fractions);
    return in.add(dtype, {count}, [&](std::size_t i) {
      return Bits{i / fractions.size()} << fraction_bits | fractions[i % fractions.size()];
    });
  };
  const Case test("conversions", [&](Inputs& in) -> Nodes {
    std::vector<Bits> fractions;
    for (const Bits kept : {0, 1, 0x2aaaaa, 0x7fffff}) {
      for (const Bits rest : {0, 1, 0xfffffff, 0x10000000, 0x10000001, 0x1fffffff})
        fractions.push_back(kept << 29 | rest);
    }
    Nodes results{cast(patterns(in, DType::Float32, 23, {0, 1, 6, 0x555555, 0x7fffff}), DType::Float64),
                  cast(patterns(in, DType::Float64, 52, fractions), DType::Float32)};
    // The reference evaluator keeps a NaN's payload.
    for (NodePtr& y : results) y = elementwise(Op::Where, {apply(Op::Equal, y, y), y, filled(y, 7)});
    return results;
  });
  CHECK((run(test, kCuda) == run(test, Device::reference())));
}
TEST_CASE("Scans and reductions give the reference results in every mapping", "[device][results]") {
  check_all(fold_cases());
}
TEST_CASE("Joins, strides and gathers give the reference results", "[device][results]") { check_all(layout_cases()); }
TEST_CASE("Library calls give the reference results", "[device][results]") { check_all(library_cases()); }
TEST_CASE("Fourier transforms give the reference results, on unaligned buffers too", "[device][results]") {
  check_all(fourier_cases());
  for (const Case& test : fourier_cases()) CHECK((run(test, kCuda, 1) == run(test, kCuda)));
}
TEST_CASE("Loops give the reference results in every mapping", "[device][results]") { check_all(loop_cases()); }
TEST_CASE("Random graphs give the reference results", "[device][results]") { check_all(random_cases()); }

TEST_CASE("Random programs give the reference results", "[device][results]") {
  skip_without_device();
  for (const RandomProgram& program : random_programs()) {
    const std::string fault = disagreement(program, kCuda);
    INFO(fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("Random programs on real values give the same bits however they are read", "[device][one-value]") {
  skip_without_device();
  for (const std::uint64_t seed : seeds(4)) {
    const std::string fault = second_value(seed, kCuda, 40'000);
    INFO("seed " << seed << ": " << fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("Random loops give the same bits rolled, unrolled and as a scan", "[device][one-value]") {
  skip_without_device();
  for (const std::uint64_t seed : seeds(5)) {
    const std::string fault = rolled_disagreement(seed, kCuda);
    INFO("seed " << seed << ": " << fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("Folds and matrix products give the same bits in any layout, and in part", "[device][one-value]") {
  skip_without_device();
  const Tensor x = randn({70, 600}, {.dtype = DType::Float64}).to(kCuda);
  const Tensor same = x.t().contiguous().eval().t();
  const auto values = [](const Tensor& y) { return y.to_vector<double>(); };
  for (const std::int64_t dim : {0, 1}) {
    CHECK((values(x.sum(dim)) == values(same.sum(dim))));
    CHECK((values(x.cumsum(dim).eval()["3:60, 5:99"]) == values(same.cumsum(dim)["3:60, 5:99"])));
  }
  CHECK((values(x.matmul(x[0])) == values(same.matmul(x[0]))));
  CHECK((values(x.matmul(x.t())) == values(same.matmul(same.t()))));
  const Tensor shifted = x[":, 1:"];
  CHECK((values(shifted.matmul(shifted.t())) == values(shifted.clone().eval().matmul(shifted.t()))));
}

TEST_CASE("Mixing devices is an error", "[device]") {
  skip_without_device();
  const Tensor x = tensor({1, 2, 3});
  CHECK_THROWS_WITH(x + x.to(kCuda), ContainsSubstring("cuda:0"));
  CHECK(x.to(kCuda).cumsum(0).to(Device::cpu()).to_vector<std::int64_t>() == Numbers{1, 3, 6});
}

TEST_CASE("Unaligned buffers give the same bits as aligned ones", "[device]") {
  skip_without_device();
  for (const Case& test : headline_cases(64)) {
    INFO(test.name);
    CHECK((run(test, kCuda, 1) == run(test, kCuda)));
  }
}

TEST_CASE("Offsets beyond 32 bits reach their elements", "[device]") {
  skip_without_device();
  constexpr std::int64_t kStride = (std::int64_t{1} << 31) + 5;
  runtime::Backend& backend = runtime::cuda_backend(0);
  const std::shared_ptr<void> memory = backend.allocate(2 * kStride + 2);
  for (const std::int64_t row : {0, 1, 2}) {
    const std::array<char, 2> bytes{static_cast<char>(row), 10};
    backend.copy_from_host(static_cast<char*>(memory.get()) + row * kStride, bytes.data(), 2);
  }
  const auto storage = std::make_shared<runtime::Storage>(memory, 2 * kStride + 2, runtime::Storage::Access::Borrowed);
  const NodePtr rows = cast(data(DType::UInt8, {3, 2}, {storage, 0, {kStride, 1}}), DType::Int64);
  CHECK(values_of(rows) == Numbers{0, 10, 1, 10, 2, 10});
}

TEST_CASE("A fault is reported once, at the next synchronisation", "[device]") {
  skip_without_device();
  REQUIRE_NOTHROW(evaluated(checked({1, 7, 2}, 5)));
  CHECK_THROWS_WITH(synchronize(kCuda), ContainsSubstring("index 7 is out of range for a dimension of size 5"));
  CHECK_NOTHROW(synchronize(kCuda));
  CHECK_THROWS_WITH(values_of(apply(Op::Rem, on_device({9, 9}), on_device({2, 0}))),
                    ContainsSubstring("division by zero"));
  CHECK(values_of(checked({1, 4, 2}, 5)) == Numbers{1, 4, 2});
}

TEST_CASE("Running out of memory throws and leaves the device usable", "[device][greedy]") {
  skip_without_device();
  const NodePtr x = on_device({1, 2, 3});
  const std::int64_t before = runtime::memory_in_use();
  {
    std::vector<std::shared_ptr<void>> held;
    const auto hoard = [&] {
      while (true) held.push_back(runtime::cuda_backend(0).allocate(std::int64_t{200} << 20));
    };
    CHECK_THROWS_WITH(hoard(), ContainsSubstring("out of memory on cuda:0"));
    CHECK_THROWS_AS(evaluated(cumsum(broadcast(x, {std::int64_t{1} << 36, 3}), 1)), Error);
  }
  runtime::cuda_backend(0).release_idle_memory();
  CHECK(runtime::memory_in_use() == before);
  CHECK(values_of(cumsum(x, 0)) == Numbers{1, 3, 6});
}

TEST_CASE("A card that is not there is named", "[device]") {
  skip_without_device();
  CHECK_THROWS_WITH(synchronize(Device::cuda(200)), ContainsSubstring("no device cuda:200"));
}

TEST_CASE("A stream's scope is ordered with the work before and after it", "[device]") {
  skip_without_device();
  const NodePtr before = evaluated(cumsum(on_device({1, 2, 3}), 0));
  const auto stream = new_stream();
  NodePtr inside;
  {
    const CudaStreamScope scope(stream.get());
    CHECK(current_cuda_stream() == stream.get());
    inside = evaluated(cumsum(before, 0));
  }
  CHECK(current_cuda_stream() == nullptr);
  CHECK(values_of(cumsum(inside, 0)) == Numbers{1, 5, 15});

  {
    const CudaStreamScope scope(stream.get());
    evaluated(checked({9}, 5));
  }
  CHECK_THROWS_WITH(values_of(before), ContainsSubstring("index 9"));
}

TEST_CASE("Memory that another library shares goes back only after the work that reads it", "[device]") {
  skip_without_device();
  const auto their_stream = new_stream();
  const Tensor x = arange(3, {.device = kCuda});
  const auto buffer_at = [](const std::shared_ptr<void>& memory) {
    return weft::Buffer(static_cast<std::int64_t*>(memory.get()), {3}, {}, kCuda);
  };
  const weft::Plan twice([](const Tensor& a) { return a * 2; }, {{DType::Int64, {3}}}, {.device = kCuda});
  const std::shared_ptr<void> theirs = frontend::copy_out(x + 1);

  SECTION("A copy that went out") {
    twice.run({buffer_at(frontend::copy_out(x))}, {buffer_at(theirs)}, {}, their_stream.get());
    CHECK((x + 7).sum().item<int>() == 24);
    synchronize(kCuda);
    CHECK(frontend::copy_from(buffer_at(theirs)).sum().item<int>() == 6);
  }
  SECTION("A borrowed array") {
    const std::shared_ptr<void> other = frontend::copy_out(x + 100);
    const auto reuse = [&](void*) {
      twice.run({buffer_at(other)}, {buffer_at(theirs)}, {}, their_stream.get());
      call_driver("cuStreamSynchronize", their_stream.get());
    };
    const Tensor sums = frontend::borrow(buffer_at(theirs), {theirs.get(), reuse}).cumsum(0);
    CHECK(sums.eval().sum().item<int>() == 10);
  }
}

TEST_CASE("The lines of the CUDA page run", "[device]") {
  skip_without_device();
  const weft::Tensor x = weft::randn({512, 39, 64}, {.device = weft::Device::cuda()});
  const weft::Tensor sums = x.diff({.dim = 1}).cumsum(1).eval();  // returns once the work is queued
  weft::synchronize(x.device());

  const auto stream = new_stream();
  void* const my_stream = stream.get();
  weft::Tensor result;
  {
    const weft::CudaStreamScope scope(my_stream);  // a cudaStream_t or a CUstream
    result = (sums * 2).eval();                    // what counts is where a tensor is evaluated
  }
  CHECK((result / 2 - (x[":, 1:"] - x[":, :1"])).abs().max().item<float>() < 1e-4F);
}

TEST_CASE("Threads on their own streams share an executable and see only their own faults", "[device]") {
  skip_without_device();
  const auto work = [](std::int64_t index) {
    const auto stream = new_stream();
    const CudaStreamScope scope(stream.get());
    int right = 0;
    for (int round = 0; round < 50; ++round) {
      try {
        right += values_of(cumsum(checked({index, 1}, 3), 0)) == Numbers{index, index + 1} && index < 3 ? 1 : 0;
      } catch (const Error&) {
        right += index >= 3 ? 1 : 0;
      }
    }
    return right;
  };
  std::vector<std::future<int>> threads(4);
  for (std::size_t k = 0; k < threads.size(); ++k) threads[k] = std::async(std::launch::async, work, k + 1);
  for (std::future<int>& thread : threads) CHECK(thread.get() == 50);
}

TEST_CASE("A plan runs on the caller's stream and buffers, in place", "[device]") {
  skip_without_device();
  const auto step = [](const Tensor& cache, const Tensor& position, const Tensor& sums) {
    cache(":, {}", position) = sums[":2, None"];
    sums["1:"] += sums[":-1"];
    return std::vector{cache, sums, cache.sum(1)};
  };
  const weft::Plan plan(step, {{DType::Int64, {2, 3}}, {DType::Int64, {1}}, {DType::Int64, {3}}},
                        {.device = kCuda, .in_place = {{0, 0}, {2, 1}}});
  const NodePtr memory = on_device({1, 1, 1, 1, 1, 1, -1, 10, 20, 30, 0, 7, 0});
  auto* const at = static_cast<std::int64_t*>(runtime::data_of(memory)->storage->address());
  const weft::Buffer cache(at, {2, 3}, {}, kCuda);
  const weft::Buffer sums(at + 7, {3}, {}, kCuda);
  const std::vector<ConstBuffer> inputs{cache, {at + 6, {1}, {}, kCuda}, sums};
  const std::vector<weft::Buffer> outputs{cache, sums, {at + 10, {2}, {2}, kCuda}};
  const std::size_t bytes = plan.workspace_bytes(inputs, outputs);
  const auto workspace = runtime::backend_of(kCuda).allocate(static_cast<std::int64_t>(bytes));
  const auto stream = new_stream();
  synchronize(kCuda);

  plan.run(inputs, outputs, {workspace.get(), bytes}, stream.get());
  const CudaStreamScope scope(stream.get());
  CHECK(values_of(memory) == Numbers{1, 1, 10, 1, 1, 20, -1, 10, 30, 50, 12, 7, 22});
  CHECK_THROWS_WITH(plan.run({{at, {2, 3}}, inputs[1], sums}, outputs), ContainsSubstring("input 0 is on cpu"));
}

TEST_CASE("A plan's state advances on any stream, but not past a fault", "[device]") {
  skip_without_device();
  const auto graph = weft::GraphFile::parse(R"({"weft": 1,
    "inputs": {"total": {"dtype": "int64", "shape": []}, "parts": {"dtype": "int64", "shape": []}},
    "nodes": [{"id": "share", "op": "floor_divide", "args": [12, "%parts"]}, {"op": "add_", "args": ["%total", "%share"]}],
    "outputs": {}})");
  const weft::Plan plan(graph, {{"total", weft::tensor(100)}}, {}, {.device = kCuda});
  const auto workspace = runtime::backend_of(kCuda).allocate(static_cast<std::int64_t>(plan.workspace_bytes()) + 1);
  const auto step = [&](std::int64_t parts) {
    const auto memory = runtime::backend_of(kCuda).allocate(sizeof parts);
    runtime::backend_of(kCuda).copy_from_host(memory.get(), &parts, sizeof parts);
    synchronize(kCuda);
    plan.run({{memory.get(), DType::Int64, {}, {}, kCuda}}, {}, {workspace.get(), plan.workspace_bytes()},
             new_stream().get());
  };
  step(2);
  CHECK_THROWS_AS(step(0), weft::Error);
  step(3);
  CHECK(plan.state().at("total").item<int>() == 110);
}

TEST_CASE("Small writes happen in place, with new scalars, and hide a fault", "[device]") {
  skip_without_device();
  const Tensor cache = zeros({256, 256}, {.dtype = DType::Int64, .device = kCuda}).eval();
  const Tensor total = zeros({}, {.dtype = DType::Int64, .device = kCuda});
  const std::uint64_t bytes_before = runtime::Storage::bytes_made;
  for (std::int64_t t = 1; t < 5; ++t) {
    cache("{}", tensor({t})) = cache("{}", t - 1) + (t + 1);
    total += cache("{}", t).max();
    cache.eval();
  }
  cache["9"] = cache["1"].floor_divide(0);
  cache["9"] = 7;
  CHECK(cache.eval()[":10, 3"].to_vector<int>() == std::vector{0, 2, 5, 9, 14, 0, 0, 0, 0, 7});
  CHECK(total.item<int>() == 30);
  CHECK(runtime::Storage::bytes_made - bytes_before < 256 * 256);
}

TEST_CASE("Evaluating by itself leaves a fault to whoever reads its result", "[device]") {
  skip_without_device();
  const Tensor bad = tensor({1, 2}).to(kCuda).floor_divide(0);
  Tensor count = zeros({2}, {.dtype = DType::Int64, .device = kCuda});
  const std::int64_t kernels_before = stats().kernels;
  for (int i = 0; i < 40'000; ++i) count = count + 1;
  CHECK(stats().kernels > kernels_before);
  CHECK(count.to_vector<int>() == std::vector{40'000, 40'000});
  CHECK_THROWS_WITH(bad.to_vector<int>(), ContainsSubstring("division by zero"));
}

TEST_CASE("A new size launches one kernel and compiles none", "[device]") {
  skip_without_device();
  const auto of_batch = [](std::int64_t batch) {
    return Case("anova", [&](Inputs& in) -> Nodes { return {anova(in.whole(DType::Float32, {batch, 9, 11}), 3)}; });
  };
  check_against_reference(of_batch(8));
  const Stats before = stats();
  run(of_batch(13), kCuda);
  CHECK(stats().kernels == before.kernels + 1);
  CHECK(stats().compiled == before.compiled);
}

TEST_CASE("The headline chains are right, and repeat their bits, at full size", "[hardware]") {
  skip_without_device();
  for (const Case& test : headline_cases(1)) {
    check_against_reference(test);
    CHECK((run(test, kCuda) == run(test, kCuda)));
  }
}

TEST_CASE("A cat and a scan of more than 2^32 elements are right", "[hardware]") {
  skip_without_device();
  constexpr std::int64_t kHalf = (std::int64_t{1} << 31) + 4096;
  const NodePtr ones = evaluated(cast(broadcast(on_device({1}), {kHalf}), DType::UInt8));
  const NodePtr joined = evaluated(concatenate({ones, apply(Op::Add, ones, ones)}, 0));
  const NodePtr sums = evaluated(cumsum(joined, 0));
  CHECK(values_of(cast(slice(joined, 0, kHalf - 1, 2, kHalf), DType::Int64)) == Numbers{1, 2});
  CHECK(values_of(cast(slice(sums, 0, 2 * kHalf - 3, 3), DType::Int64)) == Numbers{252, 254, 0});
}

}  // namespace weft::testing
