#include <dlpack/dlpack.h>
#include <engine/region.h>
#include <runtime/counters.h>

#include <complex>
#include <numeric>
#include <random>
#include <set>

#include "helpers.h"
#include "support/catch.h"
#include "support/seeds.h"

namespace {

using namespace weft;
using testing::anova;
using Floats = std::vector<float>;
using Integers = std::vector<std::int64_t>;
using Tensors = std::vector<Tensor>;

Floats counting(std::int64_t count) {
  Floats values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

/// Returns the size of the workspace, and checks that no more of it is written.
std::size_t run(const Plan& plan, const std::vector<ConstBuffer>& inputs, const std::vector<Buffer>& outputs) {
  const std::size_t bytes = plan.workspace_bytes(inputs, outputs);
  std::string memory(bytes + 2, '#');
  plan.run(inputs, outputs, {memory.data() + 1, bytes});
  CHECK(memory.front() == '#');
  CHECK(memory.back() == '#');
  return bytes;
}

/// Of each element, in row-major order.
Integers offsets_of(const Shape& shape, const Strides& strides, std::int64_t first = 0) {
  Integers offsets{first};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Integers longer;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

/// Runs the function with each of its first outputs in the buffer of the input at that position, compares with the
/// reference device, and returns the size of the workspace.
std::size_t run_in_place(const Function& function, const std::vector<Shape>& shapes, std::size_t shared = 1) {
  std::vector<Floats> memory;
  Tensors tensors;
  std::vector<ConstBuffer> inputs;
  for (const Shape& shape : shapes) {
    Floats& values = memory.emplace_back(counting(element_count(shape)));
    for (float& value : values) value = std::fmod(value + static_cast<float>(memory.size()), 7.0F);
    tensors.push_back(tensor(values, shape, {.device = Device::reference()}));
    inputs.emplace_back(values.data(), shape);
  }
  const Plan plan(function, testing::specs_of(tensors));
  const Tensors expected = function(tensors);
  std::vector<Buffer> outputs;
  outputs.reserve(expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    outputs.emplace_back(i < shared ? memory[i].data() : memory.emplace_back(expected[i].numel()).data(),
                         expected[i].shape());
  }
  const std::size_t bytes = run(plan, inputs, outputs);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const auto* first = static_cast<const float*>(outputs[i].data);
    CHECK(Floats(first, first + expected[i].numel()) == expected[i].to_vector<float>());
  }
  return bytes;
}

}  // namespace

TEST_CASE("A plan reports its outputs, and runs as one kernel with no memory of its own", "[plan]") {
  const Plan plan([](const Tensor& x) { return anova(x); }, {{kFloat, {4, 10, 16}}});
  CHECK(plan.outputs() == std::vector<TensorSpec>{{kFloat, {4, 11, 16}, {176, 16, 1}}});
  const Floats x = counting(640);
  Floats y(704);
  std::vector<char> workspace(plan.workspace_bytes());

  const Stats before = stats();
  const std::int64_t in_use = runtime::memory_in_use();
  runtime::take_memory_peak();
  plan.run({{x.data(), {4, 10, 16}}}, {{y.data(), {4, 11, 16}}}, {workspace.data(), workspace.size()});
  CHECK(runtime::take_memory_peak() <= in_use);
  CHECK(stats().kernels - before.kernels == 1);
  CHECK(stats().compiled == before.compiled);
  CHECK(y == anova(tensor(x, {4, 10, 16})).to_vector<float>());
  CHECK_THAT(explain(plan), ContainsSubstring("scan sum"));
}

TEST_CASE("A plan takes a graph file, and keeps its weights", "[plan]") {
  const GraphFile graph = GraphFile::parse(R"({"weft": 1,
    "inputs": {"w": {"dtype": "float32", "shape": [2]}, "x": {"dtype": "float32", "shape": ["n", 2]}},
    "nodes": [{"op": "mul_", "args": ["%x", "%w"]}], "outputs": {"y": "%x", "again": "%x", "w": "%w"}})");
  const Plan plan(graph, {{"w", tensor({10.0, 100.0})}}, {{kFloat, {2, 2}}});
  const Floats x = counting(4);
  Floats y(10);
  run(plan, {{x.data(), {2, 2}}}, {{y.data(), {2, 2}}, {&y[4], {2, 2}}, {&y[8], {2}}});
  CHECK(y == Floats{10, 200, 30, 400, 10, 200, 30, 400, 10, 100});
  CHECK(x == counting(4));

  CHECK_THROWS_WITH(Plan(graph), ContainsSubstring("input 'x' is float32 [n, 2], so its shape must be given"));
  CHECK_THROWS_WITH(Plan(graph, {{kFloat, {2}}}), ContainsSubstring("takes the inputs [w, x]"));
  CHECK_THROWS_WITH(Plan(graph, {{kFloat, {2}}, {kFloat, {2, 3}}}), ContainsSubstring("input 'x'"));
}

TEST_CASE("Work on captured tensors is done once, and later writes to them do not show", "[plan]") {
  const Tensor weight = arange(50'000, {.dtype = kFloat}).cumsum(0).sqrt();
  const Floats values = weight.clone().to(Device::reference()).to_vector<float>();
  const Tensor pending = weight.exp().log1p();
  const Plan plan([&](const Tensor& x) { return Tensors{x + weight, x * pending}; }, {{kFloat, {50'000}}});
  CHECK_THAT(explain(plan), !ContainsSubstring("exp") && !ContainsSubstring("sqrt"));
  weight["7"] = -1;
  weight.eval();

  const Floats x(50'000);
  Floats y(100'000);
  run(plan, {{x.data(), {50'000}}}, {{y.data(), {50'000}}, {&y[50'000], {50'000}}});
  CHECK(y[7] == values[7]);
}

TEST_CASE("Phase one refuses what it cannot know or repeat", "[plan]") {
  const std::vector<TensorSpec> specs{{kFloat, {4}}};
  const auto depends = ContainsSubstring("depends on the values of an input");
  CHECK_THROWS_WITH(Plan([](const Tensor& x) { return x.nonzero(); }, specs), depends);
  CHECK_THROWS_WITH(Plan([](const Tensor& x) -> Tensor { return x[x > 0]; }, specs), depends);
  CHECK_THROWS_WITH(Plan([](const Tensor& x) { return x * x.sum().item(); }, specs), depends);
  const Tensor state = zeros({4});
  CHECK_THROWS_WITH(Plan([&](const Tensor& x) { return state.add_(x); }, specs), ContainsSubstring("from outside it"));
  CHECK_THROWS_WITH(Plan([&](const Tensor& x) { return x + state.add_(1); }, specs),
                    ContainsSubstring("from outside it"));
  CHECK(state.to_vector<int>() == std::vector(4, 0));
  Tensor kept;
  CHECK_THROWS_WITH(Plan([&](const Tensor& x) { return kept = x + 1; }, specs), ContainsSubstring("keeps a tensor"));

  const auto twice = [](const Tensor& x) { return x + x; };
  CHECK_THROWS_WITH(Plan(twice, {}), ContainsSubstring("takes 1 tensors, but 0"));
  CHECK_THROWS_WITH(Plan(twice, {{kFloat, {-1}}}), ContainsSubstring("input 0"));
  CHECK_THROWS_WITH(Plan(twice, {{kFloat, {4}, {1, 1}}}), ContainsSubstring("but strides [1, 1]"));
  CHECK_THROWS_WITH(Plan(twice, specs, {.output_strides = {{0}}}), ContainsSubstring("overlaps itself"));
  CHECK_THROWS_WITH(Plan(twice, specs, {.in_place = {{.input = 1}}}), ContainsSubstring("in_place names input 1"));
  CHECK_THROWS_WITH(Plan([](const Tensor&) { return Tensor(); }, specs), ContainsSubstring("output 0"));
}

TEST_CASE("Phase two refuses bad buffers before it writes", "[plan]") {
  const Plan plan([](const Tensor& x) { return Tensors{x + 1, (x + 2).sort(1).values}; }, {{kFloat, {4, 4}}});
  Floats memory = counting(64 + static_cast<std::int64_t>(plan.workspace_bytes()));
  const Floats untouched = memory;
  float* const at = memory.data();
  const Buffer x(at, {4, 4});
  const Buffer y(at + 16, {4, 4});
  const Buffer z(at + 32, {4, 4});
  const Workspace enough{at + 64, plan.workspace_bytes()};
  const auto refuses = [&](const ConstBuffer& input, const Buffer& last, Workspace workspace, const char* reason) {
    CHECK_THROWS_WITH(plan.run({input}, {y, last}, workspace), ContainsSubstring(reason));
    CHECK(memory == untouched);
  };
  refuses(x, z, {at + 64, enough.bytes - 1}, "need a workspace of");
  refuses(x, z, {nullptr, enough.bytes}, "but it has 0");
  refuses(x, z, {at + 47, enough.bytes}, "the workspace overlaps output 1");
  refuses(x, {at + 32, {2, 8}}, enough, "output 1 is float32 [2, 8], but was planned as float32 [4, 4]");
  refuses({at, DType::Int32, {4, 4}}, z, enough, "input 0 is int32");
  refuses({at, {4, 4}, {}, Device::cuda()}, z, enough, "input 0 is on cuda:0, but the plan is for cpu");
  refuses({reinterpret_cast<char*>(at) + 2, kFloat, {4, 4}}, z, enough, "a multiple of 4");
  refuses({nullptr, kFloat, {4, 4}}, z, enough, "null pointer");
  refuses({at, {4, 4}, {1}}, z, enough, "but strides [1]");
  refuses({at, {4, 4}, {INT64_MIN / 4, 1}}, z, enough, "2^57");
  refuses(x, {at + 32, {4, 4}, {2, 1}}, enough, "output 1 overlaps itself");
  refuses(x, y, enough, "output 1 overlaps output 0");
  refuses(x, {at + 31, {4, 4}}, enough, "output 1 overlaps output 0");
  refuses({at + 1, {4, 4}}, z, enough, "output 0 overlaps input 0");
  CHECK_THROWS_WITH(plan.run({x}, {y}, enough), ContainsSubstring("2 outputs, but got buffers for 1 and 1"));
  CHECK_NOTHROW(plan.run({x}, {y, z}, enough));
}

TEST_CASE("Buffers may have any strides, planned or not, and may interleave", "[plan]") {
  const Plan plan([](const Tensor& x) { return x.cumsum(1); }, {{kFloat, {2, 3}, {1, 2}}},
                  {.output_strides = {{-3, 1}}});
  const Floats x = counting(6);
  Floats y(6);
  run(plan, {{x.data(), {2, 3}, {1, 2}}}, {{&y[3], {2, 3}, {-3, 1}}});
  CHECK(y == Floats{2, 6, 12, 1, 4, 9});
  run(plan, {{&x[2], {2, 3}, {0, -1}}}, {{y.data(), {2, 3}}});
  CHECK(y == Floats{3, 5, 6, 3, 5, 6});
  Floats both = counting(12);
  run(plan, {{both.data(), {2, 3}, {6, 2}}}, {{&both[1], {2, 3}, {6, 2}}});
  CHECK(both == Floats{1, 1, 3, 4, 5, 9, 7, 7, 9, 16, 11, 27});
}

TEST_CASE("Plans take complex, empty and rank-0 tensors, and DLPack's", "[plan]") {
  const Plan plan(
      [](const Tensor& z, const Tensor& none, const Tensor& k) { return Tensors{z * k, none + 1, none.sum()}; },
      {{DType::Complex64, {2}}, {kFloat, {0, 3}}, {kFloat, {}}});
  std::vector<std::complex<float>> z{{9, 9}, {1, 2}, {9, 9}, {3, 4}};
  std::vector<std::complex<float>> product(2);
  std::int64_t size = 2;
  std::int64_t stride = 2;
  DLTensor source{z.data(), {kDLCPU, 0}, 1, {kDLComplex, 64, 1}, &size, &stride, sizeof(z[0])};
  const DLTensor target{product.data(), {kDLCPU, 0}, 1, {kDLComplex, 64, 1}, &size, nullptr, 0};
  const Buffer none(nullptr, kFloat, {0, 3});
  const float k = 2;
  float total = 5;
  run(plan, {source, none, {&k, {}}}, {target, none, {&total, {}}});
  CHECK(product == std::vector<std::complex<float>>{{2, 4}, {6, 8}});
  CHECK(total == 0);

  source.dtype = {kDLUInt, 32, 1};
  CHECK_THROWS_WITH(Buffer(source), ContainsSubstring("no dtype with code 1, 32 bits"));
  source = target;
  source.device.device_type = kDLMetal;
  CHECK_THROWS_WITH(Buffer(source), ContainsSubstring("device type 8"));
}

TEST_CASE("A write to a slice of a shared buffer touches only the slice", "[plan]") {
  const Plan plan(
      [](const Tensor& cache, const Tensor& row) {
        cache[":, 5"] = row * 2;
        return cache;
      },
      {{kFloat, {8, 1000, 16}}, {kFloat, {8, 16}}}, {.in_place = {{.input = 0, .output = 0}}});
  CHECK(plan.workspace_bytes() == 0);
  CHECK_THAT(explain(plan), !ContainsSubstring("1000") && ContainsSubstring("mul"));
  Floats cache(128'000, -1);
  const Floats row = counting(128);
  plan.run({{cache.data(), {8, 1000, 16}}, {row.data(), {8, 16}}}, {{cache.data(), {8, 1000, 16}}});
  CHECK(std::ranges::count(cache, -1) == 128'000 - 128);
  CHECK(cache[16'000 + 5 * 16] == 34);
}

TEST_CASE("An append lands behind its input, and an index may choose the row", "[plan]") {
  Floats cache = counting(8);
  const Floats row{-1, -2};
  const Plan append([](const Tensor& old, const Tensor& last) { return cat({old, last}, 1); },
                    {{kFloat, {2, 2}, {4, 1}}, {kFloat, {2, 1}}}, {.in_place = {{}}});
  append.run({{cache.data(), {2, 2}, {4, 1}}, {row.data(), {2, 1}}}, {{cache.data(), {2, 3}, {4, 1}}});
  CHECK(cache == Floats{1, 2, -1, 4, 5, 6, -2, 8});

  const Plan write(
      [](const Tensor& all, const Tensor& position, const Tensor& last) {
        all(":, {}", position) = last;
        return all;
      },
      {{kFloat, {2, 4000}}, {DType::Int64, {1}}, {kFloat, {2, 1}}}, {.in_place = {{}}});
  CHECK(write.workspace_bytes() < 1000);
  cache.assign(8000, 0);
  const Buffer whole(cache.data(), {2, 4000});
  for (const std::int64_t position : {3, -1}) run(write, {whole, {&position, {1}}, {row.data(), {2, 1}}}, {whole});
  const std::int64_t outside = 4000;
  CHECK_THROWS_WITH(run(write, {whole, {&outside, {1}}, {row.data(), {2, 1}}}, {whole}), ContainsSubstring("4000"));
  CHECK(std::ranges::count(cache, 0) == 7996);
  CHECK(Floats{cache[3], cache[3999], cache[4003], cache[7999]} == Floats{-1, -1, -2, -2});
}

TEST_CASE("A shared buffer costs workspace only where its old values are still needed", "[plan]") {
  for (const std::int64_t size : {1, 7, 33, 1001, 300'007}) {
    CHECK(run_in_place([](const Tensor& x, const Tensor& y) { return x * 2 + x - y; }, {{size}, {size}}) == 0);
  }
  CHECK(run_in_place([](const Tensor& x) { return x; }, {{100}}) == 0);
  const auto shifted = [](std::int64_t lag) {
    return [lag](const Tensor& x) {
      x("{}:{}", lag, lag + 500) += x[":500"];
      return x;
    };
  };
  CHECK(run_in_place(shifted(500), {{1000}}) == 0);
  CHECK(run_in_place(shifted(499), {{1000}}) >= 2000);
  CHECK(run_in_place([](const Tensor& x) { return x.t() + x; }, {{40, 40}}) >= 6400);
  CHECK(run_in_place([](const Tensor& x) { return x.matmul(x); }, {{40, 40}}) >= 6400);
  CHECK(run_in_place([](const Tensor& x) { return Tensors{x + 1, x.flip(0)}; }, {{1000}}) >= 4000);
  run_in_place([](const Tensor& x, const Tensor& y) { return Tensors{y, x}; }, {{1000}, {1000}}, 2);
}

TEST_CASE("A decoder's step reads its caches from their buffers after writing them", "[plan]") {
  const auto step = [](const Tensor& keys, const Tensor& values, const Tensor& x, const Tensor& weight) {
    const Refs qkv = x.matmul(weight).chunk(3, 1);
    keys["7:8"] = qkv[1];
    values["7:8"] = qkv[2];
    return Tensors{keys, values, (qkv[0].matmul(keys.t()) > 0).to(kFloat).matmul(values)};
  };
  const std::vector<Shape> shapes{{4096, 64}, {4096, 64}, {1, 64}, {64, 192}};
  CHECK(run_in_place(step, shapes, 2) < 4096 * 64 * sizeof(float));
}

TEST_CASE("Random graphs are right with strided and shared buffers", "[plan]") {
  for (const std::uint64_t seed : testing::seeds(400)) {
    INFO("seed " << seed);
    const Device device = seed % 10 == 0 ? Device::cpu() : Device::reference();
    const testing::RandomGraph random = testing::random_graph(seed, 3000);
    const std::vector<Integers> expected = testing::run_on(random, Device::reference());
    const Plan plan(testing::function_of(random, device), testing::specs_of(random), {.device = device});

    // Output i shares the memory of input i, or of its neighbour.
    const std::size_t turn = seed / 10 % 2;
    const std::int64_t step = seed % 3 == 0 ? 2 : 1;
    std::vector<Integers> memory(random.inputs.size() + expected.size() + 1, Integers(6000));
    const auto buffer = [&](Integers& elements, const Shape& shape) {
      Strides strides = row_major_strides(shape);
      for (std::int64_t& stride : strides) stride *= step;
      return Buffer(elements.data(), shape, strides);
    };
    std::vector<ConstBuffer> inputs;
    for (std::size_t i = 0; i < random.inputs.size(); ++i) {
      memory[i].resize(std::max(memory[i].size(), 2 * random.inputs[i].size()));
      inputs.push_back(buffer(memory[i], plan.inputs()[i].shape));
      auto value = random.inputs[i].begin();
      for (const std::int64_t at : offsets_of(inputs[i].shape, inputs[i].strides)) memory[i][at] = *value++;
    }
    std::vector<Buffer> outputs;
    outputs.reserve(expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i)
      outputs.push_back(buffer(memory[i ^ turn], plan.outputs()[i].shape));
    run(plan, inputs, outputs);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      Integers got;
      for (const std::int64_t at : offsets_of(outputs[i].shape, outputs[i].strides))
        got.push_back(memory[i ^ turn][at]);
      REQUIRE(got == expected[i]);
    }
  }
}

TEST_CASE("Two regions overlap exactly if they have a byte in common", "[plan]") {
  std::mt19937_64 random(1);
  const auto below = [&](std::uint64_t end) { return static_cast<std::int64_t>(random() % end); };
  const auto draw = [&] {
    engine::Region region{below(200), std::int64_t{1} << below(3), {}, {}};
    for (std::int64_t rank = below(4); rank > 0; --rank) {
      region.shape.push_back(1 + below(4));
      region.strides.push_back(below(41) - 20);
    }
    return region;
  };
  const auto bytes_of = [](engine::Region region) {
    for (std::int64_t& stride : region.strides) stride *= region.element_bytes;
    region.shape.push_back(region.element_bytes);
    region.strides.push_back(1);
    return offsets_of(region.shape, region.strides, region.address);
  };
  for (int round = 0; round < 5000; ++round) {
    const engine::Region a = draw();
    const engine::Region b = draw();
    const Integers bytes = bytes_of(a);
    REQUIRE(overlap(a, b) == (std::ranges::find_first_of(bytes, bytes_of(b)) != bytes.end()));
  }
}

TEST_CASE("explain shows pending work in each form, and computes nothing", "[plan]") {
  const Tensor y = anova(tensor(counting(640), {4, 10, 16}));
  const std::int64_t before = stats().kernels;
  CHECK_THAT(explain(y), ContainsSubstring("scan sum"));
  CHECK_THAT(explain({y, y + 1}, "dot"), ContainsSubstring("digraph"));
  CHECK_THAT(explain(y["0"], "llvm"), ContainsSubstring("define"));
  CHECK_NOTHROW(explain(zeros({0})));
  CHECK_THROWS_WITH(explain(y, "sass"), ContainsSubstring("the forms are plan, loops"));
  CHECK(stats().kernels == before);
}
