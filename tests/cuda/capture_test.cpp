// Plans as CUDA graphs.
#include <runtime/backend.h>
#include <weft/cuda_stream.h>
#include <weft/weft.h>

#include <numeric>

#include "cases.h"
#include "streams.h"
#include "support/catch.h"

namespace weft::testing {
namespace {

constexpr Device kCuda = Device::cuda();
using Floats = std::vector<float>;

class Memory {
 public:
  explicit Memory(std::size_t bytes) : bytes_(bytes), memory_(backend().allocate(static_cast<std::int64_t>(bytes))) {}

  [[nodiscard]] Buffer floats(std::int64_t first, const Shape& shape) const {
    return {static_cast<float*>(memory_.get()) + first, shape, {}, kCuda};
  }
  [[nodiscard]] Workspace whole() const { return {memory_.get(), bytes_}; }
  void write(const Floats& values) const {
    backend().copy_from_host(memory_.get(), values.data(), 4 * std::ssize(values));
  }
  [[nodiscard]] Floats read() const {
    Floats values(bytes_ / 4);
    backend().copy_to_host(values.data(), memory_.get(), 4 * std::ssize(values));
    return values;
  }

 private:
  static runtime::Backend& backend() { return runtime::backend_of(kCuda); }

  std::size_t bytes_;
  std::shared_ptr<void> memory_;
};

/// Captures in the strictest mode, and keeps only the instance.
class Captured {
 public:
  explicit Captured(const std::function<void(void*)>& work) {
    synchronize(kCuda);
    void* graph = nullptr;
    call_driver("cuStreamBeginCapture_v2", stream_.get(), 0);
    work(stream_.get());
    call_driver("cuStreamEndCapture", stream_.get(), &graph);
    call_driver("cuGraphInstantiateWithFlags", &instance_, graph, 0ULL);
    call_driver("cuGraphDestroy", graph);
  }
  Captured(const Captured&) = delete;
  Captured& operator=(const Captured&) = delete;
  ~Captured() { call_driver("cuGraphExecDestroy", instance_); }

  void replay() const {
    call_driver("cuGraphLaunch", instance_, stream_.get());
    synchronize(kCuda);
  }

 private:
  std::shared_ptr<void> stream_ = new_stream();
  void* instance_ = nullptr;
};

}  // namespace

TEST_CASE("A replay of a large cat reads its inputs anew, whatever ran in between", "[device]") {
  skip_without_device();
  constexpr std::int64_t kPieces = 100;
  const Plan plan([](const std::vector<Tensor>& parts) { return std::vector{cat(parts)}; },
                  std::vector(kPieces, TensorSpec{DType::Float32, {4}}), {.device = kCuda});
  REQUIRE(plan.workspace_bytes() > 4096);  // Its table is no parameter.
  const Memory source(16 * kPieces);
  const Memory other(16 * kPieces);
  const Memory target(16 * kPieces);
  const Memory workspace(plan.workspace_bytes());
  const auto run = [&](const Memory& from, void* stream) {
    std::vector<ConstBuffer> parts(kPieces, from.floats(0, {4}));
    for (std::size_t k = 0; k < parts.size(); ++k) parts[k] = from.floats(4 * static_cast<std::int64_t>(k), {4});
    plan.run(parts, {target.floats(0, {4 * kPieces})}, workspace.whole(), stream);
  };
  const Captured graph([&](void* stream) { run(source, stream); });
  for (const float first : {1.0F, 1000.0F}) {
    run(other, nullptr);
    Floats values(4 * kPieces);
    std::iota(values.begin(), values.end(), first);
    source.write(values);
    graph.replay();
    CHECK(target.read() == values);
  }
}

TEST_CASE("Each replay's fault is reported, once", "[device]") {
  skip_without_device();
  const Plan plan([](const Tensor& x) { return x.index_select(0, x.to(DType::Int64)); }, {{DType::Float32, {4}}},
                  {.device = kCuda});
  const Memory source(16);
  const Memory target(16);
  const Memory workspace(plan.workspace_bytes());
  const Captured graph(
      [&](void* stream) { plan.run({source.floats(0, {4})}, {target.floats(0, {4})}, workspace.whole(), stream); });
  for (const int index : {7, 9}) {
    source.write({3, 0, 1, 2});
    graph.replay();
    CHECK(target.read() == Floats{2, 3, 0, 1});
    source.write({0, 1, static_cast<float>(index), 3});
    CHECK_THROWS_WITH(graph.replay(), ContainsSubstring("index " + std::to_string(index)));
  }
  CHECK_NOTHROW(synchronize(kCuda));
}

TEST_CASE("A variant that is first needed under capture is made there, with its plan of cuFFT", "[device]") {
  skip_without_device();
  const Plan plan([](const Tensor& x) { return fft_rfft(x).real(); }, {{DType::Float32, {4}}}, {.device = kCuda});
  const Memory source(20);
  const Memory target(12);
  const Memory workspace(plan.workspace_bytes());
  const Captured graph(
      [&](void* stream) { plan.run({source.floats(1, {4})}, {target.floats(0, {3})}, workspace.whole(), stream); });
  source.write({9, 2, 0, 0, 0});
  graph.replay();
  CHECK(target.read() == Floats{2, 2, 2});
}

TEST_CASE("What a replay would get wrong cannot be captured", "[device]") {
  skip_without_device();
  const Plan noisy([](const Tensor& x) { return x + rand_like(x); }, {{DType::Float32, {4}}}, {.device = kCuda});
  const auto counter = GraphFile::parse(R"({"weft": 1, "inputs": {"total": {"dtype": "int64", "shape": []}},
    "nodes": [{"op": "add_", "args": ["%total", 1]}], "outputs": {}})");
  const Plan counting(counter, {{"total", tensor(0)}}, {}, {.device = kCuda});
  const Memory memory(32);
  const Captured graph([&](void* stream) {
    CHECK_THROWS_WITH(noisy.run({memory.floats(0, {4})}, {memory.floats(4, {4})}, {}, stream),
                      ContainsSubstring("random numbers cannot be captured"));
    CHECK_THROWS_WITH(counting.run({}, {}, {}, stream), ContainsSubstring("state cannot be captured"));
  });

  const auto stream = new_stream();
  const CudaStreamScope scope(stream.get());
  const Tensor x = arange(4, {.device = kCuda}).cumsum(0);
  void* nothing = nullptr;
  call_driver("cuStreamBeginCapture_v2", stream.get(), 0);
  CHECK_THROWS_WITH(x.eval(), ContainsSubstring("capture a Plan's run"));
  call_driver("cuStreamEndCapture", stream.get(), &nothing);
  call_driver("cuGraphDestroy", nothing);
  CHECK(x.to_vector<int>() == std::vector{0, 1, 3, 6});
}

}  // namespace weft::testing
